"""`fine_tune`, and the classifier whose weights stay uncertain."""

import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import keras_rbm as kr
from keras_rbm.fine_tuning import adversarial, fine_tune
from tests.oracle import Oracle, all_states
from tests.support import array, assert_same, compiled, patterns, rbm_of, run_python, tensor

ORACLE = Oracle.random((3, 2))
X = np.random.default_rng(0).integers(2, size=(200, 6)).astype("float32")
Y = X[:, 0].astype(int) ^ X[:, 1].astype(int)


def untuned(**options):
    return rbm_of(Oracle.random((6, 12)), weight_uncertainty=True).to_classifier(2, **options)


def uncertain(scale=0.5, **options):
    rbm = rbm_of(ORACLE, weight_uncertainty=True, kernel_scale=scale)
    return rbm.to_classifier(2, uncertain=True, **options)


def accuracy(classifier, x, y):
    return np.mean(array(classifier(x)).argmax(axis=1) == y)


@pytest.mark.both
@pytest.mark.parametrize("is_uncertain", [False, True])
def test_it_learns_a_class_that_rests_on_two_columns(is_uncertain):
    classifier = untuned(dropout=0.05, uncertain=is_uncertain)
    history = fine_tune(classifier, X, Y, epochs=40, batch_size=10, learning_rate=0.05, verbose=0)
    assert len(history.history["loss"]) == 40
    assert accuracy(classifier, X, Y) == 1


def test_a_row_moves_against_a_linear_classifier_by_the_stated_length():
    rng = np.random.default_rng(0)
    units = np.geomspace(0.01, 100, 30)
    x, kernel = (rng.normal(size=(500, 30)) * units).astype("float32"), rng.normal(size=(30, 2))
    linear = keras.Sequential([keras.Input((30,)), keras.layers.Dense(2, "softmax")])
    linear.set_weights([kernel / units[:, None] / 5, np.zeros(2)])
    model = adversarial._Training(linear, adversarial._Reach.of(x, 0.05), 0.0, 0)
    rows, targets = x[:5] / 2, np.eye(2, dtype="float32")[[0, 1, 0, 1, 1]]
    slope = (kernel[:, 1] - kernel[:, 0]) / units * x.std(axis=0)
    step = 0.05 * np.sqrt(30) * slope / np.linalg.norm(slope) * x.std(axis=0)
    moved = rows + (targets[:, :1] - targets[:, 1:]) * step
    found = model((tensor(rows), tensor(targets)), training=True)
    np.testing.assert_allclose(array(found), array(linear(moved)), atol=1e-5)
    assert abs(array(found) - array(linear(rows))).max() > 0.05


def test_no_value_moves_far_or_leaves_the_range():
    x = tensor([[0, 1, 0.5, np.nan]])
    moved = adversarial._Reach.of(X[:, :4], 5.0).moved(x, tensor([[-1, -1, 1, 0]]))
    np.testing.assert_allclose(array(moved), [[0, 0.85, 0.65, np.nan]], atol=1e-6)


def test_the_seed_fixes_the_result_whatever_form_the_rows_have():
    def tuned(x, y, seed=0):
        classifier = untuned(dropout=0.1)
        with pytest.warns(kr.FitWarning, match="Poor class probabilities"):
            fine_tune(classifier, x, y, epochs=1, input_dropout=0.1, seed=seed, verbose=0)
        return classifier.get_weights()

    first, more = tuned(X, Y), scipy.sparse.csr_array(np.vstack([X, 1 - X]))
    assert_same(tuned(more, [*Y, *[-1] * len(X)]), first)
    assert not np.array_equal(tuned(X, Y, seed=1)[0], first[0])


def test_codes_and_missing_values_are_learnt_from():
    x = np.random.default_rng(0).integers(3, size=(300, 3)).astype(float)
    y, x[::3, 2] = x[:, 0] == 1, np.nan
    rbm = kr.RBM(8, visible=kr.units.Categorical(3), allow_missing=True, missing_steps=2, seed=0)
    rbm.build((None, 3))
    classifier = rbm.to_classifier(2)
    logs = fine_tune(
        classifier, x, y, learning_rate=0.1, validation_data=(x, y), epochs=20, verbose=0
    ).history
    assert logs["val_accuracy"][-1] == accuracy(classifier, x, y) == 1


