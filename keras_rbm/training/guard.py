"""Keeps bad data and divergence out of the weights, from inside the compiled step."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import ops

from keras_rbm import backend, replicas
from keras_rbm.backend import Tensor, Variable
from keras_rbm.data import checks
from keras_rbm.data.checks import Batch
from keras_rbm.data.schema import Schema

# A positive fault is one more than the number of a column with a refused value.
_NONE, _DIVERGED, _BAD_WEIGHT, _EMPTY = 0, -1, -2, -3


class Guard:
    """Records the first fault that a step meets, for Python to raise when it next has control.

    A faulty step, and every step after it, leaves the weights as they were and reports a NaN loss.
    """

    def __init__(self, owner: keras.Model) -> None:
        # The fault, then the least, the greatest and a refused value of its column.
        self._record = owner.add_weight(
            name="fault", shape=(4,), initializer="zeros", trainable=False
        )

    def protect(
        self, step: Callable[[], Tensor], batch: Batch, schema: Schema, state: Sequence[Variable]
    ) -> Tensor:
        """Runs `step`, which returns a loss and may assign to `state`, and undoes it on a fault.

        It also undoes the step for a batch in which no row has any weight.
        """
        before = [backend.read(variable) for variable in state]
        loss = step()
        total = sum((ops.sum(variable.value) for variable in state if variable.trainable), loss)
        records = replicas.gathered(_diagnosis(batch, schema, total))
        # Bad data on one replica looks like divergence to the others.
        urgency = ops.where(records[:, 0] == _DIVERGED, 0.5, ops.abs(records[:, 0]))
        record = ops.take(records, ops.argmax(urgency), axis=0)
        clear = self._record[0] == _NONE
        sound = clear & (record[0] == _NONE)
        kept = sound & (replicas.total(ops.sum(batch.weights)) > 0)
        for variable, value in zip(state, before, strict=True):
            variable.assign(ops.where(kept, variable.value, value))
        self._record.assign(ops.where(clear & ~sound, record, self._record.value))
        return ops.where(sound, loss, np.nan)

    def clear(self) -> None:
        self._record.assign(np.zeros(self._record.shape))

    def raise_fault(self, schema: Schema) -> None:
        """Raises the recorded fault, if there is one, and forgets it."""
        fault, *values = np.array(ops.convert_to_numpy(self._record))
        if fault == _NONE:
            return
        self.clear()
        if fault in (_BAD_WEIGHT, _EMPTY):
            raise ValueError(checks.NO_ROWS if fault == _EMPTY else checks.BAD_WEIGHTS)
        if fault != _DIVERGED:
            raise ValueError(schema.refusal(np.array(values), int(fault) - 1))
        raise FloatingPointError(
            "The model diverged: the loss or the weights stopped being finite. The last finite "
            "weights are kept. Train a new model with a lower learning rate."
        )


def _diagnosis(batch: Batch, schema: Schema, total: Tensor) -> Tensor:
    """The record for a step on this batch, after which the loss and weights add up to `total`."""
    x, weights = batch
    accepted = schema.accepts(x) | ops.equal(weights, 0)[:, None]
    fine = ops.all(accepted, axis=0)
    column = ops.argmin(ops.cast(fine, "int32"))
    fault = ops.where(ops.isfinite(total), _NONE, _DIVERGED)
    fault = ops.where(ops.all(fine), fault, ops.cast(column, "int32") + 1)
    fault = ops.where(ops.all(ops.isfinite(weights) & (weights >= 0)), fault, _BAD_WEIGHT)
    fault = ops.where(ops.equal(ops.shape(x)[0], 0), _EMPTY, fault)

    values = ops.take(x, column, axis=1)
    missing = ops.isnan(values)
    valid = ops.take(accepted, column, axis=1)
    low = ops.min(ops.where(missing, np.inf, values), initial=np.inf)
    high = ops.max(ops.where(missing, -np.inf, values), initial=-np.inf)
    # A sum carries NaN on every device, which min and max do not.
    nan = ops.sum(ops.where(missing & ~valid, values, 0))
    refused = ops.max(ops.where(valid, low, values), initial=-np.inf) + nan
    return ops.stack([ops.cast(fault, low.dtype), low, high, refused])
