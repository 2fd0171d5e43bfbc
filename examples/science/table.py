"""Fills the empty cells of a table of numbers and categories.

python examples/science/table.py table.csv

Every column with a value is modelled, so drop identifiers first.
"""

import argparse
from pathlib import Path

import pandas as pd

import keras_rbm as kr

# A column of numbers with no more distinct values than this is read as categories.
FEW = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--epochs", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--output", type=Path, default=Path("output"), help="default: output")
    options = parser.parse_args()

    cells = pd.read_csv(options.table, dtype=str, keep_default_na=False)
    table = pd.read_csv(options.table).dropna(axis="columns", how="all")
    real = [name for name, own in table.select_dtypes("number").items() if own.nunique() > FEW]
    labels = {name: table[name].astype("category").cat for name in table if name not in real}
    # pandas codes an empty cell as -1.
    x = table.copy()
    for name, own in labels.items():
        x[name] = own.codes.mask(own.codes < 0)

    types = kr.units.Mixed(["gaussian" if name in real else "categorical" for name in x])
    rbm = kr.RBM(16, visible=types, allow_missing=True, seed=0)
    rbm.compile()
    rbm.fit(x, epochs=options.epochs, verbose=0)

    filled = pd.DataFrame(rbm.impute(x), columns=x.columns)
    for name, own in labels.items():
        filled[name] = own.categories[filled[name].astype(int)]
    options.output.mkdir(parents=True, exist_ok=True)
    # The cells that were there are written back as they were typed.
    cells.update(filled.astype(str).where(table.isna()))
    cells.to_csv(path := options.output / "filled.csv", index=False)
    print(f"Filled {table.isna().sum().sum()} cells, and wrote {path}")


if __name__ == "__main__":
    main()
