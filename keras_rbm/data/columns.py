"""The names of a table's columns, and matching them to those that a model was trained on."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_rbm._utils import warnings
from keras_rbm.data import checks

Names: TypeAlias = tuple[str, ...] | None
_MOST_LISTED = 10


def names(x: Any) -> Names:
    """Those of a DataFrame, as text. The labels 0, 1, 2, … that pandas gives are no names."""
    attribute = "column_names" if hasattr(type(x), "column_names") else "columns"  # Arrow's tables.
    found = tuple(map(str, getattr(x, attribute, ())))
    return None if found == tuple(map(str, range(len(found)))) else found


def matched(x: Any, known: Names) -> Any:
    """`x` as an array, with its columns in the known order if they have the known names."""
    array, given = checks.as_array(x), names(x)
    if not (given and known) or given == known or len(given) != len(known):
        return array
    if order := _places(known, given):
        return array[:, order]
    theirs, ours = zip(*((a, b) for a, b in zip(given, known, strict=True) if a != b), strict=True)
    warnings.warn(
        f"The data has the columns {list(theirs[:_MOST_LISTED])} where the model was trained on "
        f"{list(ours[:_MOST_LISTED])}, so all columns count by position. Rename them to match by "
        "name, or pass `x.to_numpy()` if the positions are right."
    )
    return array


def restored(rows: NDArray[Any], known: Names, given: Names, widths: NDArray[Any]) -> NDArray[Any]:
    """The inverse of `matched`, for results. In flat rows a column may take up `widths` entries."""
    if not (given and known and given != known and (order := _places(given, known))):
        return rows
    if rows.shape[1] == len(order):
        return rows[:, order]
    entries = np.split(np.arange(rows.shape[1]), np.cumsum(widths)[:-1])
    return rows[:, np.concatenate([entries[column] for column in order])]


def listed(chosen: Sequence[int] | NDArray[Any], known: Names) -> str:
    """Columns as a message names them."""
    shown = ", ".join(repr(known[each]) if known else str(each) for each in chosen[:_MOST_LISTED])
    more = f" and {len(chosen) - _MOST_LISTED} more" * (len(chosen) > _MOST_LISTED)
    return f"Column{'s' * (len(chosen) > 1)} {shown}{more}"


def _places(wanted: Sequence[str], found: Sequence[str]) -> list[int]:
    """Where each name is found; nothing unless both have the same names, each of them once."""
    place = {name: index for index, name in enumerate(found)}
    same = len(place) == len(wanted) and place.keys() == set(wanted)
    return [place[name] for name in wanted] if same else []
