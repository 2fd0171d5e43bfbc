"""Fits a spin RBM to configurations of a square lattice.

python examples/science/ising.py spins.txt   # a configuration of ±1 on each line
python examples/science/ising.py             # exact draws of a 4×4 Ising model, near criticality
"""

import argparse
import itertools
import math
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

import keras_rbm as kr

BETA = 0.44


def energy(spins: np.ndarray) -> np.ndarray:
    """With J = 1 and periodic edges."""
    return -np.sum(spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2)), axis=(1, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("spins", nargs="?", type=Path)
    parser.add_argument("--epochs", type=int, default=20, help="default: %(default)s")
    options = parser.parse_args()

    states = np.array(list(itertools.product((-1, 1), repeat=16))).reshape(-1, 4, 4)
    log_law = log_softmax(-BETA * energy(states))
    if options.spins:
        x = np.loadtxt(options.spins, ndmin=2)
        x = x.reshape(len(x), *[math.isqrt(x.shape[1])] * 2)
    else:
        x = np.random.default_rng(0).choice(states, 50_000, p=np.exp(log_law))

    rbm = kr.RBM(x[0].size, visible="spin", hidden="spin", sampler="pt", seed=0)
    rbm.compile()
    rbm.fit(x, epochs=options.epochs, verbose=0)

    for name, rows in (("Data", x), ("Samples", rbm.sample(5000, steps=200))):
        per_spin, magnetisation = energy(rows).mean() / x[0].size, abs(rows.mean((1, 2))).mean()
        print(f"{name}: energy per spin {per_spin:.3f}, mean |magnetisation| {magnetisation:.3f}")
    if not options.spins:
        divergence = np.exp(log_law) @ (log_law - rbm.log_likelihood(states).per_row)
        print(f"KL divergence from the true law: {divergence:.4f} nats")


if __name__ == "__main__":
    main()
