"""Unit types, samplers, couplings and steps from outside the package."""

import ast
import itertools
import re
import runpy
from pathlib import Path

import keras
import numpy as np
import pytest
from extending.binomial_units import Binomial
from extending.flipping_sampler import FlippingPCD
from keras import ops
from scipy.special import comb, logsumexp

import keras_rbm as kr
from keras_rbm import backend
from keras_rbm.units import Bernoulli, Categorical, Gaussian, Mixed, SpikeSlab
from tests.oracle import Oracle, all_states, frequencies, total_variation
from tests.support import array, assert_same, compiled, patterns, rbm_of, tensor, whole_state

pytestmark = pytest.mark.both
EXAMPLES = Path(__file__).parents[1] / "examples" / "extending"


@pytest.mark.parametrize(
    ("name", "least"),
    # Independent columns score −7.2, −9.9 and −2.5, and the true laws −1.5, −2.2 and −1.1.
    [("binomial_units", -2.1), ("flipping_sampler", -2.4), ("ratio_matching", -1.3)],
)
def test_each_example_is_short_uses_public_names_and_trains_saves_and_reloads(
    name, least, tmp_path, monkeypatch, capsys
):
    source = (EXAMPLES / f"{name}.py").read_text("utf-8")
    assert sum(map(bool, source.splitlines())) <= 40
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and re.fullmatch(r"kr(\.\w+)?", ast.unparse(node.value)):
            assert node.attr in eval(ast.unparse(node.value)).__all__
    monkeypatch.chdir(tmp_path)
    with keras.saving.custom_object_scope({}):
        registered = dict(keras.saving.get_custom_objects())
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        keras.saving.get_custom_objects().update(registered)
    assert float(re.search(r"likelihood: (\S+) \(exact\)", capsys.readouterr().out)[1]) > least


def test_binomial_units_on_both_sides_agree_with_enumeration():
    rng = np.random.default_rng(0)
    kernel, below, above = rng.normal(size=(2, 2)) / 2, *rng.normal(size=(2, 2))
    v, h = (np.array(list(itertools.product(range(n + 1), repeat=2))) for n in (3, 2))
    lower, upper = v @ below + np.log(comb(3, v)).sum(1), h @ above + np.log(comb(2, h)).sum(1)
    joint = lower[:, None] + v @ kernel @ h.T + upper
    log_p = logsumexp(joint, axis=1) - logsumexp(joint)
    rbm = kr.RBM.from_parameters(kernel, below, above, visible=Binomial(3), hidden=Binomial(2))
    np.testing.assert_allclose(rbm.log_likelihood(v).per_row, log_p, atol=1e-5)
    found = rbm.log_partition("ais", steps=100, seed=0)
    assert found.value == pytest.approx(logsumexp(joint), abs=0.02)
    drawn = rbm.sample(20_000, steps=30, seed=0) @ [4, 1]
    assert (
        total_variation(np.bincount(drawn.astype(int), minlength=16) / 20_000, np.exp(log_p))
        < 0.015
    )
    table = log_p.reshape(4, 4)
    pseudo = 2 * table - logsumexp(table, 0, keepdims=True) - logsumexp(table, 1, keepdims=True)
    np.testing.assert_allclose(rbm.pseudo_likelihood(v), pseudo.ravel(), atol=1e-4)
    with pytest.raises(ValueError, match=r"Binomial units need inputs in \[0, 3\]"):
        rbm.predict([[0, 4]])
    classifier = rbm.to_classifier(2)
    features = keras.Model(classifier.input, classifier.get_layer("features").output)
    np.testing.assert_allclose(array(features(v)), rbm.predict(v), atol=1e-5)


def test_the_flipping_sampler_has_the_exact_law_where_gibbs_chains_stick():
    oracle, sampler = Oracle.two_modes(), FlippingPCD(20_000)
    machine = rbm_of(oracle).machine()
    step = backend.jit(lambda state, key: sampler.step(machine, state, None, key)[1])
    state = backend.map_tree(tensor, sampler.initial_state(machine))
    for index in range(30):
        state = step(state, kr.random.key(index))
    assert total_variation(frequencies(array(state["visible"])), oracle.visible) < 0.015
    stuck = machine.gibbs(np.zeros((2000, 5)), kr.random.key(0), 30)[0]
    assert total_variation(frequencies(array(stuck)), oracle.visible) > 0.4


