"""Each column's type, from its dtype and its cells."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from keras_rbm._utils import warnings
from keras_rbm.tables import dates, relations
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
_OF_PANDAS = {
    "boolean": "boolean",
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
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
        distinct = pd.Series(seen.unique(), dtype=object if seen.dtype == object else None)
    except TypeError:
        raise ValueError(
            f"Column {name!r} holds cells such as {seen.iloc[0]!r:.40}, which are not single "
            "values. Split it into columns, or give it the type 'identifier' to leave it out."
        ) from None
    kind = "ordered" if isinstance(given, list) else given or _kind(seen, distinct)
    spelling, kind = (kind, "date") if "%" in kind else ("", kind)
    if kind == "identifier":
        return _left_out(series, kind)
    law: Numbers | Categories
    if kind in ("category", "boolean", "ordered"):
        counts = _counted(seen, kind, given)
        cells = Cells.of(series, "category", categories=counts.index)
        law = Categories.of(counts.to_numpy(), kind == "ordered")
    else:
        form = "number" if kind == "count" else kind
        cells = Cells.of(series, form, spelling or _spelling(name, distinct, form))
        law = Numbers.of(x := cells.read(seen), bins)
        _warn_of_far_values(seen, x, law)
        if kind == "number" and law.step and not law.decimals and law.bounds[0] >= 0:
            kind = "count"
    return Column(name, "constant" if len(distinct) == 1 else kind, cells, law)


def _kind(seen: pd.Series, distinct: pd.Series) -> str:
    if isinstance(seen.dtype, pd.CategoricalDtype):
        return "ordered" if seen.dtype.ordered else "category"
    kind = _OF_PANDAS.get(pd.api.types.infer_dtype(distinct))
    if kind == "number":
        return _kind_of_numbers(seen, distinct.to_numpy(float))
    if kind := kind or _kind_of_text(seen, distinct.astype(str)):
        return kind
    return "identifier" if len(distinct) >= max(_MANY, _DISTINCT * len(seen)) else "category"


def _kind_of_numbers(seen: pd.Series, distinct: Array) -> str:
    """Whole numbers may be serial numbers, keys into another table, or dates such as 20210405."""
    if len(distinct) < _MANY or not np.isfinite(distinct).all() or (distinct % 1).any():
        return "number"
    is_modern = distinct.min() > 1900_00_00 and distinct.max() < 2100_00_00
    if (
        is_modern
        and dates.parsed(pd.Series(distinct).map("{:.0f}".format), dates.COMPACT).notna().all()
    ):
        return "date"
    all_differ = len(distinct) == len(seen)
    if _NAME_OF_AN_ID.search(str(seen.name)):
        return "identifier" if all_differ else "category"
    is_a_run = np.ptp(distinct) < _GAPS * len(distinct) and len(distinct) >= _LONG
    return "identifier" if all_differ and is_a_run else "number"


def _kind_of_text(seen: pd.Series, distinct: pd.Series) -> str | None:
    """Dates, or measurements, if that is what the text spells."""
    formats = dates.formats(distinct)
    if formats and dates.parsed(distinct, formats[0]).notna().mean() >= _DISTINCT:
        return "date"
    numeric = pd.to_numeric(distinct, errors="coerce").notna()
    if numeric.sum() < _MANY or numeric.mean() < _DISTINCT or distinct.str.match(r"0\d").any():
        return None
    if not numeric.all():
        wrong = pd.to_numeric(seen, errors="coerce").isna()
        remedy = f"Correct it, or make it a missing value. {_OTHER_TYPE}"
        raise CellError(seen, wrong, "is not a number, though most of the column is", remedy)
    return "number" if distinct.str.contains(".", regex=False).any() else None


def _spelling(name: Any, distinct: pd.Series, form: str) -> str:
    """As in `Cells`."""
    held = pd.api.types.infer_dtype(distinct)
    if (
        form == "date"
        and held in ("string", "integer", "floating")
        and distinct.map(label).str.fullmatch(r"\d{8}").all()
    ):
        return dates.COMPACT
    if held != "string" or form == "duration":
        is_native = distinct.dtype.kind in "iuf"
        return (
            ""
            if is_native
            else {"date": "date", "decimal": "Decimal", "integer": "int"}.get(held, "")
        )
    if form == "number":
        decimals = distinct.str.strip().str.partition(".")[2].str.len().max()
        return ".12g" if distinct.str.contains("[eE]").any() else f".{decimals}f"
    first, *others = dates.formats(distinct) or [""]
    if others and not dates.parsed(distinct, first).equals(dates.parsed(distinct, others[0])):
        warnings.warn(
            f"Column {name!r}: its dates are read as {first!r}, but fit {others[0]!r} too. To "
            "choose, give the format as the column's type."
        )
    return first


def _warn_of_far_values(seen: pd.Series, x: Array, law: Numbers) -> None:
    low, high = law.usual + np.array([-law.step, law.step]) / 2
    if (far := ((x < low) | (x > high)) & (x != 0)).any():
        warnings.warn(
            f"Column {seen.name!r}: {far.sum()} of its cells, such as {seen[far].iloc[0]}, stand "
            "far apart from the rest. They count in no best guess, and rare ones are never drawn. "
            "If they are slips or mean 'unknown', make them missing values."
        )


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
        if not isinstance(seen.dtype, pd.CategoricalDtype) and str in set(map(type, counts.index)):
            raise ValueError(
                f"Column {seen.name!r} is text, which has no order of its own. As its type, list "
                f"its categories from the lowest; they include {labels[:10].tolist()}."
            )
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
            residual = Numbers.of(relations.typical(own), bins, on_grid=False)
            columns[index] = dataclasses.replace(columns[index], residual=residual)
    return dataclasses.replace(schema, columns=columns, groups=groups)
