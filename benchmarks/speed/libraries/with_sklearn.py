"""scikit-learn's BernoulliRBM, in float32."""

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

    # The update inside `fit`. `partial_fit` converts to float64, and takes twice as long.
    rng = np.random.RandomState(0)
    return Job(lambda: (rbm._fit(next(batches), rng), 1)[1], parameters)
