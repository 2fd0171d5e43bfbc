"""A machine's parameters as users see them: a dictionary for each coupling, bottom first.

Each has `kernel` and the `hidden_` values of the layer above it. The first also has the `visible_`
values.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keras_rbm import backend
from keras_rbm.couplings.base import Coupling
from keras_rbm.layers.settings import unit_types_of
from keras_rbm.layers.store import Store
from keras_rbm.units.base import Units, Values


def is_name(name: str) -> bool:
    """Whether a keyword can name a parameter, which depends on the unit types, and no argument."""
    return name.startswith(("visible_", "hidden_")) or name == "kernel_scale"


@backend.full_precision()
def describe(store: Store) -> list[Values]:
    machine = backend.map_tree(_float64, store.weights.machine())
    visible, kernels = (
        machine.layers[0].described()[0],
        list(map(_float64, store.weights.kernels())),
    )
    first = machine.layers[1].shifted(-_offset_field(machine.layers[0], machine.couplings[0]))
    described = [
        {"kernel": kernel, **_named("hidden", units.described()[0])}
        for kernel, units in zip(kernels, (first, *machine.layers[2:]), strict=True)
    ]
    described[0] = {"kernel": kernels[0], **_named("visible", visible), **described[0]}
    for values, distribution in zip(described, store.weights.posteriors(), strict=False):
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
    visible, *hidden = (
        units.encoding.columns or int(np.size(bias)) // units.width(1)
        for units, bias in zip(types, biases, strict=True)
    )
    return visible, hidden


@backend.full_precision()
def assign(store: Store, given: Sequence[Mapping[str, Any]]) -> None:
    """Sets the parameters of a new layer. Optional ones that are not given keep their start."""
    weights, dtype = store.weights, store.dtype
    described = [
        {**start, **{name: _checked(name, value, start, dtype) for name, value in values.items()}}
        for start, values in zip(describe(store), given, strict=True)
    ]
    machine = weights.machine()
    sides = [_of_side("visible", described[0]), *(_of_side("hidden", each) for each in described)]
    layers = [u.from_described(values) for u, values in zip(machine.layers, sides, strict=True)]
    couplings = weights.couplings([values["kernel"] for values in described])
    layers[1] = layers[1].shifted(_offset_field(layers[0], couplings[0]))
    weights.assign(machine.replace(layers=tuple(layers), couplings=couplings), None)
    weights.assign_scales([each["kernel_scale"] for each in described if "kernel_scale" in each])
    store.initialised.assign(1)


def _offset_field(visible: Units, coupling: Coupling) -> Any:
    """How much more field the hidden units get from signals as users measure them."""
    offsets = visible.described()[1]
    return offsets @ _float64(coupling.matrix()) if np.any(offsets) else 0.0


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


def _named(side: str, values: Values) -> Values:
    return {f"{side}_{name}": _float64(value).ravel() for name, value in values.items()}


def _of_side(side: str, values: Values) -> Values:
    return {name.split("_", 1)[1]: v for name, v in values.items() if name.startswith(side)}


def _float64(value: Any) -> Any:
    return backend.to_numpy(value).astype("float64")
