"""Brute-force answers for tiny machines of any discrete units, in NumPy alone."""

import itertools

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logsumexp

#: A unit is a table from the values that it takes to their signals.
BIT = {0: [0], 1: [1]}
SPIN = {-1: [-1], 1: [1]}


def potts(categories):
    return dict(enumerate(np.eye(categories)))


class Table:
    """The joint law of layers, each a list of units, with one array axis for each layer."""

    def __init__(self, layers, parameters):
        self.layers, self.parameters = layers, parameters
        self.rows = np.array(list(itertools.product(*layers[0])), "float64")
        self.signals = [
            np.array([np.concatenate(s) for s in itertools.product(*(u.values() for u in layer))])
            for layer in layers
        ]
        weight = self.signals[0] @ parameters[0]["visible_bias"]
        for (lower, upper), own in zip(itertools.pairwise(self.signals), parameters, strict=True):
            weight = (
                weight[..., None] + lower @ own["kernel"] @ upper.T + upper @ own["hidden_bias"]
            )
        self.log_z = logsumexp(weight)
        self.joint = np.exp(weight - self.log_z)
        self.visible = self.joint.reshape(len(self.rows), -1).sum(1)

    @classmethod
    def random(cls, *layers, scale=1.0, seed=0):
        rng = np.random.default_rng(seed)
        sizes = [sum(len(next(iter(unit.values()))) for unit in layer) for layer in layers]
        parameters = [
            {"kernel": scale * rng.normal(size=shape), "hidden_bias": rng.normal(size=shape[1])}
            for shape in itertools.pairwise(sizes)
        ]
        parameters[0]["visible_bias"] = rng.normal(size=sizes[0])
        return cls(layers, parameters)

    def of(self, model):
        """The table of a model that has the same units."""
        found = model.get_parameters()
        return Table(self.layers, [found] if isinstance(found, dict) else found)

    def matches(self, x):
        """For each row of `x`, which visible states agree with its observed values."""
        x = np.asarray(x, "float64")[:, None]
        return ((x == self.rows) | np.isnan(x)).all(axis=2)

    def log_probability(self, x):
        return np.log(self.matches(x) @ self.visible)

    def conditional(self, x):
        """For each row, the law of the visible state given its observed values."""
        law = self.matches(x) * self.visible
        return law / law.sum(1, keepdims=True)

    def hidden_means(self, x):
        joint = self.joint.reshape(*self.joint.shape[:2], -1).sum(2)
        return self.conditional(x) @ (joint / self.visible[:, None]) @ self.signals[1]

    def distance(self, x):
        """The total variation between the rows' frequencies and the law."""
        return abs(self.matches(x).mean(0) - self.visible).sum() / 2

    def draw(self, count, seed=0):
        return np.random.default_rng(seed).choice(self.rows, count, p=self.visible)

    def gradient(self, x, weights=None):
        """Of the mean log-probability, by central differences, within the gauge of an RBM."""
        (own,) = self.parameters

        def score(name, bump):
            moved = Table(self.layers, [own | {name: own[name] + bump}])
            return np.average(moved.log_probability(x), weights=weights)

        found = {
            name: np.reshape(
                [
                    (score(name, bump) - score(name, -bump)) / 2e-5
                    for bump in 1e-5 * np.eye(value.size).reshape(-1, *value.shape)
                ],
                value.shape,
            )
            for name, value in own.items()
        }
        lower, upper = (block_diag(*map(_zero_sum, layer)) for layer in self.layers)
        return {
            "kernel": lower @ found["kernel"] @ upper,
            "visible_bias": lower @ found["visible_bias"],
            "hidden_bias": upper @ found["hidden_bias"],
        }


def _zero_sum(unit):
    width = len(unit[1])
    return np.eye(width) - (width > 1) / width
