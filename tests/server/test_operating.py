"""What an operator sets: keys, origins, variables, the log, and a container's quota."""

import json
import math
import os
import re

import pytest
import requests

from helpers import ROOT
from zhuyi import system
from zhuyi.server import run


@pytest.fixture
def settings_of(cli, trained, monkeypatch):
    """The translators and the settings that `zhuyi serve` would run with."""

    def parse(*arguments, **variables):
        for name, value in ({"model": trained} | variables).items():
            monkeypatch.setenv(f"ZHUYI_{name.upper()}", str(value))
        found = []
        monkeypatch.setattr(run, "run", lambda *given: found.extend(given[:2]))
        status, _, message = cli("serve", *arguments)
        return found if status == 0 else (status, message)

    return parse


def test_every_flag_is_a_variable_too(settings_of, cli, trained, tmp_path, monkeypatch):
    (spaced := tmp_path / "my model").symlink_to(trained)
    translators, settings = settings_of(
        "--port", 81, port=80, model=f"{trained},{spaced}", engine="torch", max_queue=7,
        max_queue_characters=9, explainer="false", request_log=1, api_key="a b,c\nd\n",
        cors_origin="https://A.example:443/, http://b.example:8080",
    )  # fmt: skip
    assert len(translators) == 2 and "torch" in translators[1].engine.description.lower()
    assert (settings.port, settings.max_queue, settings.max_queue_characters) == (81, 7, 9)
    assert (settings.explainer, settings.request_log, settings.keys) == (
        False,
        True,
        ("a b,c", "d"),
    )
    assert settings.origins == ("https://a.example", "http://b.example:8080")
    monkeypatch.setenv("COLUMNS", "400")
    flags = [line for line in cli("serve", "--help")[1].splitlines() if line.startswith("│ --")]
    assert len(flags) > 20 and all("ZHUYI_" in line for line in flags)


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["--api-key", ""], {}, "is empty"),
        ([], {"api_key": ""}, "is empty"),
        ([], {"api_key": "\n"}, "is empty"),
        (["--api-key-file", os.devnull], {}, "is empty"),
        (["--api-key-file", "missing"], {}, "Can't read missing"),
        (["--cors-origin", "example.com"], {}, "--cors-origin must be"),
        (["--public-url", "example.com"], {}, "--public-url must be"),
        ([], {"max_queue": 0}, "max_queue"),
        ([], {"port": "tcp://x"}, "ZHUYI_PORT"),
    ],
)
def test_bad_settings_stop_the_start(settings_of, arguments, variables, message):
    status, printed = settings_of(*arguments, **variables)
    assert status == 2 and message in printed


def container_variables():
    found = re.findall(r"ZHUYI_(\w+)=(\S+)", (ROOT / "Dockerfile").read_text("utf-8"))
    return {name.lower(): value for name, value in found}


def test_the_container_makes_a_key_unless_it_is_given_one_or_told_to_be_open(settings_of):
    def keys(*arguments):
        return settings_of(*arguments, **container_variables())[1].keys

    assert len(keys()[0]) >= 32 and keys() != keys()
    assert keys("--api-key", "mine") == ("mine",) and keys("--no-require-key") == ()


@pytest.mark.slow
def test_a_key_that_the_server_makes_is_printed_and_needed(command, trained):
    process, server = command("--model", trained, "--require-key")
    [key] = re.findall(r"need this one: (\S+)", process.greeting)
    assert server.ask().status_code == 403 and server.ask(api_key=key).ok


def test_any_of_the_keys_opens_in_a_field_or_a_header(serve, saved):
    server = serve(api_key=("one\n", "芝麻"), api_key_file=saved("two\r\n\r\nthree\r\n"))
    for key in ("one", "one\n", "芝麻", "two", "three"):
        assert server.ask(api_key=key).ok
        assert server.ask(headers={"Authorization": f"bearer {key.strip()}".encode()}).ok
    for reply in (
        server.ask(),
        server.ask(api_key=" "),
        server.ask(api_key="on"),
        server.ask(headers={"Authorization": "Basic one"}),
        server.ask(path="/detect"),
        server.ask(path="/explain"),
        server.upload("a.txt", b"a"),
    ):
        assert reply.status_code == 403 and "Invalid API key" in reply.json()["error"]
    settings = server.get("/frontend/settings").json()
    assert settings["apiKeys"] and settings["keyRequired"]


@pytest.mark.parametrize("allowed", ["https://a.example", "*"])
def test_errors_and_preflights_have_cors_headers(serve, allowed):
    server, origin = serve(cors_origin=(allowed,)), {"Origin": "https://a.example"}
    asked = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    preflight = requests.options(f"{server.url}/translate", headers=origin | asked)
    assert preflight.ok
    for reply in (preflight, server.ask(headers=origin), server.ask("", headers=origin)):
        assert reply.headers["access-control-allow-origin"] == allowed


def test_the_request_log_holds_nothing_of_the_users(serve, caplog):
    server = serve(request_log=True, api_key=("first", "secret-key"))
    fields = {"q": "secret", "source": "zh", "target": "en", "api_key": "secret-key"}
    server.post("/translate", params=fields)
    server.ask(target="secret", api_key="first")
    link = server.upload("secret.txt", "七 secret", api_key="first").json()["translatedFileUrl"]
    requests.get(link)
    server.get("/secret")
    server.stop()
    lines = [json.loads(r.message) for r in caplog.records if r.name == "zhuyi.server.monitoring"]
    assert [(line["route"], line["status"]) for line in lines] == [
        ("/translate", 200),
        ("/translate", 400),
        ("/translate_file", 200),
        ("/download_file/{token}", 200),
        ("other", 404),
    ]
    assert {"key": 2, "characters": 6, "model": "model"}.items() <= lines[0].items()
    assert "secret" not in caplog.text and link.split("/")[-1] not in caplog.text


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 0.5),
        ("3:cpu,cpuacct:/docker/x", {"cpu,cpuacct/cpu.cfs_quota_us": "200000"}, 2),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1"}, math.inf),
    ],
)
def test_threads_follow_a_containers_quota(tmp_path, monkeypatch, groups, files, quota):
    files = files | {"cpu,cpuacct/cpu.cfs_period_us": "100000"}
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": f"4:cpuset:/\n{groups}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert system.cpu_quota(tmp_path) == quota
    monkeypatch.setattr(system, "cpu_quota", lambda: quota)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert system.usable_cores() == {1.5: 2, 0.5: 1, 2: 2, math.inf: 64}[quota]
