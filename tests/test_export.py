import keras
import numpy as np
import pytest
from scipy.special import expit

import keras_rbm as kr
from tests.oracle import Oracle
from tests.support import array, assert_same, patterns, run_python, trained

pytestmark = pytest.mark.both
X = patterns(300).reshape(-1, 3, 4)


@pytest.fixture(scope="module")
def rbm():
    return trained(X, epochs=30)


def test_the_classifier_starts_from_the_rbms_features(rbm):
    classifier = rbm.to_classifier(3)
    features = keras.Model(classifier.input, classifier.get_layer("features").output)
    np.testing.assert_allclose(array(features(X)), rbm.predict(X), atol=1e-6)
    assert array(classifier(X)).shape == (300, 3)
    np.testing.assert_allclose(array(classifier(X)).sum(1), 1, atol=1e-6)
    assert_same(classifier.get_weights(), rbm.to_classifier(3).get_weights())
    with pytest.raises(ValueError, match="`classes` must be an integer of at least 2"):
        rbm.to_classifier(1)


def test_fine_tuning_learns_and_leaves_the_rbm_alone(rbm):
    before, classifier = rbm.get_weights(), rbm.to_classifier(2)
    classifier.compile(
        keras.optimizers.Adam(0.05), "sparse_categorical_crossentropy", metrics=["acc"]
    )
    history = classifier.fit(X, X[:, 0, 0], epochs=20, verbose=0).history
    assert history["acc"][-1] > 0.99
    assert_same(before, rbm.get_weights())


def test_the_classifier_loads_without_keras_rbm(rbm, tmp_path):
    classifier = rbm.to_classifier(3)
    classifier.save(tmp_path / "classifier.keras")
    np.save(tmp_path / "x.npy", X)
    run_python(
        """
        import os, keras, numpy as np

        os.chdir(sys.argv[1])
        np.save("y.npy", keras.saving.load_model("classifier.keras").predict(np.load("x.npy")))
        """,
        tmp_path,
        without=["keras_rbm"],
    )
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), array(classifier(X)), atol=1e-6)


def test_the_saved_model_of_a_loaded_rbm_runs_on_tensorflow_alone(rbm, tmp_path, tf):
    rbm.save(tmp_path / "rbm.keras")
    keras.saving.load_model(tmp_path / "rbm.keras").export(tmp_path / "served" / "1")
    np.save(tmp_path / "x.npy", X)
    run_python(
        """
        import os, numpy as np, tensorflow as tf

        os.chdir(sys.argv[1])
        model, x = tf.saved_model.load("served/1"), np.load("x.npy")
        default = model.signatures["serving_default"](x=tf.constant(x[:1]))["output_0"]
        run = {"steps": tf.constant(7), "seed": tf.constant(3)}
        holes = tf.constant(np.where(np.arange(4) < 2, x[:20], np.nan))
        np.savez(
            "y.npz",
            default=default,
            serve=model.serve(x),
            reconstruct=model.reconstruct(x),
            free_energy=model.free_energy(x),
            sample=model.sample(x[:20], 7, 3),
            **model.signatures["samples"](start=tf.constant(x[:20]), **run),
            **model.signatures["imputed"](x=holes, **run),
            **model.signatures["features"](x=tf.constant(x)),
            **model.signatures["reconstruction"](x=tf.constant(x)),
            **model.signatures["free_energies"](x=tf.constant(x)),
            stored=sum(variable.numpy().size for variable in model.variables),
        )
        """,
        tmp_path,
        without=["keras_rbm", "keras", "jax"],
    )
    with np.load(tmp_path / "y.npz") as served:
        np.testing.assert_allclose(served["default"], rbm.predict(X[:1]), atol=1e-6)
        np.testing.assert_allclose(served["serve"], rbm.predict(X), atol=1e-6)
        np.testing.assert_allclose(served["reconstruct"], rbm.reconstruct(X), atol=1e-6)
        np.testing.assert_allclose(served["free_energy"], rbm.free_energy(X), atol=1e-5)
        np.testing.assert_array_equal(served["sample"], rbm.sample(start=X[:20], steps=7, seed=3))
        holes = np.where(np.arange(4) < 2, X[:20], np.nan)
        np.testing.assert_allclose(served["imputed"], rbm.impute(holes, steps=7, seed=3), atol=1e-6)
        assert_same(
            [served[name] for name in ("features", "reconstruction", "free_energies", "samples")],
            [served[name] for name in ("serve", "reconstruct", "free_energy", "sample")],
        )
        assert served["stored"] == 12 * 4 + 2 * (12 + 4)  # No chains, no optimiser.


