"""The time and memory of the command on Adult, and of wide, long and many-valued tables.

Run it with nothing else on the machine.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.science.common import path, show


def command() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["impute", path("tables/adult_train.csv.gz"), "-o", Path(folder, "filled.csv")]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "keras_rbm_cli", *flags], check=True)
    return {"seconds": time.perf_counter() - start}


def fitted(frame: pd.DataFrame, **options: int) -> tuple[object, float]:
    import keras_rbm as kr

    rbm, start = kr.RBM(128, visible="table", seed=0), time.perf_counter()
    rbm.fit(frame, verbose=0, **options)
    return rbm, time.perf_counter() - start


def epochs() -> dict[str, float]:
    """A `fit` of one epoch, with its encoding, once the step is compiled."""
    adult, found = pd.read_csv(path("tables/adult_train.csv.gz")), {}
    rbm, _ = fitted(adult, epochs=1)
    rbm.layer.store.checks_health = False
    for copies in (1, 10, 31):
        frame, start = pd.concat([adult] * copies), time.perf_counter()
        rbm.fit(frame, epochs=1, verbose=0)
        found[f"{len(frame)} rows"] = time.perf_counter() - start
    return found


def wide() -> dict[str, float]:
    """Numbers and categories in turn, all from five factors, with one of 1000 categories."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(10_000, 5))
    x = factors @ rng.normal(size=(5, 200)) / 5**0.5 + rng.normal(size=(10_000, 200))
    frame = pd.DataFrame(
        {i: pd.qcut(x[:, i], 4, list("abcd")).astype(str) if i % 2 else x[:, i] for i in range(200)}
    )
    frame["many"] = pd.qcut(factors[:, 0], 1000, False).astype(str)
    holes = rng.random(frame.shape) < 0.1
    found = {
        f"first step, {n} columns": fitted(frame.iloc[:500, :n], epochs=1, steps_per_epoch=1)[1]
        for n in (10, 200)
    }
    rbm, found["fit"] = fitted(frame.mask(holes), epochs=10)
    start, filled = time.perf_counter(), rbm.impute(frame.mask(holes)[:200])
    found["impute 200 rows"] = time.perf_counter() - start
    errors = filled.select_dtypes("number") - frame.select_dtypes("number")[:200]
    found["error"] = np.sqrt((errors.to_numpy()[holes[:200, :200:2]] ** 2).mean())
    return found


CASES = {"command": command, "epochs": epochs, "wide": wide}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("case", choices=CASES)
    figures = CASES[parser.parse_args().case]()
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    show(**figures, gigabytes=peak * 1024 / 1e9)
