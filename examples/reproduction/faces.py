"""The splits of CBCL, its preprocessing, and k-NN on any features of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import affine_transform
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from reproduction.splits import Split, arrays

Transform = Callable[[np.ndarray], np.ndarray]
SIDE = 19
_TWINS = 0.9  # The correlation above which two images stay on one side of the validation split.


def standardised(x: np.ndarray) -> np.ndarray:
    """Each image less its mean, over its deviation. A constant image becomes 0."""
    return (x - x.mean(axis=1, keepdims=True)) / (x.std(axis=1, keepdims=True) + 1 / 255)


def equalised(x: np.ndarray) -> np.ndarray:
    """Each image with a flat histogram, of mean 0 and a deviation near 1."""
    return ((rankdata(x, axis=1) - 0.5) / x.shape[1] - 0.5).astype("float32") * 12**0.5


PREPROCESSING: dict[str, Transform] = {
    "none": lambda x: x,
    "standardised": standardised,
    "equalised": equalised,
}


class Task(NamedTuple):
    """Rows whose labels a model may use, and rows that it is scored on."""

    known: Split
    scored: Split


def tasks(split: str, preprocessing: str, rows: int | None) -> tuple[Task, Task]:
    """The task that gives the accuracy, and the one that gives the AUC.

    For "test", the first scores 1000 faces and 2000 non-faces of the training folder, as in the
    paper, and the second the official test folder. For "validation", both score a quarter of the
    remaining training images. The second warps them, since any model ranks aligned ones perfectly.
    """
    x, y = arrays("cbcl_faces", "train")
    order = np.random.RandomState(0).permutation(len(y))
    x, y = x[order], y[order]
    held = np.where(y == 1, np.cumsum(y == 1) <= 1000, np.cumsum(y == 0) <= 2000)
    rest = x[~held], y[~held]
    if split == "test":
        pairs = [[rest, (x[held], y[held])], [(x, y), arrays("cbcl_faces", "test")]]
    else:
        unit = standardised(rest[0]) / x.shape[1] ** 0.5
        _, groups = connected_components(unit @ unit.T > _TWINS)
        parts = next(StratifiedGroupKFold(4).split(*rest, groups))
        known, scored = ((rest[0][part], rest[1][part]) for part in parts)
        pairs = [[known, scored], [known, (_warped(scored[0]), scored[1])]]
    if preprocessing not in PREPROCESSING:
        raise ValueError(f"No preprocessing {preprocessing!r}; use one of {list(PREPROCESSING)}.")
    prepare = PREPROCESSING[preprocessing]
    first, second = (Task(*((prepare(x[:rows]), y[:rows]) for x, y in pair)) for pair in pairs)
    return first, second


def _warped(x: np.ndarray) -> np.ndarray:
    """Each image turned by up to 12°, scaled by up to 20% and moved by up to 2 pixels."""
    rng, centre = np.random.RandomState(0), np.full(2, SIDE // 2)

    def warp(image: np.ndarray) -> np.ndarray:
        angle = np.radians(rng.uniform(-12, 12))
        cos, sin = rng.uniform(0.8, 1.2) * np.array([np.cos(angle), np.sin(angle)])
        matrix = np.array([[cos, -sin], [sin, cos]])
        offset = centre - matrix @ centre + rng.uniform(-2, 2, 2)
        return affine_transform(image, matrix, offset, order=1, mode="nearest").ravel()

    return np.array([warp(image) for image in x.reshape(-1, SIDE, SIDE)])


def neighbours(x: np.ndarray, y: np.ndarray) -> KNeighborsClassifier:
    """k-NN, with k chosen by cross-validation among these rows."""
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 9, 15]})
    return search.fit(x, y).best_estimator_


def accuracy(task: Task, features: Transform) -> float:
    classifier = neighbours(features(task.known[0]), task.known[1])
    return classifier.score(features(task.scored[0]), task.scored[1])


def margins(task: Task, features: Transform) -> np.ndarray:
    """How much nearer each scored row is to k faces than to k non-faces. Votes would tie."""
    known, scored = features(task.known[0]), features(task.scored[0])
    search = NearestNeighbors(n_neighbors=neighbours(known, task.known[1]).n_neighbors)
    others, faces = (
        search.fit(known[task.known[1] == label]).kneighbors(scored)[0].mean(axis=1)
        for label in (0, 1)
    )
    return (others - faces) / (others + faces + np.finfo("float32").tiny)
