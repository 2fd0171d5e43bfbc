"""Each column's type, from its dtype and its cells."""

import dataclasses
import re
import warnings as python_warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from keras_rbm._utils import warnings
from keras_rbm.tables import relations
from keras_rbm.tables.categories import Categories
from keras_rbm.tables.cells import CellError, Cells, label
from keras_rbm.tables.numbers import Array, Numbers
from keras_rbm.tables.schema import Column, TableSchema

_FEWEST_BINS, _MOST_BINS = 6, 32
# Text is an identifier if it has at least this many values, and this fraction of them differ.
_MANY, _DISTINCT = 10, 0.9
# Serial numbers may span this many times their count, as after a split of the rows. Fewer than
# this many could all differ by chance.
_GAPS, _LONG = 2, 30
_NAME_OF_AN_ID = re.compile(r"(?i:(^|[\W_])(id|key)$|^index$|^Unnamed: \d+$)|[a-z]I[Dd]$")
_DATE = r"\d{4}-\d\d(-\d\d.*)?|\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})\2\d{1,4}([ T].*)?"
_OF_PANDAS = {
    "boolean": "boolean",
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
}
_OTHER_TYPE = "If the column holds categories, give it the type 'category'."


def infer(
    frame: pd.DataFrame, types: Mapping[str, Any], bins: int | None, with_relations: bool
) -> TableSchema:
    """The schema of training rows. `types` and `bins` are those of `Table`."""
    if unknown := [name for name in types if name not in map(str, frame.columns)]:
        raise ValueError(
            f"A type is given for {unknown}, but the table's columns are {list(frame.columns)}."
        )
    bins = bins or int(np.clip(2 * len(frame) ** (1 / 3), _FEWEST_BINS, _MOST_BINS))
    columns = [_column(series, types.get(str(name)), bins) for name, series in frame.items()]
    schema = TableSchema(columns, [], len(frame), frame.attrs.get("dialect"))
    return _related(schema, schema.values(frame), bins) if with_relations else schema


def warn_of_near_twins(name: Any, labels: Any, key: Callable[[str], str], outcome: str) -> None:
    """Warns if two labels have the same `key`, which drops their case or spaces."""
    seen: dict[str, str] = {}
    for each in map(label, labels):
        if (twin := seen.setdefault(key(each), each)) != each:
            warnings.warn(
                f"Column {name!r}: {twin!r} and {each!r} differ only by case or spaces, and "
                f"{outcome}"
            )
            return


def _column(series: pd.Series, given: Any, bins: int) -> Column:
    name, seen = series.name, series.dropna()
    if given == "identifier" or seen.empty:
        return _left_out(series, "identifier" if len(seen) else "empty")
    try:
        distinct = pd.Series(seen.unique())
    except TypeError:
        raise ValueError(
            f"Column {name!r} holds cells such as {seen.iloc[0]!r:.40}, which are not single "
            "values. Split it into columns, or give it the type 'identifier' to leave it out."
        ) from None
    kind = "ordered" if isinstance(given, list) else given or _kind(seen, distinct)
    if kind == "identifier":
        return _left_out(series, kind)
    law: Numbers | Categories
    if kind in ("category", "boolean", "ordered"):
        counts = _counted(seen, kind, given)
        cells = Cells.of(series, "category", categories=counts.index)
        law = Categories.of(counts.to_numpy(), kind == "ordered")
    else:
        form = "number" if kind == "count" else kind
        cells = Cells.of(series, form, _spelling(distinct, form))
        law = Numbers.of(cells.read(seen), bins)
        if kind == "number" and law.step and not law.decimals and law.bounds[0] >= 0:
            kind = "count"
    return Column(name, "constant" if len(distinct) == 1 else kind, cells, law)


def _kind(seen: pd.Series, distinct: pd.Series) -> str:
    if isinstance(seen.dtype, pd.CategoricalDtype):
        return "ordered" if seen.dtype.ordered else "category"
    kind = _OF_PANDAS.get(pd.api.types.infer_dtype(distinct))
    if kind == "number" and len(distinct) == len(seen) >= _MANY and _are_serials(seen):
        return "identifier"
    if kind := kind or _kind_of_text(seen, distinct.astype(str)):
        return kind
    return "identifier" if len(distinct) >= max(_MANY, _DISTINCT * len(seen)) else "category"


