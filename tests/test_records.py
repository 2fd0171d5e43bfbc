"""The committed records of the papers' experiments, and the page that is made from them."""

import dataclasses
import itertools
from pathlib import Path

import pytest

pytest.importorskip("tensorflow_datasets", reason="needs TensorFlow Datasets")

from reproduction import command, ding_plan, ding_report, niu_plan, niu_report, records, tables

from benchmarks import density

DOCS = Path(__file__).parents[1] / "docs"
PAPERS = {"ding": (ding_plan, ding_report), "niu": (niu_plan, niu_report)}


@pytest.mark.parametrize("name", PAPERS)
def test_the_page_shows_the_tables_of_the_records(name, tmp_path):
    report = PAPERS[name][1].report(records.results(DOCS / "records" / name), tmp_path)
    page = (DOCS / "results/papers.md").read_text("utf-8")
    assert command.with_tables(page, name, report) == page


@pytest.mark.parametrize("name", PAPERS)
def test_the_records_have_the_settings_that_the_script_uses(name):
    found = records.results(DOCS / "records" / name)
    assert found
    for record in found:
        cell = record["data"], record["model"], record["schedule"]
        settings, seeds = PAPERS[name][0].plan(*cell)
        wanted = records.Run(*cell, record["seed"], "test", settings).described()
        assert {key: record[key] for key in wanted} == wanted
        assert record["seed"] < seeds


@pytest.mark.parametrize("name", PAPERS)
def test_every_cell_has_a_record_for_each_of_its_seeds(name):
    plan, folder = PAPERS[name][0], DOCS / "records" / name
    begun = {(each["data"], each["model"], each["schedule"]) for each in records.results(folder)}
    for cell in {*itertools.product(plan.DATA, plan.MODELS, ["default"]), *begun}:
        settings, seeds = plan.plan(*cell) or (None, 0)
        for seed in range(seeds):
            assert records.Run(*cell, seed, "test", settings).path(folder).exists()


def test_a_run_is_measured_again_only_when_its_settings_or_data_change(tmp_path):
    run = records.Run("mnist", "dbn", "smoke", 0, "test", ding_plan.Settings())
    changed = dataclasses.replace(run, settings=ding_plan.Settings(rate=0.5))
    counter = itertools.count()

    def call(run, source):
        record = records.recorded(
            run, source, tmp_path, lambda _: {"call": next(counter), "source": source}
        )
        return record["figures"]["call"]

    assert list(map(call, [run, run, changed, changed, changed], "aaaab")) == [0, 0, 1, 1, 2]


def test_a_summary_is_the_mean_and_the_sample_deviation():
    runs = [{"figures": {"errors": errors}} for errors in (10, 20, 60)]
    assert tables.summary(runs, "errors", 1) == "30.0 ± 26.5"
    assert tables.summary(runs[:1], "errors") == "10"


def test_the_density_page_shows_a_record_for_every_set():
    table = density.table(DOCS / "records/density")
    assert len(table.splitlines()) == 2 + len(density.PUBLISHED)
    assert table in (DOCS / "results/density.md").read_text("utf-8")
