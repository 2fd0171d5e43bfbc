"""Ctrl-C during a fit, and a kill during a backup."""

import contextlib
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import pytest

import keras_rbm as kr
from keras_rbm._utils import files, interrupts
from tests.support import assert_same, compiled, patterns, trained, whole_state

X = patterns(25)


@pytest.fixture(autouse=True)
def _usual_handler():
    """A process in the background starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def press():
    signal.raise_signal(signal.SIGINT)


def pressing(monkeypatch, kind, name):
    """Presses Ctrl-C at the second call of a method."""
    method, calls = getattr(kind, name), []

    def counted(*arguments, **options):
        calls.append(None)
        if len(calls) == 2:
            press()
        return method(*arguments, **options)

    monkeypatch.setattr(kind, name, counted)


def test_an_interrupt_that_is_swallowed_still_stops_the_fit():
    def swallow(epoch, logs):
        with contextlib.suppress(KeyboardInterrupt):
            press()

    rbm = compiled()
    with pytest.raises(KeyboardInterrupt):
        rbm.fit(X, epochs=3, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=swallow)])
    assert rbm.history.epoch == [0]


def test_an_interrupt_never_leaves_half_an_update(monkeypatch):
    rbm, whole = trained(X), trained(X)
    # A batch callback gives another program, which may round differently, so both have one.
    idle = keras.callbacks.LambdaCallback(on_train_batch_begin=lambda batch, logs: None)
    whole.fit(X, verbose=0, callbacks=[idle])

    def arm(batch, logs):
        pressing(monkeypatch, keras.Variable, "assign")

    whole_step = keras.callbacks.LambdaCallback(on_train_batch_begin=arm)
    with pytest.raises(KeyboardInterrupt):
        rbm.fit(X, verbose=0, callbacks=[whole_step])
    assert_same(whole_state(rbm), whole_state(whole))


def test_an_interrupt_never_leaves_half_a_model(monkeypatch):
    rbm = compiled()
    pressing(monkeypatch, keras.Variable, "__init__")
    with pytest.raises(KeyboardInterrupt):
        rbm.fit(X, verbose=0)
    rbm.fit(X, verbose=0)
    assert_same(whole_state(rbm), whole_state(trained(X)))


def test_a_second_interrupt_does_not_wait():
    done = []

    @interrupts.held()
    def block():
        for count in (1, 2):
            press()
            done.append(count)

    with pytest.raises(KeyboardInterrupt):
        block()
    assert done == [1]


def test_a_handler_of_ones_own_decides_and_other_threads_can_fit():
    rbm, stop = compiled(), keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: press())
    before = signal.signal(signal.SIGINT, lambda *_: setattr(rbm, "stop_training", True))
    assert rbm.fit(X, epochs=3, verbose=0, callbacks=[stop]).epoch == [0]
    signal.signal(signal.SIGINT, before)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(rbm.fit, X, verbose=0).result().epoch == [0]


@pytest.mark.parametrize("make", [lambda: kr.RBM(3, seed=0), lambda: kr.DBN([3, 2], seed=0)])
def test_a_run_resumes_exactly_from_any_moment_of_a_backup(make, tmp_path, monkeypatch):
    model, live, moments = make(), tmp_path / "live", []
    model.compile()
    model.fit(X, epochs=0, verbose=0)
    fresh, save = whole_state(model), model.save_weights

    def copy():
        moments.append(shutil.copytree(live, tmp_path / str(len(moments))))

    def watched(**options):
        copy()
        save(**options)
        copy()
        copy()
        (moments[-1] / "training_metadata.json").write_text("")  # Opened, and not yet written.

    def fit(folder):
        for variable, value in zip(
            [*model.weights, *model.optimizer.variables], fresh, strict=True
        ):
            variable.assign(value)
        backup = keras.callbacks.BackupAndRestore(folder, delete_checkpoint=False)
        return model.fit(X, epochs=3, verbose=0, callbacks=[backup]).epoch

    with monkeypatch.context() as patch:
        patch.setattr(type(model), "save_weights", staticmethod(watched))
        fit(live)
    whole = whole_state(model)
    copy()
    (moments[-1] / "latest.weights.h5").unlink()  # Killed while the backup was being deleted.
    for folder, first in zip(moments, [0, 1, 1, 1, 2, 2, 2, 3, 3, 0], strict=True):
        assert fit(folder) == list(range(first, 3))
        assert_same(whole_state(model), whole)
        assert sorted(os.listdir(folder)) == ["latest.weights.h5", "training_metadata.json"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs locks on folders")
def test_a_save_removes_what_a_killed_one_left_and_spares_one_in_progress(tmp_path):
    with files.staged(tmp_path / "first") as first:
        Path(first).write_text("whole")
        shutil.copytree(Path(first).parent, tmp_path / ".saving-killed")
        (tmp_path / ".saving-empty").mkdir()
        with files.staged(tmp_path / "second") as second:
            Path(second).write_text("whole")
    assert sorted(os.listdir(tmp_path)) == ["first", "second"]
