"""Hand each request to the search that suits it."""

from collections.abc import Sequence

from zhuyi.decoding.beam import beam_search
from zhuyi.decoding.constrained import constrained_search
from zhuyi.decoding.engine import Engine
from zhuyi.decoding.rules import Hypothesis, Request
from zhuyi.decoding.sampling import sample
from zhuyi.decoding.settings import SearchSettings
from zhuyi.text.tokenizer import Tokenizer


def search(
    engine: Engine, tokenizer: Tokenizer, requests: Sequence[Request], settings: SearchSettings
) -> list[list[Hypothesis]]:
    if any(request.phrases for request in requests):
        return constrained_search(engine, tokenizer, requests, settings)
    return (sample if settings.sampling else beam_search)(engine, tokenizer, requests, settings)
