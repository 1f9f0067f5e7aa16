"""The names under which a language pair's OPUS-MT model may be published."""

from pathlib import Path

from zhuyi.languages import base_code
from zhuyi.models.card import CARD, read_card
from zhuyi.models.folder import CONFIG, WEIGHTS

PUBLISHER = "Helsinki-NLP"
_PATTERNS = ("opus-mt-{}-{}", "opus-mt-tc-big-{}-{}", "opus-tatoeba-{}-{}")
_CODES = {"nb": "no"}
# To and from English, a model for a group of languages may serve. The narrower groups come first.
_GROUPS = {
    "ROMANCE": "ca es fr gl it pt ro",
    "gmq": "da fo is nn no sv",
    "zlw": "cs pl",
    "zls": "bg bs hr mk sl sr",
    "sla": "be bg bs cs hr mk pl ru sl sr uk",
    "dra": "kn ml ta te",
    "trk": "az ba cv kk ky tk tr tt ug uz",
}
_MULTILINGUAL = "mul"  # its card says which languages it knows


def own_names(source: str, target: str) -> list[str]:
    return [f"{PUBLISHER}/{pattern.format(*_codes(source, target))}" for pattern in _PATTERNS]


def group_names(source: str, target: str) -> list[str]:
    pair = _codes(source, target)
    if "en" not in pair:
        return []
    groups = [group for group, codes in _GROUPS.items() if set(pair) & set(codes.split())]
    pattern = "opus-mt-en-{}" if pair[0] == "en" else "opus-mt-{}-en"
    return [f"{PUBLISHER}/{pattern.format(group)}" for group in (*groups, _MULTILINGUAL)]


def is_published(name: str, source: str, target: str) -> bool:
    """Raises a `HubError` if the hub has no such model, or doesn't say."""
    from zhuyi.models.downloading.hub import HubRepository

    repository = HubRepository(name)
    if _MULTILINGUAL in name.split("-"):
        known = read_card(repository.fetch(CARD)).languages
        if not set(_codes(source, target)) <= set(known):
            return False
    return repository.fetch(CONFIG) is not None


def cached() -> dict[str, Path]:
    """The weights of each one in the hub's cache. Importing its client would slow every start."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return {
        path.parents[2].name.removeprefix("models--").replace("--", "/"): path
        for file in ("pytorch_model.bin", WEIGHTS)
        for path in Path(HF_HUB_CACHE).glob(f"models--{PUBLISHER}--opus-*/snapshots/*/{file}")
        if path.is_file()
    }


def _codes(*pair: str) -> list[str]:
    return [_CODES.get(code, code) for code in map(base_code, pair)]
