"""From the text of a file's cells to columns of numbers, text and missing values."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from keras_rbm._utils import warnings
from keras_rbm.tables import inference
from keras_rbm.tables.cells import CellError
from keras_rbm.tables.dialects import Dialect

#: Unless others are given, these words mean "missing" in a column of numbers.
USUAL_WORDS = ("NA", "N/A", "NaN", "nan", "NULL", "null")
_SUSPECTS = re.compile(r"\?|#[A-Z/0]+[!?]?|" + "|".join(USUAL_WORDS))
# A leading zero, more digits than a float holds, or a telephone number's form makes a code.
_CODE = r"0[0-9]+|[0-9]{16,}|\+[0-9]{8,}"
_IN_OTHER_MARKS = r"[-+]?[$€£]?\s?(?:\d{1,3}(?:[,.'\s]\d{3})+|\d+)(?:[.,]\d+)?\s?[%€]?"
# More different words than this among numbers make a column text, unless they are this rare.
_FEW_WORDS, _RARE = 5, 0.05


def typed(texts: pd.DataFrame, dialect: Dialect, as_text: Collection[str]) -> pd.DataFrame:
    """The columns of a file's cells. Its `attrs["missing"]` counts each word that meant that."""
    cells = {name: _stripped(series) for name, series in texts.items()}
    words = dialect.missing
    marks = ["", *(USUAL_WORDS if words is None else words)]
    # pandas writes the code −999 as −999.0 among other numbers.
    codes = [word for word in marks if re.fullmatch(r"-?\d+", word)]
    marks += [f"{code}{dialect.decimal}{'0' * zeros}" for code in codes for zeros in range(1, 7)]
    numeric = [
        name
        for name, series in cells.items()
        if name not in as_text and _holds_numbers(series, marks, dialect)
    ]
    in_text = marks
    if words is None:
        # A file that leaves no cell empty has shown, among its numbers, its own word for that.
        shown = {word for name in numeric for word in cells[name].cat.categories if word in marks}
        has_empty = any("" in own.cat.categories and own.nunique() > 1 for own in cells.values())
        in_text = [""] if has_empty else ["", *shown]
    columns, counts = {}, dict.fromkeys(marks, 0)
    for name, series in cells.items():
        missing = series.isin(marks if name in numeric else in_text)
        for word, count in series[missing].astype(object).value_counts().items():
            counts[str(word)] += count
        known = series.mask(missing).cat.remove_unused_categories()
        columns[name] = _numbers(known, dialect) if name in numeric else _texts(known)
        if name not in numeric:
            _warn_of_labels(texts[name][~missing], suspects=words is None)
    frame = pd.DataFrame(columns)
    frame.attrs["missing"] = {word: count for word, count in counts.items() if count}
    return frame


def decimals(texts: pd.Series, dialect: Dialect) -> int | None:
    """Those of a column's numbers, if they all have equally many."""
    cells = _distinct(_stripped(texts))
    cells = cells[cells.str.fullmatch(dialect.number)]
    counts = {len(cell.partition(dialect.decimal)[2]) for cell in cells}
    return counts.pop() if len(counts) == 1 and not cells.str.contains("[eE]").any() else None


def _stripped(series: pd.Series) -> pd.Series:
    """As categories, so that each distinct text is handled once."""
    codes, found = pd.factorize(series)
    merged, distinct = pd.factorize(pd.Index([text.strip() for text in found], object))
    return pd.Series(
        pd.Categorical.from_codes(merged[codes], distinct), series.index, name=series.name
    )


def _distinct(series: pd.Series) -> pd.Series:
    return pd.Series(series.cat.categories, dtype=object)


def _holds_numbers(series: pd.Series, marks: list[str], dialect: Dialect) -> bool:
    """It raises for a column that is numbers but for some cells."""
    cells = _distinct(series)
    cells = cells[~cells.isin(marks)]
    if cells.empty or cells.str.fullmatch(_CODE).any():
        return False
    if (number := cells.str.fullmatch(dialect.number).astype(bool)).all():
        return True
    other = ~number & cells.str.fullmatch(_IN_OTHER_MARKS).astype(bool)
    words = (~number & ~other).sum()
    if words >= len(cells) - words or words > max(_FEW_WORDS, _RARE * len(cells)):
        return False
    wrong = series.isin(cells[other if other.any() else ~number])
    remedy = _remedy(series[wrong].iloc[0], bool(other.any()), dialect)
    as_categories = f"If the column holds categories, pass --type {f'{series.name}=category'!r}."
    raise CellError(series, wrong, "is not a number", f"{remedy} {as_categories}")


def _remedy(cell: str, is_a_number: bool, dialect: Dialect) -> str:
    if not is_a_number:
        return (
            f"Correct it; if it means 'missing', pass --missing {cell!r}; if it is the header "
            "below a title, pass --skip-rows."
        )
    if re.search("[$€£%]", cell):
        return "Save the column as plain numbers, without that sign."
    now = f"Numbers are read with the decimal mark {dialect.decimal!r}."
    marks = re.findall(r"[^\d+-]", cell)
    if len(set(marks)) > 1:
        return f"{now} Pass --thousands {marks[0]!r} --decimal {marks[-1]!r}."
    return f"{now} Pass --decimal {marks[0]!r} or --thousands {marks[0]!r}, whichever it is."


def _numbers(known: pd.Series, dialect: Dialect) -> pd.Series:
    values = np.array([*map(dialect.parsed, known.cat.categories), np.nan])[known.cat.codes]
    dotted = _distinct(known)[_distinct(known).str.len() > 3]
    could_be_thousands = len(dotted) and dotted.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").all()
    if could_be_thousands and (dialect.separator, dialect.decimal) == (";", "."):
        warnings.warn(
            f"Column {known.name!r}: the dot in {dotted.iloc[0]} is read as a decimal mark. If it "
            "marks thousands, pass --thousands . --decimal ,"
        )
    whole = np.isfinite(values).all() and _distinct(known).str.fullmatch(r"[-+]?\d+").all()
    return pd.Series(values.astype("int64") if whole else values, known.index)


def _texts(known: pd.Series) -> pd.Series:
    """In pandas's default dtype for text."""
    return pd.Series(known.to_numpy(object), known.index)


def _warn_of_labels(texts: pd.Series, suspects: bool) -> None:
    labels = sorted(texts.unique(), key=str.strip)
    if suspects and (found := [each for each in labels if _SUSPECTS.fullmatch(each.strip())]):
        warnings.warn(
            f"Column {texts.name!r}: {found[0]!r} is read as a category. If it means 'missing', "
            f"pass --missing {found[0].strip()!r}."
        )
    inference.warn_of_near_twins(texts.name, labels, str.strip, "are read as one category.")
