"""The examples that start from a scientist's own file."""

import gzip
import importlib
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from Bio import SeqIO
from sklearn.datasets import load_wine


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def example(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        importlib.import_module(f"science.{name}").main()
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return example


def figures(pattern, out):
    return [float(found) for found in re.findall(pattern + r"(-?[\d.]+)", out)]


@pytest.mark.optimised
def test_an_ising_model_is_learned_from_exact_draws(run):
    out = run("ising")
    assert 0 < figures("true law: ", out)[0] < 0.05
    data, samples = figures("per spin ", out)
    assert samples == pytest.approx(data, abs=0.05)


@pytest.mark.optimised
def test_a_protein_family_gives_sequences_with_its_contact(run, tmp_path):
    rng = np.random.default_rng(0)
    pairs, free = rng.choice(["DK", "ER", "wf"], 400), rng.choice([*"ACGST.X"], (400, 4))
    text = "".join(f">s\n{a}{''.join(rest)}{b}\n" for (a, b), rest in zip(pairs, free, strict=True))
    (tmp_path / "family.fasta.gz").write_bytes(gzip.compress(text.encode()))
    run("proteins", "family.fasta.gz")
    with open(tmp_path / "output/samples.fasta") as file:
        ends = [record.seq[0] + record.seq[-1] for record in SeqIO.parse(file, "fasta")]
    assert np.isin(ends, ["DK", "ER", "WF"]).mean() > 0.9


def test_a_ragged_alignment_is_refused(run, tmp_path):
    (tmp_path / "ragged.fasta").write_text(">a\nACD\n>b\nAC\n")
    with pytest.raises(ValueError, match="same length"):
        run("proteins", "ragged.fasta")


@pytest.mark.filterwarnings("ignore:The chains have not mixed")
@pytest.mark.optimised
def test_haplotypes_of_two_populations_give_both(run, tmp_path):
    rng = np.random.default_rng(0)
    bits = (np.arange(1000)[:, None] < 300) ^ (rng.random((1000, 30)) < 0.1)
    names = pd.MultiIndex.from_tuples(("Real", f"P{i // 2}_{'AB'[i % 2]}") for i in range(1000))
    pd.DataFrame(bits.astype(int), names).to_csv("snps.hapt", sep=" ", header=False)
    run("genomes", "snps.hapt", "--steps", 200)
    shares = np.loadtxt(tmp_path / "output/samples.txt").mean(axis=1)
    assert np.mean(shares > 0.7) == pytest.approx(0.3, abs=0.12)
    assert np.mean(shares < 0.3) == pytest.approx(0.7, abs=0.12)


def test_a_tables_empty_cells_are_filled_from_the_rest_of_their_rows(run):
    wine = load_wine(as_frame=True)
    table = wine.data.assign(cultivar=np.array(["one", "two", "three"])[wine.target])
    holes = np.random.default_rng(0).random(table.shape) < 0.2
    table.mask(holes).assign(notes=None).to_csv("wine.csv", index=False)
    run("table", "wine.csv")
    filled = pd.read_csv("output/filled.csv")
    assert filled.pop("notes").isna().all()
    pd.testing.assert_frame_equal(filled.mask(holes), table.mask(holes))
    assert (filled["cultivar"] == table["cultivar"])[holes[:, -1]].mean() > 0.8
    errors = ((filled[wine.data.columns] - wine.data) / wine.data.std()).to_numpy()
    assert np.mean(errors[holes[:, :-1]] ** 2) < 0.8  # Column means give 1.


def test_rows_that_break_a_correlation_rank_as_anomalies(run):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1100, 1)) + 0.2 * rng.normal(size=(1100, 4)))
    rows.iloc[-5:] = [1, -1, 1, -1]  # Each value alone is usual.
    rows[:1000].to_csv("normal.csv", index=False)
    rows[1000:].assign(row=range(100)).to_csv("new.csv", index=False)
    run("anomalies", "normal.csv", "new.csv")
    flagged = set(pd.read_csv("output/anomalies.csv").query("p_value <= 0.05")["row"])
    assert flagged >= {95, 96, 97, 98, 99}
    assert len(flagged) < 5 + 12  # A twentieth of the usual rows are expected too.


def test_a_far_reading_is_flagged_in_a_file_with_semicolons_and_a_missing_word(run):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"]).round(3)
    rows.loc[250, "b"] = 40
    rows.loc[[3, 260], "b"] = np.nan
    for name, part in {"normal": rows[:200], "new": rows[200:]}.items():
        part.to_csv(f"{name}.csv", index=False, sep=";", decimal=",", na_rep="?")
    with pytest.raises(ValueError, match=r"line 2.*--decimal ','"):
        run("anomalies", "normal.csv", "new.csv")
    run("anomalies", "normal.csv", "new.csv", "--decimal", ",", "--missing", "?", "--epochs", 5)
    first = pd.read_csv("output/anomalies.csv").iloc[0]
    assert (first["b"], first["oddest"]) == (40, "b")


def test_ratings_of_noise_stay_unpredictable_when_saved_twice_with_an_index(run):
    pairs = pd.MultiIndex.from_product([range(60), range(30)], names=["who", "what"])
    ratings = pd.Series(np.random.default_rng(0).integers(1, 6, len(pairs)), pairs).reset_index()
    pd.concat([ratings] * 2).to_csv("ratings.csv")
    out = run("ratings", "ratings.csv", "--epochs", 5)
    assert "60 users, 30 items, 180 held-out" in out
    assert min(figures("RMSE ", out)) > 1.25  # The spread is 1.41.


@pytest.mark.optimised
def test_movielens_ratings_beat_item_means(run, data_folder):
    with zipfile.ZipFile(data_folder / "other/ml-latest-small.zip") as archive:
        out = run("ratings", archive.extract("ml-latest-small/ratings.csv"))
    means, _, rbm = figures("RMSE ", out)
    assert rbm < means - 0.03
