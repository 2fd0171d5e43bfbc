"""The presets, the update of Niu et al., and conjugate-gradient fine-tuning."""

import keras
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import keras_rbm as kr
from tests.oracle import Oracle
from tests.support import array, assert_same, patterns, rbm_of, tensor

X = patterns(200, 6)


def test_the_presets_have_the_papers_sizes_and_recipes():
    ding = {"wrbm": 1000, "wdbn": [1000, 2000], "wdbm": [1000, 1000]}
    for name, units in ding.items():
        config = getattr(kr.presets, name)().get_config()
        assert (config["units"], bool(config["weight_uncertainty"])) == (units, True)
    assert [stage.units for stage in kr.presets.wssdbm().stages] == [1000, [1000, 1000]]
    for name, transform in {"pc_grbm": None, "rpc_grbm": "relu", "spc_grbm": "softplus"}.items():
        rbm = getattr(kr.presets, name)()
        sampler = rbm.layer.sampler
        assert (rbm.layer.units, sampler.temperatures) == (300, 10)
        assert sampler.visible_transform == transform
        assert isinstance(rbm.optimizer, kr.optimizers.ImprovedCD)
    assert isinstance(kr.presets.grbm().layer.sampler, kr.samplers.ContrastiveDivergence)


@pytest.mark.parametrize("name", ["grbm", "rpc_grbm", "spc_grbm"])
def test_the_gaussian_presets_learn_with_a_fixed_scale(name):
    rbm = getattr(kr.presets, name)(5, seed=0)
    errors = rbm.fit(X, epochs=20, batch_size=5, verbose=0).history["reconstruction_error"]
    assert errors[-1] < 0.95 * errors[0]
    np.testing.assert_allclose(rbm.get_parameters()["visible_scale"], 1)
    if name != "grbm":
        assert array(next(w for w in rbm.weights if w.name == "chains_0")).min() >= 0
        assert rbm.sample(50, steps=2).min() >= 0
        with pytest.raises(ValueError, match="do not follow the model's energy"):
            rbm.log_partition()


def test_the_wssdbm_trains_both_parts_and_gives_a_classifier():
    model = kr.presets.wssdbm([4, 3], spikes=5, mean_field_steps=3, seed=0)
    model.build((None, 6))
    before = model.get_parameters()
    model.fit(X, epochs=4, verbose=0)
    for start, end in zip(before, model.get_parameters(), strict=True):
        assert abs(end["kernel"] - start["kernel"]).max() > 1e-5
    assert [tuple(law.batch_shape) for law in model.weight_distribution()] == [(5, 4), (4, 3)]
    classifier = model.to_classifier(2)
    features = keras.Model(classifier.input, classifier.get_layer("features").output)
    np.testing.assert_allclose(array(features(X)), model.predict(X), atol=1e-6)


def test_improved_cd_averages_each_step_with_the_last_by_the_epoch():
    variable, optimizer = keras.Variable(np.ones(2, "float32")), kr.optimizers.ImprovedCD(0.1)
    optimizer.plan(3, 0, 4)
    theta = np.ones(2)
    for n in np.repeat([1, 2, 3, 4], 3):
        gradient = theta * [1, -2]
        theta = (2 * (theta - 0.1 * gradient) + (n - 1) * theta) / (n + 1)
        optimizer.apply([tensor(gradient)], [variable])
    np.testing.assert_allclose(array(variable), theta, rtol=1e-5)


def test_fit_tells_improved_cd_the_epoch():
    # No chain turns the first unit on, so the gradient of its bias is always 1.
    rbm = kr.RBM.from_parameters([[0]], [-40], [-40], centered=False)
    rbm.compile(kr.optimizers.ImprovedCD(1.0))
    rbm.fit(np.ones((4, 1)), batch_size=2, epochs=3, verbose=0)
    assert rbm.get_parameters()["visible_bias"] == pytest.approx(-40 + 2 * (1 + 2 / 3 + 1 / 2))


@pytest.mark.core
def test_conjugate_gradient_finds_the_optimum_of_a_convex_problem():
    labels = (X[:, 0] + np.random.default_rng(0).normal(0, 0.7, len(X)) > 0.5).astype(int)
    rbm = rbm_of(Oracle.random((6, 3)))
    classifier = rbm.to_classifier(2, dropout=0.5)
    classifier.get_layer("hidden1").trainable = False
    frozen = classifier.get_layer("hidden1").get_weights()
    losses = kr.fine_tuning.conjugate_gradient(
        classifier, X, np.eye(2)[labels], epochs=5, line_searches=30, verbose=False
    )
    features = rbm.predict(X).astype("float64")
    best = LogisticRegression(C=1e9, tol=1e-8, max_iter=1000).fit(features, labels)
    assert losses[-1] == pytest.approx(log_loss(labels, best.predict_proba(features)), abs=1e-4)
    assert losses[-1] == pytest.approx(log_loss(labels, array(classifier(X))), abs=1e-5)
    assert_same(classifier.get_layer("hidden1").get_weights(), frozen)
    for rows, wrong, message in ((X, labels + 1, "from 0 to 1"), (X * np.nan, labels, "NaN")):
        with pytest.raises(ValueError, match=message):
            kr.fine_tuning.conjugate_gradient(classifier, rows, wrong)
    logits = keras.Sequential([keras.Input((6,)), keras.layers.Dense(2)])
    with pytest.raises(ValueError, match="must output probabilities"):
        kr.fine_tuning.conjugate_gradient(logits, X, labels)
    with pytest.raises(ValueError, match="to_classifier"):
        kr.fine_tuning.conjugate_gradient(kr.RBM(2), X, labels)


def test_conjugate_gradient_leaves_a_classifier_that_has_learnt_its_rows():
    classifier = keras.Sequential([keras.Input((1,)), keras.layers.Dense(2, "softmax")])
    start = [np.array([[0, 24.0]]), np.array([0, -12.0])]  # Each row's loss is exp(-12).
    classifier.set_weights(start)
    (loss,) = kr.fine_tuning.conjugate_gradient(
        classifier, [[0], [1]], [0, 1], epochs=1, verbose=False
    )
    assert loss == pytest.approx(np.exp(-12), rel=0.05)
    assert_same(classifier.get_weights(), start)


def test_a_dbms_classifier_tunes_its_last_sweep_and_keeps_mean_field_frozen():
    classifier = kr.DBM.from_parameters(
        Oracle.random((6, 4, 3)).parameters(), seed=0
    ).to_classifier(2)
    before = {w.path: array(w) for w in classifier.weights}
    losses = kr.fine_tuning.conjugate_gradient(
        classifier, X, X[:, 0], epochs=10, batch_size=100, verbose=False
    )
    assert losses[-1] < 0.05
    moved = {w.path.split("/")[0] for w in classifier.weights if (array(w) != before[w.path]).any()}
    assert moved == {"hidden1", "hidden2", "hidden2_down", "probabilities"}
