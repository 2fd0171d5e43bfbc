"""The search for settings. Its clock is replaced, so that nothing depends on speed."""

import itertools
import types

import keras
import numpy as np
import pandas as pd
import pytest

import keras_rbm as kr
from keras_rbm.data.batch import Batch
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.tuning import search, trials
from keras_rbm.tuning.space import Point
from tests.support import assert_same, compiled, patterns, whole_state


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a tenth of a second."""
    clock = types.SimpleNamespace(monotonic=itertools.count(step=0.1).__next__)
    for module in (search, trials):
        monkeypatch.setattr(module, "time", clock)


@pytest.mark.both
def test_a_trial_equals_a_plain_fit_and_reuses_the_compiled_step():
    x = patterns(200)
    runner = trials.Trials(Batch(x), Batch(x), {"seed": 0})
    runner.trained(Point(4, 0.0, 0.1, 7, 0.02, "pcd+jumps"))
    model, _ = runner.trained(Point(4, 1e-3, 1e-2, 10, 0.005, "pcd+jumps"))
    assert len(runner._engines) == 1
    optimizer = kr.optimizers.DecayingRMSprop(0.005)
    plain = compiled(4, optimizer, kernel_regularizer=keras.regularizers.L1L2(1e-3, 1e-2))
    plain.fit(x, steps_per_epoch=10, verbose=0)
    for ours, theirs in zip(whole_state(model), whole_state(plain), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_result_is_the_best_trial_and_an_ordinary_model(ticking, tmp_path, capsys):
    x, held_out = (
        pd.DataFrame(patterns(300, seed=i), columns=list("abcdefghijkl")) for i in (0, 1)
    )
    rbm = kr.tune(x, held_out.iloc[:, ::-1], 4, units=4, sampler="pcd", seed=0)
    table = pd.DataFrame(rbm.trials)
    assert len(table) == capsys.readouterr().out.count("val_log_likelihood") > 3
    assert table.val_log_likelihood.idxmax() == table.chosen.idxmax()
    assert rbm.log_likelihood(held_out).value == pytest.approx(table.val_log_likelihood.max())
    rbm.save(tmp_path / "rbm.keras")
    again = kr.load_model(tmp_path / "rbm.keras")
    assert type(again) is kr.RBM
    assert_same([again.predict(x.iloc[:, ::-1])], [rbm.predict(x)])


def test_weights_and_categories_reach_the_trials(ticking):
    x = np.random.default_rng(0).integers(3, size=(600, 2))
    weights = np.where(x[:, 0] == 2, 8.0, 1.0)
    options = {"visible": "categorical", "units": 2, "sampler": "pcd", "seed": 0}
    rbm = kr.tune(x, seconds=2, sample_weight=weights, verbose=0, **options)
    assert np.mean(rbm.sample(2000, steps=4)[:, 0] == 2) == pytest.approx(0.8, abs=0.05)


def test_the_search_climbs_to_a_known_optimum_within_its_time(monkeypatch):
    now, best = [0.0], Point(256, 1e-3, 0.0, 9000, 0.005, "pcd5+jumps")

    class Made:
        overhead, is_ready = 0.0, lambda self, point: True

        def trained(self, point):
            now[0] += (spent := point.work * 1e-6)
            return types.SimpleNamespace(point=point), spent

        def score(self, model, steps):
            gaps = np.log(np.add(model.point[:-1], 1e-4) / np.add(best[:-1], 1e-4))
            return Estimate(-abs(gaps).sum() - (model.point.sampler != best.sampler), 0.0, "exact")

    monkeypatch.setattr(search, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    assert search._Search(Made(), [], 0, 300).run(search._FIRST, 1000, 0).point == best
    assert 250 < now[0] <= 300


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (patterns(50), {"seconds": 0}, "seconds"),
        (patterns(50), {"validation_data": 60}, "seconds=60"),
        (patterns(5), {}, "validation_data"),
        (patterns(50) / 2, {}, "0.5"),
        (patterns(50), {"dropout": 0.5}, "no likelihood"),
    ],
)
def test_what_cannot_be_tuned_is_refused(x, options, message):
    with pytest.raises(ValueError, match=message):
        kr.tune(x, **options)


def test_a_search_that_compared_nothing_says_so(ticking):
    with pytest.warns(kr.FitWarning) as caught:
        assert len(kr.tune(patterns(300), seconds=0.1, units=4, verbose=0).trials) == 1
    assert "only one trial" in str(caught[0].message)


def test_overfitting_is_named_unless_a_stronger_penalty_has_lost():
    x = (np.random.default_rng(0).random((240, 64)) < 0.5).astype("float32")
    rbm = compiled(16)
    rbm.fit(x[:40], steps_per_epoch=1000, verbose=0)
    table = [{"l1": 0.0, "l2": 0.0, "chosen": True}]
    object.__setattr__(rbm, "trials", table)
    assert "Overfitting" in str(search._problems(rbm, Batch(x[:40]), Batch(x[40:])))
    table.append({"l1": 0.0, "l2": 1e-4, "chosen": False})
    assert "Overfitting" not in str(search._problems(rbm, Batch(x[:40]), Batch(x[40:])))
