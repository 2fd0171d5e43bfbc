"""Fills the missing cells of a table of numbers, categories and dates.

python examples/science/table.py table.csv

It calls `keras-rbm impute`, and hands on any other flag of that command.
"""

import argparse
import sys
from pathlib import Path

import keras_rbm_cli


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table")
    parser.add_argument("--epochs", help="the default suits the number of rows")
    parser.add_argument("--output", type=Path, default=Path("output"), help="default: output")
    options, others = parser.parse_known_args()

    flags = ["--output", str(options.output / "filled.csv"), "--seed", "0", *others]
    flags += ["--epochs", options.epochs] if options.epochs else []
    if code := keras_rbm_cli.main(["impute", options.table, *flags]):
        sys.exit(code)


if __name__ == "__main__":
    main()
