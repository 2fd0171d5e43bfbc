"""One run of one cell of Niu et al.: features for k-NN or an SVM, or a fine-tuned network."""

import base64
import dataclasses
from pathlib import Path

import keras
import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import keras_rbm as kr
from reproduction import faces, patches, training
from reproduction.faces import Task
from reproduction.records import Record, Run

FACES_SHOWN = 8
_POINTS = 10  # On a curve.


@dataclasses.dataclass(frozen=True)
class Settings(training.Tuning):
    """Everything that a run depends on, besides its seed."""

    units: int = 300
    rows: int | None = None  # The most that are taken from each split.
    preprocessing: str = "none"
    epochs: int = 200
    rate: float = 0.01
    scale: float = 1.0  # The fixed σ of the paper's models.
    hidden: str = "bernoulli"  # Of the fine-tuned RBM.
    patch_side: int = 4
    regions: int = 3  # Along each axis, over which the patches' features are pooled.


def measure(run: Run, cache: Path) -> Record:
    paper, official = faces.tasks(run.split, run.settings.preprocessing, run.settings.rows)
    stages = training.Stages(cache, run.described())
    if scorer := _CLASSIFIERS.get(run.model):
        scores = scorer(run, paper, stages)
        figures = {"accuracy": float(np.mean((scores > 0) == paper.scored[1]))}
        scores = scorer(run, official, stages)
    else:
        features, figures = _features(run, paper, official)
        figures = {"accuracy": faces.accuracy(paper, features)} | figures
        scores = faces.margins(official, features)
    figures["auc"] = float(roc_auc_score(official.scored[1], scores))
    rounded = {k: round(v, 5) if isinstance(v, float) else v for k, v in figures.items()}
    return rounded | {"earlier_seconds": stages.earlier_seconds}


def _features(run: Run, paper: Task, official: Task) -> tuple[faces.Transform, Record]:
    """As in the paper, an RBM learns from 2400 faces, which include most of the scored ones."""
    settings = run.settings
    if run.model.endswith("pixels"):
        return (lambda x: x), {}
    if run.model == "untrained":
        rbm = kr.presets.grbm(settings.units, seed=run.seed)
        rbm.build(paper.known[0].shape)
        return rbm.predict, {}
    if run.model == "learned_scale":
        rbm = kr.RBM(settings.units, visible="gaussian", sampler="cd", seed=run.seed)
        rbm.compile()
    else:
        visible = kr.units.Gaussian(settings.scale)
        rbm = getattr(kr.presets, run.model)(settings.units, visible=visible, seed=run.seed)
    rbm.optimizer.learning_rate = settings.rate
    x = official.known[0][official.known[1] == 1][:2400]
    curves = {"epoch": [], "accuracy": [], "reconstruction": []}
    noted = {max(settings.epochs * point // _POINTS, 1) for point in range(_POINTS + 1)}

    def note(epoch: int, logs: dict) -> None:
        if epoch + 1 in noted:
            error = float(np.mean((rbm.reconstruct(x) - x) ** 2))
            point = epoch + 1, round(faces.accuracy(paper, rbm.predict), 5), round(error, 5)
            for curve, value in zip(curves.values(), point, strict=True):
                curve.append(value)

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=note)]
    rbm.fit(x, epochs=settings.epochs, callbacks=callbacks, verbose=0)
    shown = np.rint(255 * rbm.reconstruct(x[:FACES_SHOWN]).clip(0, 1)).astype("uint8")
    drawn = curves | {"faces": base64.b64encode(shown).decode()}
    return rbm.predict, {"reconstruction": curves["reconstruction"][-1], "drawn": drawn}


def _network(run: Run, task: Task, stages: training.Stages) -> np.ndarray:
    """Log odds of a face, from a network that has seen the known rows alone."""
    settings, (x, _) = run.settings, task.known

    def tuned() -> keras.Model:
        if run.model == "unpretrained":
            model = training.untrained(x.shape[1], [settings.units], run.seed, settings.hidden)
        else:
            options = {"visible": "gaussian", "hidden": settings.hidden, "sampler": "cd"}
            model = kr.RBM(settings.units, **options, seed=run.seed)
            model.compile(kr.optimizers.DecayingRMSprop(settings.rate))
            model.fit(x, epochs=settings.epochs, verbose=0)
        classifier = model.to_classifier(2, dropout=settings.hidden_dropout)
        return training.fine_tuned(classifier, task.known, settings, seed=run.seed, verbose=0)

    found = training.probabilities(stages.made(len(x), tuned), task.scored[0])
    return np.log(found + np.finfo("float32").tiny) @ [-1, 1]


def _svm(run: Run, task: Task, stages: training.Stages) -> np.ndarray:
    """The margins of scikit-learn's default SVM, on the pixels or on features of their patches."""
    settings, (known, labels), (scored, _) = run.settings, *task
    if run.model != "svm_pixels":
        sizes = {"side": settings.patch_side, "regions": settings.regions, "units": settings.units}
        epochs = settings.epochs * (run.model == "patches")
        known, scored = map(
            patches.features(known, **sizes, epochs=epochs, seed=run.seed), (known, scored)
        )
    return make_pipeline(StandardScaler(), SVC()).fit(known, labels).decision_function(scored)


_CLASSIFIERS = {
    "unpretrained": _network,
    "fine_tuned": _network,
    "svm_pixels": _svm,
    "untrained_patches": _svm,
    "patches": _svm,
}
