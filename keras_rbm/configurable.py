"""What the objects that fill a model's slots have in common."""

from typing import Any, Self


class Configurable:
    """An object that Keras saves as its constructor's arguments, by default its attributes."""

    def get_config(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_config().items())
        return f"{type(self).__name__}({arguments})"
