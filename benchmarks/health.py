"""How often `fit` warns of a bad fit, and of a sound one, on RBMs whose likelihood is exact.

Every recipe is fitted to every data set. A fit is bad if its held-out log-likelihood is more than
2 nats below that of the best one. It prints a line for each fit, and then the counts:

    python -m benchmarks.health [--seed 0] [SET ...]
"""

import argparse
import collections
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import keras

import keras_rbm as kr
from benchmarks import hard_data
from keras_rbm.optimizers import DecayingRMSprop

UNITS, BAD_NATS = 14, 2.0
SETS = (
    *("two", "spins", "five", "uneven", "ising", "noise", "codes", "blobs"),
    *("mushrooms", "nltcs", "plants", "baudio", "accidents", "dna", "nips"),
)


class Recipe(NamedTuple):
    options: dict[str, Any]
    optimizer: Callable[[], Any] = lambda: None
    updates: int = 2000


RECIPES = {
    "default": Recipe({}),
    "long": Recipe({}, updates=6000),
    "short": Recipe({}, updates=1000),
    "light penalty": Recipe({"kernel_regularizer": keras.regularizers.L2(1e-5)}),
    "penalty": Recipe({"kernel_regularizer": keras.regularizers.L2(0.01)}),
    "tempering": Recipe({"sampler": "pt"}, lambda: DecayingRMSprop(0.03), 4000),
    "pcd": Recipe({"sampler": "pcd"}),
    "cd": Recipe({"sampler": "cd"}, lambda: DecayingRMSprop(0.03)),
    "high rate": Recipe({"sampler": "pcd"}, lambda: keras.optimizers.Adam(0.3)),
    "low rate": Recipe({}, lambda: keras.optimizers.SGD(1e-4)),
    "heavy penalty": Recipe({"kernel_regularizer": keras.regularizers.L2(0.1)}),
    "two chains": Recipe({"sampler": kr.samplers.PersistentCD(chains=2)}),
}


def fitted(data: hard_data.Data, recipe: Recipe, seed: int) -> tuple[kr.RBM, list[str]]:
    rbm = kr.RBM(UNITS, visible=data.visible, seed=seed, **recipe.options)
    rbm.compile(recipe.optimizer())
    with warnings.catch_warnings(record=True, action="always") as caught:
        rbm.fit(data.train, steps_per_epoch=recipe.updates, verbose=0)
    return rbm, [str(each.message) for each in caught if each.category is kr.FitWarning]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"any of {', '.join(SETS)}")
    parser.add_argument("--seed", type=int, default=0, help="of the models, and of made-up data")
    options = parser.parse_args()
    counts: collections.Counter[str] = collections.Counter()
    for name in options.sets or SETS:
        data, found = hard_data.load(name, options.seed), {}
        for label, recipe in RECIPES.items():
            rbm, messages = fitted(data, recipe, options.seed)
            found[label] = rbm.log_likelihood(data.held_out, "exact", verbose=0).value, messages
        best = max(value for value, _ in found.values())
        for label, (value, messages) in found.items():
            outcome = "bad" if best - value > BAD_NATS else "sound"
            outcome += ", warns" if messages else ", silent"
            counts[outcome] += 1
            causes = [message.partition(":")[0] for message in messages]
            print(f"{name}, {label}: {value - best:.2f} nats, {outcome}", *causes, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
