"""Replaces a CSV file by a peer's result: `python peers.py METHOD FILE SEED`.

It runs in an environment of its own, with arfpy, miceforest, `numpy<2` and `pandas<2.2`.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer


def on_indicators(imputer: object, frame: pd.DataFrame) -> pd.DataFrame:
    """For scikit-learn, numbers are standardised and categories are one-hot.

    A regression would predict each indicator from its siblings, so there the first is left out.
    """
    regresses = isinstance(imputer, IterativeImputer)
    numbers = frame.select_dtypes("number")
    mean, spread = numbers.mean(), numbers.std()
    parts = {"": (numbers - mean) / spread}
    for name, own in frame.select_dtypes("category").items():
        indicators = pd.get_dummies(own, dtype=float)[own.value_counts().index]
        parts[name] = indicators.mask(own.isna(), axis=0).iloc[:, int(regresses) :]
    x = pd.concat(parts, axis=1)
    x = pd.DataFrame(imputer.fit_transform(x.to_numpy()), columns=x.columns)
    filled = {}
    for name in filter(None, parts):
        first = {frame[name].value_counts().index[0]: 1 - x[name].sum(axis=1)} if regresses else {}
        filled[name] = pd.concat([x[name], pd.DataFrame(first)], axis=1).idxmax(axis=1)
    for place, name in enumerate(numbers):
        filled[name] = x.iloc[:, place] * spread[name] + mean[name]
    return pd.DataFrame(filled)[frame.columns]


def miceforest(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Without mean matching it gives its best guesses, and not draws."""
    from miceforest import ImputationKernel

    kernel = ImputationKernel(frame, mean_match_candidates=0, random_state=seed)
    kernel.mice(3)
    return kernel.complete_data()


def arfpy(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    from arfpy.arf import arf

    np.random.seed(seed)  # noqa: NPY002
    model = arf(frame.copy(), verbose=False)
    model.forde()
    return model.forge(len(frame))


METHODS = {
    "IterativeImputer": lambda x, seed: on_indicators(IterativeImputer(random_state=seed), x),
    "KNNImputer": lambda x, seed: on_indicators(KNNImputer(), x),
    "miceforest": miceforest,
    "arfpy": arfpy,
}

if __name__ == "__main__":
    method, path, seed = sys.argv[1:]
    table = pd.read_csv(path)
    table = table.astype(dict.fromkeys(table.select_dtypes(object), "category"))
    METHODS[method](table, int(seed)).to_csv(path, index=False)
