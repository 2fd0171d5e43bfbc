"""Reading and writing CSV, TSV and Parquet."""

import dataclasses
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from keras_rbm._utils import arguments, files
from keras_rbm.tables import dialects, parsing
from keras_rbm.tables.dialects import Dialect

_PARQUET = (".parquet", ".pq")
_TITLE = "If a title stands above the header, pass --skip-rows with its number of lines."


def read(
    path: str | os.PathLike[str],
    *,
    decimal: str = ".",
    thousands: str = "",
    encoding: str = "utf-8",
    skip_rows: int = 0,
    missing: Collection[str] | None = None,
    text: Collection[str] = (),
) -> pd.DataFrame:
    """A CSV, TSV or Parquet file as a DataFrame, read as the command `keras-rbm` reads it.

    Commas, semicolons and tabs are told apart, and spaces around a cell are dropped. A column of
    codes, such as 01040, stays text. A cell that does not suit its column of numbers is an error,
    whose message names the command's flag; the argument here has the same name.

    Args:
        path: The file. A name that ends in `.parquet` or `.pq` is Parquet, to which the other
            arguments do not apply. One that ends in `.gz` is unpacked.
        decimal: The decimal mark, "." or ",".
        thousands: The mark between thousands, if numbers have one.
        encoding: That of the text.
        skip_rows: Lines above the header.
        missing: The words that mean "missing" in any column, as an empty cell always does. By
            default NA, N/A, NaN, nan, NULL and null do so among numbers. Among text they are
            categories, unless the file's numbers have that word and none of its cells is empty.
        text: The names of columns that stay text, even if they look like numbers.
    """
    words = None if missing is None else _listed(missing)
    dialect = Dialect(decimal=decimal, thousands=thousands, encoding=encoding, missing=words)
    return Sheet.of(path, dialect, skip_rows, _listed(text)).frame.pipe(_renumbered, path)


class Sheet(NamedTuple):
    """A file's table. For a text file it also has what is needed to write that again.

    Attributes:
        frame: The table. A text file's rows have the numbers of their lines as the index.
        dialect: The file's own.
        preamble: The lines that were skipped.
        records: The cells as they were typed, the header first.
    """

    frame: pd.DataFrame
    dialect: Dialect
    preamble: str = ""
    records: list[list[str]] | None = None

    @classmethod
    def of(
        cls,
        path: str | os.PathLike[str],
        dialect: Dialect,
        skip_rows: int,
        text: Collection[str],
    ) -> Self:
        if _is_parquet(path):
            return cls(pd.read_parquet(path), dialect)
        skip_rows = arguments.integer("skip_rows", skip_rows, least=0)
        dialect, preamble, records = dialect.read(path, skip_rows)
        try:
            frame = parsing.typed(_texts(records), dialect, text)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        frame.attrs["dialect"] = dataclasses.asdict(dialect)
        return cls(frame, dialect, preamble, list(records.values()))

    def write_filled(self, path: Path, filled: pd.DataFrame, escapes: bool) -> None:
        """Writes the table with its missing cells from `filled`, and the others as they were."""
        if self.records is None:
            write(path, filled, self.dialect, escapes)
            return
        if _is_parquet(path):
            write(path, filled.reset_index(drop=True), self.dialect, escapes)
            return
        header, *rows = self.records
        rows = [row.copy() for row in rows]
        for place in range(filled.shape[1]):
            series = filled.iloc[:, place]
            new = np.flatnonzero(self.frame.iloc[:, place].isna() & series.notna())
            if len(new):
                decimals = parsing.decimals(
                    pd.Series([row[place] for row in rows[: len(filled)]]), self.dialect
                )
                cells = _spelt(series.iloc[new], self.dialect, escapes, decimals)
                for row, cell in zip(new, cells, strict=True):
                    rows[row][place] = cell
        with files.staged(path) as stage:
            _for_name(self.dialect, path).write(stage, [header, *rows], self.preamble)


def write(path: Path, frame: pd.DataFrame, dialect: Dialect, escapes: bool) -> None:
    """Writes a whole table, or leaves the path as it was. With `escapes`, its text stays text."""
    frame = frame.copy(deep=False)
    frame.attrs = {}
    with files.staged(path) as stage:
        if _is_parquet(path):
            frame.to_parquet(stage)
            return
        if any(frame.index.names):
            frame = frame.reset_index()
        header = _spelt(pd.Series(frame.columns.map(str)), dialect, escapes)
        columns = (_spelt(series, dialect, escapes) for _, series in frame.items())
        _for_name(dialect, path).write(stage, [header, *zip(*columns, strict=True)])


def _is_parquet(path: Any) -> bool:
    return Path(path).suffix.lower() in _PARQUET


def _listed(texts: Collection[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(map(str, texts))


def _renumbered(frame: pd.DataFrame, path: Any) -> pd.DataFrame:
    return frame if _is_parquet(path) else frame.reset_index(drop=True)


def _for_name(dialect: Dialect, path: Path) -> Dialect:
    return dataclasses.replace(dialect, separator="\t") if ".tsv" in path.suffixes else dialect


def _texts(records: dict[int, list[str]]) -> pd.DataFrame:
    """The cells under their headers. Empty ones beyond the last header are dropped."""
    rows = list(records.items())
    while rows and not "".join(rows[-1][1]).strip():  # A spreadsheet's unused rows.
        rows.pop()
    if len(rows) < 2:
        raise ValueError("There is no row below the header. Pass a file with a header and rows.")
    first, header = rows.pop(0)
    names = [name.strip() for name in header]
    while (
        names and not names[-1] and not any("".join(r[len(names) - 1 :]).strip() for _, r in rows)
    ):
        names.pop()
    # pandas and R leave the first cell empty, above the rows' labels.
    if not names or not all(names[1:]):
        raise ValueError(f"Line {first} leaves a column without a name. Name it. {_TITLE}")
    names[0] = names[0] or "Unnamed: 0"
    for line, row in rows:
        if len(row) < len(names) or "".join(row[len(names) :]).strip():
            raise ValueError(
                f"Line {line} has {len(row)} cells, and the header in line {first} has "
                f"{len(names)}. Correct that line, and quote any cell that holds the separator. "
                f"{_TITLE}"
            )
    if (twice := pd.Index(names).duplicated()).any():
        raise ValueError(f"Two columns are named {names[twice.argmax()]!r}. Rename one. {_TITLE}")
    index = pd.Index([line for line, _ in rows], name="line")
    return pd.DataFrame([row[: len(names)] for _, row in rows], index, names, dtype=object)


def _spelt(series: pd.Series, dialect: Dialect, escapes: bool, decimals: int | None = None) -> Any:
    codes, found = pd.factorize(series.map(str, "ignore") if series.dtype == object else series)
    if series.dtype.kind == "f":
        # A float32 is spelt by its own shortest digits.
        cells = [dialect.spelt(float(str(value)), decimals) for value in np.asarray(found)]
    else:
        cells = list(found.astype(str))
        if escapes and series.dtype.kind == "O":
            cells = list(map(dialects.as_text, cells))
    return np.array([*cells, ""], object)[codes]
