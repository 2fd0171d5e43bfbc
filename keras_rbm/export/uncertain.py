"""A classifier whose kernels keep their distributions."""

import math
import os
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend, random
from keras_rbm._utils import arguments, files, limits
from keras_rbm.backend import Tensor, padding, probability
from keras_rbm.couplings.uncertainty import rho_for
from keras_rbm.data import checks, held_rows
from keras_rbm.data.batch import Batch
from keras_rbm.export import saved_model

# The factor on the divergence from the prior. At 1 the answers are far too unsure.
_PRIOR_WEIGHT = 0.015
# The standard deviation of the softmax's prior.
_NEW_PRIOR = 3.0
_DRAWS = 32
# Every batch draws all the kernels again, so few large ones are fastest.
_ROWS_AT_ONCE = 1000


@keras.saving.register_keras_serializable(package="keras_rbm")
class UncertainClassifier(keras.Model):
    """What `to_classifier(classes, uncertain=True)` returns: a Bayesian network of normal weights.

    Train it with `fine_tune`, or with `compile` and `fit`. Each update draws the kernels, and the
    loss gains `prior_weight` · KL(kernels ‖ prior) / `rows`. A pretrained kernel's prior is centred
    on its pretrained mean, and its standard deviation is the root mean square of that kernel's
    weights. The softmax's is N(0, 3²). The constructor is not public.

    `predict` gives the mean of the class probabilities over 32 draws, which are the same in every
    call. A saved file needs `import keras_rbm` to load, and an export does not.

    Attributes:
        network: The classifier of stock Keras layers whose kernels are the means.
        rows: The size of the training set. Unless you set it, `fit` and `fine_tune` count it, in a
            stream as batches × the first one's size. `train_on_batch` and a generator need it set.
        prior_weight: 0.015 unless you set it. Less gives surer answers, and 1 is Bayes's own.
    """

    _counted: int | None = None

    def __init__(
        self,
        network: keras.Model,
        names: Sequence[str],
        seed: int,
        rows: int | None = None,
        prior_weight: float = _PRIOR_WEIGHT,
        **kwargs: Any,
    ) -> None:
        probability.library()
        super().__init__(**{**kwargs, "dtype": network.inputs[0].dtype})
        self.network, self._names, self._seed, self._rows = network, tuple(names), seed, rows
        self._prior_weight, self._compiled = prior_weight, backend.jit(self._moments_at)
        self._rhos, self._prior_means, self._prior_scales = [], [], []
        for name in names:
            shape = network.get_layer(name).kernel.shape
            self._rhos.append(self.add_weight(shape, "zeros", name=f"{name}_rho"))
            fixed = {"initializer": "zeros", "trainable": False}
            self._prior_means.append(self.add_weight(shape, name=f"{name}_prior_mean", **fixed))
            self._prior_scales.append(self.add_weight((), name=f"{name}_prior_scale", **fixed))
        self._step = self.add_weight((), "zeros", "int", trainable=False, name="step")
        self.built = True

    @property
    def rows(self) -> int | None:
        return self._rows or self._counted

    @rows.setter
    def rows(self, count: int | None) -> None:
        # It is a constant of the compiled step, and so is the prior's weight.
        self._rows, self.train_function = arguments.optional_integer("rows", count), None

    @property
    def prior_weight(self) -> float:
        return self._prior_weight

    @prior_weight.setter
    def prior_weight(self, weight: float) -> None:
        self._prior_weight, self.train_function = arguments.positive("prior_weight", weight), None

    # Those of a functional model.
    inputs = property(lambda self: self.network.inputs)
    input_shape = property(lambda self: self.network.input_shape)
    output_shape = property(lambda self: self.network.output_shape)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return self._moments(inputs)[0]
        if self.rows is None:
            raise ValueError(
                "The prior's weight is 1 / the size of the training set, which cannot be counted "
                "here. Set `classifier.rows` to it first."
            )
        laws = self.weight_distribution()
        priors = map(
            probability.normal,
            *(map(backend.read, each) for each in (self._prior_means, self._prior_scales)),
        )
        divergence = sum(ops.sum(a.kl_divergence(b)) for a, b in zip(laws, priors, strict=True))
        self.add_loss(ops.cast(self.prior_weight * divergence / self.rows, keras.config.floatx()))
        key = random.fold(random.fold(random.key(self._seed), -1), backend.read(self._step))
        outputs, after = self._drawn(inputs, laws, key, training=True)
        self._step.assign_add(1)
        weights = set(map(id, self.network.weights))
        for variable, value in zip(self.network.non_trainable_variables, after, strict=True):
            if id(variable) not in weights:  # It is the seed of a dropout layer.
                variable.assign(value)
        return outputs

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, int]:
        return input_shape[0], self.output_shape[-1]

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Keras's `fit`, after it has counted the `rows`."""
        count = _size(x)
        self.expect_rows(count and math.ceil(count * (1 - kwargs.get("validation_split", 0))))
        history: keras.callbacks.History = super().fit(x, *args, **kwargs)
        return history

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        """Keras's `predict`, by default in batches of 1000."""
        return super().predict(x, batch_size or _ROWS_AT_ONCE, *args, **kwargs)

    @backend.full_precision()
    def predict_spread(
        self, x: Any, draws: int = _DRAWS, *, seed: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The mean and the standard deviation of each class's probability over draws.

        Both have the shape (rows, classes). The spread is large for rows unlike those of training.

        Args:
            x: Rows, as an array, a list, a sparse matrix or a DataFrame, whose columns count by
                position.
            draws: How often the kernels are drawn.
            seed: Gives other draws than those of `predict`.
        """
        draws = arguments.integer("draws", draws, 2, limits.COUNT)
        seed = self._seed if seed is None else arguments.seed(seed)
        rows, shape, found = held_rows(x), self.input_shape[1:], []
        checks.row_shape(rows.shape[1:], shape)

        given = (
            list(map(backend.read, self.variables)),
            ops.convert_to_tensor(draws),
            random.key(seed),
        )
        for first in range(0, rows.shape[0], _ROWS_AT_ONCE):
            chunk = checks.dense(rows[first : first + _ROWS_AT_ONCE]).astype(self.dtype)
            found.append(
                padding.apply(lambda x: self._compiled(x, *given), chunk.reshape(-1, *shape))
            )
        mean, spread = np.concatenate(found, axis=1)
        return mean, spread

    def weight_distribution(self) -> list[probability.Normal]:
        """A TFP `Normal` for each uncertain kernel, bottom first, with the softmax's last."""
        laws = []
        for kernel, rho in zip(self._kernels(), map(backend.read, self._rhos), strict=True):
            # A frozen layer keeps its spreads too. Keras would warn of a missing gradient.
            held = rho if kernel.trainable else ops.stop_gradient(rho) + 0 * rho
            laws.append(probability.normal(backend.read(kernel), ops.softplus(held)))
        return laws

    def get_layer(self, name: str | None = None, index: int | None = None) -> keras.Layer:
        """A layer of the `network`."""
        return self.network.get_layer(name, index)

    def export(
        self,
        filepath: str | os.PathLike[str],
        format: str = "tf_saved_model",
        verbose: bool | None = None,
    ) -> None:
        """Writes a SavedModel that runs on TensorFlow alone.

        Its endpoint `serve` is `predict`. The endpoint `predict_spread` gives a dictionary with the
        "mean" and the "spread".
        """
        if format != "tf_saved_model":
            raise ValueError(
                f"Only a SavedModel can hold the draws; received {format!r}. For the mean weights "
                "alone, call `classifier.network.export`."
            )

        def both(x: Tensor) -> dict[str, Tensor]:
            return dict(zip(("mean", "spread"), self._moments(x), strict=True))

        endpoints = {"serve": lambda x: both(x)["mean"], "predict_spread": both}
        rows = [keras.InputSpec(self.dtype, self.input_shape, name="x")]
        with files.staged(filepath) as path:
            saved_model.write_endpoints(self, {k: (f, rows) for k, f in endpoints.items()}, path)
        if verbose is None or verbose:
            print(f"Exported {', '.join(endpoints)} to {os.fspath(filepath)}")

    def get_config(self) -> dict[str, Any]:
        network = keras.saving.serialize_keras_object(self.network)
        own = {
            "names": list(self._names),
            "seed": self._seed,
            "rows": self._rows,
            "prior_weight": self.prior_weight,
        }
        return {"name": self.name, "trainable": self.trainable, "network": network, **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"network": keras.saving.deserialize_keras_object(config["network"])})

    # The next two are not public.

    def start_from(self, scales: Sequence[Any]) -> None:
        """Sets the kernels' standard deviations, and the prior. The last kernel is a new one."""
        for index, (kernel, scale) in enumerate(zip(self._kernels(), scales, strict=True)):
            mean, is_new = backend.to_numpy(kernel), index == len(scales) - 1
            width = _NEW_PRIOR if is_new else np.sqrt(np.mean(mean**2 + scale**2))
            self._rhos[index].assign(np.broadcast_to(rho_for(scale), mean.shape))
            self._prior_means[index].assign(0 * mean if is_new else mean)
            self._prior_scales[index].assign(width)

    def expect_rows(self, rows: int | None) -> None:
        """Takes the size of the data that training is about to see."""
        if rows != self._counted:
            self._counted, self.train_function = rows, None

    def _kernels(self) -> list[backend.Variable]:
        return [self.network.get_layer(name).kernel for name in self._names]

    def _drawn(
        self, x: Tensor, laws: Sequence[probability.Normal], key: Tensor, training: bool
    ) -> tuple[Tensor, list[Tensor]]:
        """The output under one draw, and the network's other variables afterwards."""
        drawn = {
            id(kernel): probability.draw(
                law, random.normal(random.fold(key, index), kernel.shape, self.dtype)
            )
            for index, (kernel, law) in enumerate(zip(self._kernels(), laws, strict=True))
        }
        groups = self.network.trainable_variables, self.network.non_trainable_variables
        values = ([drawn.get(id(each), backend.read(each)) for each in group] for group in groups)
        outputs, after = self.network.stateless_call(*values, x, training=training)
        return outputs, after

    def _moments_at(self, x: Tensor, state: Any, draws: Tensor, key: Tensor) -> Any:
        with keras.StatelessScope(list(zip(self.variables, state, strict=True))):
            return self._moments(x, draws, key)

    def _moments(
        self, x: Tensor, draws: Tensor = _DRAWS, key: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        laws, key = self.weight_distribution(), random.key(self._seed) if key is None else key

        def add(index: Tensor, moments: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            mean, squares = moments  # Welford's update keeps a small spread near a mean of 1.
            found = self._drawn(x, laws, random.fold(key, index), training=False)[0]
            moved = mean + (found - mean) / ops.cast(index + 1, self.dtype)
            return moved, squares + (found - mean) * (found - moved)

        zeros = ops.zeros((ops.shape(x)[0], self.output_shape[-1]), self.dtype)
        mean, squares = ops.fori_loop(0, draws, add, (zeros, zeros))
        return mean, ops.sqrt(squares / ops.cast(draws, self.dtype))


def _size(x: Any) -> int | None:
    """The rows of an array, or about those of a stream that knows its number of batches."""
    if hasattr(x, "shape"):
        return int(x.shape[0])
    if isinstance(x, keras.utils.PyDataset) and x.num_batches:
        return int(x.num_batches * len(Batch.of(x[0]).x))
    if hasattr(x, "cardinality") and (batches := int(x.cardinality())) > 0:
        return batches * len(Batch.of(next(iter(x))).x)
    return None
