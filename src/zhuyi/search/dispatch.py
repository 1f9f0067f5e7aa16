"""Hand each request to the search that suits it."""

from collections.abc import Sequence

from zhuyi.search.beam import beam_search
from zhuyi.search.constrained import constrained_search
from zhuyi.search.engine import Engine
from zhuyi.search.rules import Hypothesis, Request
from zhuyi.search.sampling import sample
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer


def search(
    engine: Engine, tokenizer: Tokenizer, requests: Sequence[Request], settings: SearchSettings
) -> list[list[Hypothesis]]:
    if any(request.phrases for request in requests):
        return constrained_search(engine, tokenizer, requests, settings)
    return (sample if settings.sampling else beam_search)(engine, tokenizer, requests, settings)
