"""Write the rule-made pairs of the bundled model: numbers, dates, ages, prices and names.

python recipes/starter_rules.py DATA FOLDER

The patterns and word lists were written by a language model. Pairs that share a side with a
validation or test set in DATA are left out.
"""

import argparse
import calendar
import random
import re
from pathlib import Path

LINES = 60_000

chance = random.Random(0)


def table(text: str) -> list[tuple[str, str]]:
    return [
        tuple(entry.strip().split(" ", 1)) for entry in re.split(r"[;\n]", text) if entry.strip()
    ]


SURNAMES = table("""王 Wang;李 Li;张 Zhang;刘 Liu;陈 Chen;杨 Yang;黄 Huang;赵 Zhao;吴 Wu;周 Zhou;徐 Xu
孙 Sun;马 Ma;朱 Zhu;胡 Hu;郭 Guo;何 He;高 Gao;林 Lin;罗 Luo;郑 Zheng;梁 Liang;谢 Xie;宋 Song;唐 Tang
许 Xu;韩 Han;冯 Feng;邓 Deng;曹 Cao;彭 Peng;曾 Zeng;肖 Xiao;田 Tian;董 Dong;袁 Yuan;潘 Pan;于 Yu
蒋 Jiang;蔡 Cai;余 Yu;杜 Du;叶 Ye;程 Cheng;苏 Su;魏 Wei;吕 Lü;丁 Ding;任 Ren;沈 Shen;姚 Yao;卢 Lu
姜 Jiang;崔 Cui;钟 Zhong;谭 Tan;陆 Lu;汪 Wang;范 Fan;金 Jin;石 Shi;廖 Liao;贾 Jia;夏 Xia;韦 Wei
方 Fang;白 Bai;邹 Zou;孟 Meng;熊 Xiong;秦 Qin;邱 Qiu;江 Jiang;尹 Yin;薛 Xue;段 Duan;雷 Lei;侯 Hou
史 Shi;陶 Tao;贺 He;顾 Gu;毛 Mao;郝 Hao;龚 Gong;邵 Shao;钱 Qian;严 Yan;戴 Dai;孔 Kong;欧阳 Ouyang""")
GIVEN = table("""伟 wei;芳 fang;娜 na;敏 min;静 jing;丽 li;强 qiang;磊 lei;军 jun;洋 yang;勇 yong;艳 yan
杰 jie;娟 juan;涛 tao;明 ming;超 chao;秀 xiu;英 ying;霞 xia;平 ping;刚 gang;桂 gui;华 hua;玉 yu;兰 lan
小 xiao;晓 xiao;红 hong;建 jian;国 guo;文 wen;志 zhi;海 hai;春 chun;梅 mei;雪 xue;婷 ting;慧 hui;佳 jia
欣 xin;怡 yi;子 zi;涵 han;浩 hao;宇 yu;轩 xuan;思 si;雨 yu;博 bo;俊 jun;鹏 peng;飞 fei;辉 hui;玲 ling
丹 dan;萍 ping;琳 lin;晨 chen;阳 yang;东 dong;峰 feng;斌 bin;波 bo;亮 liang;龙 long;云 yun;燕 yan
美 mei;德 de;永 yong;新 xin;立 li;家 jia;嘉 jia;天 tian;一 yi;成 cheng;庆 qing;凯 kai;倩 qian;颖 ying
洁 jie;悦 yue;瑶 yao;梦 meng;诗 shi;雅 ya;琪 qi;睿 rui;泽 ze;昊 hao;振 zhen;宏 hong;光 guang;荣 rong
淑 shu;凤 feng;珍 zhen;莉 li;鑫 xin;健 jian;宁 ning;青 qing;松 song;山 shan;林 lin;大 da;学 xue;忠 zhong""")
TITLES = table("""先生 Mr.;女士 Ms.;小姐 Miss;太太 Mrs.;教授 Professor;医生 Dr.;博士 Dr.;老师 Teacher
经理 Manager;主任 Director;校长 Principal;市长 Mayor;警官 Officer;教练 Coach;阿姨 Aunt;叔叔 Uncle""")
PLACES = table("""北京 Beijing;上海 Shanghai;广州 Guangzhou;深圳 Shenzhen;杭州 Hangzhou;南京 Nanjing
成都 Chengdu;武汉 Wuhan;西安 Xi'an;重庆 Chongqing;天津 Tianjin;苏州 Suzhou;香港 Hong Kong;伦敦 London
巴黎 Paris;纽约 New York;东京 Tokyo;柏林 Berlin;悉尼 Sydney;新加坡 Singapore""")
PEOPLE = table("""他 he;她 she;我儿子 my son;我女儿 my daughter;我妹妹 my younger sister;我爸爸 my father
我妈妈 my mother;我哥哥 my older brother;我的朋友 my friend;我奶奶 my grandmother;他爷爷 his grandfather
我们的老师 our teacher;这个孩子 this child;她丈夫 her husband;他的妻子 his wife;司机 the driver""")
THINGS = table("""这本书 this book;这件衬衫 this shirt;这台电脑 this computer;这部手机 this phone;门票 the ticket
一杯咖啡 a cup of coffee;这辆车 this car;那辆自行车 that bicycle;这件衣服 this garment;午餐 lunch;机票 the plane ticket
这个房间 this room;这张桌子 this table;这块手表 this watch;一瓶水 a bottle of water;这个包 this bag""")
MONEY = table("元 yuan;元 yuan;块 yuan;块钱 yuan;美元 dollars;欧元 euros;英镑 pounds;日元 yen")
COUNTED = table(
    "名学生 students;个人 people;本书 books;辆车 cars;名员工 employees;个房间 rooms;棵树 trees"
)
UNITS = table(
    "公里 kilometers;米 meters;公斤 kilograms;吨 tons;小时 hours;分钟 minutes;天 days;年 years"
)

