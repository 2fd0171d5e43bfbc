"""Fine-tuning by conjugate gradient."""

import math
from typing import Any

import keras
import numpy as np
import scipy.optimize
from keras import ops
from numpy.typing import ArrayLike, NDArray

from keras_rbm import backend
from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor
from keras_rbm.export.uncertain import UncertainClassifier
from keras_rbm.fine_tuning.rows import labelled

# A probability near 1 is rounded to 1e-7. Below this loss, line searches take many looks and fail.
_LEAST_LOSS = 1e-5


def conjugate_gradient(
    classifier: keras.Model,
    x: ArrayLike,
    y: ArrayLike,
    *,
    epochs: int = 100,
    batch_size: int = 1000,
    line_searches: int = 3,
    seed: int = 0,
    verbose: bool = True,
) -> list[float]:
    """Lowers a classifier's cross-entropy, in place, by SciPy's Polak–Ribière method.

    Each large batch gets a few line searches, as in Hinton and Salakhutdinov (2006) and Ding et
    al. (2016). A line search needs the same loss at every look, so dropout is off. A batch
    whose loss is below 10⁻⁵ counts as learnt, and changes nothing.

    Args:
        classifier: A built Keras model that outputs probabilities, as from `to_classifier`.
        x: Rows, as an array, a list or a DataFrame.
        y: The class of each row, as an integer from 0 or one-hot. Rows with -1 are left out.
        epochs: Passes over the data.
        batch_size: The most rows in a batch. Batches are made as equal as possible.
        line_searches: Iterations on each batch.
        seed: Fixes the order of the rows.
        verbose: Whether to show progress.

    Returns:
        For each epoch, the mean loss of its batches after their line searches.
    """
    if isinstance(classifier, UncertainClassifier):
        raise ValueError("A line search cannot follow weights that are drawn. Use `fine_tune`.")
    rows, labels = labelled(classifier, x, y)
    batches = math.ceil(len(rows) / arguments.integer("batch_size", batch_size))
    options = {"maxiter": arguments.integer("line_searches", line_searches), "gtol": 0}
    progress = keras.utils.Progbar(
        arguments.integer("epochs", epochs),
        verbose=int(verbose),
        stateful_metrics=["loss"],
        unit_name="epoch",
    )
    rng, problem = np.random.default_rng(arguments.seed(seed)), _Problem(classifier)
    point, history = problem.start(), []
    for _ in range(epochs):
        losses = []
        for chosen in np.array_split(rng.permutation(len(rows)), batches):
            batch = tuple(map(ops.convert_to_tensor, (rows[chosen], labels[chosen])))
            found = scipy.optimize.minimize(problem, point, batch, "CG", jac=True, options=options)
            if not np.isfinite(found.fun):
                raise FloatingPointError(
                    "The loss is not finite; the last finite weights are kept. Check the "
                    "classifier's weights and the scale of the data."
                )
            point = found.x
            losses.append(found.fun)
        problem.assign(point)
        history.append(float(np.mean(losses)))
        progress.add(1, [("loss", history[-1])])
    return history


class _Problem:
    """A batch's loss and its gradient, as functions of one vector of all the trainable weights."""

    def __init__(self, model: keras.Model) -> None:
        self._model, self._weights = model, model.trainable_variables
        self._ends = np.cumsum([math.prod(weight.shape) for weight in self._weights])[:-1]
        self._frozen = [backend.read(weight) for weight in model.non_trainable_variables]
        self._compiled = backend.jit(self._value_and_gradient)

    def __call__(self, point: NDArray[Any], x: Tensor, y: Tensor) -> tuple[float, NDArray[Any]]:
        loss, gradients = self._compiled(self._split(point), self._frozen, x, y)
        value = float(backend.to_numpy(loss))
        return value, np.zeros_like(point) if abs(value) < _LEAST_LOSS else _joined(gradients)

    def start(self) -> NDArray[Any]:
        return _joined(self._weights)

    def assign(self, point: NDArray[Any]) -> None:
        for weight, value in zip(self._weights, self._split(point), strict=True):
            weight.assign(value)

    def _split(self, point: NDArray[Any]) -> list[Tensor]:
        parts = zip(np.split(point, self._ends), self._weights, strict=True)
        return [ops.convert_to_tensor(part.reshape(w.shape).astype(w.dtype)) for part, w in parts]

    def _value_and_gradient(
        self, values: list[Tensor], frozen: list[Tensor], x: Tensor, y: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        def loss(values: list[Tensor]) -> Tensor:
            outputs, _, penalties = self._model.stateless_call(
                values, frozen, x, training=False, return_losses=True
            )
            return sum(
                penalties, ops.mean(keras.losses.sparse_categorical_crossentropy(y, outputs))
            )

        return backend.differentiate(loss, values)


def _joined(tensors: list[Tensor]) -> NDArray[Any]:
    return np.concatenate(
        [ops.convert_to_numpy(tensor).ravel() for tensor in tensors], dtype="float64"
    )
