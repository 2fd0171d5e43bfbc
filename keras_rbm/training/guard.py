"""Keeps bad data and divergence out of the weights, from inside the compiled step."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import ops

from keras_rbm import backend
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
        x, weights = batch
        accepted, weighable, counts = schema.accepts(x), True, True
        if weights is not None:
            accepted |= ops.equal(weights, 0)[:, None]
            weighable = ops.all(ops.isfinite(weights) & (weights >= 0))
            counts = ops.any(weights > 0)
        total = sum((ops.sum(variable.value) for variable in state if variable.trainable), loss)
        fine = ops.all(accepted, axis=0)
        column = ops.argmin(ops.cast(fine, "int32"))
        fault = ops.where(ops.isfinite(total), _NONE, _DIVERGED)
        fault = ops.where(ops.all(fine), fault, ops.cast(column, "int32") + 1)
        fault = ops.where(weighable, fault, _BAD_WEIGHT)
        fault = ops.where(ops.equal(ops.shape(x)[0], 0), _EMPTY, fault)
        clear = self._record[0] == _NONE
        sound = clear & ops.equal(fault, _NONE)
        for variable, value in zip(state, before, strict=True):
            variable.assign(ops.where(sound & counts, variable.value, value))

        values, valid = (ops.take(each, column, axis=1) for each in (x, accepted))
        missing = ops.isnan(values)
        low = ops.min(ops.where(missing, np.inf, values), initial=np.inf)
        high = ops.max(ops.where(missing, -np.inf, values), initial=-np.inf)
        # A sum carries NaN on every device, which min and max do not.
        nan = ops.sum(ops.where(missing & ~valid, values, 0))
        refused = ops.max(ops.where(valid, low, values), initial=-np.inf) + nan
        record = ops.stack([ops.cast(fault, low.dtype), low, high, refused])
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
