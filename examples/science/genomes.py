"""Fits an RBM to haplotypes by trajectory tempering, checks its samples, and writes them.

python examples/science/genomes.py snps.hapt   # on each line a tag, a name such as HG00096_A, bits
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit

import keras_rbm as kr


def read(path: Path) -> pd.DataFrame:
    """A row for each haplotype, under the name of its person."""
    table = pd.read_csv(path, sep=" ", header=None, index_col=1).drop(columns=0)
    return table.rename(index=lambda name: name.rsplit("_", 1)[0])


def split(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Holds out a fifth of the people, with both their haplotypes."""
    splitter = GroupShuffleSplit(1, test_size=0.2, random_state=0)
    return [table.iloc[rows] for rows in next(splitter.split(table, groups=table.index))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("haplotypes", type=Path)
    parser.add_argument("--epochs", type=int, default=150, help="default: %(default)s")
    parser.add_argument("--steps", type=int, default=1000, help="of sampling; default: 1000")
    parser.add_argument("--output", type=Path, default=Path("output"), help="default: output")
    options = parser.parse_args()

    x, held_out = split(read(options.haplotypes))
    rbm = kr.RBM(50, sampler="trajectory", seed=0)
    rbm.compile()
    rbm.fit(x, epochs=options.epochs, verbose=0)
    print("Held-out log-likelihood:", rbm.log_likelihood(held_out, "trajectory", steps=200))

    report = kr.diagnostics.diagnose(rbm, held_out, steps=options.steps)
    print(report)
    options.output.mkdir(parents=True, exist_ok=True)
    report.plot().savefig(options.output / "genomes.png")
    np.savetxt(options.output / "samples.txt", report.samples, fmt="%d")
    print(f"Wrote genomes.png and samples.txt to {options.output}")


if __name__ == "__main__":
    main()
