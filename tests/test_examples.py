"""The examples and the manual's code."""

import ast
import os
import re
from pathlib import Path

import keras
import matplotlib.image
import pytest

from tests.support import run_script

ROOT = Path(__file__).parents[1]


def run_example(name, *arguments):
    return run_script(ROOT / "examples" / name, *arguments)


def test_the_example_trains_scores_and_writes_its_files(tmp_path):
    out = run_example("train_rbm.py", "--output", tmp_path)
    assert -21 < float(re.search(r"nats: (\S+)", out)[1]) < -15
    assert float(re.search(r"classifier: (\S+)%", out)[1]) > 90
    assert matplotlib.image.imread(tmp_path / "filters_and_samples.png").std() > 0.1
    assert keras.saving.load_model(tmp_path / "rbm.keras").sample(steps=1).shape == (1, 8, 8)


def code_of(page):
    return "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))


@pytest.mark.parametrize(
    "page", [pytest.param("README.md", marks=pytest.mark.both), "docs/tutorial.md"]
)
def test_the_manuals_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code_of(page), "utf-8")
    run_script("page.py", flags="")
    assert len(list(tmp_path.glob("output/**/1/saved_model.pb"))) == 1


def test_the_guide_to_extending_runs_and_its_models_learn(capsys):
    names = {"__name__": "guide"}
    exec(code_of("docs/guides/extending.md"), names)
    *_, likelihood, restarts, shape, accuracy = capsys.readouterr().out.splitlines()
    assert float(likelihood.split()[0]) > -3.4  # The true law scores −3.3, and free bits −5.5.
    assert float(restarts) == pytest.approx(0.01, abs=0.01)
    assert shape == "(2, 4, 2)"
    assert float(accuracy) > 0.98


@pytest.mark.optimised
def test_the_guide_to_few_labels_runs_and_its_models_learn(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code_of("docs/guides/labels.md"), {"__name__": "guide"})
    joint, pretrained, flagged = map(float, capsys.readouterr().out.splitlines()[:3])
    assert min(joint, pretrained) > 0.85
    assert flagged > 0.3  # Of ordinary rows a tenth is.


def test_the_served_answers_are_the_models_own_even_after_malformed_requests():
    if not (mlserver := os.environ.get("KERAS_RBM_MLSERVER")):
        pytest.skip(
            "needs MLServer: set KERAS_RBM_MLSERVER to its program (see docs/guides/serving.md)"
        )
    out = run_example("serving/serve.py", mlserver)
    assert len(re.findall(r"HTTP 4\d\d", out)) == 7
    assert [float(gap) < 1e-4 for gap in re.findall(r"at most (\S+)", out)] == [True] * 6


@pytest.mark.parametrize(("name", "models"), [("deep", 2), ("weight_uncertainty", 2), ("niu", 4)])
def test_each_familys_example_classifies_digits(name, models):
    found = re.findall(r"accuracy (\S+)%", run_example(f"{name}.py"))
    assert [float(accuracy) > 75 for accuracy in found] == [True] * models


def test_gaussian_defaults_beat_independent_gaussians_and_cover_clusters():
    out = run_example("gaussian.py")
    tables = re.findall(r": (\S+) \(exact\) against (\S+)", out)
    assert [float(ours) > float(theirs) + 2 for ours, theirs in tables] == [True, True]
    assert min(ast.literal_eval(re.search(r"nearest cluster: (.*)", out)[1])) > 140
    assert float(re.search(r"between clusters: (\S+)%", out)[1]) < 8


def test_spike_and_slab_beats_binary_units_on_patches(tmp_path):
    arguments = ("--epochs", 2, "--steps", 500, "--picture", tmp_path / "filters.png")
    out = run_example("spike_slab.py", *arguments)
    binary, spike_slab = map(float, re.findall(r"likelihood, \w+: (\S+)", out))
    assert spike_slab > binary + 1
    assert matplotlib.image.imread(tmp_path / "filters.png").std() > 0.1
