"""The package's own variables in a layer."""

from typing import Any

import keras
from keras import ops
from numpy.typing import NDArray

from keras_rbm._utils import keras_internals
from keras_rbm.backend import Variable
from keras_rbm.layers.multipliers import Parameter


class Variables:
    """Adds variables to a layer. A subclass of the layer may have others.

    None is cast by a dtype policy, since energies need the weights' full precision.

    Attributes:
        parameters: Those that define the machine.
        states: Those that only training needs, such as chains and running means.
    """

    def __init__(self, layer: keras.Layer) -> None:
        self._layer, self.dtype = layer, layer.dtype
        self.parameters: list[Variable] = []
        self.states: list[Variable] = []

    def parameter(
        self,
        name: str,
        shape: tuple[int, ...],
        initializer: Any,
        multiplier: float = 1.0,
        *,
        trainable: bool = True,
        regularizer: Any = None,
        constraint: Any = None,
    ) -> Variable:
        variable = Parameter(initializer, shape, self.dtype, trainable, autocast=False, name=name)
        variable.multiplier = multiplier
        variable.regularizer, variable.constraint = regularizer, constraint
        return self._add(variable, self.parameters)

    def state(self, name: str, value: NDArray[Any], dtype: str | None = None) -> Variable:
        variable = keras.Variable(
            constant(value), value.shape, dtype or self.dtype, False, autocast=False, name=name
        )
        return self._add(variable, self.states)

    def _add(self, variable: Variable, group: list[Variable]) -> Variable:
        if any(variable.name == other.name for other in (*self.parameters, *self.states)):
            raise ValueError(
                f"The layer has a weight named {variable.name!r} already. Give the sampler's "
                "state, or the unit type's weight, another name."
            )
        keras_internals.track(self._layer, variable)
        group.append(variable)
        return variable


def constant(value: NDArray[Any]) -> Any:
    """An initializer. A variable cannot be made from an array inside a stateless scope."""
    return lambda shape, dtype: ops.convert_to_tensor(value.astype(dtype))
