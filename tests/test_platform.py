"""What differs between systems. It needs no PyTorch: each wheel runs it with `--noconftest`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import zhuyi
from zhuyi import _native
from zhuyi.cli import main
from zhuyi.files import atomic_file, held, remove_leftovers
from zhuyi.models.tensors import TensorFile, write_tensors

FIXTURES = Path(__file__).parent / "fixtures"
MODEL = FIXTURES / "format-1"


@pytest.fixture(autouse=True)
def cache_without_downloads(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ZHUYI_CACHE", str(tmp_path_factory.getbasetemp() / "platform-cache"))
    monkeypatch.setenv("ZHUYI_OFFLINE", "1")


def translate(*arguments):
    return main(["translate", "--model", MODEL, *arguments])


def test_the_first_command_of_the_readme(capsys):
    assert main(["translate", "我昨天在图书馆读了一本新书。"]) == 0
    assert "library" in capsys.readouterr().out


def test_results_are_utf8_whatever_the_console():
    command = [sys.executable, "-m", "zhuyi", "translate", "Thank you."]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    assert "谢" in done.stdout.decode()


def test_the_kernels_pass_their_self_test():
    """One that fails it is left out. Every build machine has more than the portable one."""
    kernels, is_windows_on_arm = _native.kernels(), "ARM64" in sys.version
    assert kernels[-1] == "portable" and (len(kernels) > 1 or is_windows_on_arm)


@pytest.mark.parametrize(("name", "plain"), [("format-1", "four"), ("format-4", "five")])
def test_a_model_gives_the_same_score_on_every_processor(name, plain):
    expected = json.loads((FIXTURES / f"{name}.json").read_bytes())
    translator = zhuyi.load(FIXTURES / name, engine="native", precision="float32", threads=2)
    [forced] = translator.score([expected["source"]], [expected["text"]])
    assert forced.log_prob == pytest.approx(expected["log_prob"], abs=0.01)
    assert translator.translate(expected["source"], split=False) == plain


def test_weights_can_be_replaced_and_deleted_while_they_are_open(tmp_path):
    write_tensors(path := tmp_path / "模型.safetensors", {"w": np.zeros(9000)})
    old = TensorFile(path)
    write_tensors(path, {"w": np.ones(9000)})
    new = TensorFile(path)
    assert not old.is_current() and new.is_current()
    path.unlink()
    assert (old.read("w").sum(), new.read("w").sum()) == (0, 9000)
    del old, new
    assert not list(tmp_path.iterdir())


def test_a_folder_has_one_holder(tmp_path):
    with held(tmp_path) as first, held(tmp_path / "../" / tmp_path.name, wait=False) as second:
        assert first and not second
    with held(tmp_path, wait=False) as later:
        assert later


def test_only_abandoned_partial_files_are_removed(tmp_path):
    with atomic_file(tmp_path / "a.txt") as file:
        (tmp_path / ".b.txt.0123abcd.partial").touch()
        remove_leftovers(tmp_path)
        file.write(b"whole")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.txt", b"whole")]


def test_a_folder_keeps_its_names_line_ends_and_edits(tmp_path):
    (source := tmp_path / "源/子 目录").mkdir(parents=True)
    (source / "数.md").write_bytes("# 七\r\n\r\n三\r\n".encode())
    arguments = "--input", source.parent, "--output", tmp_path / "译"
    assert translate(*arguments) == 0
    output = tmp_path / "译/子 目录/数.md"
    assert output.read_bytes().count(b"\r\n") == 3 and "七" not in output.read_text("utf-8")
    lock = json.loads((tmp_path / "译/.zhuyi-lock.json").read_bytes())
    assert list(lock["files"]) == ["子 目录/数.md"]
    output.write_bytes(edited := b"# Mine\r\n\r\nMine too\r\n")
    assert translate(*arguments) == 0 and output.read_bytes() == edited


def test_the_null_device_is_an_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert translate("七", "--output", os.devnull) == 0
    assert not list(tmp_path.iterdir())


def test_a_reader_may_close_the_pipe():
    command = [sys.executable, "-m", "zhuyi", "translate", "--model", MODEL, "七"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
