"""Imputation of thresholded MNIST, with half of all pixels missing in training and in the test."""

import time

import numpy as np

import keras_rbm as kr
from benchmarks.likelihood import thresholded_mnist
from benchmarks.science import common


def main() -> None:
    options = common.parser(__doc__).parse_args()
    common.path("mnist")
    train, test = thresholded_mnist()
    if options.validate:
        train, test = train[:50_000], train[50_000:]
    for seed in options.seeds:
        rng = np.random.default_rng(seed)
        x, holed = (
            np.where(rng.random(a.shape) < 0.5, np.float32("nan"), a) for a in (train, test)
        )
        start = time.perf_counter()
        rbm = common.fitted(kr.RBM(200, allow_missing=True, seed=seed), x, epochs=3)
        seconds = time.perf_counter() - start
        guesses = {"rbm": rbm.impute(holed, runs=1), "column_means": np.nanmean(x, axis=0)}
        errors = {k: np.mean((v - test)[np.isnan(holed)] ** 2) for k, v in guesses.items()}
        common.show(seed=seed, training_seconds=seconds, **errors)


if __name__ == "__main__":
    main()
