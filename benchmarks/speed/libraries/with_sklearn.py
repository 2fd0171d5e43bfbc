"""scikit-learn's BernoulliRBM, which stays in float32 if its first data is."""

import itertools

import numpy as np
import sklearn
from sklearn.neural_network import BernoulliRBM

from benchmarks.speed.worker import Job


def about() -> dict[str, str]:
    return {"version": sklearn.__version__, "device": "cpu"}


def step(x: np.ndarray, hidden: int, batch: int) -> Job:
    rbm = BernoulliRBM(hidden, learning_rate=0.05, batch_size=batch, n_iter=1, random_state=0)
    return Job(lambda: (rbm.fit(x), len(x) // batch)[1])


def train(x: np.ndarray, hidden: int, batch: int, rate: float) -> Job:
    rbm = BernoulliRBM(hidden, learning_rate=rate, batch_size=batch, n_iter=1, random_state=0)
    rbm.fit(x[:batch])
    batches = itertools.cycle(np.split(x, len(x) // batch))

    def parameters() -> dict[str, np.ndarray]:
        biases = {"visible_bias": rbm.intercept_visible_, "hidden_bias": rbm.intercept_hidden_}
        return {"kernel": rbm.components_.T, **biases}

    def run() -> int:
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            rbm.partial_fit(next(batches))
        return 1

    return Job(run, parameters)
