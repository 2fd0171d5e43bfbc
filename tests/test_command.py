"""The command `keras-rbm`."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import keras_rbm as kr
from keras_rbm_cli import main

QUICK = ["--units", "4", "--epochs", "100", "--seed", "0"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has a table with semicolons and decimal commas, and a model of that."""
    folder, rng = tmp_path_factory.mktemp("command"), np.random.default_rng(0)
    group = rng.integers(2, size=200)
    table = pd.DataFrame(
        {
            "zip": np.array(["01040", "10115"])[group],
            "plan": np.array(["=1+1", "None"])[group],
            "rooms": (1 + group + rng.integers(2, size=200)).astype(str),
            "rent": [f"{x:.2f}".replace(".", ",") for x in rng.normal(500 + 300 * group, 50)],
            "since": np.array(["31.01.2020", "15.06.2021"])[group],
        }
    )
    table = table.mask(rng.random(table.shape) < 0.1, "").assign(name=[f"@{i}" for i in range(200)])
    table.to_csv(folder / "t.csv", sep=";", index=False, lineterminator="\r\n")
    flags = ["--decimal", ",", "-o", str(folder / "m.keras"), *QUICK]
    assert main(["fit", str(folder / "t.csv"), *flags]) == 0
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    def command(line, code=0):
        assert main(line.split()) == code
        return "".join(capsys.readouterr())

    monkeypatch.chdir(folder)
    return command


def cells(path):
    return pd.read_csv(path, sep=";", dtype=str, keep_default_na=False)


@pytest.mark.core
def test_help_and_bad_paths_are_answered_without_keras(tmp_path):
    script = (
        "import sys; sys.modules.update(keras=None, numpy=None); "
        "from keras_rbm_cli import main; sys.exit(main())"
    )

    def call(*flags):
        return subprocess.run(
            [sys.executable, "-c", script, *flags], capture_output=True, text=True
        )

    assert "--decimal" in call("impute", "--help").stdout
    assert call("impute").returncode == 2
    assert "There is no file" in call("impute", "none.csv", "-o", tmp_path / "x.csv").stderr


def test_impute_fills_the_empty_cells_as_the_file_spells_them(run):
    out = run("impute t.csv --decimal , --model m.keras -o filled.csv")
    given, filled = cells("t.csv"), cells("filled.csv")
    empty = given == ""
    assert f"Filled {empty.sum().sum()} cells" in out
    pd.testing.assert_frame_equal(filled.mask(empty, ""), given)
    new = {name: set(filled[name][empty[name]]) for name in given}
    assert new["zip"] == {"01040", "10115"}
    assert new["plan"] == {"'=1+1", "None"}
    assert new["since"] == {"31.01.2020", "15.06.2021"}
    assert new["rooms"] <= {"1", "2", "3"}
    assert filled["rent"].str.fullmatch(r"\d{3},\d\d").all()
    run("impute t.csv --decimal , --model m.keras -o filled.csv --no-escape --draw")
    assert set(cells("filled.csv")["plan"]) == {"=1+1", "None"}


def test_sample_writes_the_training_files_dialect_and_meets_its_conditions(run):
    run("sample m.keras -n 50 -o new.csv --given zip=01040 --given rent=450,5..520 --seed 0")
    new = cells("new.csv")
    assert list(new) == list(cells("t.csv"))
    assert set(new["zip"]) == {"01040"}
    assert new["rent"].str.replace(",", ".").astype(float).between(450.5, 520).all()
    assert new["plan"].mode()[0] == "'=1+1"
    run("sample m.keras -n 50 -o new.parquet --given rooms=2")
    assert pd.read_parquet("new.parquet")["rooms"].tolist() == [2] * 50


def test_score_names_the_odd_cell_and_keeps_identifiers_as_text(run):
    table = cells("t.csv").query("zip == '10115'")  # Alone, these codes look like numbers.
    table.iloc[4, 3] = "99999,00"
    table.to_csv("later.csv", sep=";", index=False)
    run("score m.keras later.csv -o scores.csv")
    scores = pd.read_csv("scores.csv", sep=";", decimal=",")
    worst = scores.loc[scores["surprise"].idxmax()]
    assert (worst["row"], worst["odd_cells"], worst["name"]) == (5, "rent", f"'{table.iloc[4, 5]}")


def test_a_failure_has_its_exit_code_and_changes_no_file(run, folder, monkeypatch):
    (folder / "old.csv").write_text("old")
    (folder / "link.csv").symlink_to("t.csv")
    kr.RBM.from_parameters([[0]], [0], [0]).save("p.keras")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "overwrite the input" in run("impute t.csv -o link.csv", 1)
    assert "--decimal ','" in run("impute t.csv -o old.csv", 1)
    assert "not a `.keras` file" in run("sample t.csv -o old.csv", 1)
    assert "not an RBM of a table" in run("sample p.keras -o old.csv", 1)
    assert "No training row" in run("sample m.keras --given zip=1 -o old.csv", 1)

    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(kr.RBM, "sample", interrupted)
    run("sample m.keras -o old.csv", 130)
    monkeypatch.setattr(
        kr.RBM, "sample", lambda *_, **__: warnings.warn("Stuck.", kr.FitWarning, 1)
    )
    assert "Stuck." in run("sample m.keras -o old.csv --strict", 3)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
