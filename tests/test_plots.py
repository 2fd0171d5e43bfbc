import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib import pyplot
from matplotlib.figure import Figure

import keras_rbm as kr
from tests.support import patterns

X = patterns(20).reshape(-1, 3, 4)
KERNEL = np.random.default_rng(0).normal(size=(12, 5))
FILTERS = (KERNEL / abs(KERNEL).max(axis=0)).T


def machine(**options):
    return kr.RBM.from_parameters(KERNEL, np.zeros(12), np.zeros(5), **options)


def drawn(plot, *arguments, **options):
    """The axes, which must be those that were passed, after a real rendering."""
    ax = Figure().add_subplot()
    assert plot(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def pixels(plot, *arguments, **options):
    return drawn(plot, *arguments, **options).images[0].get_array().filled(np.nan)


def test_filters_are_tiles_in_reading_order_each_on_its_own_scale():
    picture = pixels(kr.plots.filters, machine(row_shape=(3, 4, 1)), columns=3)
    assert picture.shape == (7, 14)
    np.testing.assert_allclose(picture[:3, 5:9].ravel(), FILTERS[1], atol=1e-6)
    np.testing.assert_allclose(picture[4:, :4].ravel(), FILTERS[3], atol=1e-6)
    assert np.isnan(picture[4:, 10:]).all()
    assert_equal = np.testing.assert_array_equal
    assert_equal(pixels(kr.plots.filters, machine(), shape=(3, 4), columns=3), picture)


def test_flat_rows_are_a_matrix_and_colour_rows_are_colour_tiles():
    np.testing.assert_allclose(pixels(kr.plots.filters, machine(), 2), FILTERS[:2], atol=1e-6)
    colour = pixels(kr.plots.filters, machine(), 1, shape=(2, 2, 3))
    np.testing.assert_allclose(colour.ravel(), (FILTERS[0] + 1) / 2, atol=1e-6)
    with pytest.raises(ValueError, match=r"12 values of a row; received \(5, 5\)"):
        drawn(kr.plots.filters, machine(), shape=(5, 5))


def test_filters_are_found_in_a_layer_and_inside_a_network_but_not_in_a_classifier():
    rbm = machine()
    network = keras.Sequential([keras.Input((12,)), keras.Sequential([rbm.layer])])
    for given in (rbm.layer, network):
        np.testing.assert_allclose(pixels(kr.plots.filters, given), FILTERS, atol=1e-6)
    with pytest.raises(ValueError, match="pass the model that it came from"):
        drawn(kr.plots.filters, rbm.to_classifier(2))
    with pytest.raises(ValueError, match="no weights yet"):
        drawn(kr.plots.filters, kr.DBN([3, 2]))


def test_a_categorical_filter_has_categories_down_and_positions_across():
    rbm = machine(visible=kr.units.Categorical(3))
    first = rbm.get_parameters()["kernel"][:, 0]
    expected = first.reshape(4, 3).T / abs(first).max()
    np.testing.assert_allclose(pixels(kr.plots.filters, rbm, 1), expected, atol=1e-6)


def test_samples_are_the_models_or_those_that_are_given():
    rbm = machine()
    expected = rbm.sample(6, steps=4, seed=1)
    np.testing.assert_array_equal(pixels(kr.plots.samples, rbm, 6, steps=4, seed=1), expected)
    for given in (expected, expected.astype(bool), scipy.sparse.csr_matrix(expected)):
        np.testing.assert_array_equal(pixels(kr.plots.samples, given, 4), expected[:4])
    assert drawn(kr.plots.samples, np.full((2, 3), 7.0)).images[0].get_clim() == (7, 8)


def test_each_reconstruction_stands_under_its_row():
    rbm, x = machine(row_shape=(3, 4), allow_missing=True), X.copy()
    x[1, 0, 0] = np.nan
    picture = pixels(kr.plots.reconstructions, rbm, x, 2)
    np.testing.assert_array_equal(picture[:3, 5:], x[1])
    np.testing.assert_allclose(picture[4:, 5:], rbm.reconstruct(x)[1], atol=1e-6)


def test_weight_uncertainty_shows_each_spread_against_its_mean():
    scale = np.linspace(0.1, 0.6, 60).reshape(12, 5)
    ax = drawn(kr.plots.weight_uncertainty, machine(weight_uncertainty=True, kernel_scale=scale))
    points = ax.collections[0].get_offsets()
    expected = np.c_[KERNEL.ravel(), scale.ravel()]
    np.testing.assert_allclose(points[points[:, 1].argsort()], expected, atol=1e-5)
    assert f"{np.mean(abs(KERNEL) > 2 * scale):.0%}" in ax.get_legend().texts[0].get_text()
    with pytest.raises(ValueError, match="weight_uncertainty=True"):
        drawn(kr.plots.weight_uncertainty, machine())


def test_learning_curves_take_the_best_measure_from_any_form_of_log(tmp_path):
    logs = {
        "loss": [1, 2, 3],
        "val_loss": [4, 5, 6],
        "val_log_likelihood": [-9, np.nan, -7],
        "val_log_likelihood_stderr": [0.5, np.nan, 0.25],
    }
    history = keras.callbacks.History()
    history.history, history.epoch = logs, [0, 1, 2]
    table = pd.DataFrame({"epoch": [0, 1, 2], **logs})
    table.to_csv(tmp_path / "log.csv", index=False, na_rep="NA")  # As CSVLogger writes it.
    with pytest.raises(ValueError, match="`history` must be"):
        drawn(kr.plots.learning_curves, machine())
    for given in (history, logs, table, tmp_path / "log.csv"):
        ax = drawn(kr.plots.learning_curves, given)
        assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, -9], [3, -7]]]
        assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {-9.5, -8.5, -7.25, -6.75}
    lines = drawn(kr.plots.learning_curves, history, "loss").lines
    curves = {line.get_label(): line.get_ydata().tolist() for line in lines}
    assert curves == {"Training": [1, 2, 3], "Validation": [4, 5, 6]}
    with pytest.raises(ValueError, match=r"`metric` must be one of \['log_likelihood'"):
        drawn(kr.plots.learning_curves, logs, "accuracy")
    history.history = {"loss": [1, 2, 3], "val_loss": [4]}
    with pytest.raises(ValueError, match="validation_freq"):
        drawn(kr.plots.learning_curves, history)


def test_without_axes_a_plot_gets_a_new_figure():
    figures = [kr.plots.filters(machine()).figure for _ in range(2)]
    assert figures[0] is not figures[1]
    assert figures[1] is pyplot.gcf()
    pyplot.close("all")
