"""Boxes and matrices in a page's points. The y axis points up."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

Matrix = tuple[float, ...]  # PDF's six numbers
IDENTITY: Matrix = (1, 0, 0, 1, 0, 0)
QUARTER_TURNS: list[Matrix] = [  # clockwise
    IDENTITY,
    (0, -1, 1, 0, 0, 0),
    (-1, 0, 0, -1, 0, 0),
    (0, 1, -1, 0, 0, 0),
]

Item = TypeVar("Item")


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    @property
    def middle(self) -> float:
        return (self.bottom + self.top) / 2

    def padded(self, x: float, y: float) -> "Box":
        return Box(self.left - x, self.bottom - y, self.right + x, self.top + y)

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def contains(self, other: "Box") -> bool:
        return self.holds(other.left, other.bottom) and self.holds(other.right, other.top)

    def shared_width(self, other: "Box") -> float:
        return min(self.right, other.right) - max(self.left, other.left)

    def shared_height(self, other: "Box") -> float:
        return min(self.top, other.top) - max(self.bottom, other.bottom)

    def clipped(self, other: "Box") -> "Box":
        """Its width or height is negative if the two don't meet."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def transformed(self, matrix: Matrix) -> "Box":
        return around(apply(matrix, x, y) for x in self[::2] for y in self[1::2])


def around(points: Iterable[tuple[float, float]]) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def union(boxes: Iterable[Box]) -> Box:
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return Box(min(lefts), min(bottoms), max(rights), max(tops))


def apply(matrix: Matrix, x: float, y: float) -> tuple[float, float]:
    a, b, c, d, e, f = matrix
    return a * x + c * y + e, b * x + d * y + f


def multiply(first: Matrix, then: Matrix) -> Matrix:
    a, b, c, d, e, f = first
    g, h, i, j, k, m = then
    linear = a * g + b * i, a * h + b * j, c * g + d * i, c * h + d * j
    return *linear, e * g + f * i + k, e * h + f * j + m


class BoxIndex(Generic[Item]):
    """Finds the items that touch a box, without looking at all that a page has."""

    _BAND = 16  # points
    _FARTHEST = 15_000  # no page is larger

    def __init__(self, items: Iterable[tuple[Box, Item]] = ()) -> None:
        self._bands: dict[int, list[tuple[Box, Item]]] = defaultdict(list)
        for box, item in items:
            self.add(box, item)

    def _crossed(self, box: Box) -> range:
        low, high = max(box.bottom, -self._FARTHEST), min(box.top, self._FARTHEST)
        return range(int(low // self._BAND), int(high // self._BAND) + 1)

    def add(self, box: Box, item: Item) -> None:
        for band in self._crossed(box):
            self._bands[band].append((box, item))

    def remove(self, box: Box, item: Item) -> None:
        for band in self._crossed(box):
            self._bands[band].remove((box, item))

    def touching(self, box: Box) -> list[Item]:
        left, bottom, right, top = box
        found = {
            id(item): item
            for band in self._crossed(box)
            for other, item in self._bands.get(band, ())
            if other[0] <= right and left <= other[2] and other[1] <= top and bottom <= other[3]
        }
        return list(found.values())
