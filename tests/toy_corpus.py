"""English and German sentences from a few patterns, and a look at what a run makes of them."""

import random
from unittest import mock

import zhuyi
from zhuyi.models.folder import read_description
from zhuyi.training.data.dataset import Dataset
from zhuyi.training.loop import Loop

WHO = {"The man": "Der Mann", "A woman": "Eine Frau", "The child": "Das Kind", "A dog": "Ein Hund"}
DOES = {"is sitting": "sitzt", "is standing": "steht", "is waiting": "wartet", "sleeps": "schläft"}
WHERE = {
    "on the street": "auf der Straße", "in the garden": "in dem Garten", "today": "heute",
    "with a friend": "mit einem Freund", "near the old church": "neben der alten Kirche",
    "after the long journey": "nach der langen Reise", "alone": "allein", "again": "wieder",
}  # fmt: skip


def sentences(count):
    chance, found = random.Random(0), {}
    while len(found) < count:
        parts = [chance.choice([*WHO.items()]), chance.choice([*DOES.items()])]
        parts += chance.sample([*WHERE.items()], chance.choice([1, 2, 2, 3, 4, 6]))
        source, target = (" ".join(side) + "." for side in zip(*parts, strict=True))
        found[source] = target
    return list(found.items())


def prepared(**settings):
    """The folder of a run that is stopped before its first step, and so has its dataset."""

    def run(loop, real=Loop.run):
        return loop.folder.out != settings["out"] and real(loop)  # a reverse model does train

    with mock.patch.object(Loop, "run", run):
        return zhuyi.train(**settings).out


def texts(out):
    dataset, tokenizer = Dataset(out / "training" / "dataset"), read_description(out).tokenizer
    examples = (dataset[index] for index in range(len(dataset)))
    return [(tokenizer.source_pieces[e[0][0]], *map(tokenizer.decode, e)) for e in examples]
