"""Keras's own tools, used on the models as on any other."""

import io
import re

import keras
import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import keras_rbm as kr
from keras_rbm.diagnostics import pictures
from tests.support import array, assert_same, compiled, patterns, trained, whole_state

X, HELD_OUT = patterns(200).reshape(-1, 3, 4), patterns(100, seed=1).reshape(-1, 3, 4)
BEST = {"monitor": "val_log_likelihood", "mode": "max"}


@pytest.mark.both
def test_early_stopping_a_checkpoint_and_a_log_agree_on_the_best_epoch(tmp_path):
    # The likelihood is still rising in the fourth epoch. Then a far higher rate ruins it.
    rates = keras.callbacks.LearningRateScheduler(lambda epoch: 0.005 if epoch < 4 else 5.0)
    callbacks = [
        rates,
        kr.callbacks.LogLikelihood(HELD_OUT),
        keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True, **BEST),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True, **BEST),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    rbm = trained(X, epochs=30, batch_size=10, callbacks=callbacks)
    log = pd.read_csv(tmp_path / "log.csv")
    assert log.epoch.tolist() == list(range(6))
    assert log.val_log_likelihood.idxmax() == 3
    np.testing.assert_allclose(log.learning_rate, [0.005] * 4 + [5.0] * 2)
    np.testing.assert_allclose(log.loss, rbm.history.history["loss"])
    best = kr.load_model(tmp_path / "best.keras")
    assert_same(best.get_weights(), rbm.get_weights())
    assert best.log_likelihood(HELD_OUT).value == pytest.approx(log.val_log_likelihood.max())


def events(folder):
    """Each tag's values by step."""
    loader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    from tensorboard.util import tensor_util

    found = loader.EventAccumulator(str(folder), {"tensors": 0}).Reload()
    return {
        tag: {each.step: tensor_util.make_ndarray(each.tensor_proto) for each in found.Tensors(tag)}
        for tag in found.Tags()["tensors"]
    }


@pytest.mark.both
def test_tensorboard_gets_logs_histograms_and_pictures_and_training_is_the_same(tmp_path, tf):
    pytest.importorskip("tensorboard")
    callbacks = [
        keras.callbacks.TensorBoard(tmp_path, histogram_freq=1),
        kr.callbacks.TensorBoardImages(tmp_path, every=2, count=4, steps=4),
    ]
    rbm = trained(X, epochs=3, validation_data=HELD_OUT, callbacks=callbacks)
    assert_same(whole_state(rbm), whole_state(trained(X, epochs=3)))
    logs, history = events(tmp_path / "train"), rbm.history.history
    assert any("kernel" in tag and "histogram" in tag for tag in logs)
    for run, name in (("train", "pseudo_likelihood"), ("validation", "val_pseudo_likelihood")):
        found = events(tmp_path / run)["epoch_pseudo_likelihood"]
        np.testing.assert_allclose(list(found.values()), history[name], rtol=1e-6)
    images = events(tmp_path / "images")
    expected = {
        "filters": pictures.of_filters(rbm, 4, None, None),
        "samples": pictures.of_rows(rbm.sample(4, steps=4, seed=0), None, None),
    }
    for name, picture in expected.items():
        assert list(images[name]) == [1, 2]
        shown = matplotlib.image.imread(io.BytesIO(images[name][2][-1]))
        np.testing.assert_allclose(shown, picture.shades(), atol=0.005)


def test_a_model_that_cannot_sample_still_trains_and_shows_its_filters(tmp_path, tf):
    pytest.importorskip("tensorboard")
    dbn = kr.DBN([3, 2], hidden=["spike_slab", "bernoulli"], visible="gaussian", seed=0)
    dbn.compile()
    with pytest.raises(ValueError, match="`shape` must be"):
        dbn.fit(X, callbacks=[kr.callbacks.TensorBoardImages(tmp_path, shape=(5, 5))], verbose=0)
    images = kr.callbacks.TensorBoardImages(tmp_path)
    with pytest.warns(UserWarning, match="drew no samples"):
        dbn.fit(X, epochs_per_layer=[1, 0], callbacks=[images], verbose=0)
    assert list(events(tmp_path / "images")) == ["filters"]


