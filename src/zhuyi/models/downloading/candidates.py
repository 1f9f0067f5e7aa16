"""The models that may serve a pair of languages, the best first."""

from collections.abc import Iterator

from zhuyi.models.downloading import opus, store
from zhuyi.models.downloading.registries import ARGOS, FIREFOX, closest
from zhuyi.models.hub_errors import HubError, NoNetwork, NoSuchModel, ServerFailure


def candidates(source: str, target: str, failures: list[HubError]) -> Iterator[str]:
    """Firefox's, OPUS-MT's, and an Argos package if the user has fetched one.

    Why one can't be had is added to `failures`. Only a `ServerFailure` is raised.
    """

    def note(error: HubError) -> None:
        if isinstance(error, ServerFailure):
            raise error
        if not isinstance(error, NoSuchModel):
            failures.append(error)

    try:
        yield store.find(FIREFOX, source, target).name
    except HubError as error:
        note(error)
    cached, is_reachable = opus.cached(), True
    for name in (*opus.own_names(source, target), *opus.group_names(source, target)):
        try:
            if (is_reachable or name in cached) and opus.is_published(name, source, target):
                yield name
        except HubError as error:
            note(error)
            is_reachable = is_reachable and not isinstance(error, NoNetwork)
    yield from _downloaded(ARGOS, source, target)


def downloaded_candidates(source: str, target: str) -> list[str]:
    """The pair's own models that are on this machine."""
    cached = opus.cached()
    from_the_hub = [name for name in opus.own_names(source, target) if name in cached]
    return [
        *_downloaded(FIREFOX, source, target),
        *from_the_hub,
        *_downloaded(ARGOS, source, target),
    ]


def _downloaded(registry: str, source: str, target: str) -> list[str]:
    entry = closest(store.downloaded(registry), source, target)
    return [entry.name] if entry else []