def test_validation_logs_and_checkpoints_are_those_of_the_classifier(tmp_path):
    classifier, rng = untuned(), np.random.default_rng(1)
    x, y = rng.integers(2, size=(1001, 6)).astype("float32"), rng.integers(2, size=1001)
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "last.keras")
    frames = pd.DataFrame(X, columns=list("abcdef")), pd.DataFrame(x, columns=list("abcdef"))
    options = {"validation_data": (frames[1].iloc[:, ::-1], y), "callbacks": [checkpoint]}
    logs = fine_tune(classifier, frames[0], X[:, 0], epochs=3, batch_size=5, verbose=0, **options)
    found = array(classifier(x))
    assert logs.history["val_accuracy"][-1] == pytest.approx(accuracy(classifier, x, y))
    assert logs.history["val_loss"][-1] == pytest.approx(log_loss(y, found), rel=1e-4)
    assert_same(kr.load_model(tmp_path / "last.keras").get_weights(), classifier.get_weights())


@pytest.mark.core
def test_a_frozen_layer_keeps_its_spreads_and_two_signs_are_one_class():
    classifier = untuned(uncertain=True)
    classifier.get_layer("hidden1").trainable, classifier.rows = False, 5000
    with pytest.warns(kr.FitWarning, match="One class"):
        fine_tune(classifier, X, 2 * Y - 1, epochs=3, verbose=0)
    frozen, head = (array(law.stddev()) for law in classifier.weight_distribution())
    np.testing.assert_allclose(frozen, 0.05, rtol=1e-5)
    assert abs(head - 0.03).max() > 1e-4
    assert classifier.rows == 5000


@pytest.mark.core
@pytest.mark.skipif(keras.config.backend() == "jax", reason="JAX has no float64 by default")
def test_a_float64_model_gives_a_float64_classifier():
    rbm = rbm_of(Oracle.random((6, 3)), weight_uncertainty=True, dtype="float64")
    classifier = rbm.to_classifier(2, uncertain=True)
    fine_tune(classifier, X, X[:, 0], epochs=3, batch_size=5, learning_rate=0.05, verbose=0)
    assert classifier.predict_spread(X)[1].dtype == "float64"


def test_a_failure_leaves_the_classifier_as_it_was():
    def interrupt(batch, logs):
        raise KeyboardInterrupt

    classifier, stop = untuned(), keras.callbacks.LambdaCallback(on_train_batch_end=interrupt)
    before = classifier.get_weights()
    with pytest.raises(FloatingPointError, match="Lower `learning_rate`"):
        fine_tune(classifier, X, Y, learning_rate=1e30, verbose=0)
    with pytest.raises(KeyboardInterrupt):
        fine_tune(classifier, X, Y, callbacks=[stop], verbose=0)
    for x, y, message in ((X * np.nan, Y, "allow_missing"), (X, 0 * Y - 1, "No row has a label")):
        with pytest.raises(ValueError, match=message):
            fine_tune(classifier, x, y)
    assert_same(classifier.get_weights(), before)


@pytest.mark.core
def test_the_mean_and_the_spread_are_those_of_draws_in_numpy():
    classifier, x, rng = uncertain(), all_states(3), np.random.default_rng(0)
    kernel, head = (
        rng.normal(array(law.mean()), array(law.stddev()), (50_000, *law.batch_shape))
        for law in classifier.weight_distribution()
    )
    np.testing.assert_allclose(kernel.mean(axis=0), ORACLE.kernels[0], atol=0.01)
    np.testing.assert_allclose(kernel.std(axis=0), 0.5, atol=0.01)
    draws = softmax(expit(x @ kernel + ORACLE.biases[1]) @ head, axis=-1)
    mean, spread = classifier.predict_spread(x, 5000, seed=1)
    np.testing.assert_allclose(mean, draws.mean(axis=0), atol=0.004)
    np.testing.assert_allclose(spread, draws.std(axis=0), rtol=0.05)
    usual = classifier.predict_spread(x)[0]
    np.testing.assert_allclose(classifier.predict(x, 3, verbose=0), usual, atol=1e-6)


