"""Exact held-out likelihoods of small RBMs on hard data, by default and with plain PCD.

It prints the table of docs/results/quality.md:

    python -m benchmarks.defaults [--seeds 5]
"""

import argparse
import warnings

import keras_rbm as kr
from benchmarks import hard_data

#: The hidden units and the epochs for each set.
CASES = {
    "two": (16, 20),
    "spins": (16, 20),
    "ising": (16, 50),
    "five": (16, 20),
    "uneven": (16, 20),
    "codes": (16, 20),
    "blobs": (16, 20),
    "mushrooms": (20, 200),
}


def score(name: str, sampler: str, seed: int) -> float:
    data, (units, epochs) = hard_data.load(name), CASES[name]
    rbm = kr.RBM(units, visible=data.visible, sampler=sampler, seed=seed)
    rbm.compile()
    with warnings.catch_warnings(action="ignore", category=kr.FitWarning):
        rbm.fit(data.train, epochs=epochs, verbose=0)
    return rbm.log_likelihood(data.held_out, "exact", verbose=0).value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    print('| Set | Units | Epochs | Default | `"pcd"` |\n|---|---|---|---|---|')
    for name, settings in CASES.items():
        found = ([score(name, sampler, seed) for seed in seeds] for sampler in ("auto", "pcd"))
        ranges = [f"{max(each):.2f} to {min(each):.2f}".replace("-", "−") for each in found]
        print(f"| `{name}` | {' | '.join(map(str, [*settings, *ranges]))} |", flush=True)


if __name__ == "__main__":
    main()
