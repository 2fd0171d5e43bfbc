"""Data as arrays: the rows that a run trains on, and the rows that it is scored on."""

import functools

import numpy as np
import tensorflow_datasets as tfds

import keras_rbm as kr
from keras_rbm.datasets import larochelle

Split = tuple[np.ndarray, np.ndarray]  # Flat rows in [0, 1], and labels.
_VALIDATION_ROWS = 10_000


def source(data: str) -> str:
    """The data set's full name, which tells an original from its stand-in."""
    config = tfds.builder(data).builder_config
    return f"{data}/{config.name}" if config else data


@functools.cache
def arrays(name: str, split: str) -> Split:
    x, y = kr.datasets.load(name, split, batch_size=-1, as_supervised=True)
    return _flat(x.numpy()), y.numpy()


def task(name: str, split: str, rows: int | None) -> tuple[Split, Split]:
    """The training rows and the rows of `split`, or the first `rows` of each."""
    limit = f"[:{rows}]" if rows else ""
    if (name, split) == ("mnist", "validation"):
        train, held = rows or -_VALIDATION_ROWS, rows or _VALIDATION_ROWS
        return arrays(name, f"train[:{train}]"), arrays(name, f"train[-{held}:]")
    scored = arrays(name, split + limit)
    if split == "validation" and not rows and name in _SPARE:
        more = _SPARE[name](_VALIDATION_ROWS - len(scored[1]))
        scored = np.concatenate([scored[0], more[0]]), np.concatenate([scored[1], more[1]])
    return arrays(name, "train" + limit), scored


def drawn_rectangles(count: int) -> Split:
    """New images by the published recipe: sides of 4 to 28 that differ by 3 or more."""
    rng = np.random.RandomState(0)
    shapes = [(h, w) for h in range(4, 29) for w in range(4, 29) if abs(h - w) >= 3]
    chosen = np.array(shapes)[rng.randint(len(shapes), size=count)]
    images = np.zeros((count, 28, 28), "uint8")
    for image, (height, width), (top, left) in zip(
        images, chosen, rng.randint(29 - chosen), strict=True
    ):
        frame = image[top : top + height, left : left + width]
        frame[[0, -1]] = frame[:, [0, -1]] = 255
    return _flat(images), (chosen[:, 0] > chosen[:, 1]).astype(int)


@functools.cache
def unused_digits(count: int) -> Split:
    images, labels = larochelle.reshuffled_mnist()
    return _flat(images[-count:]), labels[-count:]


def _flat(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1) / np.float32(255)


# The published validation splits are too small to rank good models. No run trains on these rows.
_SPARE = {"rectangles": drawn_rectangles, "mnist_basic/stand_in": unused_digits}
