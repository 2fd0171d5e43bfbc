"""The recommended recipe: AdamW on rows that are moved against the classifier."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike, NDArray

from keras_rbm import backend
from keras_rbm._utils import arguments, warnings
from keras_rbm.backend import Tensor, padding
from keras_rbm.data import columns
from keras_rbm.data.batches import Batches
from keras_rbm.export.uncertain import UncertainClassifier
from keras_rbm.fine_tuning import rows
from keras_rbm.health import check, labels

_EPOCHS, _UPDATES = 20, 2000
# The most that one column moves, in its own unit, so that a class which rests on it stays there.
_MOST = 0.3


def fine_tune(
    classifier: keras.Model,
    x: ArrayLike,
    y: ArrayLike,
    *,
    epochs: int | None = None,
    batch_size: int = 100,
    learning_rate: float = 0.005,
    adversarial_step: float = 0.2,
    weight_decay: float = 0.02,
    input_dropout: float = 0.0,
    label_smoothing: float = 0.0,
    validation_data: tuple[ArrayLike, ArrayLike] | None = None,
    callbacks: Any = None,
    seed: int = 0,
    verbose: int | str = "auto",
) -> keras.callbacks.History:
    """Trains a classifier in place, by adversarial training with AdamW.

    Each row first takes a step in the direction that raises its loss fastest, and the update learns
    from the moved row (Goodfellow, Shlens and Szegedy 2015). The rate rises over the first
    twentieth of the updates, then falls to 0 along a cosine. If the call fails or is interrupted,
    the classifier is as it was. It gives a `FitWarning` if the labels have not been learnt.

    Args:
        classifier: A built Keras model that outputs probabilities, as from `to_classifier`.
        x: Rows, as an array, a list, a sparse matrix or a DataFrame. Columns count by position.
        y: The class of each row, as an integer from 0 or one-hot. Rows with -1 are left out.
        epochs: Passes over the rows. The default is 20, or 2,000 updates if that is more.
        batch_size: Rows for each update.
        learning_rate: The rate at its peak.
        adversarial_step: Its length, as a fraction of the rows' root mean square distance from
            their mean. Each column is measured in its standard deviation, or in 0.5 if all values
            lie in [0, 1]. No value moves by more than 0.3 of that or leaves the data's range, and
            codes of categories stay as they are. With 0, training takes half the time.
        weight_decay: AdamW's, on the kernels.
        input_dropout: The fraction of a row's values that is set to 0, where that means "off".
        label_smoothing: The part of each target that is spread evenly over the classes.
        validation_data: Rows and labels to score after each epoch.
        callbacks: As for Keras's `fit`. Their `model` wraps the classifier, and its `save` saves
            the classifier. A run that `BackupAndRestore` resumes has other random draws.
        seed: Fixes the order of the rows, and the input dropout.
        verbose: As for Keras's `fit`.

    Returns:
        Keras's history. The `loss` and `accuracy` of training are those of the moved rows.

    Examples:
        >>> classifier = rbm.to_classifier(10, dropout=0.1)
        >>> fine_tune(classifier, x, y)
    """
    names, callbacks = columns.names(x), keras.tree.flatten(callbacks or [])
    x, y = rows.labelled(classifier, x, y)
    if any(getattr(callback, "save_weights_only", False) for callback in callbacks):
        raise ValueError(
            "Those weights would be of the model that wraps the classifier in training. Leave "
            "`save_weights_only` out, and the checkpoint holds the classifier itself."
        )
    size, seed = arguments.integer("batch_size", batch_size), arguments.seed(seed)
    steps = math.ceil(len(x) / size)
    epochs = arguments.optional_integer("epochs", epochs) or max(
        _EPOCHS, math.ceil(_UPDATES / steps)
    )
    reach = _Reach.of(x, arguments.number("adversarial_step", adversarial_step))
    model = _Training(classifier, reach, arguments.fraction("input_dropout", input_dropout), seed)
    model.compile(
        _optimizer(learning_rate, weight_decay, epochs * steps),
        keras.losses.CategoricalCrossentropy(
            label_smoothing=arguments.fraction("label_smoothing", label_smoothing)
        ),
        weighted_metrics=["accuracy"],
        jit_compile=True,
    )
    classes, held_out = classifier.output_shape[-1], None
    if validation_data is not None:
        other_x, other_y = validation_data
        other_x = columns.matched(other_x, names) if names else other_x
        held_out = _WithTargets(
            *rows.labelled(classifier, other_x, other_y), classes, 1000, 1, seed
        )
    if isinstance(classifier, UncertainClassifier):
        classifier.expect_rows(len(x))
    before = list(map(backend.to_numpy, classifier.variables))
    try:
        history: keras.callbacks.History = model.fit(
            _WithTargets(x, y, classes, size, epochs, seed),
            epochs=epochs,
            steps_per_epoch=steps,
            shuffle=False,
            validation_data=held_out,
            callbacks=[*callbacks, _StopAtNaN()],
            verbose=verbose,
        )
    except BaseException:
        for variable, value in zip(classifier.variables, before, strict=True):
            variable.assign(value)
        raise
    _check(classifier, x, y, seed)
    return history


def _check(classifier: keras.Model, x: NDArray[Any], y: NDArray[Any], seed: int) -> None:
    chosen = np.random.default_rng(seed).permutation(len(y))[: check.ROWS]
    remedy = "Train for longer, at another `learning_rate`, or with a shorter `adversarial_step`."
    for problem in labels.poor(padding.apply(classifier, x[chosen]), y[chosen], "training", remedy):
        warnings.warn(problem, warnings.FitWarning)


class _Reach(NamedTuple):
    """How far a row may move. The arrays are shaped like a row."""

    length: float
    unit: NDArray[Any]
    low: NDArray[Any]
    high: NDArray[Any]

    @classmethod
    def of(cls, x: NDArray[Any], fraction: float) -> "_Reach":
        seen = np.ma.masked_invalid(x, copy=False) if np.isnan(x).any() else x
        low, high, spread = (np.ma.filled(f(seen, axis=0), 0) for f in (np.min, np.max, np.std))
        unit = spread
        if low.min() >= 0 and high.max() <= 1:
            unit, low, high = np.full_like(low, 0.5), np.zeros_like(low), np.ones_like(low)
        radius = np.linalg.norm(spread[unit > 0] / unit[unit > 0])
        return cls(fraction * float(radius), *(each.astype(x.dtype) for each in (unit, low, high)))

    def moved(self, x: Tensor, slope: Tensor) -> Tensor:
        axes, slope = tuple(range(1, len(x.shape))), slope * self.unit
        # The slope of a sure answer can be too small to square.
        slope /= ops.maximum(ops.max(ops.abs(slope), axis=axes, keepdims=True), 1e-30)
        slope /= ops.maximum(ops.sqrt(ops.sum(ops.square(slope), axis=axes, keepdims=True)), 1)
        step = ops.clip(self.length * slope, -_MOST, _MOST) * self.unit
        return ops.where(ops.isnan(x), x, ops.minimum(ops.maximum(x + step, self.low), self.high))


class _Training(keras.Model):
    """The classifier, given rows with their targets so that it can move the rows."""

    def __init__(self, classifier: keras.Model, reach: _Reach, dropout: float, seed: int) -> None:
        dtype = classifier.inputs[0].dtype
        super().__init__(name="fine_tuning", dtype=dtype)
        self.classifier, self.noise = (
            classifier,
            keras.layers.Dropout(dropout, None, seed, dtype=dtype),
        )
        self._moved = reach.moved if reach.length else None
        self.built = True

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        x, targets = inputs
        if training and self._moved:
            x = ops.stop_gradient(self._moved(x, self._slope(x, targets)))
        return self.classifier(self.noise(x, training=training), training=training)

    def save(self, *args: Any, **kwargs: Any) -> None:
        """What `ModelCheckpoint` calls."""
        self.classifier.save(*args, **kwargs)

    def _slope(self, x: Tensor, targets: Tensor) -> Tensor:
        """That of the loss by the rows. It keeps no state, so the update has the same dropout."""
        # Moves against one draw of uncertain weights would punish all weights above that noise.
        is_uncertain = isinstance(self.classifier, UncertainClassifier)
        network = self.classifier.network if is_uncertain else self.classifier

        def loss(given: list[Tensor]) -> Tensor:
            (outputs,) = given
            for layer in (self.noise, network):
                groups = layer.trainable_variables, layer.non_trainable_variables
                values = (list(map(backend.read, group)) for group in groups)
                outputs, _ = layer.stateless_call(*values, outputs, training=True)
            # Unlike the cross-entropy's, this slope does not round to 0 for a sure answer.
            return ops.sum((1 - targets) * outputs)

        return backend.differentiate(loss, [x])[1][0]


class _WithTargets(Batches):
    def __init__(
        self, x: NDArray[Any], y: NDArray[Any], classes: int, size: int, epochs: int, seed: int
    ) -> None:
        super().__init__(
            x, y, np.arange(len(y)), size, epochs * math.ceil(len(y) / size), seed, x.dtype
        )
        self._classes, self._size = classes, size

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        x, y, weights = super().__getitem__(index)
        targets = (y[:, None] == np.arange(self._classes)).astype(x.dtype)
        # Keras divides by all the rows, those of the padding too.
        padded = len(x) * math.ceil(len(self._y) / self._size)
        return (x, targets), targets, weights * (padded / len(self._y))


class _StopAtNaN(keras.callbacks.Callback):
    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        weights = map(backend.to_numpy, self.model.trainable_weights)
        if not all(np.isfinite(each).all() for each in (logs["loss"], *weights)):
            raise FloatingPointError(
                "Fine-tuning diverged, and the classifier is as it was. Lower `learning_rate`, and "
                "check the scale of the data."
            )


def _optimizer(rate: float, weight_decay: float, updates: int) -> keras.Optimizer:
    peak, rising = arguments.positive("learning_rate", rate), updates // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, updates - rising, warmup_target=peak, warmup_steps=rising
    )
    optimizer = keras.optimizers.AdamW(schedule, arguments.number("weight_decay", weight_decay))
    optimizer.exclude_from_weight_decay(var_names=["bias", "rho"])
    return optimizer
