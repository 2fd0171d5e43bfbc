"""Getting data ready while the last of it is in use."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, TypeVar

_Item = TypeVar("_Item")
# In a worker process, the sequence that it reads.
_inherited: list[Any] = []


def one_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """The items, none of which is None. A thread gets the next one while the last is used."""
    with ThreadPoolExecutor(1) as thread:
        ready = next(items, None)
        while ready is not None:
            coming = thread.submit(next, items, None)
            yield ready
            ready = coming.result()


def items(
    sequence: Any, indices: Iterable[int], workers: int, processes: bool, most: int
) -> Iterator[Any]:
    """`sequence[index]` for each index in turn, with up to `most` fetched ahead by workers."""
    pool: Executor
    if processes:
        pool = ProcessPoolExecutor(workers, initializer=_inherit, initargs=(sequence,))
    else:
        pool = ThreadPoolExecutor(workers)
    get = _inherited_item if processes else sequence.__getitem__
    coming = (pool.submit(get, index) for index in indices)
    try:
        queue: collections.deque[Future[Any]] = collections.deque(itertools.islice(coming, most))
        for future in coming:
            queue.append(future)
            yield queue.popleft().result()
        yield from (future.result() for future in queue)
    finally:
        pool.shutdown(cancel_futures=True)


def _inherit(sequence: Any) -> None:
    _inherited.append(sequence)


def _inherited_item(index: int) -> Any:
    return _inherited[0][index]
