"""Runs, and the small JSON records that let a long job go on where it stopped."""

import dataclasses
import hashlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from keras_rbm._utils.files import staged

Record = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Run:
    """One seed of one cell. Only a run whose `split` is "test" reads the test data."""

    data: str
    model: str
    schedule: str
    seed: int
    split: str
    settings: Any

    def path(self, folder: Path) -> Path:
        if self.split == "test":
            return folder / f"{self.data}-{self.model}-{self.schedule}-{self.seed}.json"
        return folder / "trials" / f"{self.data}-{self.model}-{digest(self.described())}.json"

    def described(self) -> Record:
        return json.loads(json.dumps(dataclasses.asdict(self)))


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def recorded(run: Run, source: str, folder: Path, measure: Callable[[Run], Record]) -> Record:
    """The run's record. It is measured unless the folder has one of these settings and data."""
    path = run.path(folder)
    if path.exists():
        record = read(path)
        same_data = record["figures"].get("source", source) == source
        if same_data and run.described().items() <= record.items():
            return record
    start = time.process_time()
    keras.utils.clear_session()
    figures = measure(run)
    record = run.described() | {
        "backend": keras.config.backend(),
        "cpu_seconds": round(time.process_time() - start + figures.pop("earlier_seconds", 0)),
        "figures": figures,
    }
    write(path, json.dumps(record, indent=1) + "\n")
    return record


def read(path: Path) -> Record:
    return json.loads(path.read_text(encoding="utf-8"))


def results(folder: Path) -> list[Record]:
    """The records of test runs."""
    return [read(path) for path in sorted(folder.glob("*.json"))]


def write(path: Path, text: str) -> None:
    with staged(path) as stage:
        Path(stage).write_text(text, encoding="utf-8")
