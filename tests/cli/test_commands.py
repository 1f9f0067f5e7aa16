import json
import os
import subprocess
import sys

import pytest

from helpers import SOURCES, TARGETS, ZHUYI, write_lines, write_pairs


def test_a_file_keeps_its_line_count_and_may_replace_itself(cli, trained, tmp_path):
    path = write_lines(tmp_path / "in.txt", ["三百四十二", "", "七\u2028八", "九"])
    assert cli("translate", "--model", trained, "--input", path, "--output", path)[0] == 0
    lines = path.read_text("utf-8").split("\n")
    assert len(lines) == 5 and lines[:2] == ["three hundred forty two", ""]


def test_a_failure_leaves_an_existing_output_alone(cli, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("zhuyi.reading.lines._CHUNK_BYTES", 256)  # so some lines are written first
    (tmp_path / "in").write_bytes("七\n".encode() + b"-\n" * 200 + b"\xff\n")
    output = write_lines(tmp_path / "out", ["precious"])
    status, _, errors = cli(
        "translate", "--model", trained, "--input", tmp_path / "in", "--output", output
    )
    assert status == 2 and "line 202" in errors
    assert output.read_text() == "precious\n" and len(list(tmp_path.iterdir())) == 2


def test_standard_input_is_answered_as_it_arrives_in_any_locale(trained):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command, pipes = [*ZHUYI, "translate", "--model", trained], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipes, stdout=pipes, stderr=pipes, env=environment
    ) as process:
        for line, expected in (("三百四十二", "three hundred forty two"), ("👍", "👍")):
            process.stdin.write(f"{line}\n".encode()), process.stdin.flush()
            assert process.stdout.readline().decode() == f"{expected}\n"
        process.stdout.close()  # a closed pipe is no error
        process.stdin.write("七\n".encode()), process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    done = subprocess.run([*command, "三百四十二"], capture_output=True, env=environment)
    assert done.stdout == b"three hundred forty two\n"


def test_evaluate_score_and_info(cli, trained, tmp_path):
    source, reference = write_lines(tmp_path / "s", SOURCES), write_lines(tmp_path / "r", TARGETS)
    worse = write_lines(tmp_path / "w", [line.replace("hundred", "dozen") for line in TARGETS])
    common = "--model", trained, "--source", source
    report = json.loads(
        cli("evaluate", *common, "--reference", reference, "--baseline", worse, "--json")[1]
    )
    assert report["bleu"] > 90 > report["baseline"]["bleu"] and report["chrf"] > 90 > report["ter"]
    assert report["p_values"]["bleu"] < 0.01 and "tok:13a" in report["signatures"]["bleu"]
    table = cli("evaluate", "--translations", worse, "--baseline", worse, "--reference", reference)[
        1
    ]
    assert table.count("p = 1.000") == 4
    right, wrong = (
        cli("score", *common, "--target", path)[1].split()[::3] for path in (reference, worse)
    )
    assert len(right) == len(SOURCES) and sum(map(float, right)) > sum(map(float, wrong))
    assert "zh → en" in cli("info", "--model", trained)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("translate x --model nowhere", "no model folder 'nowhere'"),
        ("translate x --n-best 9", "above --beam"),
        ("translate x --beam many", "--beam"),
        ("translate x --bean 2", "--bean"),
        ("translate x -beam 1", "two dashes: --beam"),
        ("translate x —beam 1", "two dashes: --beam"),
        ("train --out x", "--source and --target"),
        ("evaluate --reference nowhere --translations x", "Can't read nowhere"),
        ("dance", "dance"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(cli, arguments, message):
    status, output, errors = cli(*arguments.split())
    assert (status, output) == (2, "") and message in errors and "Traceback" not in errors


def test_text_may_start_with_a_dash(cli, trained):
    status, output, _ = cli("translate", "--model", trained, "-", "- 七", "--beam", "1")
    assert status == 0 and output.startswith("-\n") and output.count("\n") == 2


def test_a_file_name_as_text_gets_a_hint(cli, trained):
    assert "use --input" in cli("translate", "--model", trained, "a.txt")[2]


def test_a_file_that_trains_also_tests(cli, trained, tmp_path):
    source, target = write_lines(tmp_path / "s", SOURCES), write_lines(tmp_path / "t", TARGETS)
    corpus = write_pairs(tmp_path / "c.tsv", [("en", "zh"), *zip(TARGETS, SOURCES, strict=True)])
    for command, flag in (("evaluate", "--reference"), ("score", "--target")):
        expected = cli(command, "--model", trained, "--source", source, flag, target)
        assert cli(command, "--model", trained, "--corpus", corpus)[:2] == (0, expected[1])


def test_an_ambiguous_glossary_names_a_flag_that_the_command_has(cli, trained, saved):
    path = saved("zh,en,en\n五月,Mai,Maytime\n")
    arguments = "translate", "五月三日", "--model", trained, "--glossary", path
    assert "--glossary-columns 1 2" in cli(*arguments)[2]
    assert "Maytime" in cli(*arguments, "--glossary-columns", 1, 3)[1]


@pytest.mark.parametrize(("command", "flag"), [("evaluate", "--reference"), ("score", "--target")])
def test_an_input_is_never_the_output(cli, trained, tmp_path, command, flag):
    source, target = write_lines(tmp_path / "s", ["七"]), write_lines(tmp_path / "t", ["precious"])
    (tmp_path / "link").symlink_to(target)
    for output in (source, tmp_path / "link", trained / "config.json"):
        files = "--source", source, flag, target, "--output", output
        status, _, errors = cli(command, "--model", trained, *files)
        assert status == 2 and "would overwrite" in errors
    assert target.read_text() == "precious\n"


def test_standard_output_by_name_is_appended_to(trained, tmp_path):
    log = write_lines(tmp_path / "log", ["earlier"])
    with log.open("a") as stream:
        command = [*ZHUYI, "translate", "三百四十二", "--model", trained, "--output", "/dev/stdout"]
        subprocess.run(command, stdout=stream, check=True)
    assert log.read_text() == "earlier\nthree hundred forty two\n"


@pytest.mark.parametrize("module", ["cyclopts", "numpy", "datetime"])
def test_ctrl_c_at_start_up_prints_no_traceback(module):
    script = f"""if True:
        import signal, sys
        from zhuyi.cli import main
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == {module!r}:
                signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        sys.addaudithook(interrupt)
        sys.exit(main(["translate", "七"]))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
