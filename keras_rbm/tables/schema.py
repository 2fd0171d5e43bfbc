"""What a model knows of its table, and the way from a DataFrame to the machine's levels.

On the way a table is a matrix of *values*: floats with a column for each of the table's.
"""

import dataclasses
import functools
import json
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_rbm._utils import warnings
from keras_rbm.tables.categories import Categories
from keras_rbm.tables.cells import Cells
from keras_rbm.tables.numbers import Array, Numbers
from keras_rbm.tables.relations import Group

_VERSION = 1
# The machine is told a missing number if relations leave less than this fraction of its variance.
_IMPLIED = 0.1
# More new categories than this many, and than this fraction of the cells, suggest a new spelling.
_MANY_NEW = 4, 0.3


@dataclasses.dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes:
        name: Its label in the DataFrame.
        kind: Its type, as users see it.
        cells: How it holds its values.
        law: That of its values, unless it is left out.
        residual: That of its residual, if it depends on other columns.
        last: The greatest value of an identifier that is a number.
    """

    name: Any
    kind: str
    cells: Cells
    law: Numbers | Categories | None
    residual: Numbers | None = None
    last: int | None = None


@dataclasses.dataclass(frozen=True)
class TableSchema:
    """The columns, the groups that relations make of them, and the number of training rows.

    `dialect` is that of the text file from which those rows came, if they did.
    """

    columns: list[Column]
    groups: list[Group]
    rows: int
    dialect: dict[str, Any] | None = None

    @functools.cached_property
    def modelled(self) -> dict[int, Numbers | Categories]:
        """By the number of each column that is not left out, the law that has its levels."""
        return {i: own.residual or own.law for i, own in enumerate(self.columns) if own.law}

    @functools.cached_property
    def in_machine(self) -> list[int]:
        """The numbers of the columns that have more than one level, and so a visible unit."""
        return [index for index, law in self.modelled.items() if len(law.level_counts) > 1]

    @property
    def laws(self) -> list[Numbers | Categories]:
        """That of each visible unit."""
        return [self.modelled[index] for index in self.in_machine]

    def numbers(self, index: int) -> Numbers:
        """The law of the values of a column of numbers."""
        law = self.columns[index].law
        assert isinstance(law, Numbers)
        return law

    def places(self, frame: pd.DataFrame) -> dict[int, int]:
        """Where the frame has each modelled column. Any others pass through untouched."""
        found = {str(name): place for place, name in enumerate(frame.columns)}
        names = {index: str(self.columns[index].name) for index in self.modelled}
        if lacking := [name for name in names.values() if name not in found]:
            raise ValueError(
                f"The table lacks the columns {lacking!s:.200}; it has {list(found)!s:.200}. Name "
                "them as in training, or add them with missing values."
            )
        return {index: found[name] for index, name in names.items()}

    def values(self, frame: pd.DataFrame) -> Array:
        values = self.blank(len(frame))
        for index, place in self.places(frame).items():
            cells, series = self.columns[index].cells, frame.iloc[:, place]
            values[:, index] = cells.read(series)
            new = (values[:, index] == len(cells.categories)) & (cells.form == "category")
            if new.sum() > max(_MANY_NEW[0], _MANY_NEW[1] * series.count()):
                warnings.warn(
                    f"Column {series.name!r}: {new.sum()} cells, such as "
                    f"{series.iloc[int(new.argmax())]!r:.40}, have categories that training "
                    f"lacked, so they tell the model nothing. Spell them as in training, as in "
                    f"{cells.categories[:3]}, or train again."
                )
        return values

    def blank(self, rows: int) -> Array:
        return np.full((rows, len(self.columns)), np.nan, order="F")

    def with_residuals(self, values: Array) -> Array:
        """The values, with each dependent column's residual in its place."""
        found = values.copy("F") if self.groups else values
        for group in self.groups:
            residuals = group.residuals(group.scores(values))
            found[:, group.columns[group.dependent]] = residuals[:, group.dependent]
        return found

    def levels(self, values: Array, implied: bool = True) -> Array:
        """The machine's rows. With `implied` they have the numbers that relations nearly fix."""
        own = self.with_residuals(values)
        for index, rows, x in self._implied(values) if implied else ():
            own[rows, index] = x
        levels = np.empty((len(values), len(self.in_machine)), "float32")
        for unit, index in enumerate(self.in_machine):
            levels[:, unit] = self.modelled[index].levels(own[:, index])
        return levels

    def moments(self, group: Group, place: int, shares: Array | None = None) -> Array:
        """Those of a member's residual, given its levels' probabilities or else over all rows."""
        law = self.modelled[group.columns[place]]
        assert isinstance(law, Numbers)
        shares = law.shares if shares is None else shares
        if group.dependent[place]:
            return law.moments(shares)
        return law.moments(shares, functools.partial(group.score, place))

    def overall_moments(self, group: Group) -> Array:
        return np.array([self.moments(group, place) for place in range(len(group.columns))]).T

    def to_json(self) -> str:
        fields = {"version": _VERSION, **dataclasses.asdict(self)}
        return json.dumps(fields, default=_listed, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        if (version := fields.pop("version")) > _VERSION:
            raise ValueError(
                f"The table's schema has format {version}, and this release reads up to "
                f"{_VERSION}. Upgrade keras_rbm."
            )
        columns = [_column(own) for own in fields["columns"]]
        groups = [_of_arrays(Group, own) for own in fields["groups"]]
        return cls(**fields | {"columns": columns, "groups": groups})

    def _implied(self, values: Array) -> Iterator[tuple[int, Array, Array]]:
        for group in self.groups:
            means, variances = self.overall_moments(group)
            scores, left = group.solve(given := group.scores(values), means, variances)
            for place in np.flatnonzero(~group.dependent).tolist():
                rows = np.isnan(given[:, place]) & (left[:, place] < _IMPLIED * variances[place])
                yield group.columns[place], rows, group.value(place, scores[rows, place])


def checked(x: Any) -> pd.DataFrame:
    if not isinstance(x, pd.DataFrame):
        raise ValueError(
            f"A table's rows must be a pandas DataFrame; received a {type(x).__name__}. Pass "
            "`pandas.DataFrame(x)`, or `frame.iloc[[i]]` for a single row."
        )
    if not all(x.shape):
        raise ValueError(f"Expected a table with rows and columns; received the shape {x.shape}.")
    if (twice := x.columns.map(str).duplicated()).any():
        raise ValueError(f"Two columns are named {x.columns[twice][0]!r}. Rename or drop one.")
    return x


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _column(fields: dict[str, Any]) -> Column:
    cells, name = Cells(**fields["cells"]), fields["name"]
    parts = {
        "name": tuple(name) if isinstance(name, list) else name,
        "cells": cells,
        "law": _of_arrays(Categories if cells.form == "category" else Numbers, fields["law"]),
        "residual": _of_arrays(Numbers, fields["residual"]),
    }
    return Column(**fields | parts)


def _of_arrays(kind: type, fields: dict[str, Any] | None) -> Any:
    if fields is None:
        return None
    return kind(**{k: np.array(v) if isinstance(v, list) else v for k, v in fields.items()})
