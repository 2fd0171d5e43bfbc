"""Hides a fifth of a table's cells, trains on the rest, and scores the filled cells."""

import functools
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

import keras_rbm as kr
from benchmarks.science.common import parser
from benchmarks.tables import common

# Each table's file, and the column on which the chance of being hidden may depend.
TABLES = {
    "penguins": ("penguins", "body_mass_g"),
    "credit-g": ("credit_g", "age"),
    "Adult": ("adult_test", "age"),
}
PEERS = ["IterativeImputer", "KNNImputer", "miceforest"]
ROWS, ROWS_WITH_DRAWS = 5000, 1000


def hidden(frame: pd.DataFrame, driver: str | None, seed: int) -> pd.DataFrame:
    """With a `driver`, which stays whole, a cell's chance rises with that column's rank."""
    chance = 0.4 * frame[driver].rank(pct=True).fillna(0.5).to_numpy()[:, None] if driver else 0.2
    chosen = frame.notna() & (np.random.default_rng(seed).random(frame.shape) < chance)
    return chosen.assign(**{driver: False} if driver else {})


def errors(frame: pd.DataFrame, holes: pd.DataFrame, filled: pd.DataFrame) -> dict[str, float]:
    numbers = frame.select_dtypes("number")
    text = frame.columns.difference(numbers.columns)
    whole = numbers.columns[(numbers.fillna(0) % 1 == 0).all()]

    def error(guesses: pd.DataFrame) -> float:
        squares = ((guesses[numbers.columns] - numbers) / numbers.std()) ** 2
        return np.sqrt(squares.where(holes).mean()).mean()

    return {
        "accuracy": (filled[text] == frame[text]).to_numpy()[holes[text].to_numpy()].mean(),
        "error": error(filled),
        "error_rounded": error(filled.round(dict.fromkeys(whole, 0))),
    }


def coverage(frame: pd.DataFrame, holes: pd.DataFrame, draws: list[pd.DataFrame]) -> float:
    """Of the range of 20 draws, which holds a 21st with the chance 19/21. Ties count at random."""
    numbers = frame.select_dtypes("number").columns
    values = np.array([own[numbers].to_numpy(float) for own in (frame, *draws)])
    values = values[:, holes[numbers].to_numpy()]
    ranks = np.lexsort((np.random.default_rng(0).random(values.shape), values), axis=0)
    return np.mean((ranks[0] != 0) & (ranks[-1] != 0))


def measure(table: str, pattern: str, method: str, seed: int, peer: str) -> dict[str, float]:
    file, driver = TABLES[table]
    frame = common.load(file)[:ROWS]
    holes = hidden(frame, driver if pattern == "dependent" else None, seed)
    x = frame.mask(holes)
    if method in PEERS:
        return errors(frame, holes, common.by_peer(peer, method, x, seed))
    rbm = kr.RBM(128, visible="table", seed=seed)
    rbm.fit(x, verbose=0)
    first = slice(ROWS_WITH_DRAWS)
    covered = coverage(frame[first], holes[first], rbm.impute(x[first], draws=20))
    return errors(frame, holes, rbm.impute(x)) | {"coverage": covered}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--peer", help="the Python of the peers' environment")
    arguments.add_argument("--records", type=Path, default=Path("output/imputation.jsonl"))
    options = arguments.parse_args()
    methods = ["keras_rbm", *PEERS * bool(options.peer)]
    for seed, *cell in itertools.product(options.seeds, TABLES, ["random", "dependent"], methods):
        key = dict(zip(["table", "pattern", "method"], cell, strict=True)) | {"seed": seed}
        common.record(options.records, key, functools.partial(measure, **key, peer=options.peer))
    print(common.summary(options.records, ["table", "pattern", "method"]))


if __name__ == "__main__":
    main()
