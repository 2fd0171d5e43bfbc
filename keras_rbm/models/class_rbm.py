from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
from numpy.typing import ArrayLike

from keras_rbm._utils import arguments, limits
from keras_rbm.backend import probability
from keras_rbm.core import labels
from keras_rbm.export import classifier
from keras_rbm.layers import constraints, parameters
from keras_rbm.layers.dbm import DBMLayer
from keras_rbm.layers.stages import Stages
from keras_rbm.models.rows import sample
from keras_rbm.models.undirected import UndirectedModel
from keras_rbm.units.base import Values
from keras_rbm.units.label import Label

_HYBRID_WEIGHT = 0.03
_OF_A_DBM = ("mean_field_steps", "mean_field_tolerance")
# The names that users see, and those of the layer's second coupling.
_LABEL_VALUES = {
    "label_kernel": "kernel",
    "label_bias": "hidden_bias",
    "label_kernel_scale": "kernel_scale",
}


@keras.saving.register_keras_serializable(package="keras_rbm")
class ClassRBM(UndirectedModel):
    """An RBM of rows and their classes: p(v, y, h) ∝ exp(aᵀv + bᵀh + d[y] + vᵀWh + hᵀU[:, y]).

    `fit(x, y)` takes the classes as integers from 0, with −1 or NaN for a row that has no label, or
    one-hot. It logs `accuracy` and `cross_entropy` on the rows that have one. `predict(x)` is
    p(y | x), exactly. The other methods take rows alone and sum the label out, so that
    `log_likelihood(x)` is log p(x).

    Args:
        units: Number of hidden units.
        classes: Number of classes.
        objective: "generative" raises log p(x, y), or log p(x) for a row with no label.
            "discriminative" raises log p(y | x), and learns nothing about the rows themselves.
            "hybrid" raises the second plus `generative_weight` times the first.
        generative_weight: For the hybrid objective. The default is 0.03.
        **options: Any other argument of `RBM` but `dropout`. A regularizer, a constraint and weight
            uncertainty apply to both W and U.

    Examples:
        >>> model = ClassRBM(500, classes=10, seed=0)
        >>> model.compile()
        >>> model.fit(x, y, epochs=20)
        >>> guesses = model.predict(x_test).argmax(axis=1)
        >>> sevens = model.sample(16, label=7)

    Larochelle and Bengio (2008), Classification using discriminative restricted Boltzmann machines.
    """

    def __init__(
        self,
        units: int,
        classes: int,
        *,
        objective: str = "hybrid",
        generative_weight: float | None = None,
        **options: Any,
    ) -> None:
        weights = _objective(objective, generative_weight)
        if unknown := [name for name in _OF_A_DBM if name in options]:
            raise TypeError(f"Unknown arguments {unknown}; see `help(keras_rbm.ClassRBM)`.")
        if options.get("dropout"):
            raise ValueError(
                "Under dropout p(y | x) has no exact form. Leave `dropout` out, and use a "
                "`kernel_regularizer` or `weight_uncertainty`."
            )
        label = Label(arguments.integer("classes", classes, 2, limits.CATEGORIES))
        both = {
            "units": [arguments.integer("units", units), 1],
            "hidden": [options.get("hidden", "bernoulli"), label],
            "coupling": [options.get("coupling", "dense"), "dense"],
            "kernel_mask": [*constraints.read_masks(options.get("kernel_mask"), 1), None],
        }
        super().__init__(DBMLayer, {**options, **both, "mean_field_steps": 1})
        self.layer.store.objective = weights
        self._objective = objective

    @classmethod
    def from_parameters(
        cls,
        kernel: ArrayLike,
        visible_bias: ArrayLike,
        hidden_bias: ArrayLike,
        label_kernel: ArrayLike,
        label_bias: ArrayLike,
        *,
        row_shape: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> Self:
        """A built model with these parameters; see `RBM.from_parameters`.

        `label_kernel` is U, of shape (hidden, classes), and `label_bias` is d.
        """
        rows = {"kernel": kernel, "visible_bias": visible_bias, "hidden_bias": hidden_bias}
        rows |= {name: kwargs.pop(name) for name in list(kwargs) if parameters.is_name(name)}
        label = {"kernel": label_kernel, "hidden_bias": label_bias}
        label |= {own: kwargs.pop(name) for name, own in _LABEL_VALUES.items() if name in kwargs}
        width, (count,) = parameters.counts([rows], kwargs)
        kwargs.setdefault("classes", np.size(label_bias))
        return cls._from_values(count, [rows, label], row_shape or [width], kwargs)

    def get_parameters(self) -> Values:
        """Those of an `RBM`, with `label_kernel` (hidden, classes) and `label_bias`."""
        rows, label = self.layer.get_parameters()
        return {**rows, **{name: label[own] for name, own in _LABEL_VALUES.items() if own in label}}

    def weight_distribution(self) -> list[probability.Normal]:
        """A TFP `Normal` for an uncertain W, and one for U."""
        return self._stages.posteriors()

    def sample(
        self,
        count: int | None = None,
        *,
        label: int | None = None,
        steps: int = 1000,
        seed: int | None = None,
        start: Any = None,
        clamp: Any = None,
        given: Mapping[Any, Any] | None = None,
    ) -> Any:
        """As `RBM.sample`. With a `label`, the rows are drawn given that class."""
        if label is not None:
            label = arguments.integer("label", label, 0, self.layer.store.settings.classes - 1)
        return sample(Stages(self.stages, label), count, steps, seed, start, clamp, given)

    def to_classifier(
        self,
        classes: int | None = None,
        *,
        dropout: float = 0.0,
        uncertain: bool = False,
        top_down: bool = True,
    ) -> keras.Model:
        """An uncompiled model of stock Keras layers and operations that gives what `predict` gives.

        W and b are a copy that can be trained further, and U and d are constants. It reads a
        DataFrame's columns by position.

        Args:
            classes: If it is given, it must be the model's own number.
            dropout: Must be 0, since the model is a classifier already.
            uncertain: Must be False.
            top_down: Has no effect, as for any model with one hidden layer.
        """
        own = self.layer.store.settings.classes
        if classes not in (None, own) or dropout or uncertain:
            raise ValueError(
                f"A ClassRBM gives its own {own} classes, with no dropout or draws. Call "
                "`to_classifier()`; with uncertain weights, `predict_spread` gives a spread."
            )
        self._stages.require_arrays()
        return classifier.of_labelled(self._stages)

    def get_config(self) -> dict[str, Any]:
        store = self.layer.store
        config = {k: v for k, v in super().get_config().items() if k not in _OF_A_DBM}
        weight = store.objective.generative if self._objective == "hybrid" else None
        return {
            **config,
            **{name: config[name][0] for name in ("units", "hidden", "coupling")},
            "kernel_mask": config["kernel_mask"][:1],
            "classes": store.settings.classes,
            "objective": self._objective,
            "generative_weight": weight,
        }


def _objective(name: str, generative_weight: float | None) -> labels.Objective:
    arguments.choice("objective", name, ("hybrid", "generative", "discriminative"))
    if name == "hybrid":
        weight = _HYBRID_WEIGHT if generative_weight is None else generative_weight
        return labels.Objective(arguments.positive("generative_weight", weight), 1.0)
    if generative_weight is not None:
        raise ValueError(
            f'`generative_weight` belongs to objective="hybrid"; received {name!r}. Leave one out.'
        )
    return labels.Objective(float(name == "generative"), float(name == "discriminative"))
