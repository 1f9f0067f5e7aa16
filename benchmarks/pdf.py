"""How well PDFs are translated in place, as PDFium and qpdf see the results.

python benchmarks/pdf.py quality FILE... [--model NAME] [--pictures FOLDER]
python benchmarks/pdf.py speed FILE --pages 20 200

A file that is mostly Chinese goes into English, and any other into Chinese. Without a model, a
stand-in of the usual length replaces each word. `speed` always uses the stand-in, on a file's
first pages.
"""

import argparse
import hashlib
import re
import resource
import subprocess
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
from PIL import Image
from pypdf import PdfReader, PdfWriter
from pypdfium2 import raw

import zhuyi
from zhuyi.documents import pdf
from zhuyi.documents.base import Source
from zhuyi.translation.runs import Runs, as_text, text_run

HAN = "\u3400-\u9fff"
WORD = re.compile(rf"[A-Za-z]{{3,}}|[{HAN}]")
CODE_OR_MATH = re.compile(rb"(?i)mono|nimbusmon|cour|consol|tt\d|math|cm(mi|sy|ex)")
CHINESE = "我们的方法可以在这个模型中使用不同数据结果表明问题研究系统"
ENGLISH = ["the", "model", "of", "a", "result", "system", "and", "using", "in", "data"]
SCALE = 1.5  # pixels to a point


class Character(NamedTuple):
    text: str
    origin: tuple[float, float]
    ink: tuple[float, ...]  # left, bottom, right, top
    size: float
    font: bytes


