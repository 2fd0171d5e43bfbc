"""Features that tolerate a shift: an RBM's hidden means on every patch, pooled over regions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import keras_rbm as kr
from reproduction.faces import SIDE, Transform

_TRAINING_PATCHES = 50_000
_SIGMA = 0.5
_FLAT = 0.1  # Added to a patch's variance, so that a flat patch stays flat.


def features(
    x: np.ndarray, *, side: int, regions: int, units: int, epochs: int, seed: int
) -> Transform:
    """Trains an RBM on patches of `x`. Its features number `regions`² × `units`."""
    rbm = kr.RBM(units, visible=kr.units.Gaussian(_SIGMA), sampler="cd", seed=seed)
    rbm.build((None, side * side))
    if epochs:
        chosen = np.random.RandomState(seed).permutation(_patches(x, side))[:_TRAINING_PATCHES]
        rbm.compile()
        rbm.fit(chosen, epochs=epochs, verbose=0)

    places = SIDE - side + 1
    width = places / regions
    distances = np.arange(places) + 0.5 - width * (np.arange(regions)[:, None] + 0.5)
    windows = np.exp(-2 * (distances / width) ** 2).astype("float32")

    def pooled(images: np.ndarray) -> np.ndarray:
        means = rbm.predict(_patches(images, side), 20_000, verbose=0)
        maps = means.reshape(len(images), places, places, units)
        sums = np.einsum("ai,bj,nijk->nabk", windows, windows, maps, optimize=True)
        return np.sqrt(sums).reshape(len(images), -1)

    return lambda rows: np.vstack([pooled(rows[i : i + 2000]) for i in range(0, len(rows), 2000)])


def _patches(x: np.ndarray, side: int) -> np.ndarray:
    """Every square of every image, less its mean and over its deviation."""
    squares = sliding_window_view(x.reshape(-1, SIDE, SIDE), (side, side), axis=(1, 2))
    flat = squares.reshape(-1, side * side)
    return (flat - flat.mean(axis=1, keepdims=True)) / np.sqrt(flat.var(axis=1) + _FLAT)[:, None]
