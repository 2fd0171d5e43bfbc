"""The state of a layer: a machine's parameters, the sampler's memory, the seed and the step."""

import dataclasses
import math
import random
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_rbm import backend, gauge, network, noise, replicas
from keras_rbm.backend import Tensor
from keras_rbm.couplings.dense import Dense
from keras_rbm.data import checks, reading, sources
from keras_rbm.data.checks import Batch
from keras_rbm.data.moments import Moments
from keras_rbm.data.schema import Schema
from keras_rbm.layers import parameters, settings, start
from keras_rbm.layers.named_weights import NamedWeights
from keras_rbm.layers.weights import MachineWeights
from keras_rbm.machine import Machine
from keras_rbm.mean_field import MeanField
from keras_rbm.samplers.base import Memory, Sampler
from keras_rbm.units.base import Units, Values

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
    "gaps",
)


class MachineOwner(NamedWeights):
    """Creates the weights, starts them from data, and hands them out as a machine.

    Its underscored methods are shared with the models, and are private to the package.
    """

    _coupling: type[Dense] = Dense
    # The weight "rows" as a number, which a traced step can check.
    _counted_rows: int | None = None

    def __init__(
        self, counts: Sequence[int], inference: MeanField, options: dict[str, Any]
    ) -> None:
        ours, for_keras = settings.split(options)
        # Energies need the precision of the weights, whatever the policy computes in.
        super().__init__(**{**for_keras, "autocast": False})
        if self.dtype not in ("float32", "float64"):
            raise ValueError(f"The weights must be float32 or float64; received {self.dtype}.")
        self._settings = settings.Settings(counts, **ours)
        gap_steps = self._settings.missing_steps * self._settings.allow_missing
        self._inference = dataclasses.replace(inference, gap_steps=gap_steps)
        self.input_spec = keras.InputSpec(min_ndim=2)

    @property
    def sampler(self) -> Sampler:
        return self._settings.sampler

    def build(self, input_shape: Sequence[Any]) -> None:
        if len(input_shape) < 2 or not all(input_shape[1:]):
            raise ValueError(
                f"Expected an input of shape (rows, features, ...) with every size but the first "
                f"known and positive; received {tuple(input_shape)}."
            )
        if not self._visible.is_settled:
            raise ValueError(
                "The number of categories comes from data, and this model has seen none. Pass "
                "`keras_rbm.units.Categorical(count)`, or let `fit` or a layer's `adapt` build it."
            )
        self._row_shape: tuple[int, ...] = tuple(input_shape[1:])
        # keras.utils.set_random_seed seeds Python's generator.
        seed = random.getrandbits(32) if self._settings.seed is None else self._settings.seed
        width = math.prod(self._row_shape)
        self._store = MachineWeights(self, self._settings, width, self._coupling, seed)
        # Whether the parameters have been trained or given, and so must not be started again.
        self._started = self._add("started", np.zeros(()))
        self._seed = self._add("seed", np.array(seed, "uint32").view("int32"), "int")
        self._step = self._add("step", np.zeros((), "int32"), "int")
        memory = self.sampler.initial_memory(self._store.layout)
        self._memory = [self._add(name, value) for name, value in memory.items()]
        if prior := self._settings.prior:
            self._rows = self._add("rows", np.array(prior.rows or 0))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, int]:
        return input_shape[0], self._settings.types[-1].width(self._settings.counts[-1])

    def adapt(self, x: Any) -> None:
        """Starts the layer from data, as a model's first `fit` does, building it if need be.

        That sets the biases, unless there is a `bias_initializer`, the location and scale of
        Gaussian units, and the centering offsets. In a trained layer only the offsets move, and
        its output stays the same.

        Args:
            x: Inputs to this layer, in any form that `RBM.fit` takes.
        """
        source = self._read(x, weighted=True)
        self._adapt(source.survey(), source)

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        if self.built and self._settings.prior:
            self._counted_rows = int(store["rows"][()])

    def _model_config(self) -> dict[str, Any]:
        """The arguments that a model hands on to this layer."""
        return dict(keras.saving.serialize_keras_object(self._settings.as_arguments()))

    # Reading the weights.

    def _machine(self, deviations: Sequence[Tensor] = ()) -> Machine:
        self._require_built()
        machine = self._store.machine(deviations)
        return machine._replace(layers=self._settings.wrap(machine.layers))

    def _stage(self, key: Tensor | None = None) -> network.Stage:
        """The current parameters. Uncertain kernels are drawn with `key`, or are their means."""
        self._require_built()
        deviations = () if key is None else self._store.deviations(key)
        return network.Stage(self._machine(deviations), self._inference)

    def _parameters(self) -> list[Values]:
        self._require_built()
        return parameters.describe(self._store)

    def _recall(self) -> Memory:
        return {weight.name: backend.read(weight) for weight in self._memory}

    def _generate(self, rows: int, steps: int, key: Tensor) -> Tensor:
        machine = self._machine().for_rows(rows, noise.fold(key, 0))
        return self.sampler.generate(machine, self._recall(), rows, steps, noise.fold(key, 1))[0]

    # Starting.

    def _adapt(self, batches: Iterable[Batch], source: sources.Source) -> None:
        """Starts from the source's rows, or batches made of them. A refusal changes nothing."""
        visible = self._visible if self.built else source.schema.units
        data = Moments.of(Batch(np.asarray(visible.encode(x)), weights) for x, weights in batches)
        rows = self._rows_for_prior(source.rows)
        if not self.built:
            self._settings.settle(visible)
            self.build((None, *source.row_shape))
        machine = self._store.machine()
        if ops.convert_to_numpy(self._started):
            means = start.means_under(machine, self._settings, data, self.dtype)
        else:
            machine, means = start.from_data(machine, self._settings, data, self.dtype)
        self._restart(machine, means, rows)
        replicas.agree(self.weights)  # Each worker may have read other rows of a stream.

    def _restart(self, machine: Machine, means: Sequence[Tensor], rows: int | None) -> None:
        self._store.assign(gauge.fixed(machine), means)
        self._started.assign(1)
        if rows:
            self._rows.assign(rows)
            self._counted_rows = rows

    def _set_parameters(self, values: Sequence[Any]) -> None:
        parameters.assign(self._store, values, self.dtype)
        self._started.assign(1)

    def _rows_for_prior(self, counted: int | None) -> int | None:
        if not (prior := self._settings.prior):
            return None
        if not (rows := prior.rows or counted):
            raise ValueError(
                "The prior's weight is 1 / the size of the training set, which cannot be counted "
                "in a long stream, or inside another model without `adapt`. Pass "
                "`WeightUncertainty(rows=...)`."
            )
        return rows

    def _has_seen_data(self) -> bool:
        return self.built and self._store.offsets.have_seen_data()

    def _require_built(self) -> None:
        if not self.built:
            raise ValueError(
                "The model has no weights yet. Call `fit(x)` or `build((None, features))` first."
            )

    # Keys and inputs.

    def _key(self, purpose: str) -> Tensor:
        """The root of one of the layer's independent random streams."""
        return noise.fold(noise.key(self._seed), _STREAMS.index(purpose))

    def _step_key(self, purpose: str) -> Tensor:
        """A key for this step, and for this replica if there are several."""
        key, replica = noise.fold(self._key(purpose), self._step), replicas.index()
        return key if replica is None else noise.fold(key, replica)

    @property
    def _visible(self) -> Units:
        return self._settings.types[0]

    def _schema(self) -> Schema:
        shape = self._row_shape if self.built else None
        return Schema(self._visible, self.dtype, shape, self._settings.allow_missing)

    def _read(self, x: Any, sample_weight: Any = None, **changes: Any) -> sources.Source:
        return reading.read(x, self._schema()._replace(**changes), sample_weight)

    def _flatten(self, inputs: Tensor) -> Tensor:
        checks.row_shape(tuple(inputs.shape[1:]), self._row_shape)
        return ops.reshape(ops.cast(inputs, self.dtype), (-1, math.prod(self._row_shape)))
