import inspect
import json
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest

import keras_rbm as kr
from tests.support import (
    SAMPLERS,
    array,
    assert_same,
    compiled,
    patterns,
    run_python,
    trained,
    whole_state,
)

X = patterns(250)
FIXTURES = sorted((Path(__file__).parents[1] / "saved_models" / "fixtures").glob("*.keras"))
SETTINGS = {
    "visible": kr.units.Gaussian(0.5, learn_scale=True),
    "hidden": kr.units.SpikeSlab(2, precision=3.0, learn_mean=False, initial_mean=0.5),
    "weight_uncertainty": kr.WeightUncertainty(0.25, prior_scale=2.0, rows=7),
    "coupling": kr.couplings.Dense(),
    "dropout": 0.25,
    "sampler": kr.samplers.ContrastiveDivergence(2, visible_transform="relu"),
    "allow_missing": True,
    "missing_steps": 3,
    "sparsity_target": None,
    "sparsity_weight": 0.5,
    "kernel_mask": [None],
    "centered": False,
    "kernel_initializer": keras.initializers.HeNormal(seed=4),
    "bias_initializer": keras.initializers.Constant(0.5),
    "kernel_regularizer": keras.regularizers.L1(0.25),
    "kernel_constraint": keras.constraints.MaxNorm(3),
    "seed": 2**32 - 1,
}


DEEP = {"units": [3, 2], "hidden": [kr.units.Gaussian(), SETTINGS["hidden"]]}
DEEP |= {"kernel_mask": [None, None], "coupling": [kr.couplings.Dense()] * 2}
BINARY = {"hidden": kr.units.Bernoulli()}
MEAN_FIELD = {"mean_field_steps": 3, "mean_field_tolerance": 0.5, "dropout": 0.0}
MEAN_FIELD["sampler"] = kr.samplers.ParallelTempering(3)


@pytest.mark.parametrize(
    ("kind", "extra"),
    [
        (kr.RBM, {"units": 3}),
        (kr.RBM, BINARY | {"units": 2, "sparsity_target": 0.1, "kernel_mask": [[[True, False]]]}),
        (kr.layers.RBMLayer, {"units": 3, "generative_weight": 0.5}),
        (kr.DBN, DEEP | {"propagate": "means"}),
        (kr.DBM, DEEP | MEAN_FIELD),
        (kr.layers.DBMLayer, DEEP | MEAN_FIELD | {"generative_weight": 0.5}),
    ],
)
def test_every_argument_survives_the_config(kind, extra):
    settings = SETTINGS | extra | {"name": "named", "trainable": False}
    named = {
        name for each in (kind, kr.RBM) for name in inspect.signature(each.__init__).parameters
    }
    assert named - set(settings) <= {"self", "kwargs", "options"}
    original = kind(**settings, dtype="mixed_bfloat16")
    copy = kind.from_config(json.loads(json.dumps(original.get_config())))
    expected = keras.saving.serialize_keras_object(settings)
    assert {name: copy.get_config()[name] for name in settings} == expected
    for each in [copy, *getattr(copy, "layers", [])]:
        assert (each.compute_dtype, each.trainable) == ("bfloat16", False)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (kr.samplers.ContrastiveDivergence, {"steps": 4}),
        (kr.samplers.PersistentCD, {"steps": 2, "chains": 9}),
        (kr.samplers.FastPersistentCD, {"steps": 2, "chains": 9, "rate": 0.5, "decay": 0.25}),
        (
            kr.samplers.ParallelTempering,
            {"temperatures": 3, "steps": 2, "chains": 9, "adaptive": False},
        ),
    ],
)
def test_every_sampler_argument_survives_the_config(kind, settings):
    settings = {**settings, "visible_transform": "softplus"}
    # Jumps exclude a transform. The default sampler has them, so other tests save those.
    assert set(inspect.signature(kind).parameters) - {"jumps"} == set(settings)
    original = kr.RBM(2, visible="gaussian", sampler=kind(**settings))
    copy = kr.RBM.from_config(original.get_config()).layer.sampler
    assert (type(copy), vars(copy)) == (kind, settings)


