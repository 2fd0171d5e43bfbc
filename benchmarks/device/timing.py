"""The cases of the speed benchmark, on random rows with the shapes of its data."""

import statistics
import time

import numpy as np

from benchmarks.speed import works
from benchmarks.speed.libraries import ours

_TURNS = 3


def cases(large: bool) -> dict[str, works.Work]:
    groups = [*works.GROUPS, *[works.LARGE] * large]
    return {name: work for group in groups for name, work in group.items()}


def milliseconds(work: works.Work) -> float:
    """The median time of a step, once it is compiled."""
    run = getattr(ours, work.kind)(_rows(work.data, work.rows), **work.options).run
    run()
    times = []
    for _ in range(_TURNS):
        start = time.perf_counter()
        steps = run()
        times.append(1e3 * (time.perf_counter() - start) / steps)
    return statistics.median(times)


def _rows(data: str, count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    if data == "ww":
        return rng.integers(21, size=(count, 31)).astype("float32")
    width, ones = {"mnist": (784, 0.13), "wide": (4096, 0.2)}[data]
    return (rng.random((count, width), "float32") < ones).astype("float32")
