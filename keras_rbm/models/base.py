"""A stack of Boltzmann layers as a Keras model: building, compiling and saving."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import keras

from keras_rbm import arguments, backend, files, replicas
from keras_rbm.data import sources
from keras_rbm.layers.base import BoltzmannLayer
from keras_rbm.optimizers import DecayingRMSprop, RotatedRMSprop

_Method = TypeVar("_Method", bound=Callable[..., Any])


def in_scope(method: _Method) -> _Method:
    """Runs a method under the strategy that its model was made in, as it may create weights."""

    @functools.wraps(method)
    def scoped(model: "BoltzmannModel", *args: Any, **kwargs: Any) -> Any:
        with replicas.scope(model._made_in()):
            return method(model, *args, **kwargs)

    return scoped  # type: ignore[return-value]


class BoltzmannModel(keras.Model):
    """A subclass names the layers."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        made_in = replicas.current()
        self._made_in: Callable[[], Any] = lambda: made_in  # Out of sight of Keras's saving.

    @abc.abstractmethod
    def _stack(self) -> Sequence[BoltzmannLayer]:
        """The layer of each stage, bottom first."""

    def _bottom(self) -> BoltzmannLayer:
        return self._stack()[0]

    def _learner(self) -> BoltzmannLayer:
        """The layer that the steps train and evaluate."""
        return self._stack()[-1]

    @property
    def distribute_strategy(self) -> Any:
        strategy = self._made_in()
        return super().distribute_strategy if strategy is None else replicas.WholeBatches(strategy)

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """`_prepare` builds everything. Keras's way fails under MultiWorkerMirroredStrategy."""

    def _default_optimizer(self) -> keras.Optimizer:
        return RotatedRMSprop() if self._bottom().sampler.needs_steady_odds else DecayingRMSprop()

    @in_scope
    def build(self, input_shape: Any) -> None:
        for layer in self._stack():
            if not layer.built:
                layer.build(input_shape)
            input_shape = layer.compute_output_shape(input_shape)

    def call(self, inputs: backend.Tensor, training: bool | None = None) -> backend.Tensor:
        for layer in self._stack():
            inputs = layer(inputs, training=training)
        return inputs

    @in_scope
    def compile(
        self,
        optimizer: Any = None,
        loss: None = None,
        *,
        steps_per_execution: int | str = "auto",
        jit_compile: bool | str = "auto",
        run_eagerly: bool = False,
        **kwargs: Any,
    ) -> None:
        """Sets the optimiser. There is no loss to choose.

        Args:
            optimizer: Any Keras optimiser, or None for the tuned default.
            loss: Must be None.
            steps_per_execution: Steps between returns to Python. "auto" runs up to 32, or one if a
                callback works batch by batch.
            jit_compile: Whether XLA compiles the step. "auto" is yes, wherever Keras allows it.
            run_eagerly: Runs the step operation by operation, for debugging.
        """
        if "learning_rate" in kwargs:
            raise ValueError(
                "The rate belongs to the optimiser: pass, for example, "
                "`keras_rbm.optimizers.DecayingRMSprop(0.003)`."
            )
        if given := [name for name, value in {"loss": loss, **kwargs}.items() if value is not None]:
            raise ValueError(
                f"`compile` does not take {given}: the model has its own objective and logs. To "
                "train on labels, compile `to_classifier(classes)` instead."
            )
        self._automatic_steps = steps_per_execution == "auto"
        wanted = not run_eagerly if jit_compile == "auto" else jit_compile
        # Keras refuses XLA for a strategy's whole step, so there the step compiles a part itself.
        self._xla_in_part = bool(wanted) and replicas.under_strategy()
        super().compile(
            optimizer=self._default_optimizer() if optimizer is None else optimizer,
            steps_per_execution=1
            if self._automatic_steps
            else arguments.integer("steps_per_execution", steps_per_execution),
            jit_compile=wanted and not self._xla_in_part,
            run_eagerly=run_eagerly,
            auto_scale_loss=False,  # Gradients are never in half precision.
        )

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        return {
            "optimizer": keras.optimizers.serialize(self.optimizer),
            "steps_per_execution": "auto" if self._automatic_steps else self.steps_per_execution,
            "jit_compile": self.jit_compile or self._xla_in_part,
            "run_eagerly": self.run_eagerly,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self._build_optimizer()

    def save(self, filepath: Any, overwrite: bool = True, *args: Any, **kwargs: Any) -> None:
        """Keras's `save`. If it fails, a file that was there before stays whole."""
        if str(filepath).endswith((".h5", ".hdf5")):
            raise ValueError("Keras's old HDF5 format cannot hold this model. Save to `.keras`.")
        _write(super().save, filepath, overwrite, *args, **kwargs)

    def save_weights(
        self, filepath: Any, overwrite: bool = True, *args: Any, **kwargs: Any
    ) -> None:
        """Keras's `save_weights`. If it fails, a file that was there before stays whole."""
        _write(super().save_weights, filepath, overwrite, *args, **kwargs)

    def load_weights(self, *args: Any, **kwargs: Any) -> None:
        """Keras's `load_weights`. If it fails, the model stays as it was."""
        variables = [*self.weights, *(self.optimizer.variables if self.compiled else ())]
        before = [backend.to_numpy(variable) for variable in variables]
        try:
            super().load_weights(*args, **kwargs)
        except Exception as error:
            for variable, value in zip(variables, before, strict=True):
                variable.assign(value)
            error.add_note(
                "The model is as it was. `load_weights` needs a whole file from `save` or "
                "`save_weights` of a model with the same arguments; copy or save it again."
            )
            raise

    def save_own_variables(self, store: Any) -> None:
        """The guard's record is not saved, and the layers save all the rest."""

    def load_own_variables(self, store: Any) -> None:
        """See `save_own_variables`."""

    def _read(self, x: Any, sample_weight: Any = None, **changes: Any) -> sources.Source:
        """Data for a model that must have weights already."""
        self._bottom()._require_built()
        return self._bottom()._read(x, sample_weight, **changes)

    def _build_optimizer(self) -> None:
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)


def _write(method: Any, filepath: Any, overwrite: bool, *args: Any, **kwargs: Any) -> None:
    if not overwrite:  # Keras has to see the target in order to ask about it.
        method(filepath, overwrite, *args, **kwargs)
        return
    with files.staged(filepath) as path:
        method(path, overwrite, *args, **kwargs)