def test_training_goes_on_bit_for_bit_in_a_new_process(tmp_path):
    np.save(tmp_path / "x.npy", X)
    models = {sampler: compiled(sampler=sampler, seed=None) for sampler in SAMPLERS}
    models["adam"] = compiled(optimizer=keras.optimizers.Adam(0.02))
    for name, rbm in models.items():
        rbm.fit(X, epochs=2, verbose=0)
        rbm.save(tmp_path / f"{name}.keras")
        rbm.fit(X, epochs=2, verbose=0)
    run_python(
        """
        import pathlib, warnings
        import keras, numpy as np
        import keras_rbm

        warnings.simplefilter("error", UserWarning)
        warnings.simplefilter("ignore", keras_rbm.FitWarning)  # Four epochs are too few.
        folder = pathlib.Path(sys.argv[1])
        for path in folder.glob("*.keras"):
            rbm = keras.saving.load_model(path)
            rbm.fit(np.load(folder / "x.npy"), epochs=2, verbose=0)
            state = [v.numpy() for v in [*rbm.weights, *rbm.optimizer.variables]]
            np.savez(path.with_suffix(".npz"), *state)
        """,
        tmp_path,
    )
    for name, rbm in models.items():
        with np.load(tmp_path / f"{name}.npz") as resumed:
            assert_same(resumed.values(), whole_state(rbm))


class Interrupt(keras.callbacks.Callback):
    """Stops the third epoch after its updates and before it is backed up."""

    def on_epoch_end(self, epoch, logs=None):
        if epoch == 2:
            raise KeyboardInterrupt


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"steps_per_epoch": 2}, marks=pytest.mark.core)], ids=str
)
def test_an_interrupted_fit_ends_where_an_uninterrupted_one_does(options, tmp_path):
    def fit(*callbacks, seed=0):
        rbm = compiled(sampler="pt", seed=seed)
        rbm.fit(X, epochs=5, verbose=0, callbacks=list(callbacks), **options)
        return rbm

    with pytest.raises(KeyboardInterrupt):
        fit(Interrupt(), keras.callbacks.BackupAndRestore(tmp_path))
    resumed = fit(keras.callbacks.BackupAndRestore(tmp_path), seed=None)
    assert resumed.history.epoch == [2, 3, 4]
    assert_same(whole_state(resumed), whole_state(fit()))


def test_a_checkpoint_resumes_on_the_same_schedule_with_initial_epoch(tmp_path):
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")
    whole = trained(X, epochs=4, callbacks=[checkpoint])
    resumed = keras.saving.load_model(tmp_path / "2.keras")
    resumed.fit(X, epochs=4, initial_epoch=2, verbose=0)
    assert_same(whole_state(resumed), whole_state(whole))


def test_a_model_that_was_never_compiled_or_called_saves(tmp_path):
    rbm = kr.RBM.from_parameters(np.eye(3), [1, 2, 3], [4, 5, 6])
    rbm.save(tmp_path / "rbm.keras")
    assert_same(keras.saving.load_model(tmp_path / "rbm.keras").get_weights(), rbm.get_weights())


