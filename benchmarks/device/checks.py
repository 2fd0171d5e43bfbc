"""Each kind of model, trained on the device and compared with the enumeration of its parameters."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy.special import logsumexp

import keras_rbm as kr
from benchmarks.device import laws
from keras_rbm.backend import probability
from tests.oracle import all_states
from tests.tables import BIT, SPIN, potts

#: By name, an error and the most that it may be.
Errors = dict[str, tuple[float, float]]
_ROWS, _SAMPLES = 2000, 20_000


class Case(NamedTuple):
    make: Callable[[], keras.Model]
    #: Takes the list of the model's parameters.
    law: Callable[[list[laws.Parameters]], laws.Law]
    #: Turns rows of four noisy copies of one bit into the model's kind of data.
    data: Callable[[np.ndarray], np.ndarray] = lambda bits: bits
    #: How far the trained model may be from the data, in total variation.
    misfit: float = 0.15


def errors(case: Case) -> Errors:
    rng = np.random.default_rng(0)
    x = case.data(1.0 * ((rng.random((_ROWS, 1)) < 0.4) ^ (rng.random((_ROWS, 4)) < 0.1)))
    model = case.make()
    options = model.get_config()
    shown = np.where(rng.random(x.shape) < 0.2, np.nan, x) if options.get("allow_missing") else x
    model.compile()
    model.fit(shown, epochs=200, verbose=0)
    found = model.get_parameters()
    listed = [found] if isinstance(found, dict) else found
    law = case.law(keras.tree.map_structure(np.float64, listed))
    result = {
        "fit": (law.distance(x), case.misfit),
        "samples": (law.distance(model.sample(_SAMPLES, steps=400, seed=0)), 0.025),
    }
    annealing = {"method": "ais", "steps": 1000, "runs": 1000, "seed": 0, "verbose": 0}
    if not isinstance(model, kr.RBM):  # Its likelihood is only a bound.
        result["log Z"] = abs(model.log_partition(**annealing).value - law.log_z), 0.02
    elif not options["dropout"]:
        chosen = law.draw(100)
        scores = model.log_likelihood(law.rows[chosen], **annealing).per_row
        result["likelihood"] = float(abs(scores - law.log_p[chosen]).max()), 0.02
    return result


def precision() -> Errors:
    """A wide model's scores, which products rounded to TF32 would move by ten times the limit."""
    rng = np.random.default_rng(0)
    kernel, x, h = rng.normal(0, 0.3, (784, 12)), rng.random((100, 784)) < 0.5, all_states(12)
    log_z = logsumexp(np.logaddexp(0, h @ kernel.T).sum(axis=1))
    rbm = kr.RBM.from_parameters(kernel, np.zeros(784), np.zeros(12))
    energies = -np.logaddexp(0, x @ kernel).sum(axis=1)
    return {
        "free energy": (float(abs(rbm.free_energy(x) - energies).max()), 5e-4),
        "log Z": (abs(rbm.log_partition("exact").value - log_z), 5e-4),
    }


def _discrete(*layers: list[Any]) -> Callable[[list[laws.Parameters]], laws.Law]:
    return functools.partial(laws.machine, layers)


def _rbm(**options: Any) -> Callable[[], kr.RBM]:
    return lambda: kr.RBM(3, seed=0, **options)


def _uncertain() -> kr.RBM:
    prior = probability.library().distributions.Laplace(0.0, 2.0)
    return kr.RBM(3, seed=0, weight_uncertainty=kr.WeightUncertainty(prior=prior))


def _table(bits: np.ndarray) -> np.ndarray:
    return np.c_[2 * bits[:, :2] - 1, bits[:, 2] + bits[:, 3]]


def _clusters(bits: np.ndarray) -> np.ndarray:
    return abs(1 + 2.5 * bits[:, :1] + np.random.default_rng(1).normal(0, 0.7, (len(bits), 2)))


def _correlated(bits: np.ndarray) -> np.ndarray:
    return np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], len(bits))


_BITS = _discrete([BIT] * 4, [BIT] * 3)
# Independent columns would be about 0.4 or more from each kind of data.
CASES = {
    **{f"RBM, {name}": Case(_rbm(sampler=name), _BITS) for name in ("pcd", "fpcd", "trajectory")},
    "RBM, mixed_bfloat16": Case(_rbm(dtype="mixed_bfloat16"), _BITS),
    "Weight uncertainty": Case(_uncertain, _BITS),
    "Dropout, cd": Case(_rbm(dropout=0.5), lambda own: laws.under_dropout(*own), misfit=0.3),
    "Spins, categories and missing values": Case(
        _rbm(
            visible=kr.units.Mixed([("spin", 2), "categorical"]), hidden="spin", allow_missing=True
        ),
        _discrete([SPIN, SPIN, potts(3)], [SPIN] * 3),
        _table,
    ),
    "Gaussian, pt": Case(_rbm(visible="gaussian"), lambda own: laws.real(*own), _clusters),
    "Truncated Gaussian": Case(
        _rbm(visible="truncated_gaussian", sampler="pcd"), lambda own: laws.real(*own, 0), _clusters
    ),
    "Spike-and-slab": Case(
        _rbm(visible="gaussian", hidden="spike_slab"),
        lambda own: laws.real(*own),
        _correlated,
        0.25,
    ),
    "DBN": Case(lambda: kr.DBN([3, 2], seed=0), laws.belief_network),
    "DBM": Case(lambda: kr.DBM([3, 2], seed=0), _discrete([BIT] * 4, [BIT] * 3, [BIT] * 2)),
}
CHECKS: dict[str, Callable[[], Errors]] = {
    "Full precision": precision,
    **{name: functools.partial(errors, case) for name, case in CASES.items()},
}