@pytest.mark.parametrize("sizes", [(4, 3), (3, 2, 2)])
def test_a_models_machine_has_its_free_energy_and_law(sizes):
    oracle, x = Oracle.random(sizes), all_states(sizes[0])
    model = kr.DBM.from_parameters(oracle.parameters())
    model.layer.adapt(x[1:4])  # So that the stored biases are centered.
    machine = model.machine()
    np.testing.assert_allclose(array(machine.free_energy(x)), model.free_energy(x), atol=1e-5)
    drawn = machine.gibbs(machine.encode(np.zeros((20_000, 1, sizes[0]))), kr.random.key(0), 20)
    assert total_variation(frequencies(np.hstack(list(map(array, drawn)))), oracle.joint) < 0.03
    with pytest.raises(ValueError, match=r"machine\.encode"):
        machine.free_energy(x[:, 1:])


def test_the_machine_is_differentiable_in_the_weights_and_outlives_a_fit():
    oracle, x = Oracle.random((4, 3)), all_states(4)[3:9]
    rbm = rbm_of(oracle, centered=False)
    _, gradients = backend.value_and_grad(
        lambda: (ops.mean(rbm.machine().free_energy(x)), None), rbm.trainable_weights, rbm.weights
    )
    for found, expected in zip(gradients, oracle.statistics(frequencies(x)), strict=True):
        np.testing.assert_allclose(array(found), -expected, atol=1e-5)
    machine, before = rbm.machine(), rbm.free_energy(x)
    rbm.compile()
    rbm.fit(x, verbose=0)
    np.testing.assert_allclose(array(machine.free_energy(x)), before, atol=1e-6)


@pytest.mark.parametrize(
    "units",
    [
        *("bernoulli", "spin", "categorical", "gaussian", "truncated_gaussian"),
        *(SpikeSlab(), SpikeSlab(2, precision=3.0), Mixed([Gaussian(0.01), Binomial(5)])),
    ],
    ids=repr,
)
def test_sound_unit_types_pass_the_check(units):
    kr.testing.check_units(units)


class HalfBinomial(Bernoulli):
    """Two trials, made by overriding Bernoulli's formulas and forgetting the rest."""

    def cumulant(self, field):
        return 2 * super().cumulant(field)

    def mean(self, field):
        return 2 * super().mean(field)

    def sample(self, field, key):
        half = self.mean(field) / 2
        return sum(kr.random.bernoulli(kr.random.fold(key, i), half) for i in range(2))


def spoilt(base, **members):
    return type("Spoilt", (base,), members)


FAULTS = {
    "states": HalfBinomial,
    "cumulant": spoilt(Bernoulli, cumulant=lambda u, f: Bernoulli.cumulant(u, f) + 0.01),
    "cumulant's gradient": spoilt(
        Bernoulli, cumulant=lambda u, f: ops.stop_gradient(Bernoulli.cumulant(u, f))
    ),
    "mean": spoilt(Gaussian, mean=lambda u, f: 1.01 * Gaussian.mean(u, f)),
    "expected": spoilt(Gaussian, expected=lambda u, f: Gaussian.expected(u, f) + 0.01),
    "field_for": spoilt(Bernoulli, field_for=lambda u, mean: mean),
    "sample": spoilt(Gaussian, sample=lambda u, f, k: 1.1 * Gaussian.sample(u, f, k)),
    "support": spoilt(Gaussian, support=(0.0, np.inf)),
    "tail": spoilt(Gaussian, tail=0.5),
    "bias": spoilt(Bernoulli, bias=property(lambda u: 2 * u.parameters["bias"])),
}


@pytest.mark.parametrize("member", FAULTS)
def test_the_check_names_the_member_that_does_not_fit(member):
    with pytest.raises(AssertionError, match=f"- `{member}` "):
        kr.testing.check_units(FAULTS[member]())


