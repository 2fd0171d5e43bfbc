"""The constructor arguments that all layers and models share, checked alone and together."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from keras_rbm import couplings, samplers
from keras_rbm import units as unit_types
from keras_rbm._utils import arguments
from keras_rbm.core import normalisable
from keras_rbm.couplings.base import Coupling
from keras_rbm.couplings.uncertainty import WeightUncertainty
from keras_rbm.layers import constraints
from keras_rbm.samplers.base import Sampler
from keras_rbm.units.base import Units, depth
from keras_rbm.units.dropout import Dropout
from keras_rbm.units.names import units_from
from keras_rbm.units.transformed import Transformed

#: What Keras's own constructors take.
KERAS_ARGUMENTS = ("name", "dtype", "trainable", "activity_regularizer", "autocast", "input_shape")
# A DBM's chains mix more slowly than an RBM's once its upper layers work.
_DEEP_SWEEPS = 5
# A table's rows are short, so their missing cells settle sooner.
_MISSING_STEPS, _TABLE_MISSING_STEPS = 10, 3


class Settings:
    """The arguments are described in `RBM`. `counts` has the size of each hidden layer."""

    def __init__(
        self,
        counts: Sequence[int],
        *,
        visible: str | Units = "bernoulli",
        hidden: str | Units | Sequence[str | Units] = "bernoulli",
        coupling: str | Coupling | Sequence[str | Coupling] = "dense",
        sampler: str | Sampler = "auto",
        weight_uncertainty: bool | WeightUncertainty | None = False,
        dropout: float = 0.0,
        allow_missing: bool = False,
        missing_steps: int | None = None,
        sparsity_target: float | None = None,
        sparsity_weight: float = 1.0,
        centered: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        kernel_regularizer: Any = None,
        kernel_constraint: Any = None,
        kernel_mask: Any = None,
        seed: int | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise TypeError(f"Unknown arguments {list(unknown)}; see `help(keras_rbm.RBM)`.")
        self.counts = tuple(counts)
        #: The visible unit type, then each hidden one.
        self.types = unit_types_of(visible, hidden, len(counts))
        self.couplings: list[Coupling] = [
            arguments.slot("coupling", each, Coupling, couplings.BY_NAME)
            for each in arguments.each("coupling", coupling, len(counts))
        ]
        self.allow_missing = arguments.flag("allow_missing", allow_missing) or self.has_table
        usual = _TABLE_MISSING_STEPS if self.has_table else _MISSING_STEPS
        self.missing_steps = arguments.optional_integer("missing_steps", missing_steps) or usual
        self.sparsity_target = sparsity_target
        if sparsity_target is not None:
            self.sparsity_target = arguments.fraction("sparsity_target", sparsity_target)
        self.sparsity_weight = arguments.number("sparsity_weight", sparsity_weight)
        self.masks = constraints.read_masks(kernel_mask, len(counts))
        self.dropout = arguments.fraction("dropout", dropout)
        names: dict[str, Callable[[], Sampler]] = {"auto": self._best_sampler, **samplers.BY_NAME}
        self.sampler: Sampler = arguments.slot("sampler", sampler, Sampler, names)
        self._automatic_sampler = sampler == "auto"
        self.weight_uncertainty = _uncertainty(weight_uncertainty)
        self.centered = arguments.flag("centered", centered)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.seed = None if seed is None else arguments.seed(seed)
        self._check_together()

    @property
    def has_table(self) -> bool:
        """Whether the data is DataFrames, which the visible units encode."""
        return isinstance(self.types[0], unit_types.Table)

    @property
    def prior(self) -> WeightUncertainty | None:
        """The weight uncertainty, if it has a prior."""
        uncertainty = self.weight_uncertainty
        return uncertainty if uncertainty and uncertainty.has_prior else None

    @property
    def features(self) -> int:
        """The width of the output."""
        return self.types[-1].width(self.counts[-1])

    @property
    def classes(self) -> int:
        """Those of the label, or 0 if there is none."""
        return self.features * self.types[-1].is_label

    def wrap(self, layers: Sequence[Units]) -> tuple[Units, ...]:
        """Bound units, with the sampler's transform and with dropout."""
        visible, *hidden = layers
        if self.sampler.visible_transform:
            visible = Transformed(self.sampler.visible_transform).bind(inner=visible)
        if self.dropout:
            hidden = [Dropout(1 - self.dropout, self.counts[0]).bind(inner=hidden[0])]
        return visible, *hidden

    def size_visible(self, visible: Units) -> None:
        """Takes the visible units whose sizes have been inferred from data."""
        self.types = (visible, *self.types[1:])

    def as_arguments(self) -> dict[str, Any]:
        """The keyword arguments that give these settings."""
        visible, *hidden = self.types
        derived = ("counts", "types", "couplings", "masks", "_automatic_sampler")
        plain = {name: value for name, value in vars(self).items() if name not in derived}
        plain["kernel_mask"] = [None if mask is None else mask.tolist() for mask in self.masks]
        each: dict[str, Sequence[Any]] = {"hidden": hidden, "coupling": self.couplings}
        return {"visible": visible, **{k: v if v[1:] else v[0] for k, v in each.items()}, **plain}

    def config(self) -> dict[str, Any]:
        """Those arguments as Keras saves them."""
        return dict(keras.saving.serialize_keras_object(self.as_arguments()))

    def above(self) -> dict[str, Any]:
        """The keyword arguments, except a layer's own, for a machine that models these features."""
        own = ("hidden", "coupling", "kernel_mask", "allow_missing")
        same = {key: value for key, value in self.as_arguments().items() if key not in own}
        plain = "auto" if self._automatic_sampler else self.sampler.without_transform()
        seed = None if self.seed is None else int(np.random.default_rng(self.seed).integers(2**32))
        return {**same, "visible": self.types[-1].as_input(), "sampler": plain, "seed": seed}

    def _best_sampler(self) -> Sampler:
        if self.dropout:
            return samplers.ContrastiveDivergence()
        # Binary units make real data a mixture, whose narrow components Gibbs chains do not leave.
        if self.types[0].tail and self.types[1].states:
            return samplers.ParallelTempering(jumps=True)
        return samplers.PersistentCD(_DEEP_SWEEPS if depth(self.types) > 1 else 1, jumps=True)

    def _check_together(self) -> None:
        for index, units in enumerate(self.types):
            units.check_place(visible=index == 0)
        if self.dropout and len(self.counts) > 1:
            raise ValueError(
                "Dropout needs contrastive divergence, which cannot train a DBM. Use a DBN, or "
                "pass `dropout` to `to_classifier`."
            )
        self.sampler.check_layers(self.types)
        if self.sampler.visible_transform and type(self.types[0]) is not unit_types.Gaussian:
            raise ValueError(
                f"A `visible_transform` applies to Gaussian visible units; received "
                f'{self.types[0]}. Pass visible="gaussian", or leave the transform out.'
            )
        if self.dropout and self.types[1].has_gauge:
            raise ValueError(
                "A categorical unit is always in one of its categories, so it cannot be dropped. "
                "Leave `dropout` out."
            )
        if self.sparsity_target is not None and any(
            type(units.as_input()) is not unit_types.Bernoulli
            for units in self.types[1:]
            if not units.is_label
        ):
            raise ValueError(
                "A sparsity target is a probability of being on, so it needs Bernoulli or "
                f"spike-and-slab hidden units; received {list(self.types[1:])}."
            )
        normalisable.require_known_tails(self.types)
        for mask, limit in zip(self.masks, normalisable.limits(self.types), strict=True):
            if mask is not None and limit:
                raise ValueError(
                    "Between two layers of unbounded units, the limit that keeps Z finite would "
                    "undo a `kernel_mask`. Make one of the layers discrete."
                )
            if mask is not None:
                self.sampler.check_mask()
        if self.dropout and self.sampler.persistent:
            raise ValueError(
                "With dropout each row has a model of its own, which a persistent chain cannot "
                'follow. Pass sampler="cd", or leave `sampler` out.'
            )


def unit_types_of(visible: Any, hidden: Any, count: int) -> tuple[Units, ...]:
    above = arguments.each("hidden", hidden, count)
    return units_from("visible", visible), *(units_from("hidden", each) for each in above)


def for_model(config: dict[str, Any]) -> dict[str, Any]:
    """A layer's config without what a model does not hand on to it."""
    own = ("name", "trainable", "generative_weight", "autocast")
    return {name: value for name, value in config.items() if name not in own}


def split(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keyword arguments for `Settings`, and those for Keras."""
    ours = {name: value for name, value in options.items() if name not in KERAS_ARGUMENTS}
    return ours, {name: value for name, value in options.items() if name not in ours}


def _uncertainty(value: Any) -> WeightUncertainty | None:
    if isinstance(value, dict):
        value = keras.saving.deserialize_keras_object(value)
    if isinstance(value, WeightUncertainty):
        return value
    if value not in (None, True, False):
        raise ValueError(
            "`weight_uncertainty` must be True, False or an object such as "
            f"`keras_rbm.WeightUncertainty(0.1)`; received {value!r}."
        )
    return WeightUncertainty() if value else None
