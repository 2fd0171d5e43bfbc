"""One run of one cell of Ding et al. (2016): pretrain, fine-tune, count errors."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
from sklearn.metrics import log_loss

import keras_rbm as kr
from reproduction import splits, training
from reproduction.records import Record, Run


class Model(NamedTuple):
    title: str
    family: str
    treatment: str


# Models of one family share their settings. "none" is the same network with no pretraining.
MODELS = {
    "mlp": Model("784-1000, no pretraining", "rbm", "none"),
    "rbm": Model("RBM", "rbm", "plain"),
    "dropout_rbm": Model("Dropout RBM", "rbm", "dropout"),
    "wrbm": Model("WRBM", "rbm", "uncertain"),
    "dbn_mlp": Model("784-1000-2000, no pretraining", "dbn", "none"),
    "dbn": Model("DBN", "dbn", "plain"),
    "dropout_dbn": Model("Dropout DBN", "dbn", "dropout"),
    "wdbn": Model("WDBN", "dbn", "uncertain"),
    "dbm_mlp": Model("784-1000-1000, no pretraining", "dbm", "none"),
    "dbm": Model("DBM", "dbm", "plain"),
    "wdbm": Model("WDBM", "dbm", "uncertain"),
    "wssdbm": Model("wssDBM", "dbm", "slabs"),
}


@dataclasses.dataclass(frozen=True)
class Pretraining:
    sizes: tuple[int, ...] = (1000,)
    rows: int | None = None  # The most that are taken from each split.
    layer_epochs: int = 30
    joint_epochs: int = 0  # Of a DBM.
    batch: int = 100
    rate: float = 0.01
    joint_rate: float = 0.01
    l2: float = 0.0
    sampler: str = "cd"  # Of an RBM or a DBN. Dropout allows only CD.
    mean_field_steps: int = 3
    noise_scale: float = 0.1  # Where weights are uncertain.
    slab_precision: float = 0.25
    slab_mean: float = 0.0  # At the start.
    rbm_dropout: float = 0.5  # In dropout RBMs.


@dataclasses.dataclass(frozen=True)
class Settings(training.Tuning, Pretraining):
    """Everything that a run depends on, besides its seed."""


def measure(run: Run, cache: Path) -> Record:
    kind, settings = MODELS[run.model], run.settings
    source = splits.source(run.data)
    train, (x, y) = splits.task(source, run.split, settings.rows)
    classes, figures = len(np.unique(train[1])), {"source": source, "rows": len(y)}
    stages = training.Stages(cache, source, len(train[0]), run.model, run.seed)

    if kind.treatment == "none":
        model = training.untrained(x.shape[1], settings.sizes, run.seed)
    else:
        own = {
            field.name: getattr(settings, field.name) for field in dataclasses.fields(Pretraining)
        }
        model = stages.made(own, lambda: _pretrained(kind, settings, run.seed, train[0], stages))
        if kind.family == "rbm":
            squares = np.square(model.reconstruct(train[0]) - train[0])
            figures["reconstruction"] = round(float(squares.sum(dtype="float64")))

    def tuned() -> keras.Model:
        # A DBM's frozen sweeps cannot learn to withstand adversarial steps.
        classifier = model.to_classifier(
            classes, dropout=settings.hidden_dropout, top_down=not settings.adversarial
        )
        options = stages.fit_options(len(train[0]))
        return training.fine_tuned(classifier, train, settings, seed=run.seed, **options)

    found = training.probabilities(stages.made(dataclasses.asdict(settings), tuned), x)
    return figures | {
        "errors": int(np.sum(found.argmax(axis=1) != y)),
        "cross_entropy": round(float(log_loss(y, found, labels=range(classes))), 4),
        "earlier_seconds": stages.earlier_seconds,
    }


def _pretrained(
    kind: Model, settings: Settings, seed: int, x: np.ndarray, stages: training.Stages
) -> keras.Model:
    options: dict[str, Any] = {"seed": seed}
    if settings.l2:
        options["kernel_regularizer"] = keras.regularizers.L2(settings.l2)
    if kind.treatment in ("uncertain", "slabs"):
        options["weight_uncertainty"] = kr.WeightUncertainty(settings.noise_scale)
    if kind.treatment == "dropout":
        options["dropout"] = settings.rbm_dropout
    sizes, epochs, rate = settings.sizes, settings.layer_epochs, settings.rate
    quiet = {"batch_size": settings.batch, "verbose": 0}
    fitting = quiet | stages.fit_options(len(x))

    if kind.family != "dbm":
        if kind.family == "rbm":
            model = kr.RBM(sizes[0], sampler=settings.sampler, **options)
        else:
            model = kr.DBN(sizes, sampler=settings.sampler, propagate="means", **options)
        model.compile(kr.optimizers.DecayingRMSprop(rate))
        model.fit(x, epochs=epochs * len(sizes), **fitting)
        return model

    options |= {"sampler": "pcd", "mean_field_steps": settings.mean_field_steps}
    model = dbm = kr.DBM(sizes, **options)
    if kind.treatment == "slabs":
        slabs = kr.units.SpikeSlab(
            precision=settings.slab_precision, initial_mean=settings.slab_mean
        )
        bottom = {"spikes": sizes[0], "visible": "bernoulli", "hidden": slabs}
        model = kr.presets.wssdbm(sizes, **bottom, **options)
        model.compile(kr.optimizers.DecayingRMSprop(rate))
        model.fit(x, epochs_per_layer=[epochs, 0], **quiet)
        x = keras.Sequential(model.stages[:1]).predict(x, 500, verbose=0)
    dbm.pretrain(x, epochs, optimizer=kr.optimizers.DecayingRMSprop(rate), **quiet)
    dbm.compile(kr.optimizers.DecayingRMSprop(settings.joint_rate))
    dbm.fit(x, epochs=settings.joint_epochs, **fitting)
    if model is not dbm:
        model.stages[1].set_weights(dbm.layer.get_weights())
    return model