@pytest.mark.parametrize("kind", [keras.optimizers.SGD, kr.optimizers.DecayingRMSprop])
def test_a_schedule_sets_the_rate_of_each_update_and_is_saved(kind, tmp_path):
    # Two updates make an epoch, so the weights move in the first one alone.
    rbm = compiled(
        optimizer=kind(keras.optimizers.schedules.PiecewiseConstantDecay([1], [0.1, 0.0]))
    )
    kernels = []
    watch = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: kernels.append(rbm.get_parameters()["kernel"])
    )
    rbm.fit(X, epochs=3, callbacks=[watch], verbose=0)
    assert [np.array_equal(each, kernels[-1]) for each in kernels] == [False, True, True]
    rbm.save(tmp_path / "rbm.keras")
    assert array(kr.load_model(tmp_path / "rbm.keras").optimizer.learning_rate) == 0


def test_a_plateau_lowers_the_rate():
    plateau = keras.callbacks.ReduceLROnPlateau(
        "reconstruction_error", 0.5, 1, 0, "min", min_delta=1
    )
    history = trained(X, epochs=4, callbacks=[plateau]).history.history
    np.testing.assert_allclose(history["learning_rate"], [0.01, 0.01, 0.005, 0.0025])


DEEP = 12 * 4 + 4 * 3 + 12 + 4 + 3
MODELS = [(kr.RBM, 4, 12 * 4 + 12 + 4), (kr.DBM, [4, 3], DEEP), (kr.DBN, [4, 3], DEEP + 4)]


@pytest.mark.parametrize(("kind", "units", "parameters"), MODELS)
def test_the_summary_has_the_output_shapes_and_the_parameters(kind, units, parameters):
    model, lines = kind(units), []
    model.summary(print_fn=lines.append)
    assert "unbuilt" in lines.pop()
    model.build((None, 3, 4))
    model.summary(print_fn=lines.append)
    assert f"Trainable params: {parameters} " in lines[0]
    assert f"(None, {np.ravel(units)[-1]})" in lines[0]
    assert "?" not in lines[0]
    assert model.count_params() == parameters
    assert f"Total params: {parameters} " in lines[0]
    state = sum(np.size(weight) for weight in model.get_weights()) - parameters
    assert f"Training state: {state:,} " in lines[0]
    assert sum(map(int, re.findall(r"(\d+) │\n", lines[0]))) == parameters


@pytest.mark.parametrize(("kind", "units"), [each[:2] for each in MODELS])
def test_a_clone_has_the_same_arguments_and_weights_of_its_own(kind, units):
    model = kind(units, visible="gaussian", kernel_initializer="he_normal")
    model.build(X.shape)
    clone = keras.models.clone_model(model)
    assert (type(clone), clone.get_config()) == (kind, model.get_config())
    clone.build(X.shape)
    assert not np.allclose(clone.predict(X), model.predict(X))
    clone.set_weights(model.get_weights())
    np.testing.assert_array_equal(clone.predict(X), model.predict(X))


def test_a_layer_in_the_middle_of_a_network_trains_clones_and_exports(tmp_path, tf):
    keras.utils.set_random_seed(0)
    y, below = X[:, 0, 0], keras.layers.Conv1D(2, 1, activation="sigmoid")
    layer = kr.layers.RBMLayer(4, generative_weight=0.1)
    model = keras.Sequential([keras.Input((3, 4)), below, layer, keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy", metrics=["accuracy"])
    before = array(below.kernel)
    images = kr.callbacks.TensorBoardImages(tmp_path, every=15)
    history = model.fit(X, y, batch_size=20, epochs=15, callbacks=[images], verbose=0).history
    assert history["accuracy"][-1] > 0.97
    assert list(events(tmp_path / "images")) == ["filters"]
    assert abs(array(below.kernel) - before).max() > 0.5
    clone = keras.models.clone_model(model)
    clone.set_weights(model.get_weights())
    np.testing.assert_array_equal(array(clone(X)), array(model(X)))
    model.export(tmp_path, verbose=False)
    served = tf.saved_model.load(tmp_path)
    np.testing.assert_allclose(served.serve(X), array(model(X)), atol=1e-6)


def test_without_interactive_logging_the_summary_is_logged(capsys, caplog):
    keras.config.disable_interactive_logging()
    try:
        with caplog.at_level("INFO", "absl"):
            kr.RBM(2).summary()
    finally:
        keras.config.enable_interactive_logging()
    assert ("unbuilt" in caplog.text, capsys.readouterr().out) == (True, "")
