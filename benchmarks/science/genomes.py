"""Trajectory tempering on 805 SNPs: its samples, and its jumps between clusters beside Gibbs's."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from keras import ops
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

import keras_rbm as kr
from benchmarks.science import common
from examples.science import genomes
from keras_rbm import backend, random
from keras_rbm.samplers import trajectory

CLUSTERS = 4
# Yields states at the model itself, and which chain each belongs to.
Walk = Iterator[tuple[np.ndarray, np.ndarray]]


class Clusters:
    """k-means on the first two principal components. A core holds half of its cluster's rows."""

    def __init__(self, x: np.ndarray) -> None:
        self._pca = PCA(2, random_state=0).fit(x)
        self._means = KMeans(CLUSTERS, n_init=10, random_state=0).fit(self._pca.transform(x))
        nearest, distance = self._place(x)
        self._radii = np.array([np.median(distance[nearest == k]) for k in range(CLUSTERS)])

    def shares(self, x: np.ndarray) -> list[float]:
        return (np.bincount(self._place(x)[0], minlength=CLUSTERS) / len(x)).tolist()

    def cores(self, x: np.ndarray) -> np.ndarray:
        """−1 outside them all, so that a chain on a border does not count as jumping."""
        nearest, distance = self._place(x)
        return np.where(distance < self._radii[nearest], nearest, -1)

    def _place(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances = self._means.transform(self._pca.transform(x.astype("float32")))
        return distances.argmin(axis=1), distances.min(axis=1)


class Followed(kr.samplers.TrajectoryTempering):
    """Follows each chain through its swaps: two that merely trade places have made no jump."""

    def _swap(self, acceptance: object, state: dict, key: object) -> object:
        swaps = super()._swap(acceptance, state, key)
        swaps.state["names"] = ops.take(state["names"], swaps.source)
        return swaps


def tempering(rbm: kr.RBM, seed: int) -> Walk:
    sampler, state = (
        Followed.from_config(rbm.layer.sampler.get_config()),
        rbm.layer.store.sampler_state(),
    )
    machines = trajectory.machines_of(rbm.machine(), state)
    state = state | {"names": ops.arange(sampler.rungs * sampler.chains)}
    exchange, key = backend.jit(sampler.exchange), random.key(seed)
    while True:
        found = exchange(machines, state, key := random.fold(key, 0))
        state = found.state
        yield backend.to_numpy(found.top[0]), backend.to_numpy(state["names"])[-sampler.chains :]


def by_place(walk: Walk) -> Walk:
    """The samples as a user gets them, where a swap into the model's rung is a jump too."""
    return ((rows, np.arange(len(rows))) for rows, _ in walk)


def gibbs(rbm: kr.RBM, x: np.ndarray) -> Walk:
    while True:
        yield (x := rbm.sample(start=x, steps=20)), np.arange(len(x))


def jumps(walk: Walk, cores: Callable[[np.ndarray], np.ndarray], seconds: float) -> np.ndarray:
    """How often a chain went from each core to each other, in that much time spent sampling."""
    last, counts = {}, np.zeros((CLUSTERS, CLUSTERS), int)
    next(walk)  # Compiles.
    while seconds > 0:
        start = time.perf_counter()
        rows, names = next(walk)
        seconds -= time.perf_counter() - start
        for name, core in zip(names.tolist(), cores(rows).tolist(), strict=True):
            if core >= 0:
                counts[last.get(name, core), core] += last.get(name, core) != core
                last[name] = core
    return counts


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--units", type=int, default=50)
    parser.add_argument("--epochs", type=int, default=150)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=10, help="for each sampler's jumps")
    parser.add_argument("--output", type=Path, default=Path("output"))
    options = parser.parse_args()
    parts = genomes.split(genomes.read(common.path("other/805_SNP_1000G_real.hapt.zip")))
    parts = genomes.split(parts[0]) if options.validate else parts
    x, held_out = (part.to_numpy("float32") for part in parts)
    clusters, real = Clusters(x), kr.diagnostics.compare(x, held_out)
    common.show(
        model="training rows",
        shares=clusters.shares(x),
        adversarial=real.adversarial_accuracy,
        pairs=real.pair_correlation,
    )
    options.output.mkdir(parents=True, exist_ok=True)
    for seed in options.seeds:
        start = time.perf_counter()
        rbm = common.fitted(
            kr.RBM(options.units, sampler="trajectory", seed=seed), x, options.epochs
        )
        seconds = time.perf_counter() - start
        rbm.save(options.output / f"genomes_{seed}.keras")
        report = kr.diagnostics.diagnose(rbm, held_out, steps=options.steps)
        report.plot().savefig(options.output / f"genomes_{seed}.png", dpi=80)
        walks = {
            "gibbs": gibbs(rbm, report.samples[:100]),
            "tempering_by_place": by_place(tempering(rbm, seed)),
            "tempering_by_chain": tempering(rbm, seed),
        }
        common.show(
            seed=seed,
            seconds=seconds,
            shares=clusters.shares(report.samples),
            adversarial=report.adversarial_accuracy,
            pairs=report.pair_correlation,
            ladder=rbm.log_likelihood(held_out, "trajectory", steps=200).value,
            ais=rbm.log_likelihood(held_out, "ais", verbose=0).value,
            **{k: jumps(v, clusters.cores, options.seconds).tolist() for k, v in walks.items()},
        )


if __name__ == "__main__":
    main()
