"""Held-out log-likelihood on MNIST against wall time, from the launch of a process.

Our rate decays over a fit, so each of our points is a fit of its own in a new process. A peer
trains at several constant rates, which pause to be scored. Validation rows choose the rate for each
point, and drop the worse rates as time goes on.
"""

import math
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import keras_rbm as kr
from benchmarks.speed.bench import TRAINING_ROWS, Bench
from benchmarks.speed.works import OURS, PEERS

TARGET = -110.0
_MODEL = {"hidden": 500, "batch": 100}
_OUR_UPDATES = (125, 250, 500, 2000)
_RATES = dict.fromkeys(PEERS, (0.01, 0.03, 0.1, 0.3, 1.0)) | {"rbms": (0.1, 0.3, 1.0, 3.0, 10.0)}
# Seconds of training, and the rates that go on from there.
_STAGES = ((8, 3), (16, 2), (32, 2), (64, 1), (128, 0))
_AIS_STEPS = 2000


def scores(bench: Bench, parameters: dict[str, np.ndarray]) -> dict[str, float]:
    if not all(np.isfinite(value).all() for value in parameters.values()):
        return {"validation": -math.inf, "test": -math.inf}
    rbm = kr.RBM.from_parameters(**parameters, seed=0)
    rbm.layer.adapt(bench.train[:5000])
    log_z = rbm.log_partition(steps=_AIS_STEPS, seed=0, verbose=0).value
    parts = {"validation": bench.validation, "test": bench.test}
    return {
        name: -float(rbm.free_energy(x).mean(dtype="float64")) - log_z for name, x in parts.items()
    }


def measure(bench: Bench) -> dict[str, Any]:
    found = {name: [_ours(bench, name, n) for n in _OUR_UPDATES] for name in bench.available(OURS)}
    return found | {name: list(_peer(bench, name)) for name in bench.available(PEERS)}


def _ours(bench: Bench, name: str, updates: int) -> dict[str, Any]:
    with bench.start(name) as contender:
        contender("about")
        imports = time.perf_counter() - contender.started
        options = _MODEL | {"steps": updates, "checked": True}
        seconds = contender.make("race", "default", "mnist", TRAINING_ROWS, **options)
        seconds += contender("run", "race")[0]
        parameters = contender.parameters("race")
    return {"imports": imports, "seconds": seconds, "updates": updates, **scores(bench, parameters)}


def _peer(bench: Bench, name: str) -> Iterator[dict[str, Any]]:
    with bench.start(name) as contender:
        contender("about")
        imports, runs = time.perf_counter() - contender.started, []
        for rate in _RATES[name]:
            seconds = contender.make(
                str(rate), "train", "mnist", TRAINING_ROWS, rate=rate, **_MODEL
            )
            runs.append({"imports": imports, "seconds": seconds, "updates": 0, "rate": rate})
        for until, kept in _STAGES:
            for run in runs:
                seconds, updates = contender("run", str(run["rate"]), until - run["seconds"])
                run |= {"seconds": run["seconds"] + seconds, "updates": run["updates"] + updates}
                run |= scores(bench, contender.parameters(str(run["rate"])))
            runs.sort(key=lambda run: -run["validation"])
            yield dict(runs[0])
            del runs[kept:]


def _wall(point: dict[str, Any], imports: bool = True) -> float:
    return point["seconds"] + imports * point["imports"]


def _arrival(points: list[dict[str, Any]], imports: bool) -> str:
    """When the curve first reaches the target, interpolated on a logarithmic time axis."""
    if points[0]["test"] >= TARGET:
        return f"under {_wall(points[0], imports):.1f}"
    for before, after in pairwise(points):
        if after["test"] >= TARGET:
            share = (TARGET - before["test"]) / (after["test"] - before["test"])
            return f"{_wall(before, imports) ** (1 - share) * _wall(after, imports) ** share:.1f}"
    return f"not in {_wall(points[-1], imports):.0f}"


def report(found: dict[str, Any]) -> Iterator[list[list[str]]]:
    rows = [["", f"Seconds to {TARGET:g}", "Without imports", "Last point", "Its rate"]]
    for name, points in found.items():
        last = points[-1]
        reached = f"{last['test']:.1f} after {last['updates']} updates, {_wall(last):.0f} s"
        arrivals = (_arrival(points, imports) for imports in (True, False))
        rows.append([name, *arrivals, reached, str(last.get("rate", "default"))])
    yield rows


def plot(found: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    for name, points in found.items():
        label = f"keras_rbm on {name}" if name in OURS else name
        axes.plot(list(map(_wall, points)), [p["test"] for p in points], "o-", label=label)
    axes.axhline(TARGET, color="grey", linestyle=":")
    axes.set(xscale="log", xlabel="Seconds since the process started")
    axes.set(ylabel="Test log-likelihood, nats")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:g}"[0] in "235" else "")
    axes.legend()
    figure.savefig(path, dpi=110)
