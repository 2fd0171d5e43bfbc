"""Keras's `fit`, `evaluate` and `predict`, for models that learn from unlabelled rows."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_rbm import arguments, backend, padding, replicas
from keras_rbm.data import arrays, feeds, reading, sources, streams
from keras_rbm.models.base import BoltzmannModel, in_scope
from keras_rbm.training import loop, runs, supervisor
from keras_rbm.training.guard import Guard


class Fitter(BoltzmannModel):
    """Checks and feeds the data. A subclass writes the steps."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._guard = Guard(self)
        self.train_function: Any = None
        self.test_function: Any = None
        self._next_of_array: Callable[[], list[runs.Run]] | None = None

    @in_scope
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
    ) -> keras.callbacks.History:
        """Trains the model. The arguments are Keras's, with these differences.

        The first call builds the model and starts its biases from the data. `y` is ignored, and
        `class_weight` refused.
        `batch_size` defaults to 100. Arrays get a new order in each epoch, fixed by the seed.

        Args:
            x: Rows of any shape, as an array, a sparse matrix, a list or a DataFrame; or a
                tf.data.Dataset, PyDataset or generator whose batches are x, (x, label),
                (x, label, weights) or a dictionary.
            sample_weight: How much each row of an array counts. Only the ratios matter, and a row
                of weight 0 has no effect.
        """
        self._require_ready("fit", class_weight)
        batch_size = _count("batch_size", batch_size) or feeds.BATCH_SIZE
        epochs = arguments.integer("epochs", epochs, least=0)
        shares = self._epochs_per_stage(epochs)
        steps_per_epoch = _count("steps_per_epoch", steps_per_epoch)
        source, validation = self._training_data(
            x, sample_weight, validation_data, validation_split
        )
        if isinstance(source, streams.GeneratorSource) and epochs > 1 and not steps_per_epoch:
            raise ValueError(
                "A generator can be read only once, and each epoch or layer needs a pass. Give "
                "`steps_per_epoch` for an endless one, or use a tf.data.Dataset or a PyDataset."
            )
        if validation is not None:
            validation_data = validation.for_evaluation(
                _count("validation_batch_size", validation_batch_size) or batch_size,
                _count("validation_steps", validation_steps),
            )
        self._prepare(source)

        self._check_callbacks(keras.tree.flatten(callbacks or []))
        feed, limit = source.for_training(batch_size, steps_per_epoch)
        callbacks = supervisor.with_progress(callbacks, verbose)
        if self._automatic_steps:
            values = source.values_per_batch(batch_size)
            self.steps_per_execution: int = supervisor.steps_per_execution(limit, values, callbacks)
        from_array = isinstance(feed, feeds.ArrayFeed)
        overseer = supervisor.Supervisor(
            feed, shuffle, source.length, shares, functools.partial(self._enter_stage, source)
        )
        self._next_of_array = (lambda: next(overseer.executions)) if from_array else None
        try:
            return super().fit(
                feed.stand_in() if from_array else feed,
                epochs=epochs,
                verbose=verbose,
                callbacks=[overseer, *callbacks],
                validation_data=validation_data,
                shuffle=shuffle
                and isinstance(feed, feeds.ConvertedFeed)
                and bool(feed.num_batches),
                initial_epoch=initial_epoch,
                steps_per_epoch=limit,
                validation_freq=validation_freq,
            )
        finally:
            self._next_of_array = None

    @in_scope
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """The values that `fit` logs, averaged over the rows of `x`."""
        self._require_ready("evaluate")
        # `fit` passes this flag with validation data that it has prepared already.
        if not kwargs.get("_use_cached_eval_dataset"):
            x = self._read(x, sample_weight, weighted=True).for_evaluation(
                _count("batch_size", batch_size) or feeds.BATCH_SIZE, _count("steps", steps)
            )
            callbacks = supervisor.with_progress(callbacks, verbose)
        logs = super().evaluate(
            x, verbose=verbose, callbacks=callbacks, return_dict=return_dict, **kwargs
        )
        self._raise_fault()
        return logs

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> NDArray[Any]:
        """The hidden means, of shape (rows, units). A progress bar needs `verbose=1`."""
        batches = self._read(x).batches(_count("batch_size", batch_size))
        hooks = keras.callbacks.CallbackList(
            callbacks,
            add_progbar=verbose not in (0, "auto"),
            model=self,
            verbose=verbose,
            epochs=1,
            steps=steps,
        )
        hooks.on_predict_begin()
        outputs = []
        for index, batch in enumerate(itertools.islice(batches, _count("steps", steps))):
            hooks.on_predict_batch_begin(index)
            outputs.append(padding.apply(self, batch))
            hooks.on_predict_batch_end(index, {"outputs": outputs[-1]})
        hooks.on_predict_end()
        return np.concatenate(outputs)

    @in_scope
    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """One update on the rows of `x`."""
        self._require_ready("train_on_batch", class_weight)
        source = self._bottom()._read(x, sample_weight, weighted=True)
        self._prepare(source)
        return self._on_batch(super().train_on_batch, source, return_dict)

    @in_scope
    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """`evaluate` for one batch."""
        self._require_ready("test_on_batch")
        source = self._read(x, sample_weight, weighted=True)
        return self._on_batch(super().test_on_batch, source, return_dict)

    def predict_on_batch(self, x: Any) -> NDArray[Any]:
        return self.predict(x)

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            self.train_function = self._looped("train_step", self.get_metrics_result)

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            self.test_function = self._looped("test_step", self._evaluation_logs)

    def _check_callbacks(self, callbacks: Sequence[Any]) -> None:
        supervisor.warn_of_loss_monitors(callbacks)

    def _epochs_per_stage(self, epochs: int) -> Sequence[int]:
        return [epochs]

    def _enter_stage(self, source: sources.Source, index: int, first_epoch: bool) -> None:
        """Called before each epoch of a `fit`, with the stage that the epoch belongs to."""

    def _training_data(
        self, x: Any, sample_weight: Any, validation_data: Any, validation_split: float
    ) -> tuple[sources.Source, sources.Source | None]:
        source = self._bottom()._read(x, sample_weight, weighted=True)
        if validation_data is not None:
            schema = source.schema._replace(row_shape=source.row_shape, weighted=True)
            return source, reading.read(validation_data, schema)
        if not validation_split:
            return source, None
        if not isinstance(source, arrays.ArraySource):
            raise ValueError("`validation_split` needs an array. Pass `validation_data` instead.")
        return source.split(validation_split)

    def _prepare(self, source: sources.Source) -> None:
        """Builds what training needs. Nothing changes until the data read so far has passed."""
        if not all(layer._has_seen_data() for layer in self._stack()):
            source.survey()  # A generator's first batches have to be kept before it is read.
        if not self._bottom()._has_seen_data():
            self._bottom()._adapt(source.survey(), source)
        if not self.built:
            self.build((None, *source.row_shape))
        self._build_optimizer()
        self._guard.clear()

    def _require_ready(self, method: str, class_weight: Any = None) -> None:
        if not self.compiled:
            raise ValueError(f"Call `compile()` before `{method}`; it needs no arguments.")
        if class_weight is not None:
            raise ValueError(
                "The model ignores labels, so it takes no `class_weight`. Pass `sample_weight`."
            )

    def _on_batch(self, method: Any, source: sources.Source, return_dict: bool) -> Any:
        if self._automatic_steps:
            self.steps_per_execution = 1
        batch = source.whole()
        x, weights = batch.padded(padding.multiple(padding.size(len(batch.x)), replicas.count()))
        logs = method(x, sample_weight=weights, return_dict=return_dict)
        self._raise_fault()
        return logs

    def _looped(self, step: str, logs: Callable[[], backend.Logs]) -> Callable[..., Any]:
        """A function for Keras to call, with a program for each layer that learns."""
        mode = loop.Mode(self.jit_compile, self.run_eagerly)
        loops = functools.cache(lambda learner: loop.make(getattr(self, step), logs, mode))

        def execute(*arguments: Any) -> Any:
            *state, batches = arguments
            if self._next_of_array and step == "train_step":
                execution = self._next_of_array()
            elif not (execution := runs.take(batches, self.steps_per_execution)):
                raise StopIteration
            return loops(self._learner())(*state, execution)

        return execute

    def _sampler_logs(self) -> list[str]:
        return sorted({name for layer in self._stack() for name in layer.sampler.log_names})

    def _evaluation_logs(self) -> backend.Logs:
        """The logs so far, without the sampler's, which describe training alone."""
        logs = self.get_metrics_result()
        return {name: logs[name] for name in logs if name not in self._sampler_logs()}

    def _raise_fault(self) -> None:
        self._guard.raise_fault(self._bottom()._schema())


def _count(name: str, value: int | None) -> int | None:
    return None if value is None else arguments.integer(name, value)
