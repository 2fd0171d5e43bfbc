"""Files as users save them."""

import gzip

import numpy as np
import pandas as pd
import pytest

import keras_rbm as kr
from keras_rbm.tables import dialects, files

pytestmark = pytest.mark.core
CLEAN = """\
zip,plan,price,rooms,town
01040,None,1200.50,1,Köln
10115,NA,,2,"Bonn, Beuel"
,Gold,15.25,,Köln
01040,,7.00,3,
"""
EXPECTED = pd.DataFrame(
    {
        "zip": ["01040", "10115", np.nan, "01040"],
        "plan": ["None", "NA", "Gold", np.nan],
        "price": [1200.5, np.nan, 15.25, 7],
        "rooms": [1, 2, np.nan, 3],
        "town": ["Köln", "Bonn, Beuel", "Köln", np.nan],
    }
)


def separated(mark, text=CLEAN):
    return text.replace(", ", "\0").replace(",", mark).replace("\0", ", ").replace('"', "")


VARIANTS = {
    "clean": (CLEAN, {}),
    "semicolons": (separated(";"), {}),
    "tabs": (separated("\t"), {}),
    "decimal commas": (separated(";").replace(".", ","), {"decimal": ","}),
    "thousands": (CLEAN.replace("1200.50", '"1,200.50"'), {"thousands": ","}),
    "title": ("Flats; a survey\n\n" + CLEAN, {"skip_rows": 2}),
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "windows": (CLEAN.replace("\n", "\r\n"), {"encoding": "cp1252"}),
    "utf-16": (separated("\t"), {"encoding": "utf-16"}),
    "old mac": (CLEAN.replace("\n", "\r"), {}),
    "spaces": (CLEAN.replace("15.25", " 15.25 ").replace("Gold", "Gold "), {}),
    "comma after the rows": (CLEAN.replace("\n", ",\n").replace("town,", "town"), {}),
    "unused rows": (CLEAN + ",,,,\n,,,,\n", {}),
    "pipes": (separated("|"), {}),
    "comma after all lines": (CLEAN.replace("\n", ",\n"), {}),
}


def saved(folder, text, encoding="utf-8", **_):
    (path := folder / "table.csv").write_bytes(text.encode(encoding))
    return path


@pytest.mark.filterwarnings("ignore:.*'NA' is read as a category")
@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_reads_as_the_clean_file_and_is_written_back_in_its_dialect(name, tmp_path):
    text, options = VARIANTS[name]
    path = saved(tmp_path, text, **options)
    pd.testing.assert_frame_equal(kr.tables.read(path, **options), EXPECTED)

    dialect = dialects.Dialect(**{k: v for k, v in options.items() if k != "skip_rows"})
    sheet = files.Sheet.of(path, dialect, options.get("skip_rows", 0), ())
    sheet.write_filled(out := tmp_path / "out.csv", sheet.frame, True)
    assert out.read_bytes() == path.read_bytes()
    sheet.write_filled(out, sheet.frame.fillna({"zip": "01040", "price": 9.5, "rooms": 3.0}), True)
    records = dialect.read(out, options.get("skip_rows", 0))[2]
    _, _, second, third, *_ = records.values()
    assert (second[2], third[0], third[3]) == (f"9{dialect.decimal}50", "01040", "3")


@pytest.mark.filterwarnings("ignore:.*is read as a category")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VARIANTS["decimal commas"][0], r"'price', line 2: '1200,50'.*--decimal ','"),
        (VARIANTS["thousands"][0], r"'price', line 2.*--thousands ',' --decimal '\.'"),
        (VARIANTS["title"][0], r"Line 3 has 5 cells.*--skip-rows"),
        ("Flats,,,,\n" + CLEAN, r"Line 1 leaves a column without a name.*--skip-rows"),
        (CLEAN.replace("15.25", "?"), r"'price', line 4: '\?'.*--missing '\?'"),
        (CLEAN.replace("15.25", "#DIV/0!"), r"line 4: '#DIV/0!'.*--missing"),
        (CLEAN.replace("15.25", "$15.25"), r"line 4.*without that sign"),
        (CLEAN[:-8], "Line 5 has 3 cells"),
        (CLEAN.replace('Beuel"', "Beuel"), "line 3.*quotation marks"),
        (CLEAN.replace("plan", "zip"), "Two columns are named 'zip'"),
        (CLEAN.splitlines()[0], "no row below the header"),
        ("", "no row below the header"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_read_names_the_place_and_the_remedy(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        kr.tables.read(saved(tmp_path, text))


def test_another_encoding_names_its_flag(tmp_path):
    with pytest.raises(ValueError, match="--encoding"):
        kr.tables.read(saved(tmp_path, CLEAN, "cp1252"))


def test_a_word_is_missing_among_text_only_if_it_is_named_or_is_the_files_own(tmp_path):
    def missing(text, **options):
        return kr.tables.read(saved(tmp_path, text), **options).isna().sum().tolist()

    assert missing("x,y\n1,NA\nNA,a\n2,b\n") == [1, 1]
    with pytest.warns(UserWarning, match="'NA' is read as a category.*--missing 'NA'"):
        assert missing("x,y\n1,NA\nNA,a\n,b\n") == [2, 0]
    assert missing("x,y\n1,NA\n?,?\n2,b\n", missing=["?"]) == [1, 1]
    assert missing("x,y\n1.5,2\n-999.0,-999\n", missing="-999") == [1, 1]


def test_labels_that_differ_by_spaces_are_joined_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="read as one category"):
        assert kr.tables.read(saved(tmp_path, "x,y\n1,a\n2, a\n"))["y"].nunique() == 1


def test_spaced_quotes_one_column_and_doubtful_dots(tmp_path):
    assert kr.tables.read(saved(tmp_path, 'n, x\n1, "a, b"\n'))["x"][0] == "a, b"
    assert kr.tables.read(saved(tmp_path, "x\n1,5\n2,5\n"), decimal=",")["x"].sum() == 4
    with pytest.warns(UserWarning, match="--thousands"):
        kr.tables.read(saved(tmp_path, "x;y\n1.200;a\n950;b\n"))


def test_packed_files_parquet_and_a_saved_index_are_read(tmp_path):
    frame = pd.DataFrame({"x": [1, 2], "y": ["a", "b"]})
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(frame.to_csv().encode()))
    frame.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(kr.tables.read(tmp_path / "t.csv.gz").iloc[:, 1:], frame)
    pd.testing.assert_frame_equal(kr.tables.read(tmp_path / "t.parquet"), frame)


def test_text_that_is_written_stays_text(tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@x", "\t=1", " =1", "-1", "a=b", "-"]
    frame = pd.DataFrame({"=name": cells, "n": -1.5})
    files.write(path := tmp_path / "t.csv", frame, dialects.Dialect(), escapes=True)
    found = pd.read_csv(path, dtype=str)
    assert found["'=name"].tolist() == [*(f"'{cell}" for cell in cells[:6]), "-1", "a=b", "-"]
    assert set(found["n"]) == {"-1.5"}


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    (path := tmp_path / "t.csv").write_text("old")
    with pytest.raises(UnicodeError):
        files.write(path, pd.DataFrame({"x": ["a", "€"]}), dialects.Dialect(encoding="ascii"), True)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
