"""Lays a plan out in rows, parents above children: named boxes for a small plan, and dots for a large one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from statistics import fmean
from typing import NamedTuple

from telos.gate.verdict import TaskState
from telos.merkle_dag.plan import Node

_NAMED_TASKS = 16
_ROWS = 20
_EDGES = 3000


class Grid(NamedTuple):
    """The size of a cell and of the mark in it."""

    columns: int
    width: int
    height: int
    mark_width: int
    mark_height: int


_BOXES = Grid(3, 156, 68, 144, 34)
_DOTS = Grid(25, 19, 26, 12, 12)


class Spot(NamedTuple):
    task: str
    state: TaskState
    x: int
    y: int


@dataclass(frozen=True)
class Drawing:
    """Each edge is an SVG path, with the state of the parent that it leaves."""

    grid: Grid
    is_named: bool
    is_layered: bool
    width: int
    height: int
    spots: Sequence[Spot]
    edges: Sequence[tuple[str, TaskState]]
    more_edges: int


def drawing(nodes: Sequence[Node], states: Mapping[str, TaskState]) -> Drawing:
    is_named = len(nodes) <= _NAMED_TASKS
    grid = _DOTS
    if is_named:
        grid = _BOXES
    groups = _layers(nodes)
    # A long chain would take a row for each task, so its tasks fill the rows from left to right instead.
    is_layered = len(groups) <= _ROWS
    if not is_layered:
        groups = [[name for layer in groups for name in layer]]
    rows = [group[n : n + grid.columns] for group in groups for n in range(0, len(group), grid.columns)]
    width = max(map(len, rows), default=0) * grid.width
    spots: dict[str, Spot] = {}
    for number, row in enumerate(rows):
        left = grid.width // 2
        if is_layered:
            left = (grid.width + width - len(row) * grid.width) // 2
        y = number * grid.height + grid.mark_height // 2 + 4
        spots |= {name: Spot(name, states[name], left + n * grid.width, y) for n, name in enumerate(row)}
    pairs = [(spots[parent], spots[child]) for parent, child in _direct(nodes)]
    pairs.sort(key=lambda pair: pair[0].state != "failed")
    edges = [(_curve(parent, child, grid), parent.state) for parent, child in pairs[:_EDGES]]
    height = max(0, len(rows) - 1) * grid.height + grid.mark_height + 8
    return Drawing(grid, is_named, is_layered, width, height, list(spots.values()), edges, len(pairs) - len(edges))


def _layers(nodes: Sequence[Node]) -> list[list[str]]:
    """Tasks by their depth. Within a layer each stands near its parents, so that few edges cross."""
    depth: dict[str, int] = {}
    found = defaultdict(list)
    for node in nodes:
        depth[node.task.id] = max((depth.get(parent, 0) + 1 for parent in node.parents), default=0)
        found[depth[node.task.id]].append(node)
    across: dict[str, float] = {}
    layers = []
    for _, layer in sorted(found.items()):
        layer.sort(key=lambda node: fmean([across.get(parent, 0) for parent in node.parents] or [0]))
        across |= {node.task.id: (n + 0.5) / len(layer) for n, node in enumerate(layer)}
        layers.append([node.task.id for node in layer])
    return layers


def _direct(nodes: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """The edges that no longer path implies. Each task's ancestors are kept as the bits of a number, for speed."""
    bit: dict[str, int] = {}
    above: dict[str, int] = {}
    for number, node in enumerate(nodes):
        parents = [parent for parent in node.parents if parent in bit]
        implied = reduce(or_, (above[parent] for parent in parents), 0)
        yield from ((parent, node.task.id) for parent in parents if not implied & bit[parent])
        above[node.task.id] = reduce(or_, (bit[parent] for parent in parents), implied)
        bit[node.task.id] = 1 << number


def _curve(parent: Spot, child: Spot, grid: Grid) -> str:
    if parent.y == child.y:
        dip = parent.y
        if child.x - parent.x > grid.width:
            dip += grid.height * 2 // 3
        return f"M{parent.x} {parent.y}C{parent.x} {dip} {child.x} {dip} {child.x} {child.y}"
    top = parent.y + grid.mark_height // 2
    bottom = child.y - grid.mark_height // 2
    middle = (top + bottom) // 2
    # An edge that skips rows bows out, or the tasks between would seem to lie on it.
    bow = 0
    if child.y - parent.y > grid.height and child.x == parent.x:
        bow = grid.width * 3 // 4
    return f"M{parent.x} {top}C{parent.x + bow} {middle} {child.x + bow} {middle} {child.x} {bottom}"
