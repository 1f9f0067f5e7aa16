"""The OPUS-MT model for a language pair, under whichever name it is published."""

from collections.abc import Iterator

from zhuyi.languages import base_code
from zhuyi.models.card import CARD, read_card
from zhuyi.models.folder import CONFIG
from zhuyi.models.hub import HubRepository
from zhuyi.models.hub_errors import HubError, NoNetwork, NoSuchModel

_PUBLISHER = "Helsinki-NLP"
_PATTERNS = ("opus-mt-{}-{}", "opus-mt-tc-big-{}-{}", "opus-tatoeba-{}-{}")
_CODES = {"nb": "no"}
# To and from English, a model for a group of languages may serve.
_GROUPS = {"ROMANCE": "ca es fr gl it pt ro", "gmq": "da fo is nn no sv"}
_MULTILINGUAL = "mul"  # its card says which languages it knows


def find_opus_model(source_lang: str, target_lang: str) -> str:
    """With no network, the first of the names that is cached."""
    pair = [_CODES.get(code, code) for code in map(base_code, (source_lang, target_lang))]
    names, failure = [*_names(*pair)], None
    for name in names:
        repository = HubRepository(f"{_PUBLISHER}/{name}")
        if isinstance(failure, NoNetwork) and not repository.cached(CONFIG):
            continue
        try:
            if _covers(repository, pair) and repository.fetch(CONFIG):
                return repository.name
        except NoSuchModel:
            continue
        except HubError as error:
            failure = error if isinstance(error, NoNetwork) else failure or error
    raise failure or NoSuchModel(
        f"There is no OPUS-MT model for {source_lang} → {target_lang} (tried {', '.join(names)}).",
        "Name another with {model}, such as facebook/m2m100_418M.",
    )


def _names(source: str, target: str) -> Iterator[str]:
    yield from (pattern.format(source, target) for pattern in _PATTERNS)
    if "en" in (source, target):
        groups = [group for group, codes in _GROUPS.items() if {source, target} & {*codes.split()}]
        for group in (*groups, _MULTILINGUAL):
            yield f"opus-mt-en-{group}" if source == "en" else f"opus-mt-{group}-en"


def _covers(repository: HubRepository, pair: list[str]) -> bool:
    if _MULTILINGUAL not in repository.name.split("-"):
        return True
    return set(pair) <= set(read_card(repository.fetch(CARD)).languages)
