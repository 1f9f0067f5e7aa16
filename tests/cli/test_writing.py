import signal
import subprocess
import sys

import pytest

from helpers import ZHUYI
from zhuyi import UserError, files


@pytest.fixture(params=["unnamed", "named"])
def either_way(request, monkeypatch):
    if request.param == "named":  # as on systems other than Linux
        monkeypatch.setattr(files, "_unnamed_file", lambda folder: None)


def test_the_longest_name_can_be_written(tmp_path, either_way):
    path = tmp_path / ("文" * 84 + ".md")
    files.check_output(path)
    files.write_atomically(path, b"text")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"text"
    with pytest.raises(UserError, match="too long"):
        files.check_output(tmp_path / ("文" * 86))


def test_only_abandoned_partial_files_are_removed(tmp_path, either_way):
    (tmp_path / ".a.0123abcd.partial").write_text("of a killed process")
    (tmp_path / ".b.0123abcd.partial").mkdir()
    (tmp_path / ".notes.partial").write_text("a person's")
    with files.atomic_folder(tmp_path / "folder"), files.atomic_file(tmp_path / "file"):
        files.remove_leftovers(tmp_path)
    assert sorted(p.name for p in tmp_path.iterdir()) == [".notes.partial", "file", "folder"]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the next run tidies up")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_killed_command_leaves_nothing_behind(tmp_path, number, status):
    command = [*ZHUYI, "translate", "--threads", "1", "--output", "/dev/stdout"]
    command += ["--report", tmp_path / "report.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write((b"-" * 99 + b"\n") * 200), process.stdin.flush()
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == status
    assert not any(tmp_path.iterdir())


def test_a_file_deep_in_an_input_folder_is_an_input(tmp_path):
    (deep := tmp_path / "in/a/b.html").parent.mkdir(parents=True)
    deep.write_text("precious")
    (tmp_path / "link").symlink_to(deep)
    for output in (deep, tmp_path / "link", tmp_path / "in/a/../a/b.html"):
        with pytest.raises(UserError, match="would overwrite"):
            files.check_output(output, tmp_path / "in")


@pytest.mark.parametrize(
    "arguments",
    [
        "score --source a --target b --output missing/out",
        "explain 七 --output missing/out.html",
        "export --format zhuyi --out file/out",
        "average --out file/out",
    ],
)
def test_an_unwritable_output_is_found_before_the_model_is_opened(
    cli, saved, monkeypatch, arguments
):
    monkeypatch.chdir(saved("").parent)
    status, _, errors = cli(*arguments.split(), "--model", "nowhere")
    assert status == 2 and "Can't write" in errors
