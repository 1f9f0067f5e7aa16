"""What the server's benchmarks share: a server on loopback, and a client that costs little CPU."""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("--source-lang", default="en")
    parser.add_argument("--target-lang", default="de")
    return parser


def post(path: str, body: bytes, media_type: str = "application/json") -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {media_type}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def post_json(path: str, fields: dict) -> bytes:
    return post(path, json.dumps(fields, ensure_ascii=False).encode())


def get(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


@dataclass
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def exchange(self, request: bytes) -> tuple[int, bytes]:
        self.writer.write(request)
        head = await self.reader.readuntil(b"\r\n\r\n")
        length = int(re.search(rb"content-length: (\d+)", head)[1])
        return int(head.split()[1]), await self.reader.readexactly(length)


@dataclass
class Server:
    """Its memory, CPU time and open files are read from Linux's /proc."""

    process: int
    port: int

    async def connect(self) -> Connection:
        return Connection(*await asyncio.open_connection("127.0.0.1", self.port))

    async def metrics(self) -> dict[str, float]:
        connection = await self.connect()
        _, text = await connection.exchange(get("/metrics"))
        connection.writer.close()
        return {k: float(v) for k, v in re.findall(r"^zhuyi_(\S+) (.*)", text.decode(), re.M)}

    def resident_mb(self) -> float:
        status = Path(f"/proc/{self.process}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def open_files(self) -> int:
        return len(list(Path(f"/proc/{self.process}/fd").iterdir()))


@contextmanager
def serving(model: str, *flags: str, **variables: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "zhuyi", "serve", "--model", model, "--port", "0", *flags]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | variables
    ) as process:
        try:
            address = next(line for line in process.stderr if "Serving on" in line)
            yield Server(process.pid, int(address.split(":")[-1]))
        finally:
            process.terminate()
            if logged := process.stderr.read():
                print(f"The server logged:\n{logged}")
