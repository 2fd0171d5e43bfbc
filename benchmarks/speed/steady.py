"""Milliseconds a step in steady state, with the contenders taking turns."""

import contextlib
import statistics
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.speed.bench import Bench, Contender
from benchmarks.speed.works import DEFAULT, EVERYONE, GROUPS, LARGE, OURS, PLAIN, Work

# Long enough for the last contender's threads to stop spinning.
_PAUSE = 0.1


def measure(bench: Bench) -> dict[str, Any]:
    with contextlib.ExitStack() as stack:
        everyone, found = {}, {"about": {}, "works": {}}
        for name in bench.available(EVERYONE):
            everyone[name] = contender = stack.enter_context(bench.start(name))
            found["about"][name] = contender("about")
            found["about"][name]["import"] = time.perf_counter() - contender.started
        large = bench.large or any(about["device"] != "cpu" for about in found["about"].values())
        for group in [*GROUPS, *[LARGE] * large]:
            found["works"] |= in_turns(everyone, group, bench.rounds)
    return found


def in_turns(everyone: dict[str, Contender], group: dict[str, Work], rounds: int) -> dict[str, Any]:
    found: dict[str, Any] = {job: {} for job in group}
    entries = [(job, everyone[n]) for job, work in group.items() for n in work.who if n in everyone]
    for job, contender in entries:
        work = group[job]
        first = contender.make(job, work.kind, work.data, work.rows, **work.options)
        seconds, steps = contender("run", job)
        own = {"first": first + seconds, "steps": steps, "peak": contender("peak_megabytes")}
        found[job][contender.name] = own | {"ms": []}
    for _ in range(rounds):
        for job, contender in entries:
            time.sleep(_PAUSE)
            seconds, steps = contender("run", job)
            found[job][contender.name]["ms"].append(1e3 * seconds / steps)
    return found


def ratio(slower: dict[str, Any], faster: dict[str, Any]) -> float:
    """The median over the rounds of each round's own ratio."""
    return statistics.median(a / b for a, b in zip(slower["ms"], faster["ms"], strict=True))


def report(found: dict[str, Any]) -> Iterator[list[list[str]]]:
    works, names = found["works"], list(found["about"])

    def spread(ms: list[float]) -> str:
        return f"{statistics.median(ms):.3g} ({min(ms):.3g}–{max(ms):.3g})"

    yield [["ms a step", *names]] + [
        [job, *(spread(own[name]["ms"]) if name in own else "" for name in names)]
        for job, own in works.items()
    ]
    others = [name for name in names if name not in OURS]
    rows = [["Their time over ours", "Backend", *others]]
    for job, own in works.items():
        theirs = works[PLAIN] | own if job == DEFAULT else own
        for backend in (name for name in OURS if name in own and set(theirs) - set(OURS)):
            cells = (f"{ratio(theirs[n], own[backend]):.2f}" if n in theirs else "" for n in others)
            rows.append([job, backend, *cells])
    yield rows
    yield [["", "Default recipe over plain step"]] + [
        [name, f"{ratio(own, works[PLAIN][name]):.2f}"] for name, own in works[DEFAULT].items()
    ]
    rows = [["", "Version", "Device", "Import, s", "Start and compile, s", "Peak memory, MB"]]
    for name, about in found["about"].items():
        own = works[PLAIN][name]
        start = max(own["first"] - statistics.median(own["ms"]) * own["steps"] / 1e3, 0)
        figures = f"{about['import']:.1f}", f"{start:.1f}", f"{own['peak']:.0f}"
        rows.append([name, about["version"], about["device"], *figures])
    yield rows
