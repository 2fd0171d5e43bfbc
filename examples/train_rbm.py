"""Trains an RBM on handwritten digits, scores it, and writes a picture and the models.

python examples/train_rbm.py            # scikit-learn's 8x8 digits; no download
python examples/train_rbm.py --mnist    # MNIST, through TensorFlow Datasets
"""

import argparse
from pathlib import Path

import keras
import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import keras_rbm as kr

Split = tuple[np.ndarray, np.ndarray]


def digits() -> tuple[Split, Split]:
    """The 8x8 digits, with the darker half of the grey scale as ink."""
    data = load_digits()
    x, x_test, y, y_test = train_test_split(
        data.images >= 8, data.target, stratify=data.target, random_state=0
    )
    return (x, y), (x_test, y_test)


def mnist() -> tuple[Split, Split]:
    """MNIST, with each pixel drawn once as ink with the probability of its grey level."""
    splits = kr.datasets.load("mnist", ["train", "test"], batch_size=-1, as_supervised=True)
    rng = np.random.default_rng(0)
    train, test = (
        (rng.integers(255, size=x.shape[:3], dtype="uint8") < x.numpy()[..., 0], y.numpy())
        for x, y in splits
    )
    return train, test


def draw(rbm: kr.RBM, path: Path) -> None:
    figure = Figure(figsize=(10, 5.3), layout="constrained")
    left, right = figure.subplots(1, 2)
    kr.plots.filters(rbm, ax=left)
    kr.plots.samples(rbm, seed=0, ax=right)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mnist", action="store_true", help="use MNIST, which is downloaded")
    parser.add_argument("--units", type=int, help="hidden units (64; 500 for MNIST)")
    parser.add_argument("--epochs", type=int, help="epochs of the RBM (200; 10 for MNIST)")
    parser.add_argument("--output", type=Path, default=Path("output"), help="folder for results")
    options = parser.parse_args()
    units, epochs = (500, 10) if options.mnist else (64, 200)
    options.output.mkdir(parents=True, exist_ok=True)
    (x, y), (x_test, y_test) = mnist() if options.mnist else digits()
    keras.utils.set_random_seed(0)

    print(f"Training on {len(x)} images of shape {x.shape[1:]}")
    rbm = kr.RBM(options.units or units, seed=0)
    rbm.compile()
    rbm.fit(x, epochs=options.epochs or epochs, verbose=2 if options.mnist else 0)
    rbm.save(options.output / "rbm.keras")
    print(f"Held-out log-likelihood, in nats: {rbm.log_likelihood(x_test)}")

    classifier = rbm.to_classifier(10, dropout=0.1)
    kr.fine_tuning.fine_tune(classifier, x, y, verbose=0)
    classifier.save(options.output / "classifier.keras")
    predicted = classifier.predict(x_test, batch_size=1000, verbose=0).argmax(axis=1)
    print(f"Held-out accuracy of the fine-tuned classifier: {np.mean(predicted == y_test):.2%}")

    draw(rbm, options.output / "filters_and_samples.png")
    print(f"Wrote rbm.keras, classifier.keras and filters_and_samples.png to {options.output}")


if __name__ == "__main__":
    main()