def test_export_takes_an_input_signature_and_keeps_other_files(rbm, tmp_path, tf):
    (tmp_path / "notes.txt").write_text("mine")
    spec = tf.TensorSpec((None, 12), "uint8", "bits")
    rbm.export(tmp_path, input_signature=[spec], endpoints="serve")
    served = tf.saved_model.load(tmp_path).signatures
    assert set(served) == {"serving_default", "serve", "features"}
    (features,) = served["serve"](bits=tf.constant(X.reshape(-1, 12).astype("uint8"))).values()
    np.testing.assert_allclose(features, rbm.predict(X), atol=1e-6)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    with pytest.raises(ValueError, match=r"`format` must be one of \['tf_saved_model', 'onnx'"):
        rbm.export(tmp_path, format="openvino")
    with pytest.warns(UserWarning, match="will be a SavedModel"):
        rbm.export(tmp_path / "a.onnx", endpoints="serve")


def test_an_endpoint_that_the_model_lacks_is_refused(tmp_path):
    dbn = kr.DBN([3, 2])
    dbn.build(X.shape)
    with pytest.raises(ValueError, match=r"one or more of \['serve', 'reconstruct', 'impute'"):
        dbn.export(tmp_path, endpoints=["free_energy"])


def test_every_kind_of_model_leaves_the_package_with_its_results(tmp_path, tf):
    noisy = {"kernel_initializer": "he_normal", "bias_initializer": "random_normal", "seed": 0}
    pooled = kr.units.SpikeSlab(2)
    models = {
        "dbm": kr.DBM([4, 3], visible="gaussian", weight_uncertainty=True, **noisy),
        "dbn": kr.DBN([4, 3], hidden=["truncated_gaussian", pooled], dropout=0.3, **noisy),
        "spc": kr.presets.spc_grbm(3, **noisy),
        "wss": kr.presets.wssdbm([4, 3], spikes=3, mean_field_steps=2, **noisy),
    }
    for name, model in models.items():
        model.build(X.shape)
        model.export(tmp_path / name, verbose=False)
        model.to_classifier(3, dropout=0.2).save(tmp_path / f"{name}.keras")
    np.save(tmp_path / "x.npy", X)
    run_python(
        """
        import os, keras, numpy as np, tensorflow as tf

        os.chdir(sys.argv[1])
        x = np.load("x.npy")
        for name in sys.argv[2:]:
            served, tuned = tf.saved_model.load(name), keras.saving.load_model(f"{name}.keras")
            found = {"features": keras.Model(tuned.input, tuned.get_layer("features").output)(x)}
            for endpoint in {"serve", "reconstruct", "free_energy"} & set(served.signatures):
                found[endpoint] = getattr(served, endpoint)(x)
            if "sample" in served.signatures:
                found["sample"] = served.sample(x, 2, 5)
                found["impute"] = served.impute(np.where(np.arange(4) < 2, x, np.nan), 2, 5)
            np.savez(f"{name}.npz", **found)
        """,
        tmp_path,
        *models,
        without=["keras_rbm", "tensorflow_probability"],
    )
    for name, model in models.items():
        expected = dict.fromkeys(("features", "serve"), model.predict(X))
        if name in ("dbm", "spc"):
            expected["free_energy"] = model.free_energy(X)
        if name != "wss":
            expected["reconstruct"] = model.reconstruct(X)
            expected["sample"] = model.sample(start=X, steps=2, seed=5)
            holes = np.where(np.arange(4) < 2, X, np.nan)
            expected["impute"] = model.impute(holes, steps=2, seed=5)
        with np.load(tmp_path / f"{name}.npz") as found:
            assert set(found) == set(expected)
            for key, value in expected.items():
                np.testing.assert_allclose(found[key], value, atol=1e-4, err_msg=f"{name} {key}")


def test_without_top_down_input_a_dbms_classifier_is_feed_forward(tmp_path):
    oracle = Oracle.random((12, 4, 3))
    dbm = kr.DBM.from_parameters(oracle.parameters())
    dbm.to_classifier(2, top_down=False).save(tmp_path / "classifier.keras")
    classifier = keras.saving.load_model(tmp_path / "classifier.keras")
    assert len(classifier.weights) == len(classifier.trainable_weights) == 6

    (lower, upper), (_, first, second) = oracle.kernels, oracle.biases
    # The usual state of the top layer stands in for its mean field.
    usual = expit(second + array(dbm.layer.store.weights.machine().base[2]))
    rows = X.reshape(-1, 12)
    expected = expit(expit(rows @ lower + upper @ usual + first) @ upper + second)
    features = keras.Model(classifier.input, classifier.get_layer("features").output)
    np.testing.assert_allclose(array(features(rows)), expected, atol=1e-5)
    assert abs(expected - dbm.predict(rows)).max() > 0.01
    with pytest.raises(ValueError, match="`top_down` must be"):
        dbm.to_classifier(2, top_down="no")


def test_dropout_acts_on_a_classifier_only_while_it_trains(rbm):
    plain, dropped = rbm.to_classifier(3), rbm.to_classifier(3, dropout=0.5)
    np.testing.assert_array_equal(array(dropped(X)), array(plain(X, training=True)))
    assert abs(array(dropped(X, training=True)) - array(plain(X))).max() > 0.05