def stand_in(runs: Runs) -> Runs:
    """Two ideographs for five letters, and an English word for one and a half ideographs."""

    def replaced(found: re.Match[str]) -> str:
        digest = hashlib.shake_128(found[0].encode()).digest(len(found[0]))
        if not re.match(f"[{HAN}]", found[0]):
            return "".join(CHINESE[n % len(CHINESE)] for n in digest[: 1 + len(digest) // 3])
        return " ".join(ENGLISH[n % len(ENGLISH)] for n in digest[: 1 + len(digest) * 2 // 3]) + " "

    def text(source: str) -> str:
        if re.search(f"[{HAN}]", source):
            source = source.translate(str.maketrans({"，": ", ", "。": ". ", "、": ", "}))
            return re.sub(f"[{HAN}]+", replaced, source).replace(" ,", ",").replace(" .", ".")
        return re.sub(r"[^\W\d_]+ ?", replaced, source).replace(", ", "，").replace(". ", "。")

    return [text_run(text(run.text)) if run.kind == "text" else run for run in runs]


def target_language(document: pdf.Pdf) -> str:
    text = "".join(as_text(passage.runs) for passage in document.passages)
    return "en" if len(re.findall(f"[{HAN}]", text)) > len(text) / 10 else "zh"


def translated(path: Path, translator: zhuyi.Translator | None, output: Path) -> str:
    """Returns the language of the translation."""
    document = pdf.read(Source(path.name, path.read_bytes()))
    language = target_language(document)
    if translator:
        translator.translate_file(path, output, target_lang=language, beam=1, overwrite=True)
    else:
        translations = [stand_in(passage.runs) for passage in document.passages]
        output.write_bytes(document.render(translations, language))
    return language


def characters(page: pdfium.PdfPage) -> list[Character]:
    text, found = page.get_textpage(), []
    name, x, y = raw.ctypes.create_string_buffer(200), raw.c_double(), raw.c_double()
    for index in range(text.count_chars()):
        raw.FPDFText_GetFontInfo(text, index, name, len(name), None)
        raw.FPDFText_GetCharOrigin(text, index, x, y)
        _, bottom, _, top = text.get_charbox(index, loose=True)
        letter = chr(raw.FPDFText_GetUnicode(text, index))
        ink = text.get_charbox(index)
        found.append(Character(letter, (x.value, y.value), ink, top - bottom, name.value))
    return found


def without(these: list[Character], others: list[Character]) -> list[Character]:
    """Those that the other page doesn't have at the same place, in the same font."""
    places: dict[tuple[str, bytes, int], list[float]] = {}
    for each in others:
        places.setdefault((each.text, each.font, round(each.origin[1])), []).append(each.origin[0])
    return [
        each
        for each in these
        if not each.text.isspace()
        and all(
            abs(x - each.origin[0]) > 0.5
            for x in places.get((each.text, each.font, round(each.origin[1])), ())
        )
    ]


def prose(page: list[Character], language: str) -> list[Character]:
    """The letters of words in the source's language, outside fonts for code and formulas."""
    text = "".join(" " if CODE_OR_MATH.search(each.font) else each.text for each in page)
    words = (found for found in WORD.finditer(text) if found[0].isascii() == (language == "zh"))
    return [each for found in words for each in page[found.start() : found.end()]]


def overlapping(added: list[Character], page: list[Character], old_fonts: set[bytes]) -> int:
    """How many new characters share a fifth of their ink's box with another.

    Neighbours on one baseline may be kerned, so they must share half. Two characters of one line
    in the original's fonts are a placeholder, such as the LaTeX logo, and don't count.
    """
    others = [each for each in page if each.text.isalnum()]
    boxes, baselines = np.array([c.ink for c in others]), np.array([c.origin[1] for c in others])
    is_old, count = np.array([each.font in old_fonts for each in others]), 0
    for each in (each for each in added if each.text.isalnum()):
        sides = np.minimum(boxes[:, 2:], each.ink[2:]) - np.maximum(boxes[:, :2], each.ink[:2])
        area = (each.ink[2] - each.ink[0]) * (each.ink[3] - each.ink[1])
        shared, rise = sides.clip(0).prod(1) / max(area, 0.01), abs(baselines - each.origin[1])
        is_other = (boxes != each.ink).any(1)  # the letters of a ligature have one box
        if each.font in old_fonts:
            is_other &= ~is_old | (rise > 5)
        count += bool((is_other & (shared > np.where(rise < 0.1, 0.5, 0.2))).any())
    return count


def measure_page(
    before: pdfium.PdfPage, after: pdfium.PdfPage, language: str, picture: Path | None
) -> Counter[str]:
    old, new = characters(before), characters(after)
    erased, added, words = without(old, new), without(new, old), prose(old, language)
    old_fonts = {each.font for each in old}
    # A word that only moves, as a placeholder does, still has its font and isn't replaced.
    remaining = sum(each.font in old_fonts for each in prose(new, language))
    left, bottom, right, top = after.get_cropbox()
    before.set_rotation(0), after.set_rotation(0)
    images = [page.render(SCALE).to_numpy()[..., ::-1] for page in (before, after)]
    changed = (images[0] != images[1]).any(-1)
    # PDFium rounds glyphs' widths, so what stays on a changed baseline may move by a hair.
    baselines = {round(each.origin[1]) for each in erased}
    beside = [each for each in new if round(each.origin[1]) in baselines and each.text.strip()]
    for each in erased + added + beside:  # with room for an underline and a link's frame
        x, y, pad = (
            each.origin[0] - left,
            top - each.origin[1],
            max(each.size, 1.2 * (each.ink[3] - each.origin[1]), 8),
        )
        box = (
            x - pad / 2,
            y - pad,
            each.ink[2] - left + pad / 2,
            max(y + pad / 2, top - each.ink[1] + 1),
        )
        x0, y0, x1, y1 = (max(round(SCALE * value), 0) for value in box)
        changed[y0 : y1 + 1, x0 : x1 + 1] = False
    if picture:
        images[1] = np.where(changed[..., None], np.uint8([255, 0, 255]), images[1])
        Image.fromarray(np.hstack(images)).save(picture, compress_level=1)
    return Counter(
        pages=1,
        prose=len(words),
        replaced=len(words) - remaining,
        overlapping=overlapping(added, new, old_fonts),
        outside=sum(
            c.ink[0] < left or c.ink[1] < bottom or c.ink[2] > right or c.ink[3] > top
            for c in added
        ),
        pixels=int(changed.sum()),
    )


def quality(files: list[Path], model: str | None, pictures: Path | None) -> None:
    translator = zhuyi.load(None if model == "bundled" else model, threads=1) if model else None
    print("| File | Pages | Prose replaced | Overlapping | Off the page | Other pixels | qpdf |")
    total: Counter[str] = Counter()

    def report(name: str, counts: Counter[str]) -> None:
        share = f"{counts['replaced'] / max(counts['prose'], 1):.1%} of {counts['prose']:,}"
        faults = (counts[each] for each in ("overlapping", "outside", "pixels"))
        cells = name, counts["pages"], share, *faults, "fails" if counts["qpdf"] else "passes"
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    with TemporaryDirectory() as folder:
        for path in files:
            output = (pictures or Path(folder)) / path.name
            language = translated(path, translator, output)
            check = subprocess.run(["qpdf", "--check", output], capture_output=True)
            counts = Counter(qpdf=check.returncode)
            pairs = zip(pdfium.PdfDocument(path), pdfium.PdfDocument(output), strict=True)
            for number, pages in enumerate(pairs, 1):
                picture = pictures and pictures / f"{path.stem}-{number}.png"
                counts.update(measure_page(*pages, language, picture))
            report(path.stem, counts)
            total.update(counts)
    report("All", total)


def timed(content: bytes, pages: int) -> str:
    started = time.perf_counter()
    document = pdf.read(Source("input.pdf", content))
    reading = time.perf_counter() - started
    translations = [stand_in(passage.runs) for passage in document.passages]
    started = time.perf_counter()
    document.render(translations, target_language(document))
    writing = time.perf_counter() - started
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (
        f"{pages} pages: reading {reading:.2f} s, writing {writing:.2f} s, "
        f"{(reading + writing) / pages:.3f} s a page; the children took "
        f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, at most {usage.ru_maxrss / 1024:.0f} MB"
    )


def speed(path: Path, counts: list[int]) -> None:
    for pages in counts:
        writer, content = PdfWriter(), BytesIO()
        for page in PdfReader(path).pages[:pages]:
            writer.add_page(page, excluded_keys=["/Annots"])
        writer.write(content)
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:  # for its own peak of memory
            print(fresh.submit(timed, content.getvalue(), len(writer.pages)).result(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "speed"])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model", help="a model's name, or 'bundled'")
    parser.add_argument("--pictures", type=Path, help="a folder for the results and their pictures")
    parser.add_argument("--pages", nargs="+", type=int, default=[20, 200])
    arguments = parser.parse_args()
    if arguments.measure == "speed":
        speed(arguments.files[0], arguments.pages)
    else:
        quality(arguments.files, arguments.model, arguments.pictures)


if __name__ == "__main__":
    main()
