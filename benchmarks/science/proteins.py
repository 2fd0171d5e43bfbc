"""A Potts RBM on the WW domain: its samples, and its likelihood beside rbms's at equal wall time.

Give --peer a Python that has rbms. Both models are scored by the same AIS.
"""

import contextlib
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np

import keras_rbm as kr
from benchmarks.science import common
from benchmarks.speed.bench import Contender
from examples.science import proteins

LETTERS = kr.units.Categorical(len(proteins.ALPHABET))


def trained_by_rbms(
    python: Path, x: np.ndarray, seconds: float, **settings: object
) -> tuple[kr.RBM, int]:
    with tempfile.TemporaryDirectory() as name:
        np.save(Path(name, "rows.npy"), x)
        with contextlib.closing(Contender("rbms", python.absolute(), Path(name), {})) as peer:
            seconds -= peer.make("fit", "potts", "rows", len(x), batch=100, steps=10, **settings)
            _, updates = peer("run", "fit", seconds)
            values = peer.parameters("fit")
    return kr.RBM.from_parameters(**values, visible=LETTERS, seed=0), updates


def likelihoods(rbm: kr.RBM, x: np.ndarray, methods: list[str]) -> dict[str, float]:
    return {m: rbm.log_likelihood(x, m, steps=5000, verbose=0).value for m in methods}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--units", type=int, default=100)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--peer-rates", type=float, nargs="+", default=[0.3])
    parser.add_argument("--peer-sweeps", type=int, nargs="+", default=[1])
    options = parser.parse_args()
    x, held_out = proteins.split(proteins.read(common.path("other/WW_domain_MSA.fasta.gz")))
    if options.validate:
        x, held_out = proteins.split(x)
    methods = ["ais"] if options.validate else ["ais", "raise"]

    def pairs(rows: np.ndarray) -> float:
        return kr.diagnostics.compare(rows, held_out, LETTERS).pair_correlation

    common.show(model="training rows", pairs=pairs(x))
    for seed in options.seeds:
        start = time.perf_counter()
        rbm = common.fitted(kr.RBM(options.units, visible=LETTERS, seed=seed), x, options.epochs)
        seconds = time.perf_counter() - start
        figures = likelihoods(rbm, held_out, methods) | {
            "pairs": pairs(rbm.sample(len(x), steps=200))
        }
        common.show(model="keras_rbm", seed=seed, seconds=seconds, **figures)
        tried = itertools.product(options.peer_rates, options.peer_sweeps) if options.peer else []
        for rate, sweeps in tried:
            settings = {"hidden": options.units, "rate": rate, "sweeps": sweeps, "seed": seed}
            peer, updates = trained_by_rbms(options.peer, x, seconds, **settings)
            figures = likelihoods(peer, held_out, methods)
            common.show(model="rbms", rate=rate, sweeps=sweeps, updates=updates, **figures)


if __name__ == "__main__":
    main()
