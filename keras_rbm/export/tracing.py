"""A network's upward pass in stock Keras, traced from the units' own formulas."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend, mean_field, network
from keras_rbm.backend import Tensor
from keras_rbm.machine import Machine
from keras_rbm.network import Network, Stage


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
    x = stage._replace(machine=frozen).completed(x)
    settled = stage.inference.settle(frozen, mean_field.bottom_up(frozen, x))
    tuned = _wired(stage.machine, names, drop)
    field = mean_field.sweep(tuned, mean_field.bottom_up(tuned, x), settled).fields[-1]
    return tuned.layers[-1].features(field)


def _wired(
    machine: Machine, names: Sequence[str], drop: Callable[[Tensor], Tensor] | None
) -> Machine:
    """The machine with Dense layers for its couplings. They are trainable if there is a `drop`."""
    layers, couplings, base = [machine.layers[0]], [], [machine.base[0]]
    for index, (coupling, name) in enumerate(zip(machine.couplings, names, strict=True)):
        units, bias = machine.layers[index + 1].split_bias()
        up = _dense(name, [coupling.kernel, bias], trainable=drop is not None)
        down = _dense(f"{name}_down", [coupling.kernel.T], trainable=drop is not None)
        couplings.append(_Wired(_after(drop, up) if drop and index else up, down))
        layers.append(units)
        base.append(machine.base[index + 1] + bias)
    return Machine(tuple(layers), tuple(couplings), tuple(base))  # type: ignore[arg-type]


def _dense(name: str, weights: Sequence[NDArray[Any]], trainable: bool) -> Callable[[Any], Any]:
    (inputs, outputs), dtype = weights[0].shape, weights[0].dtype.name
    layer = keras.layers.Dense(
        outputs,
        use_bias=len(weights) > 1,
        kernel_initializer="zeros",
        trainable=trainable,
        dtype=dtype,
        name=name,
    )
    layer.build((None, inputs))
    layer.set_weights([np.asarray(weight) for weight in weights])
    return layer  # type: ignore[no-any-return]


def _after(
    first: Callable[[Tensor], Tensor], second: Callable[[Tensor], Tensor]
) -> Callable[[Tensor], Tensor]:
    return lambda x: second(first(x))
