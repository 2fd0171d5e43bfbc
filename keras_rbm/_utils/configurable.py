"""What the objects that fill a model's slots have in common."""

import inspect
import json
from typing import Any, Self

import keras

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Configurable:
    """An object that Keras saves as its constructor's arguments.

    By default each argument is read from the attribute of the same name, as in scikit-learn.
    """

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: self._argument(name) for name in argument_names(type(self))}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The inverse of `get_config`. Keras leaves the arrays and objects in it serialised."""
        return cls(**_restored(config))

    def require_config(self) -> None:
        """Raises if a saved model would lose or change one of the constructor's arguments."""
        try:
            config = self.get_config()
            lost = [name for name in argument_names(type(self)) if name not in config]
        except AttributeError as error:
            lost = [str(error.name)]
        if not lost and type(self).get_config is Configurable.get_config:
            try:
                again = self.from_config(dict(config)).get_config()
            except TypeError as error:
                raise ValueError(
                    f"{type(self).__name__} cannot be rebuilt from the arguments {list(config)}, "
                    "so it could not be loaded. Define `get_config`."
                ) from error
            lost = [name for name in config if repr(again[name]) != repr(config[name])]
        lost = lost or [name for name in config if not _can_be_saved(config[name])]
        if lost:
            raise ValueError(
                f"{type(self).__name__} would not be saved whole: its config lacks or changes the "
                f"argument `{lost[0]}`. Keep it unchanged as `self.{lost[0]}`, or return it from "
                "`get_config`. It must be made of numbers, text, lists, arrays or Keras objects."
            )

    def __repr__(self) -> str:
        try:
            config = self.get_config()
        except AttributeError:
            return super().__repr__()
        arguments = ", ".join(f"{name}={value!r}" for name, value in config.items())
        return f"{type(self).__name__}({arguments})"

    def _argument(self, name: str) -> Any:
        return getattr(self, name)


def _restored(value: Any) -> Any:
    if type(value) is dict:
        if {"class_name", "config"} <= set(value):
            return keras.saving.deserialize_keras_object(value)
        return {name: _restored(each) for name, each in value.items()}
    return type(value)(map(_restored, value)) if type(value) in (list, tuple) else value


def _can_be_saved(value: Any) -> bool:
    try:
        json.dumps(keras.saving.serialize_keras_object(value))
    except TypeError:
        return False
    return True


def argument_names(cls: type) -> list[str]:
    """Those of the constructor, and of the parents' for as long as it passes `**kwargs` on."""
    names: dict[str, None] = {}
    for each in cls.__mro__[:-1]:
        if "__init__" in vars(each):
            _, *parameters = inspect.signature(vars(each)["__init__"]).parameters.values()
            names |= dict.fromkeys(p.name for p in parameters if p.kind in _NAMED)
            if not any(p.kind is inspect.Parameter.VAR_KEYWORD for p in parameters):
                break
    return list(names)
