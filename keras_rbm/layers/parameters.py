"""A machine's parameters as users see them: a dictionary for each coupling, bottom first.

Each has `kernel` and the `hidden_` values of the layer above it. The first also has the `visible_`
values.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keras_rbm import backend
from keras_rbm.layers.settings import unit_types_of
from keras_rbm.layers.weights import MachineWeights
from keras_rbm.units.base import Units, Values

#: Parameters that a model has or lacks, depending on its arguments.
OPTIONAL = ("visible_scale", "hidden_slab_mean", "kernel_scale")


def describe(weights: MachineWeights) -> list[Values]:
    machine = backend.map_tree(_float64, weights.machine())
    visible, kernel = machine.layers[0].described()[0], machine.couplings[0].kernel
    first = machine.layers[1].shifted(-_pull(machine.layers[0], kernel))
    described = [
        {"kernel": coupling.kernel, **_named("hidden", units.described()[0])}
        for coupling, units in zip(machine.couplings, (first, *machine.layers[2:]), strict=True)
    ]
    described[0] = {"kernel": kernel, **_named("visible", visible), **described[0]}
    for values, distribution in zip(described, weights.distributions(), strict=False):
        values["kernel_scale"] = _float64(distribution.stddev())
    return described


def counts(given: Sequence[Mapping[str, Any]], options: Mapping[str, Any]) -> tuple[int, list[int]]:
    """The number of visible units, and of hidden units in each layer, for these arguments."""
    required = {"kernel", "hidden_bias"}
    complete = isinstance(given, Sequence) and all(
        isinstance(values, Mapping) and required <= set(values) for values in given
    )
    if not (complete and given and "visible_bias" in given[0]):
        raise ValueError(
            "Expected a list of dictionaries as `get_parameters` returns, bottom first, each with "
            "`kernel` and `hidden_bias`, and the first with `visible_bias`."
        )
    slots = [options.get(slot, "bernoulli") for slot in ("visible", "hidden")]
    types = unit_types_of(slots[0], slots[1], len(given))
    biases = [given[0]["visible_bias"], *(values["hidden_bias"] for values in given)]
    visible, *hidden = (u.count_for(int(np.size(b))) for u, b in zip(types, biases, strict=True))
    return visible, hidden


def assign(weights: MachineWeights, given: Sequence[Mapping[str, Any]], dtype: str) -> None:
    """Sets the parameters of a new layer. Optional ones that are not given keep their start."""
    described = [
        {**start, **{name: _checked(name, value, start, dtype) for name, value in values.items()}}
        for start, values in zip(describe(weights), given, strict=True)
    ]
    machine = weights.machine()
    owned = [_owned("visible", described[0]), *(_owned("hidden", each) for each in described)]
    layers = [u.from_described(values) for u, values in zip(machine.layers, owned, strict=True)]
    layers[1] = layers[1].shifted(_pull(layers[0], described[0]["kernel"]))
    pairs = zip(machine.couplings, described, strict=True)
    couplings = (coupling._replace(kernel=values["kernel"]) for coupling, values in pairs)
    weights.assign(machine._replace(layers=tuple(layers), couplings=tuple(couplings)), None)
    weights.assign_scales([each["kernel_scale"] for each in described if "kernel_scale" in each])


def _pull(visible: Units, kernel: Any) -> Any:
    """How much more field the hidden units get from signals as users measure them."""
    return np.broadcast_to(visible.described()[1], len(kernel)) @ kernel


def _checked(name: str, value: Any, start: Values, dtype: str) -> Any:
    if name not in start:
        raise ValueError(
            f"This model has the parameters {list(start)}, and no {name!r}. Also pass the "
            "`visible`, `hidden` or `weight_uncertainty` of the model that it came from."
        )
    array, shape = np.asarray(value, "float64"), start[name].shape
    if name.endswith("scale") and not array.ndim:
        array = np.full(shape, array)
    if len(shape) == 1:  # A row or a column will do.
        array = np.atleast_1d(array.squeeze())
    if array.shape != shape:
        raise ValueError(
            f"Expected `{name}` of shape {shape}, to match the biases; received {np.shape(value)}. "
            "A kernel has the shape (visible, hidden)."
        )
    if not np.all(abs(array) <= np.finfo(dtype).max):
        raise ValueError(f"The parameters must be finite in {dtype}; `{name}` is not.")
    return array


def _named(owner: str, values: Values) -> Values:
    return {f"{owner}_{name}": _float64(value).ravel() for name, value in values.items()}


def _owned(owner: str, values: Values) -> Values:
    return {name.split("_", 1)[1]: v for name, v in values.items() if name.startswith(owner)}


def _float64(value: Any) -> Any:
    return backend.to_numpy(value).astype("float64")
