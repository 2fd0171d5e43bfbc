"""The parameters and means that training starts from, given the data's moments."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from keras import ops

from keras_rbm import backend
from keras_rbm._utils import interrupts, warnings
from keras_rbm.backend import Tensor, replicas
from keras_rbm.core import gauge
from keras_rbm.core.machine import Machine, input_fields
from keras_rbm.core.mean_field import MeanField
from keras_rbm.data.adapter import Adapter
from keras_rbm.data.batch import Batch
from keras_rbm.data.moments import Moments
from keras_rbm.layers import scales
from keras_rbm.layers.settings import Settings
from keras_rbm.layers.store import Store
from keras_rbm.units.base import Units


def meet(layer: Any, adapter: Adapter, restarts: bool, checks: bool = True) -> None:
    """Readies a bottom layer for training on the adapter's rows, and checks their scale."""
    if restarts:
        initialise(layer, adapter.statistics_pass(), adapter)
    layer.store.column_names = adapter.schema.names
    if checks:
        scales.check(layer.store, adapter.statistics_pass() if restarts else adapter.at_hand())


def initialise(layer: Any, batches: Iterable[Batch], adapter: Adapter) -> None:
    """Starts a layer from the adapter's rows, or batches made of them. An error changes nothing."""
    store: Store = layer.store
    visible = store.settings.types[0] if layer.built else adapter.schema.units
    encode = visible.encoding.encode
    data = Moments.of(Batch(np.asarray(encode(x)), None, weights) for x, _, weights in batches)
    _start(layer, visible, data, adapter)


@interrupts.held()
def _start(layer: Any, visible: Units, data: Moments, adapter: Adapter) -> None:
    store: Store = layer.store
    rows = store.rows_for_prior(adapter.rows)
    if not layer.built:
        store.settings.size_visible(visible)
        layer.build((None, *adapter.row_shape))
    machine = store.weights.machine()
    if ops.convert_to_numpy(store.initialised):
        means = _means_under(machine, store.settings, data, store.dtype)
    else:
        machine, means = _from_data(machine, store.settings, data, store.dtype)
    restart(store, machine, means, rows)
    replicas.agree(layer.weights)  # Each worker may have read other rows of a stream.


def restart(store: Store, machine: Machine, means: Sequence[Tensor], rows: int | None) -> None:
    """Gives a built layer these parameters and running means, for a training set of `rows`."""
    store.weights.assign(gauge.fixed(machine), means)
    store.initialised.assign(1)
    if rows:
        store.rows.assign(rows)
        store.counted_rows = rows


def _from_data(
    machine: Machine, settings: Settings, data: Moments, dtype: str
) -> tuple[Machine, list[Tensor]]:
    """Adapts an untrained machine's visible units and, without an initializer, all its biases."""
    data = _with_unseen_columns(machine, data)
    _warn_of_rounding(data, dtype)
    adapted = machine.layers[0].adapted(data.mean, data.spread)
    visible = machine.layers[0].bind(**{key: _tensor(v, dtype) for key, v in adapted.items()})
    machine = machine.replace(layers=(visible, *machine.layers[1:]))
    if settings.bias_initializer is not None:
        return machine, _means_under(machine, settings, data, dtype)
    # Dropout scales a mean, and the other wrappers leave it.
    return _balanced(machine, _tensor(data.mean, dtype), 1 - settings.dropout)


@backend.as_whole
def _balanced(machine: Machine, row: Tensor, keep: float) -> tuple[Machine, list[Tensor]]:
    """The biases with which each layer has its mean when its neighbours have theirs."""
    visible, *above = machine.layers
    mean = visible.signal(row)
    layers = [visible.bind(bias=visible.bind(bias=0 * visible.bias).field_for(mean))]
    # Above the first layer, sparser codes leave mean field a tighter bound.
    starts = (min(depth, 2) * units.initial_bias for depth, units in enumerate(above, 1))
    layers += [u.bind(bias=ops.full_like(u.bias, b)) for u, b in zip(above, starts, strict=True)]
    hidden = zip(layers[1:], machine.base[1:], strict=True)
    means = [mean, *(keep * units.mean(ops.zeros_like(field)[None])[0] for units, field in hidden)]
    machine = machine.replace(layers=tuple(layers))
    return machine.shifted([-field for field in input_fields(machine.couplings, means)]), means


def _means_under(machine: Machine, settings: Settings, data: Moments, dtype: str) -> list[Tensor]:
    """Roughly each layer's mean signal on the data: that for the mean row."""
    row = _tensor(_with_unseen_columns(machine, data).mean, dtype)
    hidden = MeanField().infer(machine.replace(layers=settings.wrap(machine.layers)), row[None])
    return [machine.layers[0].signal(row), *(mean[0] for mean in hidden.means)]


def _with_unseen_columns(machine: Machine, data: Moments) -> Moments:
    """A column that is never observed gets the mean that its unit has with no bias or field."""
    if not np.isnan(data.mean).any():
        return data
    neutral = machine.layers[0].bind(bias=0.0).expected(ops.zeros_like(machine.base[0]))
    mean = np.where(np.isnan(data.mean), ops.convert_to_numpy(neutral), data.mean)
    return Moments(mean, data.spread)


def _warn_of_rounding(data: Moments, dtype: str) -> None:
    step = abs(data.mean) * np.finfo(dtype).eps
    if len(lost := np.flatnonzero(np.where(data.spread > 0, data.spread, 1) < 100 * step)):
        warnings.warn(
            f"Columns {lost[:10].tolist()} vary too little beside their mean for {dtype} to hold "
            "their differences. Subtract a constant from them."
        )


def _tensor(value: Tensor, dtype: str) -> Tensor:
    return ops.convert_to_tensor(value.astype(dtype))
