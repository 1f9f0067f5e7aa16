from dataclasses import replace

import pytest

import zhuyi
from helpers import SMALL, write_lines, write_pairs
from toy_corpus import prepared, sentences, texts
from zhuyi.models.folder import read_description
from zhuyi.training.data.dataset import Dataset
from zhuyi.training.preparing.synthetic import Synthesiser, reverse_settings
from zhuyi.training.settings import gather

PAIRS = sentences(320)
CHINESE = ["我的猫很小。", "他喜欢喝茶。", "她在学校工作。", "我们明天去北京。", "这本书很好。"]
ENGLISH = ["My cat is small.", "He likes tea.", "She works at a school."]
RUN = {"steps": 2, "valid_size": 1, "threads": 1}


@pytest.fixture
def run(tmp_path):
    """The bundled model is trained further, with monolingual text in both languages."""
    files = [write_lines(tmp_path / "zh", CHINESE), write_lines(tmp_path / "en", ENGLISH)]
    pairs = [("我喜欢猫。", "I like cats."), ("他在学校。", "He is at school.")]
    run = RUN | {"corpus": pairs, "valid_corpus": [("七", "seven")], "monolingual": files}
    run |= {"source_lang": "zh", "target_lang": "en", "both_ways": True, "out": tmp_path / "o"}
    return run | {"init": "starter", "rehearse": False}


@pytest.fixture
def translated(monkeypatch):
    """The lines that the run asks for. Their translations name the direction."""
    seen = []

    def translate(self, lines, model, direction, beam):
        seen.extend(lines)
        return [f"{direction.source} to {direction.target} {len(line)}" for line in lines]

    monkeypatch.setattr(Synthesiser, "translate", translate)
    return seen


def test_a_teacher_translates_the_sources_and_one_sided_text(tmp_path):
    pairs = [("我喜欢猫。", "Cats please me."), ("他在学校。", "At school is he.")]
    run = RUN | SMALL | {"corpus": pairs, "valid_corpus": [("他在学校。", "He's at school.")]}
    run |= {"monolingual": write_lines(tmp_path / "m", ["我在学校。"]), "out": tmp_path / "o"}
    run |= {"teacher": "starter", "vocabulary": "subwords"}
    sources = ["我喜欢猫。", "我在学校。"]  # and not the one that is validated
    made = zip(sources, zhuyi.load().translate(sources), strict=True)
    assert [pair[1:] for pair in texts(prepared(**run))] == [*pairs, *made]
    write_lines(tmp_path / "m", ["八"])
    with pytest.raises(zhuyi.UserError, match="one-sided text differs"):
        zhuyi.train(**run)


def test_a_reverse_model_back_translates_and_the_sources_are_tagged(tmp_path):
    german = [target for _, target in PAIRS[300:]]
    run = RUN | SMALL | {"corpus": PAIRS[:300], "out": tmp_path / "o", "clean": False}
    out = prepared(**run | {"steps": 160}, monolingual=write_lines(tmp_path / "de", german))
    tagged = [target for tag, _, target in texts(out) if tag == "<back-translated>"]
    assert len(tagged) > 15 and set(tagged) <= set(german)
    english = write_lines(tmp_path / "en", [source for source, _ in PAIRS[300:]])
    with pytest.raises(zhuyi.UserError, match=r"in the source language.*'teacher'"):
        zhuyi.train(**run | {"out": tmp_path / "other"}, monolingual=english)


def test_the_reverse_run_turns_each_kind_of_corpus_round(tmp_path):
    corpora = [{"source": "a", "target": "b"}, {"corpus": write_pairs(tmp_path / "c", PAIRS[:1])}]
    settings = gather({"corpora": corpora, "out": "o", "steps": 40}, None, None)
    reverse = reverse_settings(replace(settings, source_lang="en", target_lang="de"), tmp_path)
    files, table = reverse.corpora
    assert (files.source.name, files.target.name, files.source_lang) == ("b", "a", "de")
    assert table.pairs == (PAIRS[0][::-1],) and reverse.steps == 10


def test_with_both_ways_each_language_is_back_translated_into_the_other(run, translated):
    tokenizer = read_description(out := prepared(**run)).tokenizer
    dataset = Dataset(out / "training" / "dataset")
    examples = [dataset[index] for index in range(len(dataset))]
    for tag, start, lines in ((">>zh<<", "zh to en", CHINESE), (">>en<<", "en to zh", ENGLISH)):
        tags = [tokenizer.tags["<back-translated>"], tokenizer.tags[tag]]
        found = [[*map(tokenizer.decode_line, pair)] for pair in examples if pair[0][:2] == tags]
        assert [target for source, target in found if source.startswith(start)] == lines
    assert [section.may_augment for section in dataset.sections] == [True, True, False, False]


def test_back_translations_are_greedy_and_may_go_without_the_tag(run, tmp_path):
    lines = [
        "委员会昨晚表示，这项备受争议的法案将在下个月提交议会表决。",
        "尽管遭到强烈反对，当局仍然决定继续推进这个耗资巨大的项目。",
        "分析人士认为，双方的分歧短期内难以弥合。",
    ]
    run |= {"monolingual": write_lines(tmp_path / "prose", lines), "clean": False}
    greedy, beam = (zhuyi.load("starter").translate(lines, beam=width) for width in (1, 4))
    assert greedy != beam
    out = prepared(**run, tag_back_translations=False)
    made = texts(out)[-3:]
    assert [tag for tag, *_ in made] == [">>zh<<"] * 3
    assert [source.removeprefix(">>zh<<").strip() for _, source, _ in made] == greedy
    with pytest.raises(zhuyi.UserError, match="'tag_back_translations' was False"):
        zhuyi.train(**run)


def test_a_stopped_run_translates_no_line_twice(run, translated, monkeypatch):
    def stop(self, lines, model, direction, beam, real=Synthesiser.translate):
        if len(translated) == 4:
            raise KeyboardInterrupt
        return real(self, lines, model, direction, beam)

    monkeypatch.setattr("zhuyi.training.preparing.synthetic._CHUNK_LINES", 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Synthesiser, "translate", stop)
        prepared(**run)
    prepared(**run)
    assert translated == CHINESE + ENGLISH


def test_back_translations_that_are_kept_serve_a_later_stage(run, translated, tmp_path):
    run |= {"back_translations": tmp_path / "kept" / "here", "steps": 1, "batch_tokens": 20}
    first = zhuyi.train(**run).out
    second = prepared(**run | {"init": first, "out": tmp_path / "second"})
    assert translated == CHINESE + ENGLISH and not (first / "training" / "synthetic").exists()
    assert {target for *_, target in texts(second)} >= {*CHINESE, *ENGLISH}
