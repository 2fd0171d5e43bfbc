"""Loops and branches that suit the device.

An accelerator runs a loop of known length by itself. For any other loop, and for a branch, it has
to send the condition to the host and wait. There it is cheaper to do needless work than to ask.
"""

import functools
from collections.abc import Callable
from typing import TypeVar, cast

import keras
from keras import ops

from keras_rbm.backend.tensors import Tensor

_Carried = TypeVar("_Carried")


@functools.cache
def on_accelerator() -> bool:
    return not all(name.startswith("cpu") for name in keras.distribution.list_devices())


def repeat(
    count: Tensor, body: Callable[[Tensor, _Carried], _Carried], carried: _Carried, block: int = 25
) -> _Carried:
    """`fori_loop` from 0, for a count that is an input of the program.

    An accelerator runs whole blocks of this many turns, and asks the host only between them.
    """
    done = 0
    if on_accelerator() and block > 1:

        def whole(index: Tensor, carried: _Carried) -> _Carried:
            def turn(place: Tensor, carried: _Carried) -> _Carried:
                return body(index * block + place, carried)

            return cast(_Carried, ops.fori_loop(0, block, turn, carried))

        carried = ops.fori_loop(0, count // block, whole, carried)
        done = count // block * block
    return cast(_Carried, ops.fori_loop(done, count, body, carried))


def converge(
    most: int,
    moving: Callable[[_Carried], Tensor],
    body: Callable[[_Carried], _Carried],
    carried: _Carried,
) -> _Carried:
    """Applies `body` up to `most` times. Once nothing is `moving`, it must change nothing."""
    if on_accelerator():
        carried = ops.fori_loop(0, most, lambda _, carried: body(carried), carried)
    else:
        (carried,) = ops.while_loop(moving, lambda carried: (body(carried),), (carried,), most)
    return carried


def skippable(needed: Tensor, work: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
    """`work()`, which must equal `otherwise` where it is not `needed`."""
    return work() if on_accelerator() else ops.cond(needed, work, lambda: otherwise)