def test_the_check_sees_one_random_number_serve_all_units():
    def sample(units, field, key):
        level = kr.random.uniform(key, (field.shape[0], 1))
        return ops.cast(level < units.mean(field), "float32")

    with pytest.raises(AssertionError, match="`sample` draws units that depend"):
        kr.testing.check_units(spoilt(Bernoulli, sample=sample)())


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"sample": lambda u, f, k: Bernoulli.sample(u, f, kr.random.key(1))}, "from its key"),
        ({"states": ()}, "`states` is empty"),
        ({"states": None}, "`states` must be a tuple"),
        ({"tail": property(lambda u: u.parameters["bias"])}, "Neither may depend"),
    ],
)
def test_the_check_explains_common_mistakes(members, message):
    with pytest.raises(AssertionError, match=message):
        kr.testing.check_units(spoilt(Bernoulli, **members)())


class Precise(kr.units.Units):
    """Gaussian units whose trained precision changes their tail."""

    def weights(self, count, visible):
        return {"log_precision": (np.zeros(count), True)}

    @property
    def variance(self):
        return ops.exp(-self.parameters["log_precision"])

    def potential(self, x):
        return x * (x / self.variance / 2 - self.bias)

    def cumulant(self, field):
        return ((field + self.bias) ** 2 * self.variance + ops.log(2 * np.pi * self.variance)) / 2

    def mean(self, field):
        return (field + self.bias) * self.variance

    def sample(self, field, key):
        return self.mean(field) + kr.random.normal(key, ops.shape(field)) * self.variance**0.5


def test_a_trained_width_may_not_make_z_infinite():
    kr.testing.check_units(Precise())
    assert not kr.RBM(2, visible=Precise()).built
    for visible in (Precise(), Mixed(["bernoulli", Precise()])):
        with pytest.raises(ValueError, match="Declare a `tail`"):
            kr.RBM(2, visible=visible, hidden="gaussian")
    with pytest.raises(AssertionError, match="`tail` is 1, but"):
        kr.testing.check_units(spoilt(Precise, tail=1.0)())


def test_a_class_or_weights_without_their_flag_are_refused():
    with pytest.raises(ValueError, match=r"not a class. Pass Precise\(\)"):
        kr.RBM(2, hidden=Precise)
    unflagged = spoilt(Bernoulli, weights=lambda u, count, visible: {"a": np.zeros(count)})
    with pytest.raises(ValueError, match="must give a pair for 'a'"):
        kr.RBM(2, hidden=unflagged()).build((None, 2))


def test_units_that_do_not_sum_to_their_cumulant_have_no_exact_partition_function():
    rbm = kr.RBM.from_parameters(np.ones((3, 1)), [0, 0, 0], [0], hidden=HalfBinomial())
    with pytest.raises(ValueError, match="check_units"):
        rbm.log_partition()


@keras.saving.register_keras_serializable(package="tests")
class Steep(Gaussian):
    """It has a further argument and a further weight, and no `get_config`."""

    def __init__(self, gains=(1.0,), **options):
        super().__init__(**options)
        self.gains = gains

    def weights(self, count, visible):
        return {**super().weights(count, visible), "level": (np.zeros(count), True)}

    def features(self, field):
        return super().features(field) * float(self.gains[0]) + self.parameters["level"]


def test_a_unit_type_keeps_its_arguments_and_its_further_weights(tmp_path):
    values = {"kernel": [[1.0]], "visible_bias": [0], "hidden_bias": [0], "hidden_level": [5]}
    for gain in (2.0, 3.0):  # Neither is served the other's compiled program.
        rbm = kr.RBM.from_parameters(**values, hidden=Steep(np.array([gain])))
        rbm.save(tmp_path / "a.keras")
        copy = kr.RBM.from_parameters(**rbm.get_parameters(), hidden=Steep([gain]))
        for model in (rbm, copy, kr.load_model(tmp_path / "a.keras")):
            assert model.predict([[1]]) == gain + 5


