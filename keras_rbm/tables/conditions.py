"""The conditions of `sample(given=…)`, as values to hold and laws to narrow."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_rbm.tables.categories import Categories
from keras_rbm.tables.cells import label
from keras_rbm.tables.numbers import Array, Numbers
from keras_rbm.tables.schema import Column, TableSchema

# The field on a level that a condition rules out.
_NEVER = -1e4


class Conditions(NamedTuple):
    """The conditions, by the numbers of their columns.

    Attributes:
        values: Rows of values to hold.
        narrowed: For columns that the machine draws, the law of the values that are allowed.
        ranges: For columns that relations set, the range outside which a row is rejected.
    """

    values: Array
    narrowed: dict[int, Numbers | Categories]
    ranges: dict[int, tuple[float, float]]

    @classmethod
    def of(cls, schema: TableSchema, given: Any, rows: int, rng: Any) -> "Conditions":
        wanted, found = _by_number(schema, given), cls(schema.blank(rows), {}, {})
        groups = (group.columns.tolist() for group in schema.groups)
        tied = [
            j
            for own in groups
            for j in own
            if any(schema.columns[k].residual for k in wanted.keys() & own)
        ]
        for index, condition in wanted.items():
            column = schema.columns[index]
            if isinstance(column.law, Numbers) and not isinstance(condition, slice):
                found.values[:, index] = _number(column, column.law, condition)
                continue
            law = _narrowed(column, condition)
            if index not in tied:
                found.narrowed[index] = law
            elif len(wanted) > 1:
                found.ranges[index] = _ends(column, condition)
            else:  # With no other condition, the column follows its own histogram.
                shares = law.level_counts / law.counts.sum()
                found.values[:, index] = law.draw(rng.choice(len(shares), rows, p=shares), rng)
        return found

    def accepted(self, values: Array) -> Array:
        """The rows that lie in the `ranges`."""
        for index, (low, high) in self.ranges.items():
            values = values[(low <= values[:, index]) & (values[:, index] <= high)]
        return values

    def for_machine(self, schema: TableSchema) -> tuple[Array, Array]:
        """The levels to hold, and a field that gives each level the odds of being allowed."""
        levels, fields = schema.levels(self.values), []
        for unit, index in enumerate(schema.in_machine):
            law = schema.modelled[index]
            kept = self.narrowed.get(index, law).level_counts / law.level_counts
            if index in self.narrowed:
                certain = np.count_nonzero(kept) == 1
                levels[:, unit], kept = (kept.argmax(), 0 * kept + 1) if certain else (np.nan, kept)
            fields.append(np.log(kept, out=np.full(len(kept), _NEVER), where=kept > 0))
        return levels, np.concatenate(fields)


def _by_number(schema: TableSchema, given: Any) -> dict[int, Any]:
    if not isinstance(given, Mapping):
        raise ValueError(
            '`given` must map columns to values, as in {"sex": "Female"}; received '
            f"{given!r:.60}. To complete rows of your own, pass them as `clamp`."
        )
    known = {str(schema.columns[index].name): index for index in schema.modelled}
    if unknown := [name for name in given if str(name) not in known]:
        raise ValueError(
            f"A condition names {unknown[0]!r}; the modelled columns are {list(known)}."
        )
    return {known[str(name)]: condition for name, condition in given.items()}


def _read(column: Column, wanted: Any) -> Array:
    cells = column.cells
    if cells.form == "date" and all(re.match(r"\d{4}-\d\d-\d\d$", str(x)) for x in wanted):
        cells = dataclasses.replace(cells, spelling="")  # ISO's order suits any column.
    x = cells.read(pd.Series(wanted, name=column.name).rename_axis("given value"))
    if np.isnan(x).any():
        raise ValueError(f"`given` has a missing value for {column.name!r}. Leave that column out.")
    if column.cells.form == "category" and (new := x == len(column.cells.categories)).any():
        raise ValueError(
            f"No training row has {wanted[new.argmax()]!r} in {column.name!r}. Its categories "
            f"include {column.cells.categories[:10]}."
        )
    return x


def _number(column: Column, law: Numbers, wanted: Any) -> float:
    if pd.api.types.is_list_like(wanted):
        raise ValueError(
            f"The condition on {column.name!r} must be one value or one range, not a list."
        )
    x, (low, high) = _read(column, [wanted]), law.rounded(np.array(law.bounds))
    if not low <= x[0] <= high:
        ends = " to ".join(map(str, column.cells.written(np.array([low, high]))))
        raise ValueError(
            f"{column.name!r} ran from {ends} in training; the condition has {wanted!r}."
        )
    if column.cells.read(column.cells.written(x))[0] != x[0] and "float" not in column.cells.dtype:
        raise ValueError(f"Column {column.name!r} cannot hold {wanted!r}. Round it.")
    return float(x[0])


def _narrowed(column: Column, wanted: Any) -> Numbers | Categories:
    law = column.law
    assert law is not None
    if not isinstance(wanted, slice):
        assert isinstance(law, Categories)
        listed = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
        law, asked = law.among(_read(column, listed)), f"in {listed}"
    elif not law.ordered:
        raise ValueError(f"The categories of {column.name!r} have no order. List those to allow.")
    else:
        (low, high), asked = _ends(column, wanted), f"from {wanted.start} up to {wanted.stop}"
        numbers = np.arange(len(law.counts))
        inside = numbers[(low <= numbers) & (numbers <= high)]
        law = law.within(low, high) if isinstance(law, Numbers) else law.among(inside)
    if not law.counts.any():
        raise ValueError(f"No training row has {column.name!r} {asked}. Widen the condition.")
    return law


def _ends(column: Column, wanted: slice) -> tuple[float, float]:
    declared = list(map(label, column.cells.declared or ()))
    seen = list(map(label, column.cells.categories))

    def place(end: Any) -> float:
        if label(end) in declared and label(end) not in seen:  # It lies between two that have rows.
            return sum(each in seen for each in declared[: declared.index(label(end))]) - 0.5
        return float(_read(column, [end])[0])

    low = -np.inf if wanted.start is None else place(wanted.start)
    high = np.inf if wanted.stop is None else place(wanted.stop)
    if low > high:
        raise ValueError(f"The range of {column.name!r} runs backwards. Put {wanted.stop} first.")
    return low, high
