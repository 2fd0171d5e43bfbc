"""How often AIS is right, or warns, on multi-modal RBMs whose log Z can be enumerated.

It prints a line for each model, and then the counts:

    python benchmarks/estimates.py [--seeds 8] [--first 0]
"""

import argparse
import collections
import warnings
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

import keras_rbm as kr

VISIBLE, HIDDEN = 60, 12


def balanced(rng: Generator, kernel: np.ndarray) -> kr.RBM:
    """Biases with which a mode and its inverse are about equally likely."""
    visible = -kernel.sum(axis=1) / 2 + rng.normal(0, 0.3, VISIBLE)
    return kr.RBM.from_parameters(kernel, visible, -kernel.sum(axis=0) / 2)


def signs(rng: Generator) -> kr.RBM:
    return balanced(rng, 3 * np.sign(rng.normal(size=(VISIBLE, HIDDEN))) * (np.arange(HIDDEN) < 4))


def glass(rng: Generator) -> kr.RBM:
    return balanced(rng, rng.normal(0, rng.uniform(1, 3), (VISIBLE, HIDDEN)))


def prototypes(rng: Generator) -> kr.RBM:
    """Each hidden unit stands for a pattern, and alone would be on about half of the time."""
    kernel = rng.uniform(2, 6) * ((rng.random((VISIBLE, HIDDEN)) < rng.uniform(0.1, 0.5)) - 0.3)
    gains = (np.logaddexp(0, kernel - 2) - np.logaddexp(0, -2)).sum(axis=0)
    return kr.RBM.from_parameters(kernel, np.full(VISIBLE, -2), rng.normal(size=HIDDEN) - gains)


def gaussian(rng: Generator) -> kr.RBM:
    kernel = rng.normal(0, rng.uniform(0.3, 1), (VISIBLE, HIDDEN))
    bias = rng.normal(size=HIDDEN) - (kernel**2).sum(axis=0) / 2
    return kr.RBM.from_parameters(kernel, np.zeros(VISIBLE), bias, visible="gaussian")


def trained(sampler: str, copied: bool = False) -> Callable[[Generator], kr.RBM]:
    """Fitted to clusters of unequal weight. A copy has the parameters, but not the data's means."""

    def make(rng: Generator) -> kr.RBM:
        centres = rng.random((rng.integers(2, 7), VISIBLE)) < 0.5
        x = rng.choice(centres, 2000, p=rng.dirichlet(np.full(len(centres), 2)))
        rbm = kr.RBM(HIDDEN, sampler=sampler, seed=int(rng.integers(2**31)))
        rbm.compile()
        rbm.fit(x ^ (rng.random(x.shape) < rng.uniform(0.02, 0.1)), epochs=50, verbose=0)
        return kr.RBM.from_parameters(**rbm.get_parameters()) if copied else rbm

    return make


KINDS = {each.__name__: each for each in (signs, glass, prototypes, gaussian)}
KINDS |= {"pcd": trained("pcd"), "cd": trained("cd"), "copied pt": trained("pt", copied=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=8, help="models of each kind")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    counts: collections.Counter[str] = collections.Counter()
    for name, make in KINDS.items():
        for seed in range(options.first, options.first + options.seeds):
            rbm = make(np.random.default_rng(seed))
            with warnings.catch_warnings(record=True, action="always") as caught:
                found = rbm.log_partition("ais", seed=seed, verbose=0)
            error = found.value - rbm.log_partition("exact").value
            right = abs(error) <= max(3 * found.stderr, 0.02)
            outcome = "warns" if caught else "right" if right else "silently wrong"
            counts[outcome] += 1
            print(f"{name} {seed}: {error:+.3f} ± {found.stderr:.3f}, {outcome}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
