"""The training and evaluation steps."""

from typing import Any

from keras import ops

from keras_rbm import backend, weighting
from keras_rbm.backend import Logs, Tensor
from keras_rbm.data.checks import Batch
from keras_rbm.layers.base import Phases
from keras_rbm.models.fitting import Fitter
from keras_rbm.training.monitors import Monitors


class Trainer(Fitter):
    """Trains one layer of the stack, by default the top one."""

    def _add_monitors(self, with_pseudo_likelihood: bool) -> None:
        """A subclass calls this once it has its layers."""
        self._monitors = Monitors(self._sampler_logs(), with_pseudo_likelihood)

    @property
    def metrics(self) -> list[Any]:
        # Listed here, not held in an attribute, where saving would find them.
        return [*super().metrics, *self._monitors.metrics.values()]

    @property
    def metrics_variables(self) -> list[Any]:
        return [variable for metric in self.metrics for variable in metric.variables]

    def train_step(self, *arguments: Any) -> Any:
        """One update. Keras passes `(data,)` on TensorFlow and `(state, data)` on JAX."""
        state = [self.trainable_variables, self.non_trainable_variables, self.optimizer.variables]
        return backend.run_step(self._train_on, [*state, self.metrics_variables], *arguments)

    def test_step(self, *arguments: Any) -> Any:
        """The logs for one batch, with every weight left as it is."""
        state = [self.trainable_variables, self.non_trainable_variables, self.metrics_variables]
        return backend.run_step(self._test_on, state, *arguments)

    def _input_to_learner(self, x: Tensor, training: bool) -> Tensor:
        return x

    def _read_batch(self, data: Any, training: bool) -> tuple[Batch, Batch]:
        """The flat rows, and the learner's input."""
        given, bottom = Batch.of(data), self._bottom()
        rows = bottom._flatten(given.x)
        weights = ops.ones_like(rows[:, 0]) if given.weights is None else given.weights
        weights = ops.cast(weights, bottom.dtype)
        # A row of weight 0 may hold anything, and zero times its energy could be NaN.
        counts = weights[:, None] > 0
        ordinary = weighting.mean(ops.where(counts[:2], rows[:2], 0), weights[:2])
        rows = ops.where(counts, rows, ordinary)
        x = self._input_to_learner(bottom._visible.encode(rows), training)
        return Batch(rows, weights), Batch(x, weights)

    def _train_on(self, data: Any) -> Logs:
        layer, (given, batch) = self._learner(), self._read_batch(data, training=True)
        variables = layer.trainable_variables
        # The optimiser adds up the replicas' gradients.
        share = weighting.mass(batch.weights) * weighting.portion(*batch)

        def differentiate() -> tuple[Phases, Tensor, list[Tensor]]:
            self._monitors.watch_training(layer._stage(), batch, layer._step, layer._key("monitor"))
            phases = layer._contrast(*batch)
            loss, gradients = backend.value_and_grad(lambda: self._loss(phases), self, variables)
            return phases, loss, [share * gradient for gradient in gradients]

        def update() -> Tensor:
            # This part joins no replicas, so XLA can compile it under a strategy.
            part = backend.jit(differentiate) if self._xla_in_part else differentiate
            phases, loss, gradients = part()
            layer._commit(phases)
            self.optimizer.apply(gradients, variables)
            self._monitors.record(phases.transition.logs, 1)
            return loss

        state = [*layer.variables, *self.optimizer.variables]
        self._record_loss(
            batch, self._guard.protect(update, given, self._bottom()._schema(), state)
        )
        logs: Logs = self.get_metrics_result()
        return logs

    def _test_on(self, data: Any) -> Logs:
        layer, (given, batch) = self._learner(), self._read_batch(data, training=False)
        self._monitors.watch_evaluation(layer._stage(), batch, layer._key("monitor"))
        phases = layer._contrast(*batch)
        loss = self._guard.protect(lambda: self._loss(phases), given, self._bottom()._schema(), [])
        self._record_loss(batch, loss)
        return self._evaluation_logs()

    def _loss(self, phases: Phases) -> Tensor:
        layer = self._learner()
        penalties = (w.regularizer(w.value) for w in layer.trainable_weights if w.regularizer)
        return sum(
            penalties, layer._objective(phases) + layer._sparsity(phases) + layer._divergence()
        )

    def _record_loss(self, batch: Batch, loss: Tensor) -> None:
        (tracker,) = (metric for metric in self.metrics if metric.name == "loss")
        tracker.update_state(loss, sample_weight=weighting.total(*batch))
