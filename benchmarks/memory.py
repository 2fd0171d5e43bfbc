"""The memory that a process keeps for each model that it has made, fitted and dropped.

It needs Linux, and runs on the backend that KERAS_BACKEND names:

    python benchmarks/memory.py [--models 50] [--new-shapes] [--stock]
"""

import argparse
import gc
import json
import re
import time
from pathlib import Path

import keras
import numpy as np

import keras_rbm as kr

X = (np.random.default_rng(0).random((200, 12)) < 0.5).astype("float32")


def fit_rbm(units: int, seed: int) -> None:
    rbm = kr.RBM(units, seed=seed)
    rbm.compile()
    rbm.fit(X, verbose=0)


def fit_stock(units: int, seed: int) -> None:
    keras.utils.set_random_seed(seed)
    model = keras.Sequential([keras.layers.Dense(units, "sigmoid"), keras.layers.Dense(12)])
    model.compile("adam", "mse", jit_compile=True)
    model.fit(X, X, batch_size=100, verbose=0)


def megabytes() -> float:
    gc.collect()
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=int, default=50)
    parser.add_argument("--new-shapes", action="store_true", help="give each model another size")
    parser.add_argument("--stock", action="store_true", help="fit two Dense layers under XLA")
    options = parser.parse_args()
    if options.models < 1:
        parser.error("--models must be at least 1")
    fit = fit_stock if options.stock else fit_rbm
    fit(4, 0)  # The first model also starts the backend.
    before, start = megabytes(), time.perf_counter()
    for number in range(1, options.models + 1):
        fit(4 + number * options.new_shapes, number)
        after = megabytes()
    figures = {"megabytes": after - before, "seconds": time.perf_counter() - start}
    each = {f"{name}_a_model": round(value / options.models, 2) for name, value in figures.items()}
    print(json.dumps({"backend": keras.config.backend(), **vars(options), **each}))


if __name__ == "__main__":
    main()