def _are_serials(seen: pd.Series) -> bool:
    """Whether distinct numbers are whole, and either fill most of a range or are named as an ID."""
    x = seen.to_numpy(float)
    whole = np.isfinite(x).all() and (x == np.rint(x)).all()
    return bool(
        whole
        and (
            (np.ptp(x) < _GAPS * len(x) and len(x) >= _LONG)
            or _NAME_OF_AN_ID.search(str(seen.name))
        )
    )


def _kind_of_text(seen: pd.Series, distinct: pd.Series) -> str | None:
    """Dates, or measurements, if that is what the text spells."""
    spelling = _spelling(distinct, "date")
    if spelling and _parses(distinct, spelling).mean() >= _DISTINCT:
        return "date"
    numeric = pd.to_numeric(distinct, errors="coerce").notna()
    if numeric.sum() < _MANY or numeric.mean() < _DISTINCT or distinct.str.match(r"0\d").any():
        return None
    if not numeric.all():
        wrong = pd.to_numeric(seen, errors="coerce").isna()
        remedy = f"Correct it, or make it a missing value. {_OTHER_TYPE}"
        raise CellError(seen, wrong, "is not a number, though most of the column is", remedy)
    return "number" if distinct.str.contains(".", regex=False).any() else None


def _spelling(distinct: pd.Series, form: str) -> str:
    held = pd.api.types.infer_dtype(distinct)
    if held != "string" or form == "duration":
        return "date" if held == "date" else ""
    if form == "number":
        decimals = distinct.str.strip().str.partition(".")[2].str.len().max()
        return ".12g" if distinct.str.contains("[eE]").any() else f".{decimals}f"
    examples = distinct[distinct.str.fullmatch(_DATE)].sort_values().iloc[:3]
    with python_warnings.catch_warnings(action="ignore"):  # pandas warns of the order that fails.
        found = [guess_datetime_format(x, first) for first in (False, True) for x in examples]
    formats = list(dict.fromkeys(filter(None, found)))
    return max(formats, key=lambda each: _parses(distinct, each).sum(), default="")


def _parses(texts: pd.Series, spelling: str) -> pd.Series:
    return pd.to_datetime(texts, errors="coerce", format=spelling, utc=True).notna()


def _counted(seen: pd.Series, kind: str, given: Any) -> pd.Series:
    """The rows of each category: in their order if they have one, else from the commonest."""
    counts = seen.value_counts(sort=False)
    counts = counts[counts > 0]
    labels = np.array(list(map(label, counts.index)))
    # Cells such as 3 and "3" are one category. Sorting by label makes the rows' order irrelevant.
    labels, first, merged = np.unique(labels, return_index=True, return_inverse=True)
    counts = pd.Series(np.bincount(merged, counts.to_numpy(int)), counts.index[first])
    outcome = "count as two categories. Spell them alike to join them."
    warn_of_near_twins(seen.name, labels, lambda x: "".join(x.split()).casefold(), outcome)
    if isinstance(given, list):
        if (unlisted := ~seen.astype(object).map(label).isin(given)).any():
            raise CellError(seen, unlisted, f"is not among {given!s:.200}", "Add it to that list.")
        return counts.iloc[np.argsort([given.index(each) for each in labels])]
    if kind == "ordered":
        return counts.sort_index()
    return counts.sort_values(ascending=False, kind="stable")


def _left_out(series: pd.Series, kind: str) -> Column:
    last = int(series.max()) if kind == "identifier" and series.dtype.kind in "iuf" else None
    return Column(series.name, kind, Cells.of(series, "number"), None, last=last)


def _related(schema: TableSchema, values: Array, bins: int) -> TableSchema:
    """The schema with its groups, and with a law for each dependent column's residual."""
    laws = {i: own.law for i, own in enumerate(schema.columns) if isinstance(own.law, Numbers)}
    inputs = [index for index, law in laws.items() if len(law.level_counts) > 2]
    # A column with few values, or mostly one, loses nothing by its levels.
    outputs = [
        index
        for index, law in laws.items()
        if len(law.counts) > len(law.level_counts) and law.counts.max() < law.counts.sum() / 4
    ]
    groups = relations.find(values, np.array(inputs, int), np.array(outputs, int))
    columns = list(schema.columns)
    for group in groups:
        residuals = group.residuals(group.scores(values))
        for index, own in zip(
            *(x[group.dependent] for x in (group.columns, residuals.T)), strict=True
        ):
            residual = Numbers.of(own, bins, on_grid=False)
            columns[index] = dataclasses.replace(columns[index], residual=residual)
    return dataclasses.replace(schema, columns=columns, groups=groups)
