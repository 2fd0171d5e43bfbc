"""The scripts that run the papers' experiments, on their smoke schedule."""

import json
import zipfile
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from scipy.stats import ks_2samp

pytest.importorskip("tensorflow_datasets", reason="needs TensorFlow Datasets")

from reproduction import command, ding_plan, faces, patches, records, splits

from tests.support import run_script

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def smoke(data_folder, tmp_path):
    def run(paper, *arguments):
        folders = ("--records", tmp_path / "records", "--cache", tmp_path / "cache")
        return run_script(
            EXAMPLES / f"reproduce_{paper}.py",
            *("--schedule", "smoke", *folders, *arguments),
            TFDS_DATA_DIR=str(tmp_path / "tfds"),
        )

    return run


def test_a_cell_of_ding_is_recorded_once_and_tabulated(smoke, tmp_path):
    cell = ("--data", "mnist_basic", "--model", "wrbm")
    smoke("ding", *cell)
    (path,) = (tmp_path / "records").glob("*.json")
    errors, written = json.loads(path.read_bytes())["figures"]["errors"], path.stat().st_mtime_ns
    assert errors < 150  # Of 200; guessing makes 180.

    page = tmp_path / "page.md"
    page.write_text("Above\n<!-- ding: generated -->\nStale\n<!-- ding: end -->\nBelow\n", "utf-8")
    smoke("ding", *cell, "--page", page)
    assert path.stat().st_mtime_ns == written
    lines = page.read_text("utf-8").splitlines()
    assert [lines[0], lines[-1], "Stale" in lines] == ["Above", "Below", False]
    row = f"| WRBM | 1567 | {errors} of 200 | – | 2 + 20 | Adam, dropout | smoke |"
    assert any(line.startswith(row) for line in lines)


def test_a_cell_of_niu_beats_the_commoner_label_and_draws_its_figures(smoke, tmp_path):
    assert "| SPC-GRBM | 95.59 |" in smoke("niu", "--model", "spc_grbm")
    (path,) = (tmp_path / "records").glob("*.json")
    assert json.loads(path.read_bytes())["figures"]["accuracy"] > 0.75
    for name in ("accuracy", "reconstruction", "faces"):
        assert matplotlib.image.imread(tmp_path / "records" / f"{name}.png").std() > 0.05


def test_settings_cannot_be_tried_on_test_data(smoke):
    with pytest.raises(AssertionError, match="--set needs --validate"):
        smoke("ding", "--set", "rate=0.1")


def test_a_report_of_no_records_leaves_the_page_alone(smoke, tmp_path):
    page, text = tmp_path / "page.md", "<!-- ding: generated -->\nKept\n<!-- ding: end -->\n"
    page.write_text(text, "utf-8")
    with pytest.raises(AssertionError, match="no records of this paper"):
        smoke("ding", "--report", "--page", page)
    assert page.read_text("utf-8") == text


def test_a_setting_is_changed_by_name_or_refused_with_the_choices():
    settings, _ = ding_plan.plan("mnist", "dbm", "default")
    assert command.changed(settings, "sampler=pcd").sampler == "pcd"
    assert command.changed(settings, "sizes=30,20").sizes == (30, 20)
    for wrong, message in (("lr=1", "tuning_rate"), ("sizes=3", "1000"), ("rate=low", "like 0.01")):
        with pytest.raises(ValueError, match=message):
            command.changed(settings, wrong)


def test_a_record_of_the_stand_in_does_not_serve_for_the_original(tmp_path):
    settings, _ = ding_plan.plan("mnist_basic", "rbm", "smoke")
    run = records.Run("mnist_basic", "rbm", "smoke", 0, "test", settings)

    def errors(source, found):
        record = records.recorded(run, source, tmp_path, lambda _: {"source": source, "n": found})
        return record["figures"]["n"]

    assert [errors("stand_in", 1), errors("stand_in", 2), errors("original", 3)] == [1, 1, 3]


def test_patch_features_change_less_with_a_shift_than_with_the_image():
    images = np.zeros((3, faces.SIDE, faces.SIDE), "float32")
    images[0, 4:15, 9] = images[1, 4:15, 10] = images[2, 9, 4:15] = 1
    x = images.reshape(3, -1)
    upright, shifted, lying = patches.features(x, side=4, regions=2, units=8, epochs=2, seed=0)(x)
    assert upright.shape == (2 * 2 * 8,)
    # In pixels the shifted bar is the further of the two.
    assert np.linalg.norm(shifted - upright) < np.linalg.norm(lying - upright) / 2


def test_drawn_rectangles_are_like_the_published_ones(data_folder):
    with zipfile.ZipFile(data_folder / "larochelle/rectangles.zip") as archive:
        published = np.loadtxt(archive.open("rectangles_train.amat"))

    def measures(x, y):
        images = x.reshape(-1, 28, 28)
        rows, columns = images.any(axis=2), images.any(axis=1)
        height, width = rows.sum(axis=1), columns.sum(axis=1)
        np.testing.assert_array_equal(x.sum(axis=1), 2 * (height + width) - 4)
        np.testing.assert_array_equal(y, height > width)
        return height, width, abs(height - width), rows.argmax(axis=1), columns.argmax(axis=1)

    drawn = measures(*splits.drawn_rectangles(5000))
    for ours, theirs in zip(drawn, measures(published[:, :-1], published[:, -1]), strict=True):
        assert ours.min() == theirs.min()
        assert ks_2samp(ours, theirs, method="asymp").pvalue > 0.001
