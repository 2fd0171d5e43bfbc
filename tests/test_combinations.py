"""Unit types, couplings, samplers and kinds of model, crossed.

Every combination is constructed, and refused if and only if a stated rule says so. Compiling takes
seconds, so those that train are a subset that holds every allowed pair of choices. The core
suite trains fewer still, which hold every single choice.
"""

import itertools

import keras
import numpy as np
import pytest
from scipy import stats

import keras_rbm as kr
from tests.oracle import all_states
from tests.support import array, assert_same, patterns, whole_state

KINDS = {"rbm": (kr.RBM, 3), "dbn": (kr.DBN, [3, 2]), "dbm": (kr.DBM, [3, 2])}
REAL = ["gaussian", "truncated_gaussian"]
COUPLINGS = {"plain": {}, "uncertain": {"weight_uncertainty": True}, "dropout": {"dropout": 0.5}}
UNITS = ["bernoulli", *REAL, "spike_slab"]
OBJECTS = {
    "spike_slab": kr.units.SpikeSlab(2),
    "potts": kr.units.Categorical(3),
    "mixed": kr.units.Mixed([("gaussian", 2), "categorical", ("bernoulli", 3)]),
}
ALL = list(itertools.product(KINDS, UNITS, UNITS, COUPLINGS, ["cd", "pcd", "fpcd", "pt"]))


def reasons(kind, visible, hidden, coupling, sampler):
    deep_pair = hidden != "bernoulli" if kind == "dbm" else kind == "dbn" and hidden in REAL
    rules = {
        "are hidden units": visible == "spike_slab",
        "cannot train a DBM": kind == "dbm" and coupling == "dropout",
        "which a DBM does not have": kind == "dbm" and sampler == "cd",
        "a persistent chain cannot": coupling == "dropout" and sampler != "cd",
        "Fast weights": sampler == "fpcd" and (deep_pair or "bernoulli" not in (visible, hidden)),
    }
    return [reason for reason, applies in rules.items() if applies]


def make(kind, visible, hidden, coupling, sampler):
    model, units = KINDS[kind]
    visible, hidden = (OBJECTS.get(name, name) for name in (visible, hidden))
    options = {"mean_field_steps": 3} if kind == "dbm" else {}
    options |= COUPLINGS.get(coupling, {"allow_missing": True, "missing_steps": 2})
    return model(units, visible=visible, hidden=hidden, sampler=sampler, seed=0, **options)


def covering(cases, size=2):
    """Few of the cases, which still hold every set of `size` choices that any of them does."""
    sets = {case: set(itertools.combinations(enumerate(case), size)) for case in cases}
    missing = set().union(*sets.values())
    while missing:
        best = max(cases, key=lambda case: len(sets[case] & missing))
        missing -= sets[best]
        yield best


def test_each_combination_is_constructed_or_refused_with_its_reason():
    for case in ALL:
        if reasons(*case):
            with pytest.raises(ValueError, match="|".join(reasons(*case))):
                make(*case)
        else:
            assert not make(*case).built


CASES = list(covering([case for case in ALL if not reasons(*case)]))
# The other unit types meet each kind of model and each sampler once.
CASES += [
    ("dbn", "categorical", "potts", "plain", "fpcd"),
    ("dbm", "mixed", "spin", "missing", "pt"),
    ("dbn", "spin", "spin", "missing", "cd"),
    ("dbm", "categorical", "potts", "uncertain", "pcd"),
    ("dbm", "mixed", "spin", "missing", "trajectory"),
    ("dbn", "categorical", "potts", "uncertain", "trajectory"),
    ("rbm", "gaussian", "spike_slab", "plain", "trajectory"),
]
CORE = list(covering(CASES, 1))


