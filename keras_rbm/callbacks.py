"""Keras callbacks for Boltzmann machines."""

import math
import os
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_rbm._utils import arguments, warnings
from keras_rbm.diagnostics import pictures
from keras_rbm.layers.stages import Stages
from keras_rbm.likelihood.estimate import METHODS, Estimate

__all__ = ["LogLikelihood", "TensorBoardImages"]


class LogLikelihood(keras.callbacks.Callback):
    """Adds the mean log-likelihood of held-out rows to the logs, as `val_log_likelihood`.

    Its standard error is logged as `val_log_likelihood_stderr`. Training is not affected. List this
    callback before those that read the value, and give them `mode="max"`.

    Args:
        x: Rows, in any form that `log_likelihood` takes and that can be read again.
        every: Epochs between estimates. The first and the last always have one; others log NaN.
        method: As for `RBM.log_likelihood`; so are `steps`, `runs` and `seed`. Fewer steps are
            faster, and flatter the model.
    """

    def __init__(
        self,
        x: Any,
        *,
        every: int = 1,
        method: str = "auto",
        steps: int = 10_000,
        runs: int = 100,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if hasattr(x, "__next__"):
            raise ValueError("`x` is read at every estimate, so it cannot be a generator.")
        self._x = x
        self._every = arguments.integer("every", every)
        arguments.choice("method", method, METHODS)
        self._options = {
            "method": method,
            "steps": arguments.integer("steps", steps),
            "runs": arguments.integer("runs", runs, least=2),
            "seed": arguments.seed(seed),
        }

    def on_train_begin(self, logs: Any = None) -> None:
        # Unfit data is refused now, not after the first epoch.
        stages = Stages(self.model.stages)
        stages.require_likelihood()
        for _ in stages.adapter(self._x).states():
            pass
        self._first = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # Every epoch gets a value, which keeps the history and CSVLogger's columns in line.
        estimate = Estimate(math.nan, math.nan, "none")
        # The first is never NaN, which callbacks would keep as the best so far.
        if self._first or (epoch + 1) % self._every == 0 or epoch + 1 == self.params["epochs"]:
            estimate = self.model.log_likelihood(self._x, verbose=0, **self._options)
        self._first = False
        logs["val_log_likelihood"] = estimate.value
        logs["val_log_likelihood_stderr"] = estimate.stderr


class TensorBoardImages(keras.callbacks.Callback):
    """Writes pictures of the filters and of samples for TensorBoard. Training is not affected.

    Use it beside `keras.callbacks.TensorBoard`, which writes the logs. It needs the packages
    tensorflow and tensorboard.

    Args:
        log_dir: TensorBoard's folder. The pictures go to the run "images" in it.
        every: Epochs between pictures. The last of `fit`'s `epochs` has them too.
        count: Number of filters, and of samples.
        steps: Gibbs sweeps for the samples; 0 leaves them out, as a network of your own does.
        shape: The image that a row holds, such as (28, 28). By default it is the rows' own shape.
        seed: Fixes the chains' noise, so that the pictures differ only as the model does.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] = "logs",
        *,
        every: int = 1,
        count: int = 64,
        steps: int = 1000,
        shape: Sequence[int] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self._folder, self._shape = os.path.join(log_dir, "images"), shape
        self._every, self._seed = arguments.integer("every", every), arguments.seed(seed)
        self._count = arguments.integer("count", count)
        self._steps = arguments.integer("steps", steps, least=0)

    def on_train_begin(self, logs: Any = None) -> None:
        # A missing package or a wrong shape is refused now, not after the first epoch.
        import tensorboard  # noqa: F401

        self._filters()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if (epoch + 1) % self._every and epoch + 1 != self.params["epochs"]:
            return
        import tensorflow as tf

        found = {"filters": self._filters(), **self._samples()}
        if not hasattr(self, "_writer"):
            self._writer = tf.summary.create_file_writer(self._folder)
        with self._writer.as_default(step=epoch):
            for name, picture in found.items():
                tf.summary.image(name, np.atleast_3d(picture.shades())[None])
        self._writer.flush()

    def _filters(self) -> pictures.Picture:
        return pictures.of_filters(self.model, self._count, self._shape, None)

    def _samples(self) -> dict[str, pictures.Picture]:
        if not self._steps or not hasattr(self.model, "sample"):
            return {}
        try:
            rows = self.model.sample(self._count, steps=self._steps, seed=self._seed)
        except ValueError as error:  # A picture is not worth the end of a fit.
            warnings.warn(f"TensorBoardImages drew no samples. {error}")
            return {}
        return {"samples": pictures.of_rows(rows, self._shape, None)}
