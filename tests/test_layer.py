import keras
import numpy as np
import pytest
from scipy.special import expit

import keras_rbm as kr
from tests.oracle import Oracle
from tests.support import array, assert_same, patterns, trained, whole_state

X = patterns(600, 8)
Y = X[:, 0]


def network(layer, *before):
    model = keras.Sequential([keras.Input((8,)), *before, layer, keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy", metrics=["accuracy"])
    return model


def assert_learns_both(layer, gain):
    """A network learns the labels, and its layer beats independent columns by `gain` nats."""
    model = network(layer)
    # At a constant rate the likelihood swings from one update to the next.
    rate = keras.optimizers.schedules.CosineDecay(0.03, 1200)
    model.compile(keras.optimizers.RMSprop(rate), "binary_crossentropy", metrics=["accuracy"])
    history = model.fit(X, Y, epochs=100, batch_size=50, verbose=0).history
    mean = X.mean(0)
    independent = np.sum(mean * np.log(mean) + (1 - mean) * np.log(1 - mean))
    assert history["accuracy"][-1] > 0.9
    assert Oracle.of(layer).log_probability(X).mean() > independent + gain


@pytest.mark.core
def test_the_output_is_the_hidden_means_in_a_functional_model():
    layer = kr.layers.RBMLayer(3, kernel_initializer="he_normal")
    inputs = keras.Input((2, 4))
    model = keras.Model(inputs, layer(inputs))
    layer.adapt(X)
    p = layer.get_parameters()
    expected = expit(X @ p["kernel"] + p["hidden_bias"])
    assert model.output_shape == (None, 3)
    np.testing.assert_allclose(model.predict(X.reshape(-1, 2, 4), verbose=0), expected, atol=1e-6)


def test_without_a_generative_weight_it_learns_by_backpropagation_alone():
    keras.utils.set_random_seed(0)
    layer = kr.layers.RBMLayer(4)
    model = network(layer, keras.layers.Dense(6))
    history = model.fit(X, Y, epochs=10, verbose=0).history
    assert history["accuracy"][-1] > 0.99
    assert not any(array(w).any() for w in layer.weights if w.name.startswith("chains"))


@pytest.mark.parametrize("sampler", ["cd", "pt"])
def test_hybrid_training_learns_labels_and_the_distribution(sampler):
    keras.utils.set_random_seed(0)
    layer = kr.layers.RBMLayer(5, generative_weight=1.0, sampler=sampler)
    assert_learns_both(layer, gain=0.6)


def test_evaluating_or_freezing_a_hybrid_layer_leaves_its_chains_alone():
    layer = kr.layers.RBMLayer(3, generative_weight=1.0)
    model = network(layer)
    before = layer.get_weights()
    model.evaluate(X, Y, verbose=0)
    layer.trainable = False
    network(layer).fit(X, Y, verbose=0)
    assert_same(before, layer.get_weights())


def test_the_generative_loss_is_scaled_and_spares_earlier_layers():
    changes = []
    for generative_weight in (1.0, 2.0, 4.0):
        keras.utils.set_random_seed(0)
        below = keras.layers.Dense(5, "sigmoid")
        layer = kr.layers.RBMLayer(3, generative_weight=generative_weight, seed=0)
        model = network(layer, below)
        model.compile(keras.optimizers.SGD(1.0), "binary_crossentropy")
        model.train_on_batch(X, Y)
        changes.append((array(below.kernel), layer.get_parameters()["kernel"]))
    (below_1, one), (_, two), (below_4, four) = changes
    np.testing.assert_allclose(below_4, below_1, atol=1e-7)
    np.testing.assert_allclose(four - one, 3 * (two - one), atol=1e-5)
    assert abs(two - one).max() > 1e-3


@pytest.mark.core
def test_a_hybrid_model_resumes_exactly_from_a_file(tmp_path):
    model = network(kr.layers.RBMLayer(3, generative_weight=0.5, sampler="pt"))
    model.fit(X, Y, verbose=0, shuffle=False)
    model.save(tmp_path / "hybrid.keras")
    loaded = keras.saving.load_model(tmp_path / "hybrid.keras")
    for each in (model, loaded):
        each.fit(X, Y, verbose=0, shuffle=False)
    assert_same(whole_state(model), whole_state(loaded))


def test_a_trained_models_layer_serves_in_another_model():
    rbm = trained(X)
    model = keras.Sequential([keras.Input((8,)), rbm.layer])
    np.testing.assert_allclose(model.predict(X, verbose=0), rbm.predict(X), atol=1e-6)


def test_an_input_of_unknown_width_is_refused():
    with pytest.raises(ValueError, match="known and positive"):
        kr.layers.RBMLayer(3)(keras.Input((None, 4)))


@pytest.mark.parametrize("visible", ["bernoulli", "gaussian"])
def test_adapting_a_trained_layer_leaves_its_output_alone(visible):
    layer = kr.layers.RBMLayer(3, visible=visible, seed=0)
    network(layer).fit(X, Y, verbose=0)
    before = array(layer(X))
    layer.adapt(1 - X)
    np.testing.assert_allclose(array(layer(X)), before, atol=1e-5)


def test_a_deep_layer_learns_labels_and_the_distribution():
    keras.utils.set_random_seed(0)
    layer = kr.layers.DBMLayer([5, 3], generative_weight=0.3, mean_field_steps=4)
    layer.adapt(X)
    assert_learns_both(layer, gain=0.3)


@pytest.mark.parametrize("options", [{"dropout": 0.5}, {"weight_uncertainty": True}], ids=str)
def test_noise_is_new_at_each_training_call_and_absent_otherwise(options):
    layer = kr.layers.RBMLayer(3, seed=0, **options)
    first, second = (array(layer(X, training=True)) for _ in range(2))
    assert abs(first - second).max() > 0.01
    np.testing.assert_array_equal(array(layer(X)), array(layer(X)))
    mean = np.mean([array(layer(X, training=True)).mean(0) for _ in range(30)], axis=0)
    np.testing.assert_allclose(mean, array(layer(X)).mean(0), atol=0.02)