PATTERNS = """
{who}今年{age}岁。|{who} is {age} years old this year.
{who}{age}岁了。|{who} is {age} years old.
{who}{age}岁。|{who} is {age} years old.
我今年{age}岁。|I am {age} years old this year.
我{age}岁了。|I am {age} years old.
{age}岁|{age} years old
{who}在{age}岁时搬到了{place}。|{who} moved to {place} at the age of {age}.
{age}岁的{name}来自{place}。|{name}, {age}, is from {place}.
我叫{name}，今年{age}岁。|My name is {name}, and I am {age} years old.
{name}|{name}
我叫{name}。|My name is {name}.
{name}住在{place}。|{name} lives in {place}.
{name}是我的朋友。|{name} is my friend.
{name}和{other}是同事。|{name} and {other} are colleagues.
我昨天见到了{name}。|I saw {name} yesterday.
请把这封信交给{name}。|Please give this letter to {name}.
{name}在{place}工作。|{name} works in {place}.
{name}说他明天会来。|{name} said he would come tomorrow.
{titled}今天不在。|{titled} is not here today.
{titled}来自{place}。|{titled} is from {place}.
这位是{titled}。|This is {titled}.
{name}昨天去了{place}。|{name} went to {place} yesterday.
{thing}{price}。|{thing} costs {price}.
{thing}要{price}。|{thing} costs {price}.
{thing}的价格是{price}。|The price of {thing} is {price}.
{who}花了{price}。|{who} spent {price}.
一共{price}。|That is {price} in total.
{price}|{price}
价格上涨了{percent}。|Prices rose by {percent}.
大约{percent}的人同意。|About {percent} of people agree.
销售额下降了{percent}，降至{large}美元。|Sales fell by {percent} to {large} dollars.
这座城市有{large}人口。|The city has a population of {large}.
该公司去年投资了{large}元。|The company invested {large} yuan last year.
{large}|{large}
{number}|{number}
那里有{counted}。|There are {counted} there.
我们需要{counted}。|We need {counted}.
大约{measure}|about {measure}
超过{measure}|more than {measure}
{date}|{date}
{who}出生于{date}。|{who} was born on {date}.
会议将于{date}在{place}举行。|The meeting will be held in {place} on {date}.
今天是{date}。|Today is {date}.
火车{time}出发。|The train leaves at {time}.
{who}{time}到达{place}。|{who} arrives in {place} at {time}.
我的电话号码是{code}。|My phone number is {code}.
订单{code}已发货。|Order {code} has been shipped.
{who}住在{room}号房间。|{who} is staying in room {room}.
""".strip().splitlines()


def numeral(n: int, leading: bool = True) -> str:
    """In Chinese characters, below a hundred million."""
    for size, unit in ((10_000, "万"), (1000, "千"), (100, "百"), (10, "十")):
        if n >= size:
            count, rest = divmod(n, size)
            head = "两" if count == 2 and size > 100 and leading else numeral(count, leading)
            head = "" if (count, size, leading) == (1, 10, True) else head
            gap = "零" if 0 < rest < size // 10 else ""
            return head + unit + gap + (numeral(rest, False) if rest else "")
    return "零一二三四五六七八九"[n]


def number(n: int, counts: bool = True) -> tuple[str, str]:
    english = f"{n:,}" if n > 9999 or (n > 999 and chance.random() < 0.5) else str(n)
    if chance.random() < 0.3 and n < 100_000:
        return "两" if n == 2 and counts else numeral(n), english
    return chance.choice([str(n), english]), english


def any_size(digits: int) -> int:
    n = max(2, int(10 ** chance.uniform(0.3, digits)))
    return max(2, round(n, -chance.randrange(len(str(n))))) if chance.random() < 0.4 else n


def with_unit(n: int, units: list[tuple[str, str]]) -> tuple[str, str]:
    (chinese, english), unit = number(n), chance.choice(units)
    return chinese + unit[0], f"{english} {unit[1]}"