@pytest.mark.parametrize(
    ("method", "name"), [("save", "a.keras"), ("save_weights", "a.weights.h5")]
)
def test_a_failed_save_leaves_the_old_file(method, name, tmp_path, monkeypatch):
    rbm = kr.RBM.from_parameters(np.eye(3), [1, 2, 3], [4, 5, 6])
    getattr(rbm, method)(tmp_path / name)
    good = (tmp_path / name).read_bytes()

    def full_disk(self, store):
        raise OSError("No space left on device")

    monkeypatch.setattr(kr.layers.RBMLayer, "save_own_variables", full_disk)
    with pytest.raises(OSError, match="No space"):
        getattr(rbm, method)(tmp_path / name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [good]


def test_weights_of_another_shape_or_a_newer_format_are_refused(tmp_path):
    path = tmp_path / "a.weights.h5"
    kr.RBM.from_parameters(np.eye(3), [1, 2, 3], [4, 5, 6], sampler="fpcd").save_weights(path)
    other = kr.RBM.from_parameters(np.zeros((3, 3)), [0] * 3, [0] * 3)
    with pytest.raises(ValueError, match=r"the file has .*fast_kernel_0"):
        other.load_weights(path)
    assert not other.get_parameters()["kernel"].any()
    with pytest.raises(ValueError, match=r"the file has .*visible_centered_bias"):
        kr.RBM.from_parameters(
            np.eye(3), [0] * 3, [0] * 3, sampler="fpcd", centered=False
        ).load_weights(path)
    with h5py.File(path, "r+") as file:
        file["layer/vars/format_version"][()] = 99
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        other.load_weights(path)


def test_weights_that_fit_only_in_part_leave_the_model_as_it_was(tmp_path):
    saved, other = kr.DBN([3, 2], seed=0), kr.DBN([3, 4], seed=1)
    for model in (saved, other):
        model.build(X.shape)
    saved.save_weights(tmp_path / "a.weights.h5")
    before = other.get_weights()
    with pytest.raises(ValueError, match="the file has"):
        other.load_weights(tmp_path / "a.weights.h5")
    assert_same(before, other.get_weights())


def test_truncated_weights_get_the_remedy(tmp_path):
    rbm, path = kr.RBM.from_parameters(np.eye(3), [1, 2, 3], [4, 5, 6]), tmp_path / "a.weights.h5"
    rbm.save_weights(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(OSError, match="needs a whole file"):
        rbm.load_weights(path)


def test_a_truncated_damaged_or_foreign_file_is_refused_with_the_reason(tmp_path):
    path = tmp_path / "a.keras"
    with pytest.raises(FileNotFoundError):
        kr.load_model(path)
    with pytest.raises(ValueError, match="it is a folder"):
        kr.load_model(tmp_path)
    good = FIXTURES[0].read_bytes()
    middle = len(good) // 2
    for content, reason in [
        (good[:middle], "cut short"),
        (good[:-1], "cut short"),
        (b"", "cut short"),
        (b"a,b\n1,2\n", "not a `.keras` file"),
        (good[:middle] + b"????" + good[middle + 4 :], "is damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=rf"Cannot open .*a\.keras: .*{reason}"):
            kr.load_model(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x.npy", b"")
    with pytest.raises(ValueError, match="no Keras model"):
        kr.load_model(path)


def test_any_damaged_byte_of_the_archives_index_is_harmless_or_named(tmp_path, monkeypatch):
    monkeypatch.setattr(keras.saving, "load_model", lambda *_, **__: None)
    good, path, reasons = FIXTURES[0].read_bytes(), tmp_path / "a.keras", []
    for place in range(good.index(b"PK\x01\x02"), len(good)):
        path.write_bytes(good[:place] + bytes([good[place] ^ 255]) + good[place + 1 :])
        try:
            kr.load_model(path)
        except ValueError as error:
            reasons.append(str(error))
    assert len(reasons) > 100
    assert all(reason.startswith("Cannot open") for reason in reasons)


def test_a_classifier_opens_as_the_models_do(tmp_path):
    classifier = kr.RBM.from_parameters(np.eye(3), [1, 2, 3], [4, 5, 6]).to_classifier(2)
    classifier.save(tmp_path / "a.keras")
    assert_same(kr.load_model(tmp_path / "a.keras").get_weights(), classifier.get_weights())


def test_a_file_that_holds_code_is_refused(tmp_path):
    layers = [keras.Input((2,)), kr.layers.RBMLayer(2), keras.layers.Lambda(lambda x: x + 1)]
    keras.Sequential(layers).save(tmp_path / "a.keras")
    with pytest.raises(ValueError, match="arbitrary code"):
        kr.load_model(tmp_path / "a.keras")


def test_there_are_fixtures():
    assert len(FIXTURES) >= 17


@pytest.mark.parametrize("trains", [pytest.param(False, marks=pytest.mark.core), True])
@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_files_from_released_versions_open_whole_and_train(path, trains):
    model, expected = kr.load_model(path), json.loads(path.with_suffix(".json").read_text())
    x = np.array(expected["x"], "float32")
    np.testing.assert_allclose(model.predict(x, verbose=0), expected["predict"], atol=1e-5)
    for layer, sums in zip(model.layers, expected["weight_sums"], strict=True):
        found = {w.name: array(w).sum(dtype="float64") for w in layer.weights}
        assert {name: found[name] for name in sums} == pytest.approx(sums, abs=1e-6)
    assert array(model.optimizer.iterations) == expected["iterations"]
    if trains:
        model.fit(x, x[:, 0], verbose=0)
        assert not np.array_equal(model.predict(x, verbose=0), expected["predict"])


def test_saving_through_a_link_keeps_the_link_and_the_permissions(tmp_path):
    rbm = kr.RBM.from_parameters(np.eye(2), [1, 2], [3, 4])
    target, link = tmp_path / "target.keras", tmp_path / "link.keras"
    target.touch(mode=0o600)
    link.symlink_to(target)
    rbm.save(link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert keras.saving.load_model(target).built
