"""Held-out log-likelihoods of the default recipe, and estimates on published weights.

Reads the folder that KERAS_RBM_DATA names; docs/guides/datasets.md lists its files. Prints one
line of JSON for each case and seed:

    python benchmarks/likelihood.py [CASE ...] [--seeds 3] [--steps 10000] [--conservative]
"""

import argparse
import gzip
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import scipy.io

import keras_rbm as kr

Case = tuple[keras.Model, np.ndarray]  # A model and its test rows.


def path(name: str) -> Path:
    return Path(os.environ["KERAS_RBM_DATA"]) / name


def binarised_mnist() -> list[np.ndarray]:
    with np.load(path("oracles/mnist_binarized_salakhutdinov_murray.npz")) as file:
        return [np.unpackbits(file[split], axis=1) for split in ("train", "test")]


def thresholded_mnist() -> list[np.ndarray]:
    files = (path(f"mnist/{split}-images-idx3-ubyte.gz") for split in ("train", "t10k"))
    pixels = (np.frombuffer(gzip.decompress(f.read_bytes()), "uint8", offset=16) for f in files)
    return [grey.reshape(-1, 784) > 127 for grey in pixels]


def table(name: str) -> list[np.ndarray]:
    with np.load(path(f"density/{name}.npz")) as file:
        return [file["train"], file["test"]]


def trained(data: list[np.ndarray], epochs: int, units: int, **options: object) -> Case:
    return fitted(kr.RBM(units, **options), data, epochs)


def fitted(model: keras.Model, data: list[np.ndarray], epochs: int) -> Case:
    model.compile()
    model.fit(data[0], epochs=epochs, verbose=0)
    return model, data[1]


def published(name: str, seed: int) -> Case:
    file = scipy.io.loadmat(path(f"oracles/{name}.mat"))
    rbm = kr.RBM.from_parameters(file["vishid"], file["visbiases"], file["hidbiases"], seed=seed)
    return rbm, binarised_mnist()[1]


def saved(name: str) -> Case:
    file = Path(__file__).parents[1] / "saved_models" / f"mnist_{name}.keras"
    return keras.saving.load_model(file), binarised_mnist()[1]


def score(model: keras.Model, test: np.ndarray, conservative: bool, steps: int) -> dict[str, float]:
    estimate = model.log_likelihood(test, steps=steps, verbose=0)
    figures = {"log_likelihood": estimate.value, "stderr": estimate.stderr}
    if not isinstance(model, kr.DBN):
        figures["log_z"] = -estimate.value - float(model.free_energy(test).mean(dtype="float64"))
    if conservative and estimate.method == "ais":
        method = "reverse_ais" if estimate.is_bound else "raise"
        reverse = model.log_likelihood(test, method, steps=steps, verbose=0)
        figures |= {"conservative": reverse.value, "conservative_stderr": reverse.stderr}
    return {name: round(value, 5) for name, value in figures.items()}


CASES: dict[str, Callable[[int], Case]] = {
    "mnist500": lambda seed: trained(binarised_mnist(), 5, 500, seed=seed),
    "inverted500": lambda seed: trained([1 - x for x in binarised_mnist()], 5, 500, seed=seed),
    "mnist16": lambda seed: trained(thresholded_mnist(), 50, 16, seed=seed),
    "mushrooms_pt": lambda seed: trained(table("mushrooms"), 1000, 20, sampler="pt", seed=seed),
    "mushrooms_fpcd": lambda seed: trained(table("mushrooms"), 1000, 20, sampler="fpcd", seed=seed),
    "mushrooms_pcd": lambda seed: trained(table("mushrooms"), 1000, 20, sampler="pcd", seed=seed),
    "mushrooms": lambda seed: trained(table("mushrooms"), 1000, 20, seed=seed),
    "nltcs": lambda seed: trained(table("nltcs"), 100, 20, seed=seed),
    "dbm": lambda seed: fitted(kr.DBM([500, 1000], seed=seed), binarised_mnist(), 5),
    "published500": lambda seed: published("mnistvh_CD25", seed),
    "published15": lambda seed: published("mnistvh", seed),
    "saved_rbm": lambda seed: saved("rbm"),
    "saved_dbm": lambda seed: saved("dbm"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=10_000, help="temperatures of AIS")
    parser.add_argument("--conservative", action="store_true", help="add reverse AIS")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {sorted(unknown)}")
    if "KERAS_RBM_DATA" not in os.environ:
        parser.error("set KERAS_RBM_DATA to the data folder; see docs/guides/datasets.md")
    for case in options.cases or CASES:
        for seed in range(options.seeds):
            start = time.perf_counter()
            model, test = CASES[case](seed)
            figures = {"training_seconds": round(time.perf_counter() - start)}
            figures |= score(model, test, options.conservative, options.steps)
            run = {"case": case, "seed": seed, "backend": keras.config.backend()}
            print(json.dumps(run | figures), flush=True)


if __name__ == "__main__":
    main()
