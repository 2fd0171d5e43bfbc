"""How a text file spells a table."""

import codecs
import collections
import csv
import dataclasses
import gzip
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

_SEPARATORS, _RECORDS_TO_JUDGE = "|,;\t", 100
_FORMULA = re.compile(r"[\t\r]|\s*[=@]|\s*[-+](?![-+]*$|\d+([.,]\d+)?$)")


@dataclasses.dataclass(frozen=True)
class Dialect:
    """The separator of the cells, the marks in a number, and the form of the text."""

    separator: str = ","
    decimal: str = "."
    thousands: str = ""
    encoding: str = "utf-8"
    newline: str = "\n"
    has_bom: bool = False
    #: The words that mean "missing", if they are not the usual ones.
    missing: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (".", ",") or self.thousands == self.decimal:
            raise ValueError(
                f"The decimal mark must be '.' or ',', and differ from the thousands mark; "
                f"received {self.decimal!r} and {self.thousands!r}."
            )
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ValueError(f"Unknown encoding {self.encoding!r}. Try cp1252 or utf-16.") from None

    def read(self, path: str | os.PathLike[str], skip: int) -> tuple[Self, str, dict[int, Any]]:
        """The file's own dialect, the lines that were skipped, and its records by their line."""
        try:
            with self._opened(path, "r") as file:
                text = file.read()
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not {self.encoding} text ({error}). Name its encoding with --encoding; "
                "Excel writes cp1252 or utf-16. Save a workbook as CSV first."
            ) from None
        except (EOFError, zlib.error) as error:
            raise ValueError(f"{path} is cut short or damaged ({error}). Copy it again.") from None
        lines = io.StringIO(text.removeprefix("\ufeff"), newline="").readlines()
        own = dataclasses.replace(
            self,
            separator=_separator(lines[skip:], self.decimal),
            newline=found.group() if (found := re.search("\r\n?|\n", text)) else "\n",
            has_bom=text.startswith("\ufeff"),
        )
        spaced = f'{own.separator} "' in text  # Only then are the spaces not kept as they were.
        reader = csv.reader(
            lines[skip:], delimiter=own.separator, skipinitialspace=spaced, strict=True
        )
        records, line = {}, skip + 1
        try:
            for record in reader:
                if record:
                    records[line] = list(map(sys.intern, record))
                line = skip + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"{path}, line {line}: {error}. Check its quotation marks.") from None
        return own, "".join(lines[:skip]), records

    def write(self, path: Any, records: Iterable[Sequence[str]], preamble: str = "") -> None:
        with self._opened(path, "w") as file:
            file.write("\ufeff" * self.has_bom + preamble)
            csv.writer(file, delimiter=self.separator, lineterminator=self.newline).writerows(
                records
            )

    @property
    def number(self) -> str:
        """The pattern of a number."""
        point, mark = re.escape(self.decimal), re.escape(self.thousands)
        whole = rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[0-9]+" if mark else "[0-9]+"
        return rf"[-+]?(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"

    def parsed(self, text: str) -> float:
        return float(text.replace(self.thousands or " ", "").replace(self.decimal, "."))

    def spelt(self, value: float, decimals: int | None = None) -> str:
        """A number, with as many decimals as it needs unless they are given."""
        if decimals is None:
            value = float(f"{value:.15g}")
            decimals = len(np.format_float_positional(value, trim="-").partition(".")[2])
        marks = str.maketrans({",": self.thousands, ".": self.decimal})
        return f"{value:,.{decimals}f}".translate(marks)

    def _opened(self, path: Any, mode: str) -> IO[str]:
        opener: Any = gzip.open if Path(path).suffix == ".gz" else open
        file: IO[str] = opener(path, f"{mode}t", encoding=self.encoding, newline="")
        return file


def as_text(cell: str) -> str:
    """The cell, with a leading apostrophe if a spreadsheet would take it for a formula."""
    return "'" * bool(_FORMULA.match(cell)) + cell


def _separator(lines: list[str], decimal: str) -> str:
    """Of equals, the comma comes after the semicolon, since it may be a decimal mark."""
    best = max(reversed(_SEPARATORS), key=lambda each: _fitness(lines, each))
    if _fitness(lines, best)[1] and best != decimal:
        return best
    return "," if decimal == "." or "," in "".join(lines[:1]) else ";"


def _fitness(lines: list[str], separator: str) -> tuple[bool, int, int]:
    """Whether a separator cuts the header, how many records it cuts alike, and into how many."""
    first = itertools.islice(lines, _RECORDS_TO_JUDGE)
    # Without its quoted parts, a line is cut wherever it has the separator.
    records = re.sub(r'"[^"]*"', "x", "".join(first)).splitlines()
    widths = [record.count(separator) + 1 for record in records if record] or [1]
    width, count = collections.Counter(widths).most_common(1)[0]
    return width > 1 and width - widths[0] in (0, 1), count * (width > 1), width
