"""The parameters and means that training starts from, given the data's moments."""

import numpy as np
from keras import ops

from keras_rbm import backend, cautions
from keras_rbm.backend import Tensor
from keras_rbm.data.moments import Moments
from keras_rbm.layers.settings import Settings
from keras_rbm.machine import Machine, pull
from keras_rbm.mean_field import MeanField


def from_data(
    machine: Machine, settings: Settings, data: Moments, dtype: str
) -> tuple[Machine, list[Tensor]]:
    """Adapts an untrained machine's visible units and, without an initializer, all its biases."""
    data = _without_gaps(machine, data)
    _warn_of_rounding(data, dtype)
    adapted = machine.layers[0].adapted(data.mean, data.spread)
    visible = machine.layers[0].bind(**{key: _tensor(v, dtype) for key, v in adapted.items()})
    machine = machine._replace(layers=(visible, *machine.layers[1:]))
    if settings.bias_initializer is not None:
        return machine, means_under(machine, settings, data, dtype)
    # Dropout scales a mean, and the other wrappers leave it.
    return _balanced(machine, _tensor(data.mean, dtype), 1 - settings.dropout)


@backend.as_whole
def _balanced(machine: Machine, row: Tensor, keep: float) -> tuple[Machine, list[Tensor]]:
    """The biases with which each layer has its mean when its neighbours have theirs."""
    visible, *above = machine.layers
    mean = visible.signal(row)
    layers = [visible.bind(bias=visible.bind(bias=0.0).field_for(mean))]
    layers += [u.bind(bias=ops.full_like(u.bias, u.hidden_start)) for u in above]
    hidden = zip(layers[1:], machine.base[1:], strict=True)
    means = [mean, *(keep * units.mean(ops.zeros_like(field)[None])[0] for units, field in hidden)]
    machine = machine._replace(layers=tuple(layers))
    return machine.shifted([-field for field in pull(machine.couplings, means)]), means


def means_under(machine: Machine, settings: Settings, data: Moments, dtype: str) -> list[Tensor]:
    """Roughly each layer's mean signal on the data: that for the mean row."""
    row = _tensor(_without_gaps(machine, data).mean, dtype)
    hidden = MeanField().infer(machine._replace(layers=settings.wrap(machine.layers)), row[None])
    return [machine.layers[0].signal(row), *(mean[0] for mean in hidden.means)]


def _without_gaps(machine: Machine, data: Moments) -> Moments:
    """A column that is never observed gets the mean that its unit has with no bias or field."""
    if not np.isnan(data.mean).any():
        return data
    neutral = machine.layers[0].bind(bias=0.0).expected(ops.zeros_like(machine.base[0]))
    mean = np.where(np.isnan(data.mean), ops.convert_to_numpy(neutral), data.mean)
    return data._replace(mean=mean)


def _warn_of_rounding(data: Moments, dtype: str) -> None:
    step = abs(data.mean) * np.finfo(dtype).eps
    if len(lost := np.flatnonzero(np.where(data.spread > 0, data.spread, 1) < 100 * step)):
        cautions.warn(
            f"Columns {lost[:10].tolist()} vary too little beside their mean for {dtype} to hold "
            "their differences. Subtract a constant from them."
        )


def _tensor(value: Tensor, dtype: str) -> Tensor:
    return ops.convert_to_tensor(value.astype(dtype))
