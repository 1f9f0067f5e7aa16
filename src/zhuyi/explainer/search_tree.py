"""What the beam search kept, ended and pruned at each step."""

from typing import Any

import numpy as np

from zhuyi.search.beam import Step, beam_search
from zhuyi.search.engine import Decoder
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.tokenizer import Tokenizer

_PRUNED_SHOWN = 3


def search_with_tree(
    engine: Decoder, tokenizer: Tokenizer, request: Request, settings: SearchSettings
) -> tuple[list[int], list[list[dict[str, Any]]]]:
    """The winner's ids, and for each step its nodes. A node's parent is in the step before."""
    steps: list[Step] = []
    [[best]] = beam_search(engine, tokenizer, [request], settings, steps.append)
    winner = [*best.ids, tokenizer.eos_id]
    tree: list[list[dict[str, Any]]] = []
    places = [-1]  # for each of a step's rows, its node in the step before
    for depth, step in enumerate(steps):
        log_probs, ids, k = step.log_probs.ravel(), step.ids.ravel(), step.ids.shape[1]
        ranked = np.argsort(-log_probs, kind="stable")[: settings.beam + _PRUNED_SHOWN]
        shown = [index for index in ranked.tolist() if np.isfinite(log_probs[index])]
        fates = dict.fromkeys(step.live, "live") | dict.fromkeys(step.ended, "ended")
        nodes = []
        for index in shown:
            parent = places[index // k]
            follows_winner = depth == 0 or tree[-1][parent]["wins"]
            nodes.append(
                {
                    "id": int(ids[index]),
                    "parent": parent,
                    "logProb": float(log_probs[index]),
                    "fate": fates.get(index, "pruned"),
                    "wins": follows_winner and winner[depth : depth + 1] == [int(ids[index])],
                }
            )
        places = [shown.index(index) for index in step.live.tolist()]
        tree.append(nodes)
    return best.ids, tree
