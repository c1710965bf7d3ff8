"""Where a pipeline's stages stand in its drawing: each to the right of those that it needs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ppaflow.api.stage import Stage

HEIGHT, GAP_X, GAP_Y, MARGIN = 58, 44, 22, 12
NARROWEST, LETTER, PADDING = 168, 8, 32


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int = HEIGHT


class Graph(NamedTuple):
    boxes: Mapping[str, Box]
    edges: Sequence[str]
    """As SVG paths."""
    width: int
    height: int


def lay_out(stages: Sequence[Stage], depths: Mapping[str, int]) -> Graph:
    boxes: dict[str, Box] = {}
    rows: dict[str, int] = {}
    x = MARGIN
    for depth in sorted(set(depths.values())):
        column = [stage for stage in stages if depths[stage.name] == depth]
        width = max(NARROWEST, *(len(stage.name) * LETTER + PADDING for stage in column))
        wanted = {each.name: min((rows[need] for need in each.needs if need in rows), default=0) for each in column}
        row = -1
        for name in sorted(wanted, key=wanted.__getitem__):
            rows[name] = row = max(wanted[name], row + 1)
            boxes[name] = Box(x, MARGIN + row * (HEIGHT + GAP_Y), width)
        x += width + GAP_X
    edges = [_edge(boxes[need], boxes[stage.name]) for stage in stages for need in stage.needs if need in boxes]
    return Graph(boxes, edges, x - GAP_X + MARGIN, max((box.y for box in boxes.values()), default=0) + HEIGHT + MARGIN)


def _edge(start: Box, end: Box) -> str:
    left, right = (start.x + start.width, start.y + HEIGHT // 2), (end.x - 2, end.y + HEIGHT // 2)
    if right[0] - left[0] <= GAP_X:
        return f"M{left[0]} {left[1]}{_curve(left, right)}"
    # It passes other columns, in the gap below a row.
    lane = end.y + HEIGHT + GAP_Y // 2 - 2
    there, back = (left[0] + GAP_X, lane), (end.x - GAP_X, lane)
    return f"M{left[0]} {left[1]}{_curve(left, there)}H{back[0]}{_curve(back, right)}"


def _curve(start: tuple[int, int], end: tuple[int, int]) -> str:
    middle = (start[0] + end[0]) // 2 - 3
    return f"C{middle} {start[1]} {middle} {end[1]} {end[0] - 6} {end[1]}H{end[0]}"
