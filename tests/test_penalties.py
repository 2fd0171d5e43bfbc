"""Regularisers, the sparsity target and the mask."""

import keras
import numpy as np
import pytest
import scipy.sparse

import keras_rbm as kr
from tests.support import array, compiled, patterns, step_kernel

X = patterns(200)
MASK = np.random.default_rng(0).random((12, 4)) < 0.5


def test_a_regulariser_adds_its_gradient():
    kernel, steps = np.random.default_rng(0).normal(size=(12, 4)), []
    for regularizer in (None, keras.regularizers.L1L2(0.3, 0.2)):
        options = {"kernel_regularizer": regularizer, "seed": 0}
        rbm = kr.RBM.from_parameters(kernel, np.zeros(12), np.zeros(4), **options)
        rbm.compile(keras.optimizers.SGD(1.0))
        rbm.train_on_batch(X)
        steps.append(rbm.get_parameters()["kernel"])
    np.testing.assert_allclose(steps[0] - steps[1], 0.3 * np.sign(kernel) + 0.4 * kernel, atol=1e-5)


def test_an_activity_regulariser_is_warned_of_in_fit_and_acts_in_another_model():
    rbm = compiled(activity_regularizer=keras.regularizers.L1(1.0))
    with pytest.warns(UserWarning, match="ignores `activity_regularizer`") as caught:
        rbm.fit(X, epochs=0)
    assert caught[0].filename == __file__
    features = array(rbm.layer(X[:1]))
    assert array(sum(rbm.layer.losses)) == pytest.approx(features.sum())


@pytest.mark.parametrize("target", [0.03, 0.8])
def test_hidden_units_approach_their_target(target):
    rbm = compiled(
        4, kr.optimizers.DecayingRMSprop(0.05), sparsity_target=target, sparsity_weight=30
    )
    rbm.fit(X, epochs=500, batch_size=200, verbose=0)
    np.testing.assert_allclose(rbm.predict(X).mean(0), target, rtol=0.3)


def test_masked_couplings_stay_zero_in_the_mean_in_each_draw_and_after_loading(tmp_path):
    options = {"visible": kr.units.Categorical(2), "weight_uncertainty": True}
    rbm = compiled(kernel_mask=MASK, **options)
    rbm.fit(X, verbose=0)
    rbm.save(tmp_path / "rbm.keras")
    loaded = keras.saving.load_model(tmp_path / "rbm.keras")
    loaded.fit(X, verbose=0)
    drawn = step_kernel(loaded, X)
    for kernel in (loaded.get_parameters()["kernel"], drawn):
        np.testing.assert_array_equal(kernel != 0, MASK.repeat(2, axis=0))


def test_deep_models_take_a_mask_for_each_kernel():
    masks = [MASK, np.eye(4, 2, dtype=bool)]
    dbn = kr.DBN.from_config(kr.DBN([4, 2], kernel_mask=masks, seed=0).get_config())
    dbn.build(X.shape)
    dbm = kr.DBM([4, 2], kernel_mask=[*map(scipy.sparse.csr_array, masks)], seed=0)
    dbm.pretrain(X, verbose=0)
    for model in (dbn, dbm):
        for values, mask in zip(model.get_parameters(), masks, strict=True):
            np.testing.assert_array_equal(values["kernel"] != 0, mask)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel_mask": MASK.T}, r"of shape \(12, 4\).*received \(4, 12\)"),
        ({"kernel_mask": 2 * MASK}, "matrix of 0 and 1"),
        ({"kernel_mask": MASK, "sampler": "fpcd"}, "Fast weights ignore"),
        ({"kernel_mask": MASK, "visible": "gaussian", "hidden": "gaussian"}, "would undo"),
        ({"sparsity_target": 0.1, "hidden": "spin"}, "needs Bernoulli"),
        ({"sparsity_target": 5}, "below 1"),
    ],
)
def test_misuse_gets_a_clear_error(options, message):
    with pytest.raises(ValueError, match=message):
        kr.RBM(4, **options).build(X.shape)
