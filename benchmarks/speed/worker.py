"""A process that holds one library's jobs, and answers one line of JSON with another.

A job is a function that does a piece of work and returns the number of steps in it. This file runs
in the peers' environment too, so it imports nothing else of the project.
"""

import importlib
import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Job(NamedTuple):
    run: Callable[[], int]
    #: The arguments of `kr.RBM.from_parameters`, if the job trains a binary RBM.
    parameters: Callable[[], dict[str, np.ndarray]] = dict


class Jobs:
    def __init__(self, library: str) -> None:
        self._library = importlib.import_module(f"benchmarks.speed.libraries.{library}")
        self._jobs: dict[str, Job] = {}

    def about(self) -> dict[str, str]:
        return self._library.about()

    def make(self, name: str, kind: str, data: str, rows: int, options: dict[str, Any]) -> float:
        """Prepares a job, and returns the seconds that took, apart from reading the data."""
        x = np.array(np.load(data, mmap_mode="r")[:rows], "float32")
        start = time.perf_counter()
        self._jobs[name] = getattr(self._library, kind)(x, **options)
        return time.perf_counter() - start

    def run(self, name: str, at_least: float = 0) -> tuple[float, int]:
        """Seconds and steps."""
        start, steps = time.perf_counter(), 0
        while not steps or time.perf_counter() - start < at_least:
            steps += self._jobs[name].run()
        return time.perf_counter() - start, steps

    def save(self, name: str, path: str) -> None:
        np.savez(path, **self._jobs[name].parameters())

    def peak_megabytes(self) -> float:
        """As Linux counts it. `getrusage` would include the peak of the parent."""
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**10


def main(library: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Some libraries print.
    jobs = Jobs(library)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(jobs, method)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
