"""The conditions of `sample(given=…)`, as values to hold and laws to narrow."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_rbm.tables.categories import Categories
from keras_rbm.tables.numbers import Array, Numbers
from keras_rbm.tables.schema import Column, TableSchema

# The field on a level that a condition rules out.
_NEVER = -1e4


class Conditions(NamedTuple):
    """Rows of values to hold, and for other columns the law of the values that are allowed."""

    values: Array
    narrowed: dict[int, Numbers | Categories]

    @classmethod
    def of(cls, schema: TableSchema, given: Any, rows: int, rng: Any) -> "Conditions":
        if not isinstance(given, Mapping):
            raise ValueError(
                '`given` must map columns to values, as in {"sex": "Female"}; received '
                f"{given!r:.60}. To complete rows of your own, pass them as `clamp`."
            )
        known = {str(schema.columns[index].name): index for index in schema.modelled}
        values, narrowed = schema.blank(rows), {}
        for name, wanted in given.items():
            if (index := known.get(str(name))) is None:
                raise ValueError(f"`given` names {name!r}; the modelled columns are {list(known)}.")
            column = schema.columns[index]
            if isinstance(column.law, Numbers) and not isinstance(wanted, slice):
                values[:, index] = _number(column, column.law, wanted)
                continue
            law = _narrowed(column, wanted)
            if not law.counts.any():
                raise ValueError(
                    f"No training row has {name!r} in {wanted!r}. Widen the condition."
                )
            if column.residual:  # The machine has no levels for the column itself.
                shares = law.level_counts / law.counts.sum()
                values[:, index] = law.draw(rng.choice(len(shares), rows, p=shares), rng)
            else:
                narrowed[index] = law
        return cls(values, narrowed)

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


def _read(column: Column, wanted: Any) -> Array:
    x = column.cells.read(pd.Series(wanted, name=column.name).rename_axis("given value"))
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
            f"The condition on {column.name!r} must be one value, or a range as `slice(low, high)`."
        )
    x, (low, high) = _read(column, [wanted]), law.rounded(np.array(law.bounds))
    if not low <= x[0] <= high:
        ends = " to ".join(map(str, column.cells.written(np.array([low, high]))))
        raise ValueError(f"{column.name!r} ran from {ends} in training; `given` has {wanted!r}.")
    if column.cells.read(column.cells.written(x))[0] != x[0] and "float" not in column.cells.dtype:
        raise ValueError(f"Column {column.name!r} cannot hold {wanted!r}. Round it.")
    return float(x[0])


def _narrowed(column: Column, wanted: Any) -> Numbers | Categories:
    law = column.law
    assert law is not None
    if not isinstance(wanted, slice):
        assert isinstance(law, Categories)
        listed = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
        return law.among(_read(column, listed))
    if not law.ordered:
        raise ValueError(f"The categories of {column.name!r} have no order. List those to allow.")
    ends = zip((wanted.start, wanted.stop), (-np.inf, np.inf), strict=True)
    low, high = (side if end is None else _read(column, [end])[0] for end, side in ends)
    if isinstance(law, Numbers):
        return law.within(low, high)
    numbers = np.arange(len(law.counts))
    return law.among(numbers[(low <= numbers) & (numbers <= high)])
