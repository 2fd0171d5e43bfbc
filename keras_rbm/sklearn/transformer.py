import contextlib
from collections.abc import Iterator
from typing import Any, Self

import keras
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from keras_rbm import backend
from keras_rbm._utils import arguments
from keras_rbm.layers.stages import Stages
from keras_rbm.models.rbm import RBM
from keras_rbm.samplers import PersistentCD
from keras_rbm.sklearn import base

_UPDATES = 20_000
_TEXTBOOK: dict[str, Any] = {"bias_initializer": "zeros", "centered": False}


class RBMTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, base.Estimator):
    """An RBM with binary hidden units, in place of `sklearn.neural_network.BernoulliRBM`.

    Args:
        n_components: Number of hidden units.
        learning_rate: A number gives `BernoulliRBM`'s recipe: plain gradient descent at that rate,
            from zero biases. "auto" gives the package's, whose rate decays over the fit.
        batch_size: Rows for each update, and the number of persistent chains.
        n_iter: Passes over the data. "auto" is ten, or 20,000 updates if that is more.
        verbose: Whether to print the logs as training goes.
        random_state: An integer or a `RandomState`, which fixes training and `gibbs`.
        visible: "bernoulli" or "gaussian". "auto" is the first if the data lies in [0, 1].

    Attributes:
        components_: The weights, of shape (n_components, n_features).
        intercept_hidden_: The hidden biases, (n_components,).
        intercept_visible_: The visible biases, (n_features,).
        h_samples_: The hidden states of the chains, (batch_size, n_components).
        visible_: The type of the visible units.
        model_: The `keras_rbm.RBM`, for likelihoods, samples and export.

    Examples:
        >>> pipeline = make_pipeline(RBMTransformer(100), LogisticRegression())
        >>> pipeline.fit(X, y)
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        learning_rate: float | str = "auto",
        batch_size: int = 10,
        n_iter: int | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        visible: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.verbose = verbose
        self.random_state = random_state
        self.visible = visible

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains a new model on the rows of `X`, dense or sparse. `y` is ignored."""
        X = base.tidied(validate_data(self, X, **base.FORMS))
        length, model = self._length("n_iter", X, _UPDATES), self._new_model(X)
        with self._explaining(X):
            model.fit(X, batch_size=self.batch_size, verbose=2 if self.verbose else 0, **length)
        return self._adopt(model, X.dtype)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One update on all of `X`, made dense. The first call starts the model from its rows."""
        first = not hasattr(self, "model_")
        X = base.tidied(validate_data(self, X, reset=first, **base.FORMS))
        model = self._new_model(X) if first else self.model_
        if not first:
            self._set_rate(model)  # `set_params` may have changed it.
        with self._explaining(X):
            model.train_on_batch(X)
        return self._adopt(model, X.dtype)

    def transform(self, X: Any) -> NDArray[Any]:
        """The probability that each hidden unit is on, of shape (n_samples, n_components)."""
        X = self._rows(X)
        # Not `predict`, which would make sparse rows dense and refuse those just outside [0, 1].
        return np.asarray(expit(X @ self.components_.T + self.intercept_hidden_), X.dtype)

    def gibbs(self, v: Any) -> NDArray[Any]:
        """The visible states after one Gibbs sweep from `v`, which may be a single row."""
        single = np.ndim(v) == 1
        rows = self._for_model(np.reshape(v, (1, -1)) if single else v)
        seed = base.seed(self.random_state_)
        states: NDArray[Any] = self.model_.sample(start=rows, steps=1, seed=seed)
        states = states.astype(bool) if self.visible_ == "bernoulli" else states
        return states[0] if single else states

    def score_samples(self, X: Any) -> NDArray[Any]:
        """Each row's pseudo-likelihood, in nats; higher is likelier.

        It is the exact value that `BernoulliRBM` estimates from one random bit, and needs binary
        rows to be a log-probability. Gaussian units give minus the free energy instead.
        """
        X = self._for_model(X)
        if self.visible_ == "gaussian":
            return -self.model_.free_energy(X)
        stages = Stages(self.model_.stages)
        return stages.pseudo_likelihoods(stages.adapter(X).batches())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _for_model(self, X: Any) -> Any:
        """A scaler fitted on other rows can leave these outside the range of binary units."""
        X = self._rows(X)
        return base.clipped(X) if self.visible_ == "bernoulli" else X

    @contextlib.contextmanager
    def _explaining(self, X: Any) -> Iterator[None]:
        """A rate for `BernoulliRBM` is too high for Gaussian units, which the user did not name."""
        try:
            yield
        except FloatingPointError as error:
            if self.visible == "auto" and not self._suits_binary_units(X):
                error.add_note(
                    f"The data runs from {X.min():g} to {X.max():g}, so it got Gaussian units. "
                    'Scale it to [0, 1] for binary ones, or pass learning_rate="auto".'
                )
            raise

    def _new_model(self, X: Any) -> RBM:
        self.random_state_ = check_random_state(self.random_state)
        visible, plain = self._visible_for(X), self.learning_rate != "auto"
        model = RBM(
            arguments.integer("n_components", self.n_components),
            visible=visible,
            sampler=PersistentCD(chains=arguments.integer("batch_size", self.batch_size)),
            seed=base.seed(self.random_state_),
            # A rate that was tuned for BernoulliRBM learns more slowly from our sparse start.
            **(_TEXTBOOK if plain and visible == "bernoulli" else {}),
        )
        self._name_columns(model)
        self._set_rate(model)
        return model

    def _set_rate(self, model: RBM) -> None:
        """Keeps the model's optimiser if that is of the right kind."""
        is_plain = isinstance(getattr(model, "optimizer", None), keras.optimizers.SGD)
        if self.learning_rate == "auto":
            if is_plain or not model.compiled:
                model.compile()
            return
        rate = arguments.positive("learning_rate", self.learning_rate)
        if not is_plain:
            model.compile(keras.optimizers.SGD(rate))
        model.optimizer.learning_rate = rate

    def _adopt(self, model: RBM, dtype: Any) -> Self:
        values = model.get_parameters()
        self.model_: RBM = model
        self.visible_ = "gaussian" if "visible_scale" in values else "bernoulli"
        self.components_ = (values["kernel"].T / values.get("visible_scale", 1)).astype(dtype)
        self.intercept_hidden_ = values["hidden_bias"].astype(dtype)
        self.intercept_visible_ = values["visible_bias"].astype(dtype)
        chains = model.layer.sampler.model_chains(model.layer.store.sampler_state(), 2)
        self.h_samples_ = backend.to_numpy(chains[1]).astype(dtype)
        return self


class BernoulliRBM(RBMTransformer):
    """`RBMTransformer` under scikit-learn's name.

    `make_pipeline` names a step after its class, so a grid with `bernoullirbm__n_components` works
    as it is.
    """
