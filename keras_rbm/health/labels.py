"""The check of what a model has learnt of its labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from keras_rbm.core import network
from keras_rbm.data.batch import Batch
from keras_rbm.layers.stages import Stages

# The part of the labels' entropy that a model has to explain.
_LEAST_GAIN = 0.01


def joined(batch: Batch) -> Batch:
    """The rows that have a label, flat, with that as one more column."""
    rows = np.column_stack([batch.x.reshape(len(batch.x), -1), batch.y])
    return Batch(rows, None, batch.weights).rows(batch.y >= 0)


def problems(stages: Stages, training: NDArray[Any], held_out: NDArray[Any] | None) -> list[str]:
    """Speaks if `joined` rows are classified no better than by the classes' frequencies."""
    if not len(training):
        return ["No labels: every training row has the label -1, so no class has been learnt."]
    remedy = "Train for longer, or give the labels more weight in the objective."
    if (found := _of_rows(stages, training, "training", remedy)) or held_out is None:
        return found
    remedy = "Use fewer epochs or units, more labels, or a larger `generative_weight`."
    if not len(held_out):
        return ["No labels: every validation row has the label -1, so its logs of 0 mean nothing."]
    return _of_rows(stages, held_out, "validation", remedy)


def _of_rows(stages: Stages, rows: NDArray[Any], kind: str, remedy: str) -> list[str]:
    x, y = rows[:, :-1].astype(stages.bottom.dtype), rows[:, -1].astype(int)
    return poor(stages.map(network.compiled_features, [x]), y, kind, remedy)


def poor(probabilities: NDArray[Any], y: NDArray[Any], kind: str, remedy: str) -> list[str]:
    """The same for any classifier's answers. `kind` names the rows."""
    own = probabilities[np.arange(len(y)), y]
    loss = -np.log(np.maximum(own, np.finfo(own.dtype).tiny)).mean()
    entropy = entr(np.bincount(y) / len(y)).sum()
    if not entropy and kind == "training":
        return [
            f"One class: all the labelled rows that were checked have the class {y[0]}. The label "
            "-1 marks a row with no label, so number the classes from 0."
        ]
    if not entropy or loss < (1 - _LEAST_GAIN) * entropy:
        return []
    return [
        f"Poor class probabilities: the {kind} labels have a cross-entropy of {loss:.3g}, where "
        f"the classes' frequencies alone give {entropy:.3g}. {remedy}"
    ]
