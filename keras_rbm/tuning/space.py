"""The settings that a search varies, and the order in which it tries them.

It is a best-first search on a logarithmic grid. A general optimiser would not know that trials
differ a thousandfold in cost, or that a new size has to be compiled.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

#: For each sampler, roughly the cost of an update.
SAMPLERS = {"pcd+jumps": 1.0, "pcd5+jumps": 3.0, "pt+jumps": 5.0}
_RANGES = {"units": (2, 2048), "updates": (30, 3_000_000), "learning_rate": (0.001, 0.1)}
_PENALTIES = (0.0, *(float(f"{digit}e{power}") for power in range(-5, -1) for digit in "1235"), 0.1)
# The steps of a move along those.
_COARSE, _FINE = 2, 1
# A penalty that is switched on starts here.
_FIRST_PENALTY = {"l1": 3e-4, "l2": 1e-4}


class Point(NamedTuple):
    units: int
    l1: float
    l2: float
    updates: int
    learning_rate: float
    sampler: str

    @property
    def annealing_steps(self) -> int:
        """For its score. Long trials differ by less, so they need better estimates."""
        return max(self.updates // 8, 1000)

    @property
    def work(self) -> float:
        """About proportional to the time of training."""
        return self.updates * (self.units + 30) * SAMPLERS.get(self.sampler, 1.0)


def neighbours(point: Point, fixed: Collection[str]) -> Iterator[Point]:
    """The points one move away that keep the `fixed` fields, the likeliest gains first."""
    moves: list[dict[str, Any]] = [
        {"updates": point.updates * 3},
        {"units": point.units * 2},
        {"l2": _stepped(point, "l2", _COARSE)},
        {"l1": _stepped(point, "l1", _COARSE)},
        {"learning_rate": point.learning_rate / 2},
        {"l2": _stepped(point, "l2", -_COARSE)},
        {"l1": _stepped(point, "l1", -_COARSE)},
        {"updates": point.updates // 3},
        {"learning_rate": point.learning_rate * 2},
        {"l1": _stepped(point, "l1", _COARSE), "l2": 0.0},
        *({"sampler": name} for name in SAMPLERS),
        {"units": point.units // 2},
        *(
            {name: _stepped(point, name, step)}
            for name in _FIRST_PENALTY
            for step in (_FINE, -_FINE)
        ),
    ]
    for move in moves:
        found = point._replace(**move)
        inside = all(
            low <= getattr(found, k) <= high for k, (low, high) in _RANGES.items() if k in move
        )
        if found != point and inside and not any(name in fixed for name in move):
            yield found


def way(start: Sequence[Any], end: Sequence[Any]) -> tuple[int, ...]:
    """For each field, whether a move raises it, keeps it or lowers it."""
    return tuple((old < new) - (old > new) for old, new in zip(start, end, strict=True))


def _stepped(point: Point, name: str, step: int) -> float:
    value = getattr(point, name)
    if not value:
        return _FIRST_PENALTY[name] if step > 0 else 0.0
    return _PENALTIES[min(max(_PENALTIES.index(value) + step, 0), len(_PENALTIES) - 1)]
