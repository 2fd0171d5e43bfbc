"""Ranks the rows of a table of numbers by how unlike a table of normal rows they are.

python examples/science/anomalies.py normal.csv new.csv
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import keras_rbm as kr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("normal", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--epochs", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--output", type=Path, default=Path("output"), help="default: output")
    options = parser.parse_args()

    normal, new = pd.read_csv(options.normal).select_dtypes("number"), pd.read_csv(options.new)
    x, held_out = train_test_split(normal, random_state=0)
    rbm = kr.RBM(16, visible="gaussian", seed=0)
    rbm.compile()
    rbm.fit(x, epochs=options.epochs, verbose=0)

    # Free energy is −log p up to a constant, so ranking by it needs no partition function.
    scores, usual = rbm.free_energy(new[normal.columns]), np.sort(rbm.free_energy(held_out))
    higher = len(usual) - np.searchsorted(usual, scores)
    new = new.assign(free_energy=scores, p_value=(higher + 1) / (len(usual) + 1))
    options.output.mkdir(parents=True, exist_ok=True)
    path = options.output / "anomalies.csv"
    new.sort_values("free_energy", ascending=False).to_csv(path, index=False)
    print(f"{np.sum(new['p_value'] <= 0.05)} of {len(new)} rows have p <= 0.05. Wrote {path}")


if __name__ == "__main__":
    main()
