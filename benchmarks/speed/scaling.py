"""Time and peak memory when one size grows tenfold."""

from collections.abc import Iterator
from typing import Any

from benchmarks.speed import steady
from benchmarks.speed.bench import Bench
from benchmarks.speed.works import OURS, Work

# Each size: the job, its rows and options, and the option that grows.
_SIZES = {
    "Rows, streamed": ("stream", 10_000, {"hidden": 500, "batch": 100, "steps": 128}, "steps"),
    "AIS steps": ("ais", 100, {"hidden": 500, "steps": 200}, "steps"),
    "Hidden units": ("default", 3200, {"hidden": 500, "batch": 100}, "hidden"),
    "Chains": ("default", 3200, {"hidden": 500, "batch": 100, "chains": 100}, "chains"),
}
_ROUNDS = 3


def measure(bench: Bench) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in bench.available(OURS):
        for size, (kind, rows, options, grown) in _SIZES.items():
            pair = {
                str(factor): Work((name,), kind, rows, options | {grown: factor * options[grown]})
                for factor in (1, 10)
            }
            with bench.start(name) as contender:  # A peak cannot be reset.
                times = steady.in_turns({name: contender}, pair, _ROUNDS)
            small, large = (own[name] for own in times.values())
            found.setdefault(size, {})[name] = {
                "time": steady.ratio(large, small) * large["steps"] / small["steps"],
                "memory": large["peak"] / small["peak"],
            }
    return found


def report(found: dict[str, Any]) -> Iterator[list[list[str]]]:
    yield [["Ten times the", "Backend", "Time", "Peak memory"]] + [
        [size, name, f"{own['time']:.1f}×", f"{own['memory']:.2f}×"]
        for size, backends in found.items()
        for name, own in backends.items()
    ]
