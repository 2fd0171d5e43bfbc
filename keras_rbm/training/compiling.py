"""The arguments of `compile`, which users may leave to the model."""

import warnings
from collections.abc import Callable
from typing import Any

import keras

from keras_rbm._utils import arguments
from keras_rbm.backend import replicas
from keras_rbm.optimizers import DecayingRMSprop, RotatedRMSprop
from keras_rbm.training.trainer import Trainer


def refuse_others(given: dict[str, Any]) -> None:
    if "learning_rate" in given:
        raise ValueError(
            "The rate belongs to the optimiser: pass, for example, "
            "`keras_rbm.optimizers.DecayingRMSprop(0.003)`."
        )
    if names := [name for name, value in given.items() if value is not None]:
        raise ValueError(
            f"`compile` does not take {names}: the model has its own objective and logs. To "
            "train on labels, compile `to_classifier(classes)` instead."
        )


def compile_model(
    trainer: Trainer,
    keras_compile: Callable[..., None],
    optimizer: Any,
    steps: int | str,
    jit_compile: bool | str,
    run_eagerly: bool,
) -> None:
    model, automatic_xla = trainer.model, jit_compile == "auto"
    if optimizer is None:
        steady = trainer.stores[0].settings.sampler.needs_steady_odds
        optimizer = RotatedRMSprop() if steady else DecayingRMSprop()
    wanted = not run_eagerly if automatic_xla else bool(jit_compile)
    # Keras refuses XLA for a strategy's whole step, so there the step compiles a part itself.
    in_part = wanted and replicas.under_strategy()
    with warnings.catch_warnings():
        if automatic_xla:  # Keras knows where XLA is not allowed, as under `enable_op_determinism`.
            warnings.filterwarnings("ignore", "Model doesn't support `jit_compile=True`")
        keras_compile(
            optimizer=optimizer,
            steps_per_execution=1
            if steps == "auto"
            else arguments.integer("steps_per_execution", steps),
            jit_compile=wanted and not in_part,
            run_eagerly=run_eagerly,
            auto_scale_loss=False,  # Gradients are never in half precision.
        )
    trainer.automatic_steps, trainer.xla_in_part = steps == "auto", in_part and not run_eagerly
    trainer.automatic_xla = model.jit_compile if automatic_xla else None


def config(trainer: Trainer) -> dict[str, Any]:
    """The arguments as they were given, unless an attribute has been set since."""
    model = trainer.model
    xla = model.jit_compile or trainer.xla_in_part
    return {
        "optimizer": keras.optimizers.serialize(model.optimizer),
        "steps_per_execution": "auto" if trainer.automatic_steps else model.steps_per_execution,
        "jit_compile": "auto" if trainer.automatic_xla == model.jit_compile else xla,
        "run_eagerly": model.run_eagerly,
    }
