"""Predicts held-out ratings, beside two baselines.

python examples/science/ratings.py ratings.csv   # with columns for user, item and rating
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import keras_rbm as kr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ratings", type=Path)
    parser.add_argument("--least", type=int, default=20, help="ratings an item needs; default: 20")
    parser.add_argument("--epochs", type=int, default=100, help="default: %(default)s")
    options = parser.parse_args()

    pair = ["user", "item"]
    table = kr.tables.read(options.ratings).drop(columns="Unnamed: 0", errors="ignore")
    ratings = table.iloc[:, :3].set_axis([*pair, "rating"], axis=1).dropna()
    # A pair that was rated twice must not end up on both sides.
    ratings = ratings.groupby(pair, sort=False, as_index=False).mean()
    train, test = train_test_split(ratings, test_size=0.1, random_state=0)
    train = train[train.groupby("item")["rating"].transform("size") >= options.least]
    x = train.pivot_table("rating", "user", "item")  # NaN where a user gave no rating.
    test = test[test["user"].isin(x.index) & test["item"].isin(x.columns)]

    # A user's generosity and taste are matters of degree, which binary units fit poorly.
    rbm = kr.RBM(2, visible="gaussian", hidden="gaussian", allow_missing=True, seed=0)
    rbm.compile()
    rbm.fit(x, epochs=options.epochs, verbose=0)
    filled = rbm.impute(x).clip(train["rating"].min(), train["rating"].max())

    biases = make_pipeline(OneHotEncoder(), RidgeCV(np.geomspace(1, 30, 5), cv=3))
    predictions = {
        "Item means": x.mean()[test["item"]],
        "User and item biases": biases.fit(train[pair], train["rating"]).predict(test[pair]),
        "RBM": filled[x.index.get_indexer(test["user"]), x.columns.get_indexer(test["item"])],
    }
    print(f"{x.shape[0]} users, {x.shape[1]} items, {len(test)} held-out ratings")
    for name, found in predictions.items():
        print(f"{name}: RMSE {root_mean_squared_error(test['rating'], found):.4f}")


if __name__ == "__main__":
    main()
