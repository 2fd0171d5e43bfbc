"""Synthetic Adult: its use for training, how like real rows it is, and how near it is to them."""

import functools
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.model_selection import cross_val_score

import keras_rbm as kr
from benchmarks.science.common import parser
from benchmarks.tables import common

LABEL = "income"
# About one row in a hundred meets each.
CONDITIONS = {
    "race": {"race": "Amer-Indian-Eskimo"},
    "pair": {"sex": "Female", "education": "Masters"},
}
NEIGHBOURS = 3000


def figures(train: pd.DataFrame, test: pd.DataFrame, new: pd.DataFrame, seed: int) -> dict:
    text = dict.fromkeys(train.select_dtypes(exclude="number"), "category")
    whole = pd.concat({"train": train, "test": test, "new": new}).astype(text)
    train, test, new = (whole.loc[name] for name in ("train", "test", "new"))
    boosted = HistGradientBoostingClassifier(random_state=seed)

    def accuracy(rows: pd.DataFrame) -> float:
        boosted.fit(rows.drop(columns=LABEL), rows[LABEL])
        return 100 * boosted.score(test.drop(columns=LABEL), test[LABEL])

    both, is_new = pd.concat([test, new[: len(test)]]), np.repeat([0, 1], len(test))
    numbers = whole.select_dtypes("number")
    points = pd.get_dummies(whole.assign(**(numbers / numbers.std())), dtype=float)
    found = {"accuracy_of_real": accuracy(train), "accuracy": accuracy(new)}
    found["auc"] = cross_val_score(boosted, both, is_new, scoring="roc_auc", cv=3).mean()
    for name, rows in {"": "new", "_of_real": "test"}.items():
        nearest = pairwise_distances_argmin_min(points.loc[rows][:NEIGHBOURS], points.loc["train"])
        copies = whole.loc[rows].merge(train.drop_duplicates())
        found[f"distance{name}"] = np.median(nearest[1])
        found[f"copies{name}"] = 100 * len(copies) / len(whole.loc[rows])
    return found


def least_p(real: pd.DataFrame, new: pd.DataFrame) -> float:
    """The least p-value among the columns' tests of equal marginals, times their number."""
    found = []
    for name, own in real.items():
        if own.dtype.kind in "if":
            found.append(stats.ks_2samp(own, new[name], method="asymp").pvalue)
        elif own.nunique() > 1:
            counts = pd.concat([own.value_counts(), new[name].value_counts()], axis=1).fillna(0)
            rare = counts.sum(axis=1) * len(real) / (len(real) + len(new)) < 5
            counts = counts.groupby(counts.index.where(~rare, "")).sum()
            found.append(stats.chi2_contingency(counts).pvalue)
    return min(min(found) * len(found), 1.0)


def measure(method: str, seed: int, peer: str, validate: bool) -> dict[str, float]:
    train, test = (common.load(f"adult_{part}").dropna() for part in ("train", "test"))
    if validate:
        train, test = train[:22_000], train[22_000:]
    if method == "arfpy":
        new = common.by_peer(peer, method, train, seed)
        ends = (train.select_dtypes("number").agg(end) for end in ("min", "max"))
        valid = new.select_dtypes("number").round().clip(*ends, axis=1)
        return figures(train, test, new.assign(**valid), seed)
    rbm = kr.RBM(128, visible="table", seed=seed)
    rbm.fit(train, verbose=0)
    found = figures(train, test, rbm.sample(len(test if validate else train)), seed)
    for name, given in CONDITIONS.items():
        new = rbm.sample(2000, given=given)
        meeting = test.merge(pd.DataFrame([given]))
        found[f"{name}_met"] = len(new.merge(pd.DataFrame([given]))) / len(new)
        found[f"{name}_p"] = least_p(meeting, new)
    return found


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--peer", help="the Python of the peers' environment")
    arguments.add_argument("--records", type=Path, default=Path("output/synthesis.jsonl"))
    options = arguments.parse_args()
    methods = ["keras_rbm", *["arfpy"] * bool(options.peer)]
    for seed, method in itertools.product(options.seeds, methods):
        run = functools.partial(measure, method, seed, options.peer, options.validate)
        common.record(options.records, {"method": method, "seed": seed}, run)
    print(common.summary(options.records, ["method"]))


if __name__ == "__main__":
    main()
