"""A spike-and-slab RBM learns edge filters from whitened 8x8 patches of photographs.

python examples/spike_slab.py                       # scikit-learn's two sample photographs
python examples/spike_slab.py --images cifar.npz    # an array `x` of (images, height, width, 3)
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_sample_images
from sklearn.decomposition import PCA

import keras_rbm as kr

SIDE = 8


def patches(images: np.ndarray, count: int) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(images.mean(axis=-1), (SIDE, SIDE), (1, 2))
    chosen = np.random.default_rng(0).integers(windows.shape[:3], size=(count, 3))
    return windows[tuple(chosen.T)].reshape(count, -1)


def draw(rbm: kr.RBM, path: Path) -> None:
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    kr.plots.filters(rbm, shape=(SIDE, SIDE), columns=16, ax=figure.subplots())
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=Path, help="an .npz file; the last 10% is held out")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--steps", type=int, default=10_000, help="temperatures of AIS")
    parser.add_argument("--picture", type=Path, default=Path("output/spike_slab.png"))
    options = parser.parse_args()
    if options.images:
        with np.load(options.images) as file:
            parts = np.split(file["x"], [len(file["x"]) * 9 // 10])
    else:  # The right-hand side of each photograph is held out.
        parts = np.split(np.stack(load_sample_images().images), [540], axis=2)
    x, x_test = patches(parts[0], 50_000), patches(parts[1], 10_000)
    pca = PCA(whiten=True).fit(x)
    x, x_test = (pca.transform(rows) @ pca.components_ for rows in (x, x_test))

    for hidden in ("bernoulli", "spike_slab"):
        rbm = kr.RBM(64, visible="gaussian", hidden=hidden, seed=0)
        rbm.compile()
        rbm.fit(x, epochs=options.epochs, verbose=0)
        estimate = rbm.log_likelihood(x_test, steps=options.steps, verbose=0)
        print(f"Held-out log-likelihood, {hidden}: {estimate}")
    draw(rbm, options.picture)
    print(f"Wrote the filters to {options.picture}")


if __name__ == "__main__":
    main()
