"""The state of a layer: a machine's parameters, the sampler's state, the seed and the step."""

import dataclasses
import itertools
import math
import random as python_random
from collections.abc import Sequence
from typing import Any, cast

import keras
import numpy as np
from keras import ops

from keras_rbm import backend, data, random
from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor, Variable, replicas
from keras_rbm.core import labels, network
from keras_rbm.core.machine import Machine, State
from keras_rbm.core.mean_field import MeanField
from keras_rbm.data import checks, columns
from keras_rbm.data.adapter import Adapter
from keras_rbm.data.schema import Schema
from keras_rbm.layers.settings import Settings
from keras_rbm.layers.variables import Variables
from keras_rbm.layers.weights import MachineWeights
from keras_rbm.samplers.base import SamplerState

# Only ever append: a stream's position is its key.
_STREAMS = (
    "chains",
    "monitor",
    "shuffle",
    "user",
    "classifier",
    "kernels",
    "masks",
    "inputs",
    "missing",
    "health",
    "dependence",
)


class Store:
    """Creates a layer's variables, and hands them out as a machine and as random keys.

    It is how the rest of the package reaches a layer, and is not public.

    Attributes:
        initialised: Not 0 once the parameters have been trained or given, and so must stay.
        step: The number of updates so far.
        sampler_weights: The variables of the sampler's state.
        rows: The size of the training set, in a layer with a prior.
    """

    #: The weight `rows` as a number, which a traced step can check.
    counted_rows: int | None = None
    #: Factors on the upward and the downward field. Pretraining doubles one in its end RBMs.
    gains: tuple[float, float] | None = None
    #: What a layer with a label learns.
    objective = labels.Objective()
    #: Why the layer has no likelihood, where its settings do not show that.
    no_likelihood: str | None = None
    #: Those of the first DataFrame that it was trained on.
    column_names: columns.Names = None
    #: Whether a `fit` ends with a health check.
    checks_health = True
    _weights: MachineWeights | None = None

    def __init__(self, settings: Settings, inference: MeanField, policy: keras.DTypePolicy) -> None:
        self.settings, self.policy = settings, policy
        missing_steps = settings.missing_steps * settings.allow_missing
        self.inference = dataclasses.replace(inference, missing_steps=missing_steps)
        self.dtype: str = policy.variable_dtype
        self.row_shape: tuple[int, ...] = ()
        self._unseeded_calls = itertools.count(1)

    def build(self, layer: keras.Layer, input_shape: Sequence[Any]) -> None:
        if len(input_shape) < 2 or not all(input_shape[1:]):
            raise ValueError(
                f"Expected an input of shape (rows, features, ...) with every size but the first "
                f"known and positive; received {tuple(input_shape)}."
            )
        settings = self.settings
        if not settings.types[0].encoding.has_sizes:
            raise ValueError(
                "The number of categories comes from data, and this model has seen none. Pass "
                "`keras_rbm.units.Categorical(count)`, or let `fit` or a layer's `adapt` build it."
            )
        # keras.utils.set_random_seed seeds Python's generator.
        seed = python_random.getrandbits(32) if settings.seed is None else settings.seed
        self.variables = variables = Variables(layer)
        weights = MachineWeights(variables, settings, math.prod(input_shape[1:]), seed, self.gains)
        self.initialised = variables.state("started", np.zeros(()))
        self._seed = variables.state("seed", np.array(seed, "uint32").view("int32"), "int")
        self.step = variables.state("step", np.zeros((), "int32"), "int")
        state = settings.sampler.initial_state(weights.blank_machine())
        self.sampler_weights: list[Variable] = [
            variables.state(name, np.asarray(value)) for name, value in state.items()
        ]
        if prior := settings.prior:
            self.rows = variables.state("rows", np.array(prior.rows or 0))
        self._weights, self.row_shape = weights, tuple(input_shape[1:])

    @property
    def built(self) -> bool:
        return self._weights is not None

    @property
    def weights(self) -> MachineWeights:
        self.require_built()
        return cast(MachineWeights, self._weights)

    def require_built(self) -> None:
        if not self.built:
            raise ValueError(
                "The model has no weights yet. Call `fit(x)` or `build((None, features))` first."
            )

    def has_seen_data(self) -> bool:
        return self.built and self.weights.offsets.have_seen_data()

    def rows_for_prior(self, counted: int | None) -> int | None:
        if not (prior := self.settings.prior):
            return None
        if not (rows := prior.rows or counted):
            raise ValueError(
                "The prior's weight is 1 / the size of the training set, which cannot be counted "
                "in a long stream, or inside another model without `adapt`. Pass "
                "`WeightUncertainty(rows=...)`."
            )
        return rows

    # The machine.

    def machine(self, draws: Sequence[Tensor] = ()) -> Machine:
        """The parameters now, with any dropout or transform. See `MachineWeights.machine`."""
        machine = self.weights.machine(draws)
        return machine.replace(layers=self.settings.wrap(machine.layers))

    def stage(self, key: Tensor | None = None) -> network.Stage:
        """The machine and its inference. Uncertain kernels are drawn with `key`, or are means."""
        draws = () if key is None else self.weights.draws(key)
        return network.Stage(self.machine(draws), self.inference)

    def sampler_state(self) -> SamplerState:
        return {weight.name: backend.read(weight) for weight in self.sampler_weights}

    def chains(self) -> State | None:
        """The chains that the sampler keeps on the model itself, if it has all their layers."""
        found = self.settings.sampler.model_chains(self.sampler_state(), len(self.settings.types))
        return None if found is None or any(x is None for x in found) else found

    @property
    def has_energy(self) -> bool:
        """Whether its Gibbs chains all follow one law, that of the machine's energy."""
        settings = self.settings
        return not (settings.dropout or settings.sampler.visible_transform or self.gains)

    # Random keys.

    def key(self, purpose: str) -> Tensor:
        """The root of one of the layer's independent random streams."""
        return random.fold(random.key(self._seed), _STREAMS.index(purpose))

    def step_key(self, purpose: str) -> Tensor:
        """A key for this step, and for this replica if there are several."""
        key, replica = random.fold(self.key(purpose), self.step), replicas.index()
        return key if replica is None else random.fold(key, replica)

    def call_key(self, seed: int | None) -> Tensor:
        """The key for a user's call. Unseeded calls count apart from training."""
        if seed is not None:
            return random.key(arguments.seed(seed))
        if self.settings.seed is None:  # Copies of the model must not repeat each other.
            return random.fold(self.key("user"), python_random.getrandbits(31))
        return random.fold(self.key("user"), next(self._unseeded_calls))

    # Inputs.

    def adapter(self, x: Any, y: Any = None, sample_weight: Any = None, **changes: Any) -> Adapter:
        """Users' data, checked. `changes` are to the `Schema`."""
        settings = self.settings
        schema = Schema(
            settings.types[0],
            self.dtype,
            self.row_shape or None,
            settings.allow_missing,
            names=self.column_names,
            classes=settings.classes,
            footprint=settings.classes * settings.counts[0],
        )
        return data.adapter_for(x, dataclasses.replace(schema, **changes), y, sample_weight)

    def encode(self, rows: Tensor) -> Tensor:
        """The visible states for a tensor of rows."""
        checks.row_shape(tuple(rows.shape[1:]), self.row_shape)
        flat = ops.reshape(ops.cast(rows, self.dtype), (-1, math.prod(self.row_shape)))
        return self.settings.types[0].encoding.encode(flat)
