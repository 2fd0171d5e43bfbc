"""`RBMTransformer` with its defaults beside a tuned `BernoulliRBM`, under logistic regression.

python benchmarks/digits.py [--units 100] [--splits 5]
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import Pipeline

import keras_rbm as kr

STRENGTHS = [1, 10, 100, 1000]
GRID = {"rbm__learning_rate": [0.02, 0.06, 0.1, 0.2], "rbm__n_iter": [20, 50, 150]}


def pipeline(rbm: object) -> Pipeline:
    """Cross-validation on the features of the training rows chooses the regression's C."""
    regression = LogisticRegression(solver="newton-cg")
    return Pipeline(
        [("rbm", rbm), ("regression", GridSearchCV(regression, {"C": STRENGTHS}, cv=3))]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--units", type=int, default=100)
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    images, labels = load_digits(return_X_y=True)
    scores = []
    for seed in range(options.splits):
        x, x_test, y, y_test = train_test_split(
            images / 16, labels, test_size=1 / 3, stratify=labels, random_state=seed
        )
        theirs = pipeline(BernoulliRBM(options.units, random_state=seed))
        ours = pipeline(kr.sklearn.RBMTransformer(options.units, random_state=seed))
        search = GridSearchCV(theirs, GRID, cv=3)
        scores.append([each.fit(x, y).score(x_test, y_test) for each in (ours, search, theirs)])
        print(
            f"Split {seed}: {np.round(scores[-1], 4)}, tuned to {search.best_params_}", flush=True
        )
    names = ("RBMTransformer, defaults", "BernoulliRBM, tuned", "BernoulliRBM, defaults")
    for name, column in zip(names, np.transpose(scores), strict=True):
        print(f"{name}: {column.mean():.2%}, from {column.min():.2%} to {column.max():.2%}")


if __name__ == "__main__":
    main()