def large() -> tuple[str, str]:
    n = chance.randrange(1, 1000) * 10 ** chance.randrange(4, 10)
    chinese = f"{n / 1e8:g}亿" if n >= 1e8 else f"{n // 10_000}万"
    for size, word in ((1e9, "billion"), (1e6, "million")):
        if n >= size:
            return chinese, f"{n / size:g} {word}"
    return chinese, f"{n:,}"


def price() -> tuple[str, str]:
    amount = f"{any_size(3)}.{chance.choice(['5', '99', f'{chance.randrange(100):02}'])}"
    if chance.random() < 0.2:
        amount = chance.choice([amount, number(any_size(6))[1]])
        sign, currency = chance.choice(table("$ 美元;€ 欧元;£ 英镑"))
        return amount + currency, sign + amount
    unit = chance.choice(MONEY)
    return (
        (amount + unit[0], f"{amount} {unit[1]}")
        if chance.random() < 0.2
        else with_unit(any_size(5), MONEY)
    )


def percent() -> tuple[str, str]:
    whole = chance.randint(1, 99)
    if chance.random() < 0.15:
        return f"百分之{numeral(whole)}", f"{whole}%"
    amount = chance.choice([whole, chance.randrange(1, 999) / chance.choice([10, 100])])
    return f"{amount:g}%", f"{amount:g}{chance.choice(['%', '%', ' percent'])}"


def date() -> tuple[str, str]:
    year, month, day = chance.randint(1900, 2040), chance.randint(1, 12), chance.randint(1, 31)
    day = min(day, calendar.monthrange(year, month)[1])
    spell, english = chance.choice([str, str, numeral]), f"{calendar.month_name[month]} {day}"
    chinese = f"{spell(month)}月{spell(day)}{chance.choice('日日号')}"
    return (
        (f"{year}年{chinese}", f"{english}, {year}")
        if chance.random() < 0.6
        else (chinese, english)
    )


def time() -> tuple[str, str]:
    hour, minute = chance.randint(1, 11), chance.choice([0, 30, chance.randint(10, 59)])
    part, suffix = (
        ("下午" if hour < 7 else "晚上", "p.m.")
        if hour < 6 or chance.random() < 0.5
        else ("上午", "a.m.")
    )
    minutes = {0: "", 30: "半"}.get(minute, f"{minute}分")
    spelt = number(hour)[0] if minute in (0, 30) else hour
    return f"{part}{spelt}点{minutes}", f"{hour}{f':{minute}' if minute else ''} {suffix}"


def name() -> tuple[str, str]:
    surname, given = chance.choice(SURNAMES), chance.sample(GIVEN, chance.choice([1, 2, 2]))
    chinese, pinyin = map("".join, zip(*given, strict=True))
    return surname[0] + chinese, f"{surname[1]} {pinyin.capitalize()}"


def titled() -> tuple[str, str]:
    surname, title = chance.choice(SURNAMES), chance.choice(TITLES)
    return surname[0] + title[0], f"{title[1]} {surname[1]}"


FILLERS = {
    "name": name,
    "other": name,
    "who": lambda: name() if chance.random() < 0.5 else chance.choice(PEOPLE),
    "place": lambda: chance.choice(PLACES),
    "thing": lambda: chance.choice(THINGS),
    "age": lambda: number(chance.randint(2, 99)),
    "number": lambda: number(any_size(8), counts=False),
    "counted": lambda: with_unit(any_size(5), COUNTED),
    "measure": lambda: with_unit(any_size(4), UNITS),
    "code": lambda: (str(chance.randrange(10 ** chance.randint(5, 12))),) * 2,
    "room": lambda: (str(chance.randint(101, 2999)),) * 2,
    **{filler.__name__: filler for filler in (large, price, percent, date, time, titled)},
}


def from_a_pattern() -> tuple[str, str]:
    patterns = chance.choice(PATTERNS).split("|")
    values = {key: FILLERS[key]() for key in re.findall(r"{(\w+)}", patterns[0])}
    chinese, english = (
        pattern.format(**{key: value[side] for key, value in values.items()})
        for side, pattern in enumerate(patterns)
    )
    english = english.replace("..", ".")
    return chinese, english[0].upper() + english[1:] if english[-1] in ".!" else english


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    asked = parser.parse_args()
    sets = [
        *asked.data.glob("zh-en/*-valid.*"),
        *asked.data.glob("zh-en/*-test.*"),
        *asked.data.glob("ntrex/*"),
    ]
    unseen = {line.strip() for path in sets for line in path.read_text("utf-8").splitlines()}
    pairs = dict.fromkeys(from_a_pattern() for _ in range(LINES))
    rows = [("zh", "en"), *(pair for pair in pairs if not unseen.intersection(pair))]
    text = "".join(f"{chinese}\t{english}\n" for chinese, english in rows)
    (asked.folder / "rule-made.tsv").write_text(text, "utf-8")
