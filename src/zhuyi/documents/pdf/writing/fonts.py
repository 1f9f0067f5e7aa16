"""Choose a font that has each letter: from those that the user gave, or else from the system's."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import uharfbuzz as harfbuzz

from zhuyi import languages
from zhuyi.documents.pdf.scripts import CJK_SCRIPTS, IDEOGRAPHIC, NEEDS_SHAPING, SIMPLE_SCRIPTS
from zhuyi.errors import UserError, require

_FOLDERS = (
    "~/.local/share/fonts",
    "~/.fonts",
    "/usr/local/share/fonts",
    "/usr/share/fonts",
    "~/Library/Fonts",
    "/Library/Fonts",
    "/System/Library/Fonts",
    "%LOCALAPPDATA%/Microsoft/Windows/Fonts",
    "%WINDIR%/Fonts",
)
# For each script, the families without serifs and with them. Any other font is a last resort.
_FAMILIES = {
    "Latn": (
        "Liberation Sans, Arial, Helvetica, Noto Sans, DejaVu Sans",
        "Liberation Serif, Times New Roman, Times, Noto Serif, DejaVu Serif",
    ),
    "Hans": (
        "Noto Sans CJK SC, Noto Sans SC, Source Han Sans SC, Microsoft YaHei, Hiragino Sans GB",
        "Noto Serif CJK SC, Noto Serif SC, Source Han Serif SC, SimSun, Songti SC",
    ),
    "Hant": (
        "Noto Sans CJK TC, Noto Sans TC, Source Han Sans TC, Microsoft JhengHei, Heiti TC",
        "Noto Serif CJK TC, Noto Serif TC, Source Han Serif TC, PMingLiU, Songti TC",
    ),
    "Jpan": (
        "Noto Sans CJK JP, Noto Sans JP, Source Han Sans, Yu Gothic, Hiragino Sans",
        "Noto Serif CJK JP, Noto Serif JP, Source Han Serif, Yu Mincho, Hiragino Mincho ProN",
    ),
    "Kore": (
        "Noto Sans CJK KR, Noto Sans KR, Source Han Sans K, Malgun Gothic, Apple SD Gothic Neo",
        "Noto Serif CJK KR, Noto Serif KR, Source Han Serif K, Batang, AppleMyungjo",
    ),
}
_SAMPLES = {"Latn": "a", "Cyrl": "ж", "Grek": "λ", "Armn": "ա", "Geor": "ა", "Ethi": "ሀ"}
_SAMPLES |= {"Hans": "们", "Hant": "們", "Jpan": "の", "Kore": "한"}
_NO_EMBEDDING = 0x0002  # in the OS/2 table's fsType
_ALONE = "Translate to a .md or .txt file to get the text alone."


@dataclass(eq=False)
class Face:
    """One font of a font file."""

    face: harfbuzz.Face
    widths: dict[str, float] = field(default_factory=dict)  # in ems, of the characters in use

    def __post_init__(self) -> None:
        self.font = harfbuzz.Font(self.face)
        names, style = harfbuzz.OTNameIdPredefined, harfbuzz.StyleTag
        family = self.face.get_name(names.TYPOGRAPHIC_FAMILY)
        self.family: str = family or self.face.get_name(names.FONT_FAMILY) or ""
        self.name: str = self.face.get_name(names.POSTSCRIPT_NAME) or "Font"
        self.weight: float = self.font.get_style_value(style.WEIGHT)
        self.is_italic = bool(self.font.get_style_value(style.ITALIC))
        self.is_narrow: bool = self.font.get_style_value(style.WIDTH) < 95

    @property
    def is_bold(self) -> bool:
        return self.weight >= 600

    @property
    def can_be_embedded(self) -> bool:
        permissions = int.from_bytes(self.face.reference_table("OS/2").data[8:10])
        has_outlines = {"glyf", "CFF ", "CFF2"} & set(self.face.table_tags)
        is_coloured = self.face.has_color_png or self.face.has_color_paint
        return bool(has_outlines) and not is_coloured and permissions & 0xF != _NO_EMBEDDING

    def has(self, character: str) -> bool:
        return bool(self.font.get_nominal_glyph(ord(character)))

    def width(self, character: str) -> float:
        if character not in self.widths:
            glyph = self.font.get_nominal_glyph(ord(character)) or 0
            self.widths[character] = self.font.get_glyph_h_advance(glyph) / self.face.upem
        return self.widths[character]


class Fonts:
    def __init__(self, files: Sequence[Path], language: str | None) -> None:
        self._language = language
        self._script = (languages.script_of(language) if language else None) or "Latn"
        self._given = [face for path in files for face in _given_faces(Path(path))]
        self._ranked: dict[tuple[bool, bool, bool], list[Face]] = {}
        self._chosen: dict[tuple[str, bool, bool, bool], Face] = {}

    @cached_property
    def _installed(self) -> list[Face]:
        folders = (Path(os.path.expanduser(os.path.expandvars(each))) for each in _FOLDERS)
        files = [p for folder in folders if folder.is_absolute() for p in sorted(folder.rglob("*"))]
        files = [path for path in files if path.suffix.lower() in (".ttf", ".otf", ".ttc", ".otc")]
        return [face for path in files for face in _faces(path) if face.can_be_embedded]

    @property
    def used(self) -> list[Face]:
        return [face for face in dict.fromkeys(self._chosen.values()) if face.widths]

    def require_letters(self) -> None:
        """Refuse a language that can't be set, before anything is translated into it."""
        require(
            self._script in (*SIMPLE_SCRIPTS, *CJK_SCRIPTS),
            f"Zhuyi can't set {languages.english_name(self._language or 'und')} in a PDF, because "
            f"its script needs shaping. {_ALONE}",
            code="no_font",
        )
        self.face_for(_SAMPLES.get(self._script, " "), False, False, False)

    def face_for(self, character: str, is_serif: bool, is_bold: bool, is_italic: bool) -> Face:
        look = is_serif, is_bold, is_italic
        if not (face := self._chosen.get((character, *look))):
            require(
                not NEEDS_SHAPING.match(character),
                f"Zhuyi can't set '{character}' in a PDF, as its script needs shaping. {_ALONE}",
                code="no_font",
            )
            if look not in self._ranked:
                self._ranked[look] = self._rank(self._given, *look) + self._rank(
                    self._installed, *look
                )
            if not (face := next((f for f in self._ranked[look] if f.has(character)), None)):
                raise _missing(character)
            self._chosen[character, *look] = face
        return face

    def _rank(
        self, faces: list[Face], is_serif: bool, is_bold: bool, is_italic: bool
    ) -> list[Face]:
        scripts = [self._script if self._script in _FAMILIES else "Latn", *_FAMILIES]
        lists = [_FAMILIES[script][kind] for script in scripts for kind in (is_serif, not is_serif)]
        families = ", ".join(lists).split(", ")

        def rank(face: Face) -> tuple[float, ...]:
            place = families.index(face.family) if face.family in families else len(families)
            weight = abs(face.weight - (700 if is_bold else 400))
            return place, face.is_narrow, face.is_italic != is_italic, weight

        return sorted(faces, key=rank)


def _faces(path: Path) -> Iterator[Face]:
    if os.access(path, os.R_OK) and path.is_file():
        blob = harfbuzz.Blob.from_file_path(path)
        for index in range(harfbuzz.Face(blob).count):
            yield Face(harfbuzz.Face(blob, index))


def _given_faces(path: Path) -> list[Face]:
    advice = "Give a TrueType or OpenType font to {font}."
    require(faces := list(_faces(path)), f"Can't read {path} as a font.", advice)
    faces = [face for face in faces if face.can_be_embedded]
    require(faces, f"The font {path} has no outlines that may be embedded.", advice)
    return faces


def _missing(character: str) -> UserError:
    is_cjk = IDEOGRAPHIC.match(character) or "\uac00" <= character <= "\ud7af"
    debian, fedora = "fonts-noto-core", "google-noto-sans-fonts"
    if is_cjk:
        debian, fedora = "fonts-noto-cjk", "google-noto-sans-cjk-fonts"
    return UserError(
        f"No installed font has '{character}' (U+{ord(character):04X}). Install the package "
        f"{debian} (Debian, Ubuntu) or {fedora} (Fedora).",
        "Or give a font file to {font}.",
        code="no_font",
    )
