"""Data on which Boltzmann machines tend to fail: made-up clusters and spins, and real tables."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.likelihood import path

ROWS, HELD_OUT = 6000, 1000


class Data(NamedTuple):
    train: np.ndarray
    held_out: np.ndarray
    visible: str


def two(rng: Generator) -> np.ndarray:
    """A pattern and its inverse."""
    return (rng.random((ROWS, 1)) < 0.5) ^ (rng.random((ROWS, 64)) < 0.02)


def clusters(
    rng: Generator, weights: Sequence[float], noise: float | Sequence[float], states: int = 2
) -> np.ndarray:
    """Noisy copies of random rows. Each cluster may have a noise of its own."""
    centres = rng.integers(states, size=(len(weights), 200 // states))
    labels = rng.choice(len(weights), ROWS, p=np.divide(weights, sum(weights)))
    x = centres[labels]
    changed = rng.random(x.shape) < np.broadcast_to(noise, len(weights))[labels, None]
    return (x + changed * rng.integers(1, states, x.shape)) % states


def ising(rng: Generator, side: int = 8, beta: float = 0.6) -> np.ndarray:
    """Ordered states on a torus, as bits, by chequerboard sweeps and a random overall sign."""
    spins, colour = np.ones((ROWS, side, side)), np.add.outer(range(side), range(side)) % 2
    for sweep in range(200):
        field = sum(np.roll(spins, shift, axis) for shift in (1, -1) for axis in (1, 2))
        up = rng.logistic(size=spins.shape) < 2 * beta * field
        spins = np.where(colour == sweep % 2, 2 * up - 1, spins)
    return (spins * rng.choice([-1, 1], (ROWS, 1, 1))).reshape(ROWS, -1) > 0


def blobs(rng: Generator) -> np.ndarray:
    centres = rng.normal(0, 5, (3, 10))
    return rng.normal(rng.choice(centres, ROWS, p=[0.6, 0.3, 0.1]))


MADE_UP: dict[str, tuple[Callable[[Generator], np.ndarray], str]] = {
    "two": (two, "bernoulli"),
    "spins": (lambda rng: 2 * two(rng) - 1, "spin"),
    "five": (lambda rng: clusters(rng, [50, 25, 15, 7, 3], 0.05), "bernoulli"),
    "uneven": (lambda rng: clusters(rng, [6, 3, 1], [0.02, 0.15, 0.05]), "bernoulli"),
    "ising": (ising, "bernoulli"),
    "noise": (lambda rng: rng.random((ROWS, 64)) < rng.random(64), "bernoulli"),
    "codes": (lambda rng: clusters(rng, [10, 6, 3, 1], 0.05, states=5), "categorical"),
    "blobs": (blobs, "gaussian"),
}


def load(name: str, seed: int = 0) -> Data:
    """A made-up set, or the training and validation rows of a density benchmark."""
    if name in MADE_UP:
        make, visible = MADE_UP[name]
        x = make(np.random.default_rng(seed))
        return Data(x[HELD_OUT:], x[:HELD_OUT], visible)
    with np.load(path(f"density/{name}.npz")) as file:
        return Data(file["train"], file["valid"], "bernoulli")
