import pytest

import zhuyi


@pytest.mark.parametrize(
    ("reference", "names"),
    [("我们今天学习机器翻译。", ["zh"]), ("今日は機械翻訳を勉強します。", ["char", "ja-mecab"])],
)
def test_bleu_is_tokenised_for_the_target_language(reference, names):
    report = zhuyi.evaluate([reference[1:]], [reference])
    assert report["bleu"] > 50
    assert any(f"tok:{name}" in report["signatures"]["bleu"] for name in names)
