"""Each private member of Keras that the package uses. A failure here means that Keras changed it.

Mend `keras_rbm/_utils/keras_internals.py`, which has all such uses.
"""

import json
from pathlib import Path

import keras
import pytest

from keras_rbm._utils import keras_internals

pytestmark = pytest.mark.both


def test_own_weights_are_a_layers_without_those_of_its_inner_layers():
    layer = keras.Layer()
    layer.inner = keras.layers.Dense(1)
    layer.inner.build((None, 1))
    fixed, trained = layer.add_weight(trainable=False), layer.add_weight()
    assert list(map(id, keras_internals.own_weights(layer))) == [id(trained), id(fixed)]


@pytest.mark.parametrize("trainable", [True, False])
def test_a_tracked_variable_is_a_weight_that_follows_its_layer(trainable):
    layer, variable = keras.Layer(trainable=trainable), keras.Variable(1.0)
    keras_internals.track(layer, variable)
    assert (list(map(id, layer.weights)), variable.trainable) == ([id(variable)], trainable)


def test_a_backup_leaves_its_epoch_on_the_model_for_one_fit(tmp_path):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile()
    model.optimizer.build(model.trainable_variables)
    backup = keras.callbacks.BackupAndRestore(tmp_path)
    backup.set_model(model)
    backup.on_epoch_end(4)
    weights, record = map(Path, keras_internals.backup_files(backup))
    assert set(tmp_path.iterdir()) == {weights, record}
    assert json.loads(record.read_text()) == {"epoch": 5, "batch": 0}
    backup.on_train_begin()
    assert [keras_internals.take_initial_epoch(model) for _ in range(2)] == [5, None]


@pytest.mark.usefixtures("idle_profiler")
@pytest.mark.parametrize(("batches", "profiles"), [(0, False), (2, True), ((3, 5), True)])
def test_tensorboard_tells_whether_it_profiles(batches, profiles, tmp_path, tf):
    callback = keras.callbacks.TensorBoard(tmp_path, profile_batch=batches)
    assert keras_internals.profiles(callback) is profiles


def test_compiling_makes_a_tracker_whose_value_is_logged_as_the_loss():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile()
    keras_internals.loss_tracker(model).update_state(3.0)
    assert model.get_metrics_result() == {"loss": 3}


def test_an_optimiser_numbers_its_variables_in_the_order_of_its_build():
    optimizer, variables = keras.optimizers.SGD(), [keras.Variable(0.0) for _ in range(3)]
    optimizer.build(variables)
    assert [keras_internals.variable_index(optimizer, each) for each in variables] == [0, 1, 2]
