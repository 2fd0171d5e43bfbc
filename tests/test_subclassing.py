"""Keras's contract with a subclass: its steps, losses, weights and layers."""

import json
import zipfile

import keras
import numpy as np
import pytest
from keras import ops

import keras_rbm as kr
from keras_rbm import backend
from tests.support import array, assert_same, compiled, patterns, trained, whole_state

pytestmark = pytest.mark.both
X = patterns(40, 6).reshape(-1, 2, 3)
Y, WEIGHTS = np.arange(40), np.linspace(1, 5, 40)


def with_logs(result, **logs):
    return (result[0] | logs, result[1]) if backend.IS_JAX else result | logs


class Spy(kr.RBM):
    """Logs what its steps are given."""

    def seen(self, data):
        x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
        y = y["number"] if isinstance(y, dict) else y
        total = -1.0 if y is None else ops.sum(ops.cast(y, "float32") * weights)
        return {"rank": len(x.shape), "corner": ops.sum(x[:, 1, 2] * weights), "labels": total}

    def train_step(self, *arguments):
        return with_logs(super().train_step(*arguments), **self.seen(arguments[-1]))

    def test_step(self, *arguments):
        return with_logs(super().test_step(*arguments), **self.seen(arguments[-1]))


@pytest.fixture(scope="module")
def spy():
    model = Spy(4, seed=0)
    model.compile()
    return model


def forms():
    yield "arrays", lambda: {"x": X, "y": Y, "sample_weight": WEIGHTS}
    yield "dictionary", lambda: {"x": {"image": X, "label": Y, "sample_weight": WEIGHTS}}
    yield "generator", lambda: {"x": iter([(X, Y, WEIGHTS)])}
    yield "nested", lambda: {"x": (X, {"number": Y, "name": Y.astype(str)}, WEIGHTS)}


