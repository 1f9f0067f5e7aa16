"""How much of the page a frame may use: its own lines, and the free space beside and below them."""

from typing import NamedTuple

from zhuyi.documents.pdf.geometry import Box, BoxIndex, union
from zhuyi.documents.pdf.layout import Frame, Obstacle, Page

_GAP_TO_TEXT, _GAP_TO_SHAPE = 0.7, 0.25  # ems, at a line's ends
_GAP_BELOW = 0.5  # ems
_MIN_MARGIN = 18  # points


class Room(NamedTuple):
    lines: list[Box]  # the frame's own, as wide as they may become
    floor: float  # how low more lines may go
    lowest: float  # the same, with hardly a gap to what is below

    def between(self, bottom: float, top: float) -> tuple[float, float]:
        """The left and right edges at some height."""
        boxes = [box for box in self.lines if box.bottom < top and bottom < box.top]
        boxes = boxes or [min(self.lines, key=lambda box: abs(box.middle - top))]
        return max(box.left for box in boxes), min(box.right for box in boxes)


class FreeSpace:
    """Of one page, as its frames are set one after another."""

    def __init__(self, page: Page) -> None:
        self._prose = [frame for frame in page.frames if frame.kind == "prose"]
        self._taken = {f: [Obstacle(line, True) for line in f.lines] for f in self._prose}
        obstacles = page.obstacles + [each for lines in self._taken.values() for each in lines]
        self._index = BoxIndex((obstacle.box, obstacle) for obstacle in obstacles)
        text = union([frame.box for frame in page.frames] or [page.box])
        # The page's margins are taken to be alike, and no wider than the narrowest that it shows.
        margin = min(text.left - page.box.left, page.box.right - text.right)
        inner = page.box.padded(-max(margin, _MIN_MARGIN), -max(min(margin, 72), _MIN_MARGIN))
        self._limits = union([inner, text]).clipped(page.box)

    def release(self, frame: Frame) -> Room:
        for obstacle in self._taken.pop(frame):
            self._index.remove(obstacle.box, obstacle)
        left, right = self._column(frame)
        lines = [self._widened(line, left, right, frame) for line in frame.lines]
        return Room(lines, *(self._floor(lines[-1], frame, share) for share in (1, 0.3)))

    def take(self, boxes: list[Box]) -> None:
        for box in boxes:
            self._index.add(box, Obstacle(box, True))

    def _column(self, frame: Frame) -> tuple[float, float]:
        """The farthest that its lines may reach."""
        box, left, right = frame.box, self._limits.left, self._limits.right
        columns = [
            other
            for other in self._prose
            if other.alignment == "justified"
            and other.box.padded(frame.size, 0).shared_width(box) >= box.width
        ]
        if frame.alignment == "justified":
            left, right = box.left, box.right
        elif columns:
            nearest = min(columns, key=lambda other: -other.box.shared_height(box)).box
            left, right = min(nearest.left, box.left), max(nearest.right, box.right)
        if frame.leader:
            right = frame.leader[-1].x
        if frame.alignment in ("left", "justified"):
            is_indented = not frame.lines[1:] and columns and box.left - left < 2.5 * frame.size
            left = left if is_indented else min(line.left for line in frame.lines[1:] or [box])
        return left, box.right if frame.alignment == "right" else right

    def _widened(self, line: Box, left: float, right: float, frame: Frame) -> Box:
        size = frame.size
        strip = Box(left - size, line.bottom + size / 10, right + size, line.top - size / 10)
        for box, is_text in self._index.touching(strip):
            gap = size * (_GAP_TO_TEXT if is_text else _GAP_TO_SHAPE)
            is_behind = not is_text and box.shared_width(line) > size / 2  # it may hold the text
            if box.right > line.right:
                right = min(right, (box.right if is_behind else box.left) - gap)
            if box.left < line.left:
                left = max(left, (box.left if is_behind else box.right) + gap)
        left, right = min(left, line.left), max(right, line.right)
        if frame.alignment == "centre":
            half = min(line.centre - left, right - line.centre)
            left, right = line.centre - half, line.centre + half
        return Box(left, line.bottom, right, line.top)

    def _floor(self, last: Box, frame: Frame, share: float) -> float:
        """`share` is how much of the usual gap is left."""
        if frame.leader:
            return last.bottom
        floor = self._limits.bottom
        for box, is_text in self._index.touching(Box(last.left, floor, last.right, last.bottom)):
            is_behind = not is_text and box.top > last.middle
            gap = frame.size * (_GAP_BELOW if is_text else _GAP_TO_SHAPE / 2)
            if is_text:  # a heading keeps some of the space above it
                gap = max(gap, min((last.bottom - box.top) / 2, frame.size))
            floor = max(floor, (box.bottom if is_behind else box.top) + share * gap)
        return min(floor, last.bottom)
