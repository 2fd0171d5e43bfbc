"""Deep belief networks that are pretrained on the rows and then fine-tuned on the targets."""

import math
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from keras_rbm._utils import arguments
from keras_rbm.backend import padding
from keras_rbm.data import checks
from keras_rbm.data.batches import Batches
from keras_rbm.models.dbn import DBN
from keras_rbm.sklearn import base

_UPDATES = 2000
# How often fine-tuning scores the held-out rows.
_CHECKS = 50
_ROWS_AT_ONCE = 4096


class _Tuned(base.Estimator):
    _usual_fraction: float

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256, 256),
        *,
        visible: str = "auto",
        pretrain_epochs: int | str = "auto",
        epochs: int | str = "auto",
        learning_rate: float = 0.01,
        batch_size: int = 100,
        dropout: float = 0.0,
        validation_fraction: float | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.visible = visible
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.dropout = dropout
        self.validation_fraction = validation_fraction
        self.verbose = verbose
        self.random_state = random_state

    def _fit(
        self, X: Any, y: NDArray[Any], outputs: int, activation: str | None, loss: str
    ) -> Self:
        rate = arguments.positive("learning_rate", self.learning_rate)
        dropout = arguments.fraction("dropout", self.dropout)
        fraction = (
            self._usual_fraction if self.validation_fraction == "auto" else self.validation_fraction
        )
        fraction = arguments.fraction("validation_fraction", fraction)
        length = self._length("epochs", X, _UPDATES)
        updates = length["epochs"] * length["steps_per_epoch"]
        seed = base.seed(check_random_state(self.random_state))
        X = base.tidied(X)
        visible = self._visible_for(X)
        dbn = self._pretrained(X, visible, seed)

        body = dbn.to_classifier(2, dropout=dropout)
        head = keras.layers.Dense(outputs, activation, kernel_initializer="zeros", name="outputs")
        model = keras.Model(body.input, head(body.get_layer("probabilities").input))
        if updates:
            optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, updates))
            model.compile(optimizer, loss, jit_compile=True)
            self._fine_tune(model, X, y, updates, int(fraction * len(y)), seed)
        self.visible_, self.dbn_, self.model_ = visible, dbn, model
        return self

    def _fine_tune(
        self, model: keras.Model, X: Any, y: NDArray[Any], updates: int, held_out: int, seed: int
    ) -> None:
        """Trains, and ends with the weights that did best on `held_out` random rows."""
        judged, trained = np.split(np.random.default_rng(seed).permutation(len(y)), [held_out])
        steps, size = math.ceil(updates / _CHECKS), self.batch_size
        rounds, options = math.ceil(updates / steps), {}
        if held_out:
            options = {
                "validation_data": Batches(X, y, judged, size, math.ceil(held_out / size), seed),
                "callbacks": [
                    keras.callbacks.EarlyStopping(patience=rounds, restore_best_weights=True)
                ],
            }
        history = model.fit(
            Batches(X, y, trained, size, rounds * steps, seed),
            epochs=rounds,
            steps_per_epoch=steps,
            shuffle=False,
            verbose=2 if self.verbose else 0,
            **options,
        )
        if not np.isfinite(history.history["loss"]).all():
            raise FloatingPointError("Fine-tuning diverged. Lower `learning_rate`.")

    def _pretrained(self, X: Any, visible: str, seed: int) -> DBN:
        sizes = arguments.sizes("hidden_layer_sizes", np.atleast_1d(self.hidden_layer_sizes))
        length = self._length("pretrain_epochs", X, _UPDATES)
        dbn = DBN(sizes, visible=visible, sampler="cd", seed=seed)
        self._name_columns(dbn)
        dbn.compile()
        dbn.fit(
            X,
            batch_size=self.batch_size,
            epochs_per_layer=length["epochs"],
            steps_per_epoch=length["steps_per_epoch"],
            verbose=2 if self.verbose else 0,
        )
        return dbn

    def _outputs(self, X: Any) -> NDArray[Any]:
        X = self._rows(X)
        chunks = (checks.dense(X[rows]) for rows in gen_batches(X.shape[0], _ROWS_AT_ONCE))
        found = [padding.apply(self.model_, chunk.astype("float32")) for chunk in chunks]
        return np.concatenate(found, dtype="float64")


class DBNClassifier(ClassifierMixin, _Tuned):
    """A `keras_rbm.DBN` under a softmax, pretrained by CD and then fine-tuned by Adam.

    Args:
        hidden_layer_sizes: Size of each hidden layer, bottom first.
        visible: "bernoulli" or "gaussian". "auto" is the first if the data lies in [0, 1].
        pretrain_epochs: Passes over the rows for each layer. "auto" is ten, or 2,000 updates if
            that is more.
        epochs: Passes of fine-tuning, with the same "auto".
        learning_rate: The rate that fine-tuning starts at. It falls to 0 along a cosine.
        batch_size: Rows for each update.
        dropout: The fraction of each hidden layer that is dropped in fine-tuning.
        validation_fraction: The fraction of the rows that fine-tuning holds out, to choose the best
            of 50 points on its way. At 0 it trains on all rows and keeps the last. "auto" is 0
            here, and 0.1 in `DBNRegressor`.
        verbose: Whether to print the logs as training goes.
        random_state: An integer or a `RandomState`, which fixes the result.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        visible_: The type of the visible units.
        dbn_: The network as it was after pretraining.
        model_: The fine-tuned model, of stock Keras layers.
    """

    _usual_fraction = 0.0  # Held-out cross-entropy rises while the accuracy still improves.

    def fit(self, X: Any, y: Any) -> Self:
        """Trains a new network on the rows of `X`, dense or sparse, and labels of any type."""
        X, y = validate_data(self, X, y, **base.FORMS)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"Expected two classes or more; `y` has one class, {classes[0]}.")
        self._fit(X, codes, len(classes), "softmax", "sparse_categorical_crossentropy")
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """The probability of each class, of shape (n_samples, n_classes)."""
        found = self._outputs(X)
        return np.asarray(found / found.sum(axis=1, keepdims=True))  # To float64's precision.

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each row."""
        likeliest = self._outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class DBNRegressor(MultiOutputMixin, RegressorMixin, _Tuned):
    """A `keras_rbm.DBN` under a linear layer, fine-tuned on the squared error.

    Its arguments, and the attributes `visible_`, `dbn_` and `model_`, are those of `DBNClassifier`.
    But `visible="auto"` is "bernoulli" only for data of 0 and 1: such units lose the detail of
    the values between.

    Attributes:
        target_scaler_: Standardises the targets, which is how `model_` gives them.
    """

    _usual_fraction = 0.1

    def fit(self, X: Any, y: Any) -> Self:
        """Trains a new network. `y` has the shape (n_samples,) or (n_samples, n_targets)."""
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, **base.FORMS)
        scaler = StandardScaler().set_output(transform="default")
        targets = scaler.fit_transform(checks.dense(y).reshape(X.shape[0], -1))
        self._fit(X, targets.astype("float32"), targets.shape[1], None, "mse")
        self.target_scaler_, self._target_shape = scaler, y.shape[1:]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The targets of each row, shaped like those that `fit` was given."""
        found = self._outputs(X)
        return np.reshape(self.target_scaler_.inverse_transform(found), (-1, *self._target_shape))

    def _suits_binary_units(self, X: Any) -> bool:
        return bool((X != 0).sum() == (X == 1).sum())
