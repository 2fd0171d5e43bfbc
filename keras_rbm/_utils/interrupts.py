"""Ctrl-C that is never lost, and never leaves a model half updated."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Puts Ctrl-C off until the block has ended. A second one acts at once."""
    with _handled(waits=True):
        yield


@contextlib.contextmanager
def remembered() -> Iterator[None]:
    """Raises a swallowed Ctrl-C again, at the next `held` block or at the end of this one.

    A bare `except` in Keras's logging can swallow it, and so can JAX's hook for garbage collection.
    """
    with _handled(waits=False):
        yield


class _Handler:
    def __init__(self, previous: Callable[..., Any], waits: bool) -> None:
        self.previous, self.waits = previous, waits
        self.waiting = self.raised = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.waiting = self.waits and not self.waiting
        if not self.waiting:
            try:
                self.previous(number, frame)
            except KeyboardInterrupt:
                self.raised = True
                raise


@contextlib.contextmanager
def _handled(waits: bool) -> Iterator[None]:
    previous = signal.getsignal(signal.SIGINT)
    if not callable(previous) or threading.current_thread() is not threading.main_thread():
        yield
        return
    if isinstance(previous, _Handler) and previous.raised:
        previous.raised = False
        raise KeyboardInterrupt
    handler = _Handler(previous, waits)
    try:
        signal.signal(signal.SIGINT, handler)
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is handler:  # A callback may have set its own.
            signal.signal(signal.SIGINT, previous)
        if handler.waiting:
            previous(signal.SIGINT, None)
    if handler.raised:
        raise KeyboardInterrupt
