"""Which of a class's hooks a user has replaced."""

from collections.abc import Iterable
from typing import Any


def overrides(instance: Any, base: type, names: Iterable[str]) -> bool:
    """Whether a subclass, or the instance itself, has its own version of any of these methods."""
    return any(
        getattr(getattr(instance, name), "__func__", None) is not getattr(base, name)
        for name in names
    )