@pytest.mark.parametrize(
    "initialise",
    [
        lambda self, gain=1: None,
        lambda self, gain=1: setattr(self, "gain", 2 * gain),
        lambda self, gain=1: setattr(self, "gain", {3}),
    ],
    ids=["dropped", "changed", "not data"],
)
def test_an_object_whose_argument_would_be_lost_is_refused(initialise):
    for slot, base in {"hidden": Bernoulli, "sampler": FlippingPCD}.items():
        with pytest.raises(ValueError, match=r"argument `gain`.*self\.gain"):
            kr.RBM(2, **{slot: spoilt(base, __init__=initialise)(3)})


def test_a_sampler_that_returns_another_state_or_other_logs_is_refused():
    with pytest.raises(ValueError, match=r"`log_names`, \[\]; received .* \['flip_rate'\]"):
        compiled(sampler=spoilt(FlippingPCD, log_names=())()).fit(patterns(10), verbose=0)
    bare = spoilt(FlippingPCD, step=lambda s, machine, state, rows, key: (rows.state[0], state, {}))
    with pytest.raises(ValueError, match="a tuple with an entry for each of the 2 layers"):
        compiled(sampler=bare()).fit(patterns(10), verbose=0)


@keras.saving.register_keras_serializable(package="tests")
class Transposed(kr.couplings.Coupling):
    """A dense coupling that keeps Wᵀ in a flat kernel."""

    def kernel_shape(self):
        return (self.sizes[0] * self.sizes[1],)

    def up(self, lower):
        return ops.matmul(lower, ops.transpose(ops.reshape(self.kernel, self.sizes[::-1])))

    def down(self, upper):
        return ops.matmul(upper, ops.reshape(self.kernel, self.sizes[::-1]))


@pytest.mark.parametrize(
    "sampler", ["fpcd", kr.samplers.TrajectoryTempering(2, chains=10)], ids=["fpcd", "trajectory"]
)
def test_a_coupling_with_another_form_of_kernel_trains_as_the_dense_one(sampler, tmp_path):
    oracle, x, models = Oracle.random((6, 3)), patterns(30, 6), []
    for coupling, kernel in (
        ("dense", oracle.kernels[0]),
        (Transposed(), oracle.kernels[0].T.ravel()),
    ):
        rbm = kr.RBM.from_parameters(
            kernel, *oracle.biases, coupling=coupling, sampler=sampler, seed=0
        )
        rbm.compile(keras.optimizers.SGD(0.1))
        rbm.fit(x, epochs=3, verbose=0)
        models.append(rbm)
    dense, own = models
    np.testing.assert_allclose(
        own.get_parameters()["kernel"], dense.get_parameters()["kernel"].T.ravel(), atol=1e-5
    )
    for score in (kr.RBM.pseudo_likelihood, lambda m, x: m.log_likelihood(x).per_row):
        np.testing.assert_allclose(score(own, x), score(dense, x), atol=1e-4)
    np.testing.assert_allclose(*(array(m.to_classifier(2)(x)) for m in models), atol=1e-5)
    own.save(tmp_path / "a.keras")
    assert_same(whole_state(kr.load_model(tmp_path / "a.keras")), whole_state(own))


@pytest.mark.parametrize(
    ("coupling", "options", "message"),
    [
        (spoilt(Transposed, down=lambda c, y: 2 * Transposed.down(c, y)), {}, "not the transpose"),
        (spoilt(kr.couplings.Dense, up=lambda c, x: x), {}, "Subclass .*Coupling"),
        (Transposed, {"kernel_mask": np.ones((6, 3))}, "takes no `kernel_mask`"),
        (Transposed, {"visible": "gaussian", "hidden": "gaussian"}, "cannot limit its norm"),
    ],
)
def test_what_a_coupling_cannot_do_is_refused(coupling, options, message):
    with pytest.raises(ValueError, match=message):
        kr.RBM(3, coupling=coupling(), **options).build((None, 6))


def test_a_deep_model_takes_a_coupling_for_each_layer():
    x, options = patterns(20, 6), {"coupling": ["dense", Transposed()], "hidden": Categorical(2)}
    dbn = kr.DBN.from_config(kr.DBN([3, 2], **options).get_config())
    dbn.build(x.shape)
    dbm = kr.DBM([3, 2], **options)
    dbm.pretrain(x, verbose=0)
    for model in (dbn, dbm):
        assert [values["kernel"].shape for values in model.get_parameters()] == [(6, 6), (24,)]
