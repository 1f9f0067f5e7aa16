"""Errors and notices are values, which each interface words in its own way."""

import json
import pickle

import pytest

import zhuyi
from zhuyi.errors import UserError, as_flag, worded
from zhuyi.server.refusals import as_refusal


def test_each_interface_names_a_setting_in_its_own_way():
    error = UserError("No {luck} --here.", "Give {source_lang}.", "Use {device:cpu}.", code="luck")
    error = pickle.loads(pickle.dumps(error.at("line 2").at("a.txt")))
    start = "a.txt, line 2: No {luck} --here. Give "
    assert str(error) == start + "'source_lang'. Use device='cpu'."
    assert worded(error.message, as_flag) == start + "--source-lang. Use --device cpu."
    assert as_refusal(error).body == {"error": start + "'source'.", "code": "luck"}


def test_python_is_told_of_keywords_and_the_command_of_flags(cli, trained, caplog):
    with pytest.raises(UserError, match="n_best=5 is above beam=4"):
        zhuyi.load(trained).n_best("七", n_best=5)
    assert "--n-best 5 is above --beam 4" in cli("translate", "七", "--n-best", 5)[2]

    text, flags = "七", ("--model", trained, "--max-extra-tokens", 0)
    zhuyi.load(trained).translate(text, max_extra_tokens=0)
    assert "'max_extra_tokens' raises it" in caplog.text
    _, printed, notices = cli("translate", text, *flags, "--json")
    assert "--max-extra-tokens raises it" in notices and "--max-extra-tokens raises it" in printed


def test_a_documents_notices_reach_the_report(trained, saved, tmp_path):
    document = saved(("今天是五月十七日，现在是九点二十分。" * 9).encode("gb18030"), "old.md")
    report = tmp_path / "report.jsonl"
    zhuyi.load(trained).translate_file(document, tmp_path / "out.md", report=report)
    entries = [json.loads(line) for line in report.read_text("utf-8").splitlines()]
    [warning] = [
        warning for entry in entries if not entry["source"] for warning in entry["warnings"]
    ]
    assert warning["kind"] == "file" and "Reading" in warning["message"]
