"""The Python side of a `fit`: its stages, epochs, order of the data and callbacks.

All that it sets follows from the weights and the epoch number, so a resumed run is exact.
"""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from keras_rbm import backend, random
from keras_rbm._utils import interrupts, keras_internals, warnings
from keras_rbm.core import network
from keras_rbm.data import reservoir
from keras_rbm.data.adapter import Adapter, Epochs
from keras_rbm.data.batch import Batch
from keras_rbm.health import check, labels
from keras_rbm.layers import initialisation
from keras_rbm.layers.stages import Stages
from keras_rbm.optimizers import planned
from keras_rbm.training import backups, executions
from keras_rbm.training.trainer import Trainer


@dataclasses.dataclass
class Fit:
    """The state of one call of `fit`, on a model that has been prepared.

    Attributes:
        trainer: The model's.
        adapter: The training data, from which each upper layer is initialised.
        data: Its epochs.
        validation: Those of the validation data, if there is any.
        validation_freq: Every how many epochs it is evaluated, or after which, counted from 1.
        epochs: How many each layer has, bottom first.
        restarts: Whether each layer starts with a fresh optimiser.
        shuffle: Whether the data gets a new order in each epoch, where it can.
    """

    trainer: Trainer
    adapter: Adapter
    data: Epochs
    validation: Epochs | None
    validation_freq: int | Sequence[int]
    epochs: Sequence[int]
    restarts: bool
    shuffle: bool

    def __post_init__(self) -> None:
        self._model, self._steps = self.trainer.model, self.data.steps
        # Taken now, before a callback can lower the rate.
        self._optimizer_config = self._model.optimizer.get_config() if self.restarts else {}
        self._key = self.trainer.stores[0].key("health")
        self._sample = reservoir.Reservoir(
            check.ROWS, backend.to_numpy(self._key), self.data.mean_weight
        )
        self._labelled = reservoir.Reservoir(check.ROWS, backend.to_numpy(self._key))
        #: By the number of each layer that has learnt, its updates in this fit.
        self._updates: collections.Counter[int] = collections.Counter()

    @interrupts.remembered()
    def run(
        self, callbacks: Any, verbose: int | str, initial_epoch: int
    ) -> keras.callbacks.History:
        model, given = self._model, backups.guarded(keras.tree.flatten(callbacks or []))
        self._warn_of_misuse(given)
        self.trainer.monitors.direct(given)
        if self.trainer.automatic_steps:
            model.steps_per_execution = executions.automatic_steps(self.data.values, given, True)
        epochs = min(sum(self.epochs), keras.config.max_epochs() or sum(self.epochs))
        hooks = keras.callbacks.CallbackList(
            given, True, verbose != 0, model, verbose=verbose, epochs=epochs, steps=self._steps
        )
        model.stop_training = False
        logs: dict[str, Any] = {}
        model.make_train_function()
        hooks.on_train_begin()
        try:
            for epoch in range(keras_internals.take_initial_epoch(model) or initial_epoch, epochs):
                logs = self._epoch(epoch, hooks) or logs
                if model.stop_training:
                    break
        finally:
            self.trainer.current = len(self.epochs) - 1
        if epochs:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        hooks.on_train_end(logs)
        self._check_health()
        return model.history

    def _epoch(self, epoch: int, hooks: keras.callbacks.CallbackList) -> dict[str, Any]:
        model, (first, end) = self._model, self._enter_stage(epoch)
        self._plan(epoch - first, end - epoch)
        model.reset_metrics()
        hooks.on_epoch_begin(epoch)
        logs, steps = self._train(hooks)
        if not steps:  # The stream has said that it ran out.
            model.stop_training = True
            return {}
        self._updates[self.trainer.current] += steps
        if self._steps is None:
            # The first epoch has measured the stream. Planning now puts that into any backup.
            self._steps = steps
            hooks.set_params(hooks.params | {"steps": steps})
            self._plan(epoch + 1 - first, end - epoch - 1)
        if self.validation and self._validates(epoch + 1):
            found = model.evaluate(self.validation, verbose=0, callbacks=hooks, return_dict=True)
            logs |= {f"val_{name}": value for name, value in found.items()}
        hooks.on_epoch_end(epoch, logs)
        return logs

    def _train(self, hooks: keras.callbacks.CallbackList) -> tuple[dict[str, Any], int]:
        """The last logs of an epoch's steps, and their number."""
        model, learner, steps, logs = self._model, self.trainer.learner, 0, {}
        seed = backend.to_numpy(learner.key("shuffle")).tolist() if self.shuffle else None
        batches = self.data.batches(int(backend.to_numpy(learner.step)), seed)
        batches = itertools.islice(batches, keras.config.max_steps_per_epoch())
        if self.trainer.stores[0].checks_health:
            batches = self._sample.watching(batches)
            if learner.settings.classes:
                batches = self._labelled.watching(batches, labels.joined)
        for run in executions.runs(batches, model.steps_per_execution, self.data.mean_weight):
            hooks.on_train_batch_begin(steps)
            logs, steps = model.train_function(run), steps + int(run.length)
            hooks.on_train_batch_end(steps - 1, logs)
            if model.stop_training:
                break
        return dict(logs), steps

    @interrupts.held()
    def _enter_stage(self, epoch: int) -> tuple[int, int]:
        """Readies the layer that learns in this epoch. Returns its first epoch and its end."""
        stages = list(itertools.pairwise(itertools.accumulate(self.epochs, initial=0)))
        self.trainer.current = next(index for index, (_, end) in enumerate(stages) if epoch < end)
        if not self.trainer.learner.has_seen_data():
            self._initialise_learner()
        if self.restarts and epoch == stages[self.trainer.current][0]:
            optimizer = self._model.optimizer
            fresh = type(optimizer).from_config(dict(self._optimizer_config))
            fresh.build(self._model.trainable_variables)
            for variable, start in zip(optimizer.variables, fresh.variables, strict=True):
                variable.assign(start)
        return stages[self.trainer.current]

    def _initialise_learner(self) -> None:
        below, key = self.trainer.below(), self.trainer.learner.key("inputs")

        def features(count: int, batch: Batch) -> Batch:
            x = network.encode(below, ops.convert_to_tensor(batch.x))
            drawn = network.sample_features(below, x, random.fold(key, count))
            return Batch(backend.to_numpy(drawn), None, batch.weights)

        batches = itertools.starmap(features, enumerate(self.adapter.statistics_pass()))
        layer = self.trainer.layers[self.trainer.current]
        initialisation.initialise(layer, batches, self.adapter)

    def _plan(self, done: int, left: int) -> None:
        optimizer = planned.innermost(self._model.optimizer)
        if self._steps and isinstance(optimizer, planned.Planned):
            optimizer.plan(self._steps, done, left)

    def _validates(self, epochs_done: int) -> bool:
        if isinstance(self.validation_freq, int):
            return epochs_done % self.validation_freq == 0
        return epochs_done in self.validation_freq

    def _check_health(self) -> None:
        if not (self._updates and self.trainer.stores[0].checks_health):
            return
        stages, found = Stages(self.trainer.layers), []
        if stages.top.settings.classes:
            found += labels.problems(stages, self._labelled.rows(), self._held_out(labels.joined))
        # Otherwise the model is not meant to be the best one of the rows.
        if not stages.top.objective.discriminative:
            found += self._problems_with_rows(stages)
        for problem in found:
            warnings.warn(problem, warnings.FitWarning)

    def _held_out(self, view: Callable[[Batch], Batch] = lambda batch: batch) -> Any:
        if not self.validation:
            return None
        batches = map(view, self.validation.batches(0, None))
        return reservoir.drawn(batches, check.ROWS, backend.to_numpy(self._key))

    def _problems_with_rows(self, stages: Stages) -> list[str]:
        rows = self.adapter.rows
        # Few rows can have overfitted a model only if it has seen them often, and little else.
        steps = sum(int(backend.to_numpy(self.trainer.stores[i].step)) for i in self._updates)
        made = self._sample.seen >= 5 * (rows or 0) and 2 * self._updates.total() > steps
        return check.problems(
            stages,
            list(self._updates),
            self._key,
            training=self._sample.rows(),
            held_out=self._held_out(),
            rows=round(rows * self._sample.counted / self._sample.seen) if rows else None,
            judges_weights=made,
        )

    def _warn_of_misuse(self, callbacks: Sequence[Any]) -> None:
        if self.trainer.layers[-1].activity_regularizer is not None:
            warnings.warn(
                "`fit` ignores `activity_regularizer`, which acts only inside another Keras model. "
                "To keep the hidden units quiet, pass `sparsity_target`."
            )
        # These act on whether a logged value improves.
        monitoring = (callback for callback in callbacks if hasattr(callback, "monitor"))
        judges = [each for each in monitoring if getattr(each, "save_best_only", True)]
        for judge in (judge for judge in judges if judge.monitor in ("loss", "val_loss")):
            warnings.warn(
                f"{type(judge).__name__} monitors {judge.monitor!r}, which does not measure "
                'a Boltzmann machine\'s quality. Monitor "val_log_likelihood", from '
                'keras_rbm.callbacks.LogLikelihood, or "val_pseudo_likelihood", with mode="max".'
                + ' For labels, monitor "val_accuracy".'
                * bool(self.trainer.learner.settings.classes)
            )
        if judges and sum(map(bool, self.epochs)) > 1:
            warnings.warn(
                f"{[type(judge).__name__ for judge in judges]} would compare logs from different "
                "layers, and can leave the upper ones untrained. Train one layer in each `fit`, as "
                "in `epochs_per_layer=[0, 20]`."
            )
