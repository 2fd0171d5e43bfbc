"""The optimiser that gives the gradient's largest directions coordinates of their own."""

import keras
import numpy as np
import pytest

from keras_rbm.optimizers import DecayingRMSprop, RotatedRMSprop, preconditioner
from tests.support import array, tensor

pytestmark = pytest.mark.core


def test_orthonormal_rows_are_those_of_qr():
    rows = np.random.default_rng(0).normal(size=(3, 7))
    q, r = np.linalg.qr(rows.T)
    expected = (q * np.sign(np.diag(r))).T
    np.testing.assert_allclose(array(preconditioner.orthonormal(tensor(rows))), expected, atol=1e-5)
    blank = array(preconditioner.orthonormal(tensor(0 * rows)))
    np.testing.assert_allclose(blank @ blank.T, np.eye(3), atol=1e-5)


def test_a_rotation_keeps_lengths_and_is_undone():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(7, 5))
    bases = [tensor(np.linalg.qr(rng.normal(size=(side, 2)))[0].T) for side in matrix.shape]
    turned = preconditioner.rotated(tensor(matrix), bases)
    assert np.linalg.norm(array(turned)) == pytest.approx(np.linalg.norm(matrix), rel=1e-5)
    np.testing.assert_allclose(array(preconditioner.restored(turned, bases)), matrix, atol=1e-5)


def test_a_direction_that_all_entries_share_moves_as_one_entry_does():
    shared = np.full((30, 20), 600**-0.5)  # Of length 1.
    moves = []
    for optimizer in (DecayingRMSprop(0.01), RotatedRMSprop(0.01 * np.sqrt(400 + 600), rho=0.8)):
        variable, rng = keras.Variable(np.zeros((30, 20), "float32")), np.random.default_rng(0)
        for _ in range(30):
            before = array(variable).copy()
            optimizer.apply([tensor(100 * shared + rng.normal(0, 0.01, (30, 20)))], [variable])
        moves.append(np.sum((before - array(variable)) * shared) / (0.01 / np.sqrt(1.29)))
    assert moves == pytest.approx([np.sqrt(600), 1], rel=0.2)
