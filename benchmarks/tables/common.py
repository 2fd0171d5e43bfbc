"""The tables, the peers' process, and the records."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.science import common


def load(name: str) -> pd.DataFrame:
    """Adult's `education_num` is dropped, since it repeats `education`."""
    frame = pd.read_csv(common.path(f"tables/{name}.csv.gz"))
    return frame.drop(columns="education_num", errors="ignore")


def by_peer(python: str, method: str, frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "table.csv"), index=False)
        script = Path(__file__).with_name("peers.py")
        subprocess.run([python, script, method, path, str(seed)], check=True, capture_output=True)
        return pd.read_csv(path)


def record(path: Path, key: dict, measure: Callable[[], dict]) -> None:
    """Appends a line of figures, unless the file has one for this key."""
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    if not any(key.items() <= json.loads(line).items() for line in lines):
        figures = {name: round(float(value), 4) for name, value in measure().items()}
        print(line := json.dumps(key | figures), flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")


def summary(path: Path, keys: list[str]) -> str:
    """The means over the seeds."""
    means = pd.read_json(path, lines=True).drop(columns="seed").groupby(keys).mean()
    return means.round(3).to_string()
