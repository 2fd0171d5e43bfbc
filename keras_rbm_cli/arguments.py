"""The command's flags, and the checks that need no model."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

_EXIT_CODES = (
    "exit codes: 0 done; 1 a bad file, cell or model; 2 bad flags; 3 a warning of trust under "
    "--strict; 130 interrupted. Only 0 writes a file."
)
_TABLE = "a CSV, TSV or Parquet file"
_OTHER_FORMATS = (".keras", ".xlsx", ".xls", ".ods", ".json", ".zip", ".bz2", ".xz")
_TRAINING = ("units", "epochs", "type")


def parsed(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "keras-rbm",
        description="Fill, synthesise and score a table with a Boltzmann machine.",
        epilog=_EXIT_CODES,
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, output: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary, epilog=_EXIT_CODES)
        own.add_argument("-o", "--output", type=Path, required=True, help=output)
        own.add_argument("--seed", type=_whole(0), help="fixes all that is random")
        own.add_argument(
            "--strict",
            action="store_true",
            help="fail on a warning that the fit or the result cannot be trusted",
        )
        own.add_argument("-q", "--quiet", action="store_true", help="print only warnings")
        if name != "fit":
            own.add_argument(
                "--no-escape",
                action="store_true",
                help="write a category such as =1+1 without a leading apostrophe",
            )
        return own

    fit = command("fit", "train a model of a table", "the model, a .keras file")
    _add_file(fit)
    _add_training(fit)

    impute = command("impute", "fill a table's missing cells", "the filled table")
    _add_file(impute)
    impute.add_argument("--model", type=Path, help="a model from `fit`; without it, one is trained")
    impute.add_argument("--draw", action="store_true", help="fill by a draw, not the best guess")
    _add_training(impute)

    sample = command("sample", "draw synthetic rows", "the new table")
    sample.add_argument("model", type=Path, help="a model from `fit`")
    sample.add_argument("-n", "--rows", type=_whole(1), default=1000, help="default: %(default)s")
    sample.add_argument(
        "--given",
        type=_pair,
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="a condition on every row; repeat it to allow more categories; a range is LOW..HIGH",
    )

    score = command("score", "say how odd each row is, and by which cells", "the table of scores")
    score.add_argument("model", type=Path, help="a model from `fit`")
    _add_file(score)

    options = parser.parse_args(argv)
    if options.command == "impute" and options.model:
        for name in (name for name in _TRAINING if getattr(options, name)):
            impute.error(f"--{name} is for training, so it does not go with --model")
    if options.command == "fit" and options.output.suffix != ".keras":
        fit.error("the name of the model must end in .keras")
    return options


def check_paths(options: argparse.Namespace) -> None:
    """Refuses at once what would otherwise fail, or do harm, after the training."""
    output: Path = options.output
    for path in filter(None, (getattr(options, name, None) for name in ("file", "model"))):
        if not path.is_file():
            raise FileNotFoundError(f"There is no file {path}.")
        if output.exists() and output.samefile(path):
            raise ValueError(f"The output would overwrite the input {path}. Name another file.")
    if output.exists() and not output.is_file():
        raise ValueError(f"The output {output} is not a plain file. Name a file.")
    if options.command != "fit" and output.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"The output is {_TABLE}. Give it a name that ends in .csv or .parquet.")
    folder = next(each for each in output.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PermissionError(f"Cannot write into {folder}. Name an output in another folder.")


def _add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help=_TABLE)
    add = parser.add_argument_group(
        "reading a text file",
        "With a model, the marks and the missing words default to those of its training file.",
    ).add_argument
    add("--decimal", choices=".,", metavar="MARK", help="'.', the default, or ','")
    add("--thousands", metavar="MARK", help="the mark in 1,200; by default none")
    add("--encoding", default="utf-8", help="default: %(default)s")
    add("--skip-rows", type=_whole(0), default=0, metavar="N", help="lines above the header")
    add(
        "--missing",
        action="append",
        metavar="WORD",
        help="a word that means 'missing', as an empty cell does; repeat it for more. By default "
        "NA, N/A, NaN, nan, NULL and null do so among numbers",
    )


def _add_training(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("training").add_argument
    add("--units", type=_whole(1), help="hidden units; default: 128")
    add("--epochs", type=_whole(0), help="passes over the rows; the default suits their number")
    add(
        "--type",
        type=_pair,
        action="append",
        default=[],
        metavar="COLUMN=TYPE",
        help="category, boolean, ordered, count, number, date, duration, identifier, an order such "
        "as 'low<mid<high', or a date's format such as '%%d/%%m/%%Y'",
    )


def _whole(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return number


def _pair(text: str) -> Any:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"expected a column, '=' and a value; received {text!r}")
    return tuple(text.split("=", 1))
