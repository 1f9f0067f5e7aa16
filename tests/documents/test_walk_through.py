import re
import shlex
from pathlib import Path

import openpyxl

from helpers import ROOT
from zhuyi.training.preparing import rehearsal

STEP = re.compile(r"(?:`([\w/.-]+)`:\n\n)?(?:```(\w+)\n(.*?)```|((?:\|[^\n]*\n)+))", re.DOTALL)


def test_the_walk_through_of_the_docs(cli, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "projects.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    few = rehearsal._SENTENCES.read_text("utf-8").splitlines()[::40]  # all take half a minute
    Path("general.txt").write_text("\n".join(few), "utf-8")
    monkeypatch.setattr(rehearsal, "_SENTENCES", Path("general.txt"))
    monkeypatch.setattr(rehearsal, "_LEAST_SHARE", 2)  # so the corrections are still repeated
    printed = None
    for name, kind, content, table in STEP.findall(page.split("\n## ")[1]):
        if kind == "sh":
            for command in content.splitlines():
                status, printed, _ = cli(*shlex.split(command)[1:], "--threads", 1)
                assert status == ("--check" in command)
        elif kind == "text":
            assert printed == content or "笔记本" in content  # processors differ in its other words
        elif table:
            corrections = dict(re.findall(r"\| (.*) \| (.*) \|", table)[2:])
            book = openpyxl.load_workbook(name)
            for _, source, translation, *_ in book.active.iter_rows():
                translation.value = corrections.pop(source.value, translation.value)
            book.save(name)
            assert not corrections
        else:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(content, "utf-8")
    assert "笔记本" in printed and "{{name}}" in Path("locales/zh-Hant.json").read_text("utf-8")
    assert Path("docs/zh/index.md").read_text("utf-8").split() == [
        "#", "我的笔记", "要开始，请先打开一个笔记本。", "**笔记本**包含你的笔记。",
        "您可以与您的团队分享笔记本。", "每个笔记本都有自己的设置。",
    ]  # fmt: skip
