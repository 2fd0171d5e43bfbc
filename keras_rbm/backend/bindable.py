"""Objects that hold fixed settings and, once bound, tensors."""

import copy
import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from keras_rbm._utils.configurable import Configurable
from keras_rbm.backend.tensors import Tensor, register_tree


class Bindable(Configurable):
    """It passes through `jit` as a tree whose leaves are its `parameters`.

    The other attributes are constants of the compiled program, so they must not change.
    """

    #: The tensors that `bind` gave it, by name.
    parameters: Mapping[str, Tensor] = MappingProxyType({})

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        register_tree(cls)

    def bind(self, **parameters: Tensor) -> Self:
        """A copy that has these parameters in place of, or beside, its own."""
        bound = copy.copy(self)
        bound.parameters = {**self.parameters, **parameters}
        return bound

    def __tf_flatten__(self) -> tuple["_Settings", tuple[dict[str, Tensor]]]:
        settings = {name: value for name, value in vars(self).items() if name != "parameters"}
        return _Settings(settings, _comparable(settings)), (dict(self.parameters),)

    @classmethod
    def __tf_unflatten__(cls, settings: "_Settings", children: tuple[dict[str, Tensor]]) -> Self:
        bound = cls.__new__(cls)
        vars(bound).update(settings.values, parameters=children[0])
        return bound


@dataclasses.dataclass(frozen=True)
class _Settings:
    values: dict[str, Any] = dataclasses.field(compare=False)
    key: Any = dataclasses.field(repr=False)


def _comparable(value: Any) -> Any:
    """A hashable stand-in, by which equal settings find the same compiled program."""
    if isinstance(value, Bindable):
        return type(value), value.__tf_flatten__()[0].key
    if isinstance(value, Mapping):
        return tuple((name, _comparable(each)) for name, each in sorted(value.items(), key=str))
    if isinstance(value, list | tuple):
        return tuple(map(_comparable, value))
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.shape, array.dtype.str, array.tobytes()
    return type(value), value if value.__hash__ else id(value)
