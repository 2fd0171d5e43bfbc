"""Checks on the arguments that users pass."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import keras
import numpy as np

from keras_rbm._utils.configurable import Configurable

_Slot = TypeVar("_Slot", bound=Configurable)


def integer(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """`value` as a Python integer, if it is a whole number in the range."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (whole and least <= value <= most):
        raise ValueError(f"`{name}` must be an integer {_range(least, most)}; received {value!r}.")
    return int(value)


def number(name: str, value: Any, least: float = 0, most: float = math.inf) -> float:
    """`value` as a Python float, if it is a finite number in the range."""
    real = isinstance(value, numbers.Real) and math.isfinite(value)
    if not (real and least <= value <= most):
        raise ValueError(f"`{name}` must be a number {_range(least, most)}; received {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise ValueError(f"`{name}` must be a positive number; received {value!r}.")
    return float(value)


def fraction(name: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < 1):
        raise ValueError(f"`{name}` must be at least 0 and below 1; received {value!r}.")
    return float(value)


def sizes(name: str, value: Any) -> tuple[int, ...]:
    """The sizes of one or more layers."""
    if np.ndim(value) != 1 or not len(value):
        raise ValueError(
            f"`{name}` must list the hidden layers' sizes, such as [500, 1000]; received {value!r}."
        )
    return tuple(integer(name, size) for size in value)


def each(name: str, value: Any, count: int) -> list[Any]:
    """One value for each of `count` layers, from a list of them or from a value for all."""
    if not isinstance(value, list | tuple):
        return [value] * count
    if len(value) != count:
        raise ValueError(
            f"`{name}` must be one value, or a list of {count}, one for each hidden layer; "
            f"received a list of {len(value)}."
        )
    return list(value)


def flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise ValueError(f"`{name}` must be True or False; received {value!r}.")
    return bool(value)


def optional_integer(name: str, value: Any) -> int | None:
    return None if value is None else integer(name, value)


def seed(value: Any) -> int:
    return integer("seed", value, 0, 2**32 - 1)


def choice(name: str, value: Any, choices: tuple[str | None, ...]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"`{name}` must be one of {list(choices)}; received {value!r:.80}.")


def slot(name: str, value: Any, kind: type, names: Mapping[str, Callable[[], _Slot]]) -> _Slot:
    """The object for a slot that takes a name, an instance of `kind` or its serialised form."""
    if isinstance(value, str) and value in names:
        return names[value]()
    if isinstance(value, dict) and "class_name" in value:
        value = keras.saving.deserialize_keras_object(value)
    if isinstance(value, type) and issubclass(value, kind):
        raise ValueError(f"`{name}` takes an instance, not a class. Pass {value.__name__}().")
    if not isinstance(value, kind):
        raise ValueError(
            f"`{name}` must be one of {list(names)} or an instance from "
            f"keras_rbm.{kind.__module__.split('.')[1]}; received {value!r}."
        )
    found = cast(_Slot, value)
    found.require_config()
    return found


def _range(least: float, most: float) -> str:
    return f"of at least {least}" if most == math.inf else f"from {least} to {most}"
