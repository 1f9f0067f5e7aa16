import random

import pytest

from zhuyi.models.directions import Direction
from zhuyi.translation.checking.numbers import missing_numbers, spell_for
from zhuyi.translation.checking.numerals import find_numbers, in_usual_numerals
from zhuyi.translation.checking.quantities import find_quantities, mismatches, spelt


@pytest.mark.parametrize(
    ("source", "output", "language", "agree"),
    [
        ("1,200", "1.200", "de", True), ("1,200", "1 200", "fr", True), ("1,200", "1,2", "de", False),
        ("3万人", "30,000 people", "en", True), ("3万人", "3 people", "en", False),
        ("1.5 million", "150万", "zh", True), ("1.5 million", "15万", "zh", False),
        ("2 billion", "2 Milliarden", "de", True), ("1.5", "15", "de", False),
        ("3个", "three", "en", True), ("3 cats", "三只猫", "zh", True), ("5月", "in May", "en", True),
        ("23岁", "twenty-three", "en", True), ("20岁", "twenty-three", "en", False),
        ("三十七岁", "37", "en", True), ("三十七岁", "70", "en", False), ("十分好", "very good", "en", True),
        ("at 5 p.m.", "um 17 Uhr", "de", True), ("the 1980s", "20世纪80年代", "zh", True),
        ("v1.2.3", "v1.2.3", "de", True), ("58213907", "58397", "en", False),
        ("168,000", "16万8千", "zh", True), ("386", "3860", "en", False),
        ("226,000人", "226,00 people", "en", False), ("12,500", "12,500,000", "en", False),
        ("1.05", "1.5", "en", False), ("1.5", "1.05", "en", False), ("2.500", "12.2.500", "en", False),
        ("555 111", "555 1111", "en", False), ("555 111", "555-111", "en", True),
        ("um 9.05", "at 09:05", "en", True), ("1.5.2020", "01.05.2020", "de", True),
        ("in the 80s", "一个温暖的开始", "zh", False), ("the 1800s", "19世纪", "zh", True),
    ],
)  # fmt: skip
def test_numbers_are_compared_by_value(source, output, language, agree):
    assert (not missing_numbers(source, output, language)) == agree


def test_a_lost_number_is_written_as_the_target_language_would():
    spelt = [spell_for(number, "en") for number in find_numbers("150万, 3万, 1,200 三十七")]
    assert spelt == ["1.5 million", "30,000", "1,200", "37"]


@pytest.mark.parametrize(
    ("pair", "source", "output", "kinds"),
    [
        ("zh en", "人民币五千元", "NT$5,000", "unit"), ("zh en", "8000元", "$8,000", "unit"),
        ("zh en", "8000元", "8,000 yuan", ""), ("zh en", "人民币五千元", "RMB 5,000", ""),
        ("zh en", "港币100元", "100 yuan", "unit"), ("zh en", "港币100元", "HK$100", ""),
        ("en de", "R$ 40", "40", "unit"), ("en de", "R$ 40", "40 R$", ""), ("en de", "£9", "9 Euro", "unit"),
        ("en de", "5 percent", "5 %", ""), ("en de", "5%", "5", "unit"), ("en de", "5 people", "5 %", "unit"),
        ("zh en", "5公里", "5 miles", "unit"), ("zh en", "5公里", "5 km", ""),
        ("zh en", "35平方米", "35 square rice", "unit"), ("zh en", "800米", "800 metres", ""),
        ("zh en", "见 1.4 节", "see section 1.4", ""), ("zh en", "从0.98，100步后", "0.98, after 100 steps", ""),
        ("zh en", "壹拾贰万元", "120,000 yuan", ""), ("zh en", "壹拾贰万元", "10,000 yuan", "lost added"),
        ("zh en", "万分之五", "0.05%", ""), ("zh en", "万分之五", "500", "lost added"),
        ("zh en", "三分之一", "one third", ""), ("zh en", "三分之二", "a quarter", "lost"),
        ("zh en", "打八折", "20% off", ""), ("zh en", "打八折", "80% off", "lost added"),
        ("zh en", "增长三成", "up 30%", ""), ("zh en", "0.07万元", "700,000 yuan", "lost added"),
        ("en zh", "$730B", "7300亿美元", ""), ("en zh", "$730B", "730美元", "lost added"),
        ("zh en", "他来了", "He came in 2019", "added"), ("en zh", "in May", "5月", ""),
        ("en zh", "three cats", "3只猫", ""), ("zh en", "0.5小时", ".5 hours", ""),
        ("zh en", "大陆的十六进制", "the mainland's hexadecimal", ""),
        ("zh en", "12名球员", "twelve players", "spelt"), ("zh en", "12月", "December", ""),
    ],
)  # fmt: skip
def test_a_number_is_checked_with_its_unit(pair, source, output, kinds):
    found = mismatches(source, output, Direction(*pair.split()))
    assert [mismatch.kind for mismatch in found] == kinds.split()


@pytest.mark.parametrize(
    ("source", "written"),
    [("五千元", "5,000 yuan"), ("3.5万欧元", "35,000 euros"), ("千分之三", "0.3%"), ("八五折", "15% off"),
     ("4月", "April"), ("R$ 40", "R$ 40")],
)  # fmt: skip
def test_a_quantity_is_written_with_its_unit(source, written):
    assert [spelt(each, source, "en") for each in find_quantities(source, "zh")] == [written]


@pytest.mark.parametrize(
    ("written", "shown"),
    [("人民币壹拾贰万元整", "120000元"), ("港币叁万伍仟元", "35000港元"), ("壹佰零伍元陆角", "105.6元"),
     ("万分之五", "0.05%"), ("20世纪90年代", "1990年代"), ("十九世纪五十年代", "1850年代"),
     ("人民币升值", None), ("陆元是我的朋友", None), ("公元前2世纪50年代", None)],
)  # fmt: skip
def test_the_model_is_shown_rare_numerals_in_plainer_forms(written, shown):
    assert in_usual_numerals(written) == (shown or written)


def test_any_mix_of_numerals_and_units_can_be_read_and_written():
    parts = "0 5 12 007 1,200 .5 ٣ ５ 万 亿 千 十 五 两 零 点 分之 折 成 壹 拾 佰 元 角 块 人民币 月 世纪 年代 % $ R$ km"
    parts = [*parts.split(), " million", "B", " ", "，", ":", "9" * 40]
    chance = random.Random(0)
    for _ in range(1500):
        text, other = ("".join(chance.choices(parts, k=chance.randint(1, 6))) for _ in range(2))
        assert in_usual_numerals(text)
        for language in ("en", "de"):
            for _, wanted, _ in mismatches(text, other, Direction("zh", language)):
                assert not wanted or spelt(wanted, text, language), text
