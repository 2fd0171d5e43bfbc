"""The likelihood after the same updates on one device, two replicas and two workers."""

import contextlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.speed import ports, race
from benchmarks.speed.bench import TRAINING_ROWS, Bench, Contender

# Each setting: the backend, the job and the number of processes.
_SETTINGS = {
    "One device, TensorFlow": ("TensorFlow", "default", 1),
    "MirroredStrategy": ("TensorFlow", "distributed", 1),
    "MultiWorkerMirroredStrategy": ("TensorFlow", "distributed", 2),
    "One device, JAX": ("JAX", "default", 1),
    "DataParallel": ("JAX", "distributed", 1),
}


def measure(bench: Bench) -> dict[str, Any]:
    return {
        setting: _trained(bench, name, kind, processes)
        for setting, (name, kind, processes) in _SETTINGS.items()
        if bench.available((name,))
    }


def _trained(bench: Bench, name: str, kind: str, processes: int) -> dict[str, float]:
    def train(contender: Contender) -> tuple[float, int]:
        contender.make("fit", kind, "mnist", TRAINING_ROWS, hidden=500, batch=100)
        contender("run", "fit")
        return contender("run", "fit")

    with contextlib.ExitStack() as stack:
        settings = _cluster(processes) if processes > 1 else [{}]
        # The replicas share the CPU, so the single device has to be it too.
        workers = [
            stack.enter_context(
                bench.start(name, CUDA_VISIBLE_DEVICES="", JAX_PLATFORMS="cpu", **own)
            )
            for own in settings
        ]
        with ThreadPoolExecutor() as pool:
            (seconds, steps), *_ = pool.map(train, workers)
        parameters = workers[0].parameters("fit")
    return {"ms": 1e3 * seconds / steps, **race.scores(bench, parameters)}


def _cluster(processes: int) -> list[dict[str, str]]:
    cluster = {"worker": ports.free_hosts(processes)}
    tasks = ({"type": "worker", "index": index} for index in range(processes))
    return [{"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})} for task in tasks]


def report(found: dict[str, Any]) -> Iterator[list[list[str]]]:
    yield [["", "Test log-likelihood", "ms a step"]] + [
        [setting, f"{own['test']:.1f}", f"{own['ms']:.3g}"] for setting, own in found.items()
    ]