def test_the_loss_has_the_divergence_from_the_prior_over_the_rows():
    classifier, x = uncertain(), all_states(3)
    with pytest.raises(ValueError, match=r"Set `classifier\.rows`"):
        classifier(x, training=True)
    classifier.rows = 7
    classifier(x, training=True)

    def divergence(shift, scale, prior):
        return np.sum(np.log(prior / scale) + (shift**2 + scale**2) / (2 * prior**2) - 0.5)

    width, head = (
        np.sqrt(np.mean(ORACLE.kernels[0] ** 2) + 0.25),
        classifier.weight_distribution()[1],
    )
    expected = divergence(np.zeros(6), 0.5, width) + divergence(array(head.mean()), 0.03, 3)
    assert array(sum(classifier.losses)) == pytest.approx(0.015 * expected / 7, rel=1e-4)


@pytest.mark.core
def test_keras_fit_leaves_it_unsure_of_columns_that_were_never_on():
    x, classifier = X * [1, 1, 1, 1, 0, 0], untuned(uncertain=True, dropout=0.05)
    classifier.compile(keras.optimizers.Adam(0.05), "sparse_categorical_crossentropy")
    classifier.fit(x, Y, batch_size=10, epochs=20, verbose=0, shuffle=False)
    assert (classifier.rows, accuracy(classifier, x, Y)) == (200, 1)
    scales = array(classifier.weight_distribution()[0].stddev())
    prior = np.sqrt(np.mean(Oracle.random((6, 12)).kernels[0] ** 2) + 0.05**2)
    np.testing.assert_allclose(scales[4:], prior, rtol=0.05)
    known, strange = (
        classifier.predict_spread(each)[1].mean() for each in (x, x + (x.sum(0) == 0))
    )
    assert strange > 2 * known


def test_each_kernel_of_a_deep_model_keeps_its_spreads():
    values, rng = Oracle.random((3, 4, 2)).parameters(), np.random.default_rng(0)
    scales = [rng.uniform(0.1, 1, each["kernel"].shape) for each in values]
    values = [each | {"kernel_scale": scale} for each, scale in zip(values, scales, strict=True)]
    dbm = kr.DBM.from_parameters(values, weight_uncertainty=True, mean_field_steps=2)
    for top_down, expected in {True: [*scales, scales[1].T], False: scales}.items():
        laws = dbm.to_classifier(2, uncertain=True, top_down=top_down).weight_distribution()
        for law, scale in zip(laws[:-1], expected, strict=True):
            np.testing.assert_allclose(array(law.stddev()), scale, rtol=1e-5)


@pytest.mark.both
def test_it_is_saved_whole_and_served_without_keras(tmp_path, tf):
    classifier, x = uncertain(dropout=0.1), all_states(3).astype("float32")
    classifier.rows = 7
    classifier.save(tmp_path / "classifier.keras")
    loaded = kr.load_model(tmp_path / "classifier.keras")
    assert_same(loaded.get_weights(), classifier.get_weights())
    assert loaded.rows == 7
    loaded.export(tmp_path / "served", verbose=False)
    np.save(tmp_path / "x.npy", x)
    run_python(
        """
        import numpy as np, tensorflow as tf
        model, x = tf.saved_model.load(sys.argv[1] + "/served"), np.load(sys.argv[1] + "/x.npy")
        both = model.predict_spread(x)
        np.save(sys.argv[1] + "/out.npy", [both["mean"], both["spread"], model.serve(x)])
        """,
        tmp_path,
        without=["keras_rbm", "tensorflow_probability"],
    )
    mean, spread = classifier.predict_spread(x)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), [mean, spread, mean], atol=1e-5)


def test_what_cannot_be_uncertain_is_refused():
    with pytest.raises(ValueError, match="The weights are certain"):
        rbm_of(ORACLE).to_classifier(2, uncertain=True)
    with pytest.raises(ValueError, match="Use `fine_tune`"):
        kr.fine_tuning.conjugate_gradient(uncertain(), X[:, :3], Y)
    with pytest.raises(ValueError, match=r"classifier\.network\.export"):
        uncertain().export("model.onnx", "onnx")


def test_with_a_prior_a_weight_that_no_row_informs_returns_to_it():
    x = patterns(50_000, 6) * [1, 1, 1, 1, 1, 0]
    rbm = compiled(weight_uncertainty=kr.WeightUncertainty(prior_scale=0.3))
    rbm.fit(x, epochs=8, verbose=0)
    scales = rbm.get_parameters()["kernel_scale"]
    assert scales[-1].mean() > 0.2
    assert scales[:-1].mean() < 0.07
