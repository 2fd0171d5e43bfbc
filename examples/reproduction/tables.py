"""Markdown tables of records."""

import statistics
from collections.abc import Iterable, Sequence

from reproduction.records import Record


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def cell(records: Iterable[Record], **wanted: str) -> list[Record]:
    return [record for record in records if wanted.items() <= record.items()]


def mean(runs: Sequence[Record], figure: str) -> float:
    return statistics.mean(run["figures"][figure] for run in runs)


def summary(runs: Sequence[Record], figure: str, digits: int = 0, factor: float = 1) -> str:
    """The mean over the seeds, and their standard deviation if there are several."""
    values = [factor * run["figures"][figure] for run in runs if figure in run["figures"]]
    if not values:
        return "–"
    spread = f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.{digits}f}{spread}"


def cost(runs: Sequence[Record]) -> list[str]:
    """The schedule, the number of seeds, and the CPU minutes of one."""
    minutes = statistics.mean(run["cpu_seconds"] for run in runs) / 60
    return [runs[0]["schedule"], str(len(runs)), f"{minutes:.1f}"]


COST = ["Schedule", "Seeds", "CPU min"]
