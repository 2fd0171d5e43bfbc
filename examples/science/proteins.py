"""Fits a Potts RBM to a protein family, checks its samples, and writes them as FASTA.

python examples/science/proteins.py alignment.fasta   # or .fasta.gz
"""

import argparse
import fileinput
from pathlib import Path

import numpy as np
from Bio import AlignIO, SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from sklearn.model_selection import train_test_split

import keras_rbm as kr

# An alignment's gap is a letter like any other. An unknown residue, such as X, is a missing value.
ALPHABET = "-ACDEFGHIKLMNPQRSTVWY"


def read(path: Path) -> np.ndarray:
    """The distinct sequences, as codes. Copies would leak into the held-out rows."""
    with fileinput.hook_compressed(path, "r", encoding="utf-8") as file:
        alignment = AlignIO.read(file, "fasta")  # It refuses sequences of unequal length.
    sequences = sorted({str(record.seq).upper().replace(".", "-") for record in alignment})
    codes = np.array([list(map(ALPHABET.find, sequence)) for sequence in sequences])
    return np.where(codes < 0, np.nan, codes)


def split(codes: np.ndarray) -> list[np.ndarray]:
    return train_test_split(codes, test_size=0.2, random_state=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("alignment", type=Path)
    parser.add_argument("--epochs", type=int, default=100, help="default: %(default)s")
    parser.add_argument("--output", type=Path, default=Path("output"), help="default: output")
    options = parser.parse_args()

    x, held_out = split(read(options.alignment))
    letters = kr.units.Categorical(len(ALPHABET))
    rbm = kr.RBM(100, visible=letters, allow_missing=bool(np.isnan(x).any()), seed=0)
    rbm.compile()
    rbm.fit(x, epochs=options.epochs, verbose=0)

    samples = rbm.sample(len(x), steps=200)
    for name, rows in (("Samples", samples), ("Training sequences", x)):
        print(f"{name}: {kr.diagnostics.compare(rows, held_out, letters)}")
    options.output.mkdir(parents=True, exist_ok=True)
    records = (
        SeqRecord(Seq("".join(ALPHABET[code] for code in row)), f"sample_{index}", description="")
        for index, row in enumerate(samples)
    )
    SeqIO.write(records, options.output / "samples.fasta", "fasta")


if __name__ == "__main__":
    main()
