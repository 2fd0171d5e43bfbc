"""Steps that assign to variables, under each backend's calling convention.

On TensorFlow, Keras's steps take `(data,)` and return logs. On JAX they take `(state, data)`, where
`state` holds the values of some groups of variables, and return `(logs, state)`.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import keras

from keras_rbm.backend.tensors import IS_JAX, Logs, Tensor, Variable

Groups: TypeAlias = Sequence[Sequence[Variable]]


def serve(step: Callable[[Any], Any], groups: Groups, *arguments: Any) -> Any:
    """Answers a call in Keras's convention with a step that assigns to variables."""
    if not IS_JAX:
        return step(*arguments)
    state, data = arguments
    with keras.StatelessScope(_paired(groups, state), collect_losses=True) as scope:
        result = step(data)
    return result, tuple(list(map(scope.get_current_value, group)) for group in groups)


def call(step: Callable[..., Any], groups: Groups, data: Any) -> Logs:
    """The inverse of `serve`: calls a step in Keras's convention, and assigns what it returns."""
    if not IS_JAX:
        return dict(step(data))
    logs, state = step(values(groups), data)
    assign(groups, state)
    return dict(logs)


def values(groups: Groups) -> tuple[list[Tensor], ...]:
    return tuple([variable.value for variable in group] for group in groups)


def assign(groups: Groups, state: Sequence[Sequence[Tensor]]) -> None:
    for variable, value in _paired(groups, state):
        variable.assign(value)


def _paired(groups: Groups, state: Sequence[Sequence[Tensor]]) -> list[tuple[Variable, Tensor]]:
    pairs = zip(groups, state, strict=True)
    return [pair for group, own in pairs for pair in zip(group, own, strict=True)]