@pytest.mark.parametrize("form", dict(forms()))
def test_a_step_gets_the_users_rows_labels_and_weights_and_its_logs_are_kept(form, spy):
    expected = {"rank": 3, "corner": X[:, 1, 2] @ WEIGHTS, "labels": Y @ WEIGHTS}
    logs = spy.fit(**dict(forms())[form](), batch_size=40, verbose=0).history
    assert {name: logs[name][0] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert {"loss", "reconstruction_error"} < set(logs)


def test_evaluation_and_single_batches_get_them_too(spy):
    history = spy.fit(X, Y, batch_size=40, validation_data=(X, 2 * Y), verbose=0).history
    assert (history["labels"], history["val_labels"]) == ([Y.sum()], [2 * Y.sum()])
    assert spy.evaluate(X, Y, batch_size=40, verbose=0, return_dict=True)["labels"] == Y.sum()
    assert spy.evaluate(X, Y, batch_size=40, verbose=0)[-2:] == [Y.sum(), 3]
    for method in (spy.train_on_batch, spy.test_on_batch):
        assert method(X[:33], Y[:33], return_dict=True)["labels"] == Y[:33].sum()


@pytest.mark.parametrize(
    "labels",
    [None, Y.astype(str), [[1], [2, 3]] * 20],
    ids=["none", "text", "ragged"],
)
def test_labels_that_cannot_be_tensors_are_ignored(labels, spy):
    logs = spy.fit(X, labels, batch_size=40, verbose=0).history
    assert logs["labels"] == [-1]


@pytest.mark.parametrize("form", [np.array, list])
def test_too_few_labels_are_ignored_with_a_warning(form, spy):
    with pytest.warns(UserWarning, match="7 labels for 40 rows"):
        assert spy.fit(X, form(Y[:7]), batch_size=40, verbose=0).history["labels"] == [-1]


@pytest.mark.parametrize("listed", [False, True])
def test_a_subclass_may_track_its_own_loss_and_list_its_own_metrics(listed):
    class Tracking(kr.RBM):
        def __init__(self):
            super().__init__(4)
            self.tracker = keras.metrics.Mean(name="loss")

        def compute_loss(self, *arguments, **options):
            self.tracker.update_state(7.0)
            return super().compute_loss(*arguments, **options)

        if listed:
            metrics = property(lambda self: [self.tracker])

    (model := Tracking()).compile()
    logs = model.fit(X, validation_data=X, epochs=2, verbose=0).history
    assert logs["loss"] == logs["val_loss"] == [7, 7]


@pytest.mark.parametrize("options", [{"run_eagerly": True}, {"jit_compile": False}, {}], ids=str)
def test_a_subclass_that_only_looks_trains_as_its_base_does(options):
    models = [kind(4, seed=0, weight_uncertainty=True) for kind in (Spy, kr.RBM)]
    for model in models:
        model.compile(**options)
        model.fit(X, Y, batch_size=25, verbose=0)
    assert models[0].history.history["rank"] == [3]
    for first, second in zip(*map(whole_state, models), strict=True):
        np.testing.assert_allclose(first, second, atol=1e-6)


class Penalised(kr.RBM):
    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        own = ops.sum(self.machine().layers[1].bias)
        return super().compute_loss(x, y, y_pred, sample_weight) + own


class Adding(kr.RBM):
    def call(self, inputs, training=None):
        self.add_loss(ops.sum(self.machine().layers[1].bias))
        return super().call(inputs, training=training)


@pytest.mark.parametrize("kind", [Penalised, Adding])
def test_compute_loss_and_add_loss_count_once(kind):
    found = []
    for each in (kr.RBM, kind):
        rbm = each(4, seed=0, centered=False, kernel_regularizer="l2", bias_initializer="ones")
        rbm.compile(keras.optimizers.SGD(0.1))
        loss = rbm.train_on_batch(X, return_dict=True)["loss"]
        found.append((loss, rbm.get_parameters()))
    (plain_loss, plain), (loss, values) = found
    assert loss == pytest.approx(plain_loss + 4, abs=1e-5)
    np.testing.assert_allclose(values["hidden_bias"], plain["hidden_bias"] - 0.1, atol=1e-6)
    np.testing.assert_allclose(values["kernel"], plain["kernel"], atol=1e-6)


class Supervised:
    """Has a weight, a layer that only the loss builds, and a metric."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.level = self.add_weight(shape=(), initializer="zeros")
        self.head = keras.layers.Dense(1, kernel_initializer="zeros")
        self.error = keras.metrics.Mean(name="error")

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        error = ops.average(ops.square(self.head(y_pred)[:, 0] - y), weights=sample_weight)
        self.error.update_state(error)
        own = error + ops.square(self.level - 7)
        return super().compute_loss(x, y, y_pred, sample_weight, training) + own


@keras.saving.register_keras_serializable(package="tests")
class SupervisedRBM(Supervised, kr.RBM):
    pass


@keras.saving.register_keras_serializable(package="tests")
class SupervisedDBN(Supervised, kr.DBN):
    pass


@pytest.mark.parametrize(("kind", "units"), [(SupervisedRBM, 4), (SupervisedDBN, [4, 3])])
def test_a_subclasses_weights_and_layers_are_trained_saved_and_resumed(kind, units, tmp_path):
    model, y = kind(units, seed=0), 3 + X[:, 0, 0]
    model.compile(keras.optimizers.Adam(0.1))
    errors = model.fit(X, y, batch_size=10, epochs=100, verbose=0).history["error"]
    assert array(model.level) == pytest.approx(7, abs=0.01)
    assert errors[-1] < y.var()  # No constant does so well.
    model.save(tmp_path / "a.keras")
    loaded = kr.load_model(tmp_path / "a.keras")
    assert_same(whole_state(loaded), whole_state(model))
    for each in (model, loaded):
        each.fit(X, y, batch_size=10, epochs=2, verbose=0)
    assert_same(whole_state(loaded), whole_state(model))


@keras.saving.register_keras_serializable(package="tests")
class ScaledLayer(kr.layers.RBMLayer):
    def build(self, input_shape):
        super().build(input_shape)
        self.gains = [self.add_weight(shape=(), initializer="ones") for _ in range(2)]
        self.inner = keras.layers.Dense(2)
        self.inner.build((None, self.units))

    def call(self, inputs, training=None):
        return self.inner(super().call(inputs, training=training)) * self.gains[0] + self.gains[1]


def test_a_layers_subclass_saves_its_weights_and_inner_layers(tmp_path):
    model = keras.Sequential([keras.Input((2, 3)), ScaledLayer(3)])
    model.layers[0].gains[0].assign(7)
    model.save(tmp_path / "a.keras")
    assert_same(kr.load_model(tmp_path / "a.keras").get_weights(), model.get_weights())


class Diverging(kr.RBM):
    def train_step(self, *arguments):
        """Its own step, which spoils every weight."""
        if backend.IS_JAX:
            (trainable, *rest), _ = arguments
            return {}, ([value / 0.0 for value in trainable], *rest)
        for variable in self.trainable_variables:
            variable.assign(variable / 0.0)
        return {}


def test_a_step_of_ones_own_is_kept_from_spoiling_the_weights():
    rbm = Diverging(4, seed=0)
    rbm.compile()
    with pytest.raises(FloatingPointError, match="diverged"):
        rbm.fit(X, verbose=0)
    assert_same(rbm.get_weights(), trained(X, epochs=0).get_weights())


def test_keras_own_train_step_trains_the_model():
    class Stock(kr.RBM):
        train_step = keras.Model.train_step

    x, scores = patterns(200, 6), []
    for kind in (Stock, kr.RBM):
        rbm = kind(4, seed=0)
        rbm.compile()
        rbm.fit(x, epochs=100, verbose=0)
        scores.append(rbm.log_likelihood(x).value)
    assert scores[0] == pytest.approx(scores[1], abs=0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda: keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1)),
        lambda: keras.optimizers.SGD(0.1, loss_scale_factor=1024),
    ],
    ids=["wrapper", "factor"],
)
def test_loss_scaling_changes_nothing(make):
    models = [compiled(optimizer=each) for each in (make(), keras.optimizers.SGD(0.1))]
    for model in models:
        model.fit(X, epochs=5, verbose=0)
    for scaled, plain in zip(*(model.get_weights() for model in models), strict=True):
        np.testing.assert_allclose(scaled, plain, atol=1e-6)


def test_auto_compiling_is_silent_under_determinism_and_is_saved_as_auto(tmp_path, tf):
    from tensorflow.python.framework import config

    config.enable_op_determinism()
    try:
        rbm = trained(X)
    finally:
        config.disable_op_determinism()
    assert rbm.jit_compile == backend.IS_JAX
    rbm.save(tmp_path / "a.keras")
    with zipfile.ZipFile(tmp_path / "a.keras") as archive:
        assert json.loads(archive.read("config.json"))["compile_config"]["jit_compile"] == "auto"
    assert kr.load_model(tmp_path / "a.keras").jit_compile


@pytest.mark.usefixtures("idle_profiler")
def test_tensorboard_profiles_the_batches_that_it_was_asked_for(tmp_path, monkeypatch, tf):
    pytest.importorskip("tensorboard")
    rbm, marks = compiled(), []
    board = keras.callbacks.TensorBoard(tmp_path, profile_batch=(3, 5))

    def mark(tracing):
        board._is_tracing = tracing
        marks.append(int(array(rbm.optimizer.iterations)))

    monkeypatch.setattr(board, "_start_trace", lambda: mark(True))
    monkeypatch.setattr(board, "_stop_trace", lambda: mark(False))
    rbm.fit(X, batch_size=4, callbacks=[board], verbose=0)
    assert marks == [2, 5]


def test_callbacks_get_each_execution_with_its_true_batches():
    rbm, calls = kr.RBM(4, seed=0), []
    rbm.compile(steps_per_execution=3)
    note = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda batch, logs: calls.append(batch),
        on_train_batch_end=lambda batch, logs: calls.append(batch),
    )
    history = rbm.fit(
        X,
        batch_size=10,
        epochs=3,
        validation_data=X,
        validation_freq=[1, 3],
        callbacks=[note],
        verbose=0,
    )
    assert calls == [0, 2, 3, 3] * 3
    assert (history.params["steps"], len(history.history["val_loss"])) == (4, 2)


def test_saving_warns_of_an_argument_that_the_config_lacks(tmp_path):
    class Forgetful(kr.DBN):
        def __init__(self, units, strength=0.0, **options):
            super().__init__(units, **options)

    (model := Forgetful([3, 2], strength=2.0)).build(X.shape)
    with pytest.warns(UserWarning, match=r"lack the arguments \['strength'\].*`get_config`"):
        model.save(tmp_path / "a.keras")
