"""Add, step and abort for the PyTorch engine: sentences take slots as others leave them."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch

from zhuyi.engines.device_search import Capacity, DeviceSearch
from zhuyi.engines.devices import without_cudnn_attention
from zhuyi.models.shortlist import Listed
from zhuyi.nn import Transformer
from zhuyi.search.rules import Hypothesis, Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer

_MAX_ROWS = {"cuda": 8192, "mps": 1024, "cpu": 256}
_HOST_CACHE_BYTES = 2**30
_ENCODED_TOKENS = {"cuda": 2**15, "mps": 2**13, "cpu": 2**11}  # at once
_FREE = -1


class TorchGeneration:
    def __init__(
        self,
        models: Sequence[Transformer],
        tokenizer: Tokenizer,
        settings: SearchSettings,
        shortlist: Listed | None = None,
    ) -> None:
        self._models, self._tokenizer, self._settings = models, tokenizer, settings
        self._shortlist = shortlist
        self._device = models[0].output_weight.device
        self.capacity = max(1, _MAX_ROWS[self._device.type] // settings.width)
        self._numbers = itertools.count()
        self._waiting: dict[int, Request] = {}
        self._search: DeviceSearch | None = None
        self._is_at_limit = False  # whether memory has set the number of slots
        # For each slot: its sequence's number, its source's length, and the steps that it has had.
        self._owners = self._source_tokens = self._steps = np.zeros(0, np.int64)

    def add(self, request: Request) -> int:
        number = next(self._numbers)
        self._waiting[number] = request
        return number

    def abort(self, number: int) -> None:
        if not self._waiting.pop(number, None):
            self._owners[self._owners == number] = _FREE

    def step(self) -> dict[int, list[Hypothesis]]:
        with torch.inference_mode(), without_cudnn_attention(self._device):
            return self._advance()

    def _advance(self) -> dict[int, list[Hypothesis]]:
        self._admit()
        slots = np.flatnonzero(self._owners != _FREE)
        if not self._search or not len(slots):
            return {}
        self._steps[slots] += 1
        longest = (int(lengths[slots].max()) for lengths in (self._source_tokens, self._steps))
        self._search.step(self._search.upload(slots), *longest)
        done = slots[self._search.is_done.cpu().numpy()[slots]]
        if not len(done):
            return {}
        numbers = self._owners[done].tolist()
        self._owners[done] = _FREE
        return dict(zip(numbers, self._search.results(done), strict=True))

    def _admit(self) -> None:
        free = np.flatnonzero(self._owners == _FREE)
        if not self._waiting or len(free) < min(len(self._waiting), len(self._owners) // 4):
            return  # encoding a few at a time would cost more than their wait
        if len(free) == len(self._owners):
            self._make_room()
            free = np.arange(len(self._owners))
        assert self._search
        _, source, target = self._search.capacity
        # One that doesn't fit holds up those behind it, until the slots are empty and can grow.
        fitting = itertools.takewhile(
            lambda entry: len(entry[1].source) <= source and entry[1].max_length <= target,
            itertools.islice(self._waiting.items(), len(free)),
        )
        entries = sorted(fitting, key=lambda entry: -len(entry[1].source))
        while entries:
            count = max(1, _ENCODED_TOKENS[self._device.type] // len(entries[0][1].source))
            numbers, requests = zip(*entries[:count], strict=True)
            slots, free, entries = free[: len(numbers)], free[len(numbers) :], entries[count:]
            self._search.admit(slots, requests)
            self._owners[slots], self._steps[slots] = numbers, 0
            self._source_tokens[slots] = [len(request.source) for request in requests]
            for number in numbers:
                del self._waiting[number]

    def _make_room(self) -> None:
        """Keep the cache if it serves those that wait, and otherwise allocate one that does."""
        requests = self._waiting.values()
        source = _rounded_up(max(len(request.source) for request in requests))
        target = _rounded_up(max(request.max_length for request in requests))
        slots = min(_power_of_two(len(requests)), self.capacity)
        if self._search:
            now = self._search.capacity
            has_slots = now.slots >= slots or self._is_at_limit
            if has_slots and now.source >= source and now.target >= target:
                return
        self._search = None
        affordable = self._affordable_slots(source, target)
        slots, self._is_at_limit = min(slots, affordable), affordable <= slots
        capacity = Capacity(slots, source, target)
        self._search = DeviceSearch(
            self._models, self._tokenizer, self._settings, capacity, self._shortlist
        )
        self._owners = np.full(slots, _FREE)
        self._source_tokens, self._steps = np.zeros((2, slots), np.int64)

    def _affordable_slots(self, source: int, target: int) -> int:
        budget, width, size = _HOST_CACHE_BYTES, self._settings.width, 0
        if self._device.type == "cuda":
            free, _ = torch.cuda.mem_get_info(self._device)
            reserved = torch.cuda.memory_reserved(self._device)
            budget = (free + reserved - torch.cuda.memory_allocated(self._device)) // 3
        for model in self._models:
            config = model.config
            cell = config.decoder_layers * config.heads * (config.d_k + config.d_v)
            numbers = cell * (source + width * target) + config.d_model * source * (1 + width)
            size += numbers * model.output_weight.element_size()
            has_copies = self._settings.sampling or self._shortlist
            size += width * config.vocab_size * (64 if has_copies else 12)  # logits
        return max(1, budget // size)


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _rounded_up(tokens: int) -> int:
    return -(-tokens // 32) * 32
