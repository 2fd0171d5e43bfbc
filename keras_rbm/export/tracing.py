"""A network's upward pass in stock Keras, traced from the units' own formulas."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Tensor
from keras_rbm.core import mean_field, network
from keras_rbm.core.machine import Machine
from keras_rbm.core.network import Network, Stage


class _Wired(NamedTuple):
    """Stands in for a coupling. The upward layer also holds the upper units' bias."""

    up: Callable[[Tensor], Tensor]
    down: Callable[[Tensor], Tensor]


def model(inputs: Tensor, outputs: Any, name: str) -> keras.Model:
    """A model whose constants are arrays. ONNX's converter would take a tensor for an input."""

    def call(operation: Any, *arguments: Any, **options: Any) -> Any:
        arrays = (backend.to_numpy(each) if ops.is_tensor(each) else each for each in arguments)
        return operation(*arrays, **options)

    traced = keras.Model(inputs, outputs, name=name)
    clone = keras.models.clone_model(traced, call_function=call)
    clone.set_weights(traced.get_weights())
    return clone


def features(
    stages: Network, rows: Tensor, dtype: str, drop: Callable[[Tensor], Tensor] = lambda x: x
) -> Tensor:
    """The network's output for symbolic rows. `drop` follows each hidden layer but the last."""
    # Under "channels_first" Flatten would reorder the pixels.
    x = keras.layers.Flatten(data_format="channels_last", dtype=dtype, name="flatten")(rows)
    numbers, stages = itertools.count(1), backend.map_tree(backend.to_numpy, stages)
    x = network.encode(stages, x)
    for index, stage in enumerate(stages):
        x = _stage(stage, drop(x) if index else x, drop, numbers)
    return keras.layers.Identity(dtype=dtype, name="features")(x)


def _stage(
    stage: Stage, x: Tensor, drop: Callable[[Tensor], Tensor], numbers: Iterator[int]
) -> Tensor:
    """Frozen copies of the weights run mean field, and trainable ones make its last sweep.

    That is the classifier of Salakhutdinov and Hinton (2009): each hidden layer sees the layer
    below it, and the mean field of the layer above.
    """
    names = [f"hidden{next(numbers)}" for _ in stage.machine.couplings]
    frozen = _wired(stage.machine, [f"mean_field_{name}" for name in names], None)
    x = Stage(frozen, stage.inference).completed(x)
    converged = stage.inference.converge(frozen, mean_field.bottom_up(frozen, x))
    tuned = _wired(stage.machine, names, drop)
    field = mean_field.sweep(tuned, mean_field.bottom_up(tuned, x), converged).fields[-1]
    return tuned.layers[-1].features(field)


def _wired(
    machine: Machine, names: Sequence[str], drop: Callable[[Tensor], Tensor] | None
) -> Machine:
    """The machine with stock layers for its couplings. They are trainable if there is a `drop`."""
    layers, couplings, base = [machine.layers[0]], [], [machine.base[0]]
    for index, (coupling, name) in enumerate(zip(machine.couplings, names, strict=True)):
        units, bias = machine.layers[index + 1].split_bias()
        up, down = coupling.as_layers(bias, name, trainable=drop is not None)
        couplings.append(_Wired(_after(drop, up) if drop and index else up, down))
        layers.append(units)
        base.append(machine.base[index + 1] + bias)
    return Machine(tuple(layers), tuple(couplings), tuple(base))  # type: ignore[arg-type]


def _after(
    first: Callable[[Tensor], Tensor], second: Callable[[Tensor], Tensor]
) -> Callable[[Tensor], Tensor]:
    return lambda x: second(first(x))
