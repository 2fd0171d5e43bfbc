"""Published weights, and the defaults on real data. These need KERAS_RBM_DATA."""

import json
from pathlib import Path

import pytest

from tests.support import run_script

pytestmark = pytest.mark.usefixtures("data_folder")
SCRIPT = Path(__file__).parents[1] / "benchmarks" / "likelihood.py"


def figures(case):
    return json.loads(run_script(SCRIPT, case, "--seeds", 1))


@pytest.mark.parametrize(
    ("case", "log_z", "log_likelihood", "tolerance"),
    [
        ("published15", 216.06154, -172.9146, 0.001),
        ("published500", 451.28, -86.34, 0.5),
    ],
)
def test_published_weights_give_the_published_figures(case, log_z, log_likelihood, tolerance):
    found = figures(case)
    assert found["log_z"] == pytest.approx(log_z, abs=tolerance)
    assert found["log_likelihood"] == pytest.approx(log_likelihood, abs=tolerance)


@pytest.mark.parametrize(
    ("case", "documented", "tolerance"),
    [("mnist500", -91.5, 1.5), ("mnist16", -137, 3), ("mushrooms_pt", -13.8, 0.7)],
)
def test_the_defaults_reach_the_documented_held_out_likelihood(case, documented, tolerance):
    assert figures(case)["log_likelihood"] == pytest.approx(documented, abs=tolerance)
