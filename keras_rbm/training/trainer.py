"""One training step and one evaluation step of a model's layers."""

import contextlib
import contextvars
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm import backend, random
from keras_rbm._utils import keras_internals
from keras_rbm.backend import Logs, Tensor, Variable, replicas
from keras_rbm.backend.steps import Groups
from keras_rbm.core import network, weighting
from keras_rbm.layers import learning
from keras_rbm.layers.base import BoltzmannLayer
from keras_rbm.layers.store import Store
from keras_rbm.optimizers import planned
from keras_rbm.optimizers.decaying import Decaying
from keras_rbm.training.monitors import Monitors
from keras_rbm.units.base import depth

# While a loop of ours runs a step: the mean sample weight of the whole data set.
_mean_weight: contextvars.ContextVar[Tensor | None] = contextvars.ContextVar("mean", default=None)


@contextlib.contextmanager
def stepping(mean_weight: Tensor) -> Iterator[None]:
    token = _mean_weight.set(mean_weight)
    try:
        yield
    finally:
        _mean_weight.reset(token)


def is_stepping() -> bool:
    return _mean_weight.get() is not None


class Trainer:
    """Trains one layer of a stack at a time, on the features of those below it.

    Args:
        model: The Keras model whose hooks, optimiser and metrics the steps use.
        layers: Its Boltzmann layers, bottom first.
        propagate: Whether a layer learns from "samples" or "means" of the one below.
        with_pseudo_likelihood: Whether to log that.
        is_customised: Whether a subclass may read the labels or the model's output, which take
            time to provide.
    """

    def __init__(
        self,
        model: keras.Model,
        layers: Sequence[BoltzmannLayer],
        propagate: str,
        with_pseudo_likelihood: bool,
        is_customised: Callable[[], bool],
    ) -> None:
        self.model, self.layers, self.propagate = model, tuple(layers), propagate
        self.is_customised = is_customised
        self.stores = tuple(layer.store for layer in layers)
        names = {name for store in self.stores for name in store.settings.sampler.log_names}
        with_labels = bool(self.stores[-1].settings.classes)
        self.monitors = Monitors(sorted(names), with_pseudo_likelihood, with_labels)
        #: The number of the layer that learns. Outside `fit` it is the top one.
        self.current = len(layers) - 1
        #: The strategy or distribution that the weights belong to.
        self.made_in = replicas.current()
        #: What `jit_compile="auto"` came to, if that was given.
        self.automatic_xla: bool | None = None
        #: Whether XLA compiles the sampling and the objective, as it cannot a strategy's step.
        self.xla_in_part = False
        #: Whether `steps_per_execution` is chosen for each call.
        self.automatic_steps = True
        #: Not 0 once an update has diverged. Its shape keeps `get_weights` as it was released.
        self.fault = model.add_weight(
            name="fault", shape=(4,), initializer="zeros", trainable=False
        )

    @property
    def learner(self) -> Store:
        return self.stores[self.current]

    def variables(self) -> list[Variable]:
        """What a step may change: all but the other layers' variables."""
        others = {id(v) for layer in self._idle_layers() for v in layer.variables}
        return [v for v in self.model.variables if id(v) not in others and v is not self.fault]

    def groups(self, training: bool) -> Groups:
        """The variables whose values are a step's `state` on JAX."""
        model = self.model
        optimizer = [model.optimizer.variables] if training else []
        weights = model.trainable_variables, model.non_trainable_variables
        return [*weights, *optimizer, model.metrics_variables]

    def train_on(self, data: Any) -> Logs:
        """Takes the loss, which advances the chains, then its gradient, and steps."""
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        optimizer = planned.innermost(self.model.optimizer)
        variables = [variable for variable in self.variables() if variable.trainable]
        (loss, y_pred), gradients = backend.value_and_grad(
            lambda: self.forward(x, y, sample_weight, training=True),
            variables,
            [*self.model.variables, *self.model.metrics_variables],
        )
        # The optimiser adds up the replicas' gradients, and divides by any loss scale.
        weights = self.relative(x, sample_weight)
        scale = optimizer.scale_loss(weighting.mass(weights) * weighting.portion(x, weights))
        optimizer.apply([ops.cast(scale, g.dtype) * g for g in gradients], variables)
        return self._logs(loss, x, y, y_pred, sample_weight)

    def test_on(self, data: Any) -> Logs:
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        loss, y_pred = self.forward(x, y, sample_weight, training=False)
        logs = self._logs(loss, x, y, y_pred, sample_weight)
        return {name: logs[name] for name in logs if name not in self.monitors.sampler_logs}

    def loss(self, x: Tensor, y: Any, sample_weight: Tensor | None, training: bool) -> Tensor:
        """The learning layer's objective, with the regularisers and what `add_loss` has added."""
        inputs, weights = self.inputs(x, training), self.relative(x, sample_weight)
        objective, logs = learning.loss(
            self.learner,
            inputs,
            self.labels(y),
            weights,
            training,
            self.xla_in_part,
            training and self._has_dependence(),
        )
        if training:
            self.monitors.record(logs, 1)
        # What the Boltzmann layers add when they are called is for other models' losses.
        theirs = [loss for layer in self.layers for loss in layer.losses]
        added = [loss for loss in self.model.losses if not any(loss is each for each in theirs)]
        # `losses` has every layer's regulariser, but only the learning layer's counts.
        idle = (w for layer in self._idle_layers() for w in layer.trainable_weights)
        added += [-weight.regularizer(weight) for weight in idle if weight.regularizer]
        return sum((ops.cast(ops.sum(loss), objective.dtype) for loss in added), objective)

    def inputs(self, x: Tensor, training: bool) -> Tensor:
        """The learning layer's visible states for rows of data."""
        bottom, below = self.stores[0], self.below()
        x = bottom.encode(x)
        if not (below and training and self.propagate == "samples"):
            return ops.stop_gradient(network.features(below, x))
        key = self.learner.step_key("inputs")
        machine = below[0].machine.for_rows(ops.shape(x)[0], random.fold(key, len(below)))
        x = learning.completed(bottom, machine, x, random.fold(key, len(below) + 1))
        return network.sample_features(network.whole(below), x, key)

    def labels(self, y: Any) -> Tensor | None:
        """The rows' classes, if the learning layer has a label."""
        if not self.learner.settings.classes:
            return None
        if y is None:
            raise ValueError(
                "The loss needs the labels. Pass `y`, with -1 for a row that has none."
            )
        return ops.cast(ops.ravel(y), "int32")

    def below(self) -> network.Network:
        """The stages under the learning layer, which are fixed."""
        stages = tuple(store.stage() for store in self.stores[: self.current])
        return backend.map_tree(ops.stop_gradient, stages)

    def relative(self, x: Tensor, sample_weight: Tensor | None) -> Tensor:
        """The rows' weights over their mean in the data set, or else in this batch."""
        dtype = self.learner.dtype
        if sample_weight is None:
            return ops.ones(ops.shape(x)[:1], dtype)
        weights, mean = ops.cast(ops.ravel(sample_weight), dtype), _mean_weight.get()
        return weights / (weighting.mass(weights) if mean is None else mean)

    def _has_dependence(self) -> bool:
        """Whether to add `objective.dependence`. Keras's optimisers get the published algorithm."""
        optimizer = planned.innermost(getattr(self.model, "optimizer", None))
        return depth(self.learner.settings.types) > 1 and isinstance(optimizer, Decaying)

    def _idle_layers(self) -> list[BoltzmannLayer]:
        return [layer for index, layer in enumerate(self.layers) if index != self.current]

    def forward(self, x: Tensor, y: Any, sample_weight: Any, training: bool) -> tuple[Tensor, Any]:
        """The model's loss and its output."""
        y_pred = self.model(x, training=training) if self.is_customised() else None
        # Keras allows a `compute_loss` without `training`.
        takes = "training" in inspect.signature(self.model.compute_loss).parameters
        options = {"training": training} if takes else {}
        return self.model.compute_loss(x, y, y_pred, sample_weight, **options), y_pred

    def _logs(self, loss: Tensor, x: Tensor, y: Any, y_pred: Any, sample_weight: Any) -> Logs:
        tracker = keras_internals.loss_tracker(self.model)
        if any(metric is tracker for metric in self.model.metrics):  # A subclass may list others.
            tracker.update_state(loss, sample_weight=ops.sum(self.relative(x, sample_weight)))
        logs: Logs = self.model.compute_metrics(x, y, y_pred, sample_weight)
        return logs
