import itertools
import json
import os
import subprocess

import pytest

import zhuyi
from helpers import ZHUYI, toy_pairs, write_lines

UNSEEN = sorted(set(toy_pairs()) - set(toy_pairs(1500)))[::25]
SOURCES, TARGETS = (list(side) for side in zip(*UNSEEN, strict=True))


def test_the_model_has_learned_pairs_that_it_never_saw(translator):
    assert zhuyi.evaluate(translator.translate(SOURCES), TARGETS)["exact_match"] > 85
    assert translator.translate("三百四十二") == "three hundred forty two"
    assert translator.translate([]) == []


def test_lines_with_nothing_to_translate_stay_in_place(translator):
    lines = ["", "三百四十二", "   ", "-", "👍🏽 ❤️", "  三百四十二\t", "三百四十二\r\n\n三百四十二"]
    expected = [line.replace("三百四十二", "three hundred forty two") for line in lines]
    assert translator.translate(lines) == translator.translate(lines, split=False) == expected


def test_a_sentence_is_the_same_alone_and_in_a_batch(translator):
    lines = [*SOURCES[:20], "九" * 30]
    assert translator.translate(lines) == [translator.translate(line) for line in lines]


def test_an_overlong_sentence_goes_in_parts_with_a_notice(translator, caplog):
    assert len(translator.translate("三百四十二，" * 100).split()) > 20
    assert "Line 1 has a sentence of" in caplog.text


def test_unseen_characters_give_no_unknown_marks(translator):
    text = translator.translate("龘 ᚠ 𝔘")
    assert text and not any(mark in text for mark in ("<unk>", "⁇", "\ufffd"))


def test_scores_agree_between_search_and_scoring(translator):
    [best] = translator.n_best(["三百四十二"], n_best=3)
    [forced] = translator.score(["三百四十二"], [best[0].text])
    assert [each.score for each in best] == sorted((each.score for each in best), reverse=True)
    assert (forced.log_prob, forced.score) == pytest.approx(
        (best[0].log_prob, best[0].score), abs=1e-3
    )


def test_prefix_and_seeded_sampling(translator):
    assert translator.translate("三百四十二", prefix="nine hundred").startswith("nine hundred")
    first, again, other = (
        translator.translate(["七"] * 9, temperature=2.0, seed=s) for s in (1, 1, 2)
    )
    assert first == again != other and len(set(first)) > 1


def test_streaming_reads_only_as_far_as_it_must(translator):
    assert next(translator.stream(itertools.repeat("-"))) == "-"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_best": 5}, "above --beam 4"),
        ({"beams": 2}, "nearest known one is 'beam'"),
        ({"beam": 0}, "at least 1"),
        ({"top_p": float("nan")}, "top_p"),
        ({"target_lang": "de"}, "It offers: zh → en"),
    ],
)
def test_bad_options_are_refused(translator, options, message):
    with pytest.raises(zhuyi.UserError, match=message):
        translator.translate("七", **options)


def test_a_file_keeps_its_line_count_and_may_replace_itself(cli, trained, tmp_path):
    path = write_lines(tmp_path / "in.txt", ["三百四十二", "", "七\u2028八", "九"])
    assert cli("translate", "--model", trained, "--input", path, "--output", path)[0] == 0
    lines = path.read_text("utf-8").split("\n")
    assert len(lines) == 5 and lines[:2] == ["three hundred forty two", ""]


def test_a_failure_leaves_an_existing_output_alone(cli, trained, tmp_path):
    (tmp_path / "in").write_bytes("七\n".encode() + b"-\n" * 200_000 + b"\xff\n")
    output = write_lines(tmp_path / "out", ["precious"])
    status, _, errors = cli(
        "translate", "--model", trained, "--input", tmp_path / "in", "--output", output
    )
    assert status == 2 and "line 200002" in errors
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
    assert table.count("p = 1.000") == 3
    right, wrong = (
        cli("score", *common, "--target", path)[1].split()[::3] for path in (reference, worse)
    )
    assert len(right) == len(SOURCES) and sum(map(float, right)) > sum(map(float, wrong))
    assert "zh → en" in cli("info", "--model", trained)[1]


@pytest.mark.parametrize(
    ("reference", "names"),
    [("我们今天学习机器翻译。", ["zh"]), ("今日は機械翻訳を勉強します。", ["char", "ja-mecab"])],
)
def test_bleu_is_tokenised_for_the_target_language(reference, names):
    report = zhuyi.evaluate([reference[1:]], [reference])
    assert report["bleu"] > 50
    assert any(f"tok:{name}" in report["signatures"]["bleu"] for name in names)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("translate x --model nowhere", "no model folder 'nowhere'"),
        ("translate x --n-best 9", "above --beam"),
        ("translate x --beam many", "--beam"),
        ("translate x --bean 2", "--bean"),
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