def proposed(visible, x):
    """Rows like `x`, and their log density. Weighted by it, the model's should sum to 1."""
    real = np.arange(6) < {"mixed": 2, **dict.fromkeys(REAL, 6)}.get(visible, 0)
    bits = np.tile(all_states(6), (128 if real.any() else 1, 1))
    x = x.reshape(-1, 6)
    centre, spread = np.nanmean(x, axis=0), 1.2 * np.nanstd(x, axis=0)
    low = -centre / spread if visible == "truncated_gaussian" else -np.inf
    law = stats.truncnorm(low, np.inf, centre, spread)
    draws = law.rvs(bits.shape, random_state=0)
    rows = np.where(real, draws, 2 * bits - 1 if visible == "spin" else bits)
    return rows.reshape(-1, 2, 3), np.where(real, law.logpdf(draws), -np.log(2)).sum(axis=1)


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.core] * (case in CORE)) for case in CASES],
    ids="-".join,
)
def test_it_trains_saves_resumes_and_exports(case, tmp_path):
    kind, visible, hidden, coupling, _ = case
    x = patterns(40, 6).reshape(-1, 2, 3)
    if visible in REAL:
        x = 5 * x + np.random.default_rng(0).random(x.shape, "float32")
    if visible == "spin":
        x = 2 * x - 1
    if coupling == "missing":
        x[::3, 0, 1:] = np.nan
    model = make(*case)
    model.compile()
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")
    model.fit(x, epochs=4, verbose=0, callbacks=[saver])
    assert model.jit_compile
    loaded = keras.saving.load_model(tmp_path / "3.keras")
    assert not all(map(np.array_equal, loaded.get_weights(), model.get_weights()))
    loaded.fit(x, epochs=4, initial_epoch=3, verbose=0)
    assert_same(whole_state(loaded), whole_state(model))

    features, options = model.predict(x), model.get_config()
    classifier = model.to_classifier(2, dropout=0.5)
    inner = keras.Model(classifier.input, classifier.get_layer("features").output)
    np.testing.assert_allclose(array(inner(x)), features, atol=1e-5)
    del options["units"]
    if kind == "rbm":
        copy = kr.RBM.from_parameters(**model.get_parameters(), **options)
    else:
        copy = type(model).from_parameters(model.get_parameters(), **options)
    whole = ~np.isnan(x).any(
        axis=(1, 2)
    )  # Missing values start from the data's means, which a copy lacks.
    np.testing.assert_allclose(copy.predict(x)[whole], features[whole], atol=1e-4)

    if (kind, hidden) == ("dbn", "spike_slab"):
        for method in (model.reconstruct, model.log_likelihood, lambda _: model.sample()):
            with pytest.raises(ValueError, match="knows the spikes alone"):
                method(x)
        return
    for rows in (model.reconstruct(x), model.sample(40, steps=2)):
        assert rows.shape == x.shape
        assert np.isfinite(model.predict(rows)).all()  # Which also checks their range.
    if coupling == "dropout":
        with pytest.raises(ValueError, match="mixture over masks"):
            model.log_likelihood(x)
    else:
        rows, log_proposal = proposed(visible, x)
        found = model.log_likelihood(rows, steps=400)
        mass = np.exp(found.per_row - log_proposal).mean()
        # A DBN's upward draws are not its posterior, so its bound is not tight.
        assert (0.75 if kind == "dbn" else 0.93) < mass < 1.07


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kr.DBM([3, 2], mean_field_steps=0), "`mean_field_steps` must be an integer"),
        (lambda: kr.DBM(3), "must list the hidden layers' sizes"),
        (lambda: kr.DBN([3, 2], hidden=["gaussian"]), "a list of 2"),
        (lambda: kr.RBM(3, dropout=1), "below 1"),
        (lambda: kr.RBM(3, weight_uncertainty=0.1), "True, False or"),
        (lambda: kr.RBM(3, hidden=kr.units.Gaussian(2.0)), "have a scale of 1"),
        (lambda: kr.presets.rpc_grbm(visible="bernoulli"), "applies to Gaussian visible"),
        (lambda: kr.presets.wdbn([2, 2]).fit(np.eye(2), epochs=1), "leave one untrained"),
        (lambda: kr.presets.wdbn([2, 2]).fit([[0]], epochs=3, epochs_per_layer=1), "adds up to 2"),
        (lambda: kr.DBN([2, 2]).train_on_batch(np.eye(2)), "Use `fit`"),
        (lambda: kr.DBN([2, 2]).free_energy(np.eye(2)), "no free energy"),
        (lambda: kr.DBM([2, 2]).pseudo_likelihood(np.eye(2)), "one hidden layer"),
        (lambda: kr.DBM([2, 2], hidden="spike_slab").pretrain(np.eye(2)), "at the top only"),
        (lambda: kr.DBM.from_parameters({"kernel": [[0]]}), "a list of dictionaries"),
        (lambda: kr.RBM.from_parameters([[0]], [0], [0], visible_scale=1), "no 'visible_scale'"),
        (lambda: kr.RBM.from_parameters([[0]], [0], [0]).weight_distribution(), "are certain"),
        (lambda: kr.RBM.from_parameters([[0]], [0], [0]).slab_distribution([[0]]), "no slabs"),
    ],
)
def test_misuse_gets_a_clear_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
