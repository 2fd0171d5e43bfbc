"""Ranks the rows of a table by how unlike a table of normal rows they are.

python examples/science/anomalies.py normal.csv new.csv
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

import keras_rbm as kr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("normal", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--epochs", type=int, help="the default suits the number of rows")
    parser.add_argument("--output", type=Path, default=Path("output"), help="default: output")
    reading = parser.add_argument_group("reading the files, as for keras-rbm").add_argument
    flags = [
        *(reading(name) for name in ("--decimal", "--thousands", "--encoding")),
        reading("--skip-rows", type=int),
        reading("--missing", action="append"),
    ]
    options = parser.parse_args()

    given = {flag.dest: value for flag in flags if (value := getattr(options, flag.dest))}
    normal = kr.tables.read(options.normal, **given)
    text = normal.select_dtypes(exclude="number").columns
    new = kr.tables.read(options.new, text=text, **given)
    x, held_out = train_test_split(
        normal.drop(columns=text.difference(new.columns)), random_state=0
    )
    rbm = kr.RBM(16, visible="table", seed=0)
    rbm.fit(x, epochs=options.epochs, verbose=0)

    # A free energy is −log p, up to a constant.
    scores, usual = (-rbm.log_likelihood(rows).per_row for rows in (new, held_out))
    higher = len(usual) - np.searchsorted(np.sort(usual), scores)
    oddest = rbm.surprise(new).fillna(0).idxmax(axis=1)
    new = new.assign(free_energy=scores, p_value=(higher + 1) / (len(usual) + 1), oddest=oddest)
    options.output.mkdir(parents=True, exist_ok=True)
    path = options.output / "anomalies.csv"
    new.sort_values("free_energy", ascending=False).to_csv(path, index=False)
    print(f"{np.sum(new['p_value'] <= 0.05)} of {len(new)} rows have p <= 0.05. Wrote {path}")


if __name__ == "__main__":
    main()
