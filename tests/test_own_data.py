"""The notebooks read a reader's CSV files, and say why if they cannot."""

import numpy as np
import pandas as pd
import pytest
from own_data import read_ratings, read_series, read_table

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

DIALECTS = {
    "plain": {},
    "utf-8 with a mark": {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
    "old mac": {"lineterminator": "\r"},
}
dialects = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
VALUES = np.arange(120) * 1.25 + 0.5


@pytest.fixture
def file(tmp_path):
    return tmp_path / "data.csv"


@pytest.fixture
def ratings():
    columns = {"src": list("abcd") * 6, "débit": VALUES[:24], "MOS": np.arange(24) / 8 + 1}
    return pd.DataFrame(columns | {"n": range(24), "mos_std": VALUES[:24], "fps": 25, "codec": "x"})


@dialects
def test_ratings_leave_out_what_is_no_measurement(ratings, file, dialect, capsys):
    ratings.loc[3, "débit"] = np.nan
    ratings.to_csv(file, **dialect)
    X, y, videos = read_ratings(file)
    whole = ratings.dropna()
    assert X.to_dict("list") == {"débit": list(whole["débit"])}
    assert (list(y), list(videos)) == (list(whole.MOS), list(whole.src))
    assert "n, mos_std, fps, codec.\nRows left out because a value is missing: 1." in capsys.readouterr().out


@pytest.mark.parametrize("dialect", [{"sep": ";", "decimal": ","}, {"sep": "\t"}, {"decimal": ","}], ids=str)
def test_the_remedy_for_other_marks_gives_the_same_ratings(ratings, file, dialect):
    ratings.to_csv(file, index=False, **dialect)
    with pytest.raises(ValueError, match=r"pd\.read_csv") as refusal:
        read_ratings(file)
    assert all(f"{option}={mark!r}" in str(refusal.value) for option, mark in dialect.items())
    assert read_ratings(pd.read_csv(file, **dialect))[0].equals(read_ratings(ratings)[0])


def test_numbered_videos_are_no_measurement(ratings):
    X, _, videos = read_ratings(ratings.drop(columns="src").assign(video_id=[1, 2, 3] * 8))
    assert (list(X), videos.name) == (["débit"], "video_id")
    assert read_ratings(ratings.drop(columns="src"))[2] is None


@dialects
@pytest.mark.parametrize("dated", [False, True])
def test_a_series_keeps_its_values_and_dates(file, dialect, dated):
    series = pd.Series(VALUES, pd.date_range("2025-01-01", periods=120, freq="h"), name="bits")
    series.to_csv(file, index=dated, **dialect)
    found = read_series(file)
    assert list(found) == list(VALUES)
    assert list(found.index) == list(series.index if dated else range(120))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%Y-%m-%d"])
@pytest.mark.parametrize("step", ["D", "MS"])
@pytest.mark.parametrize("order", [1, -1])
def test_dates_are_read_in_any_order_of_day_month_and_rows(file, form, step, order):
    series = pd.Series(VALUES, pd.date_range("2015-01-01", periods=120, freq=step))
    series[::order].to_csv(file, header=False, date_format=form)
    assert list(read_series(file).items()) == list(series.items())


def test_gaps_are_filled_from_before_and_empty_ends_are_dropped(file, capsys):
    file.write_text("\n".join(["1.5", "", "#N/A", *map(str, VALUES), "", ""]))
    assert list(read_series(file)) == [1.5, 1.5, 1.5, *VALUES]
    assert "filled with the one before: 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("a,b\n1234,5%\n987, 0.5 %\n,", [[1234, 5], [987, 0.5]]),
        ("\na\n1e3\n-.5", [[1000], [-0.5]]),
        ("42.652\n41.362", [[42.652], [41.362]]),
        ('"a; b",c\n1,2', [[1, 2]]),
    ],
)
def test_numbers_as_spreadsheets_format_them(file, text, numbers):
    file.write_text(text)
    assert read_table(file).dropna(how="all").to_numpy().tolist() == numbers


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_series, b"", "no rows"),
        (read_series, b"PK\x03\x04\x14\x00\xb5U", "not UTF-8 text. Save it as CSV"),
        (read_ratings, "débit,mos\n1,2".encode("cp1252"), "not UTF-8"),
        (read_ratings, "a,mos\n1,2".encode("utf-16"), "not UTF-8"),
        (read_series, b"01.01.2025;1,5\n02.01.2025;2,5", "semicolons where commas"),
        (read_series, b"bits\n42,652\n41,362", "line 2, saw 2. If it has decimal commas"),
        (read_series, b'"1,234"\n987', "comma in the number '1,234'"),
        (read_ratings, b'a,mos\n"0,5",2', "'a' has a comma"),
        (read_series, b"42,652\n41,362", "one number or two"),
        (read_series, b"bits\n1\n2", "At least 100"),
        (read_series, b"bits\n1\nmany", "'many' is not a number"),
        (read_ratings, b"a,score\n1,2", "named mos"),
        (read_ratings, b"a,a,mos\n1,2,3", "name of its own"),
        (read_ratings, b"a,mos\n1,2\n1,3", "No column holds a measurement"),
        (read_ratings, b"a,mos\n1,2\n2,3", "At least 20"),
    ],
)
def test_a_file_that_will_not_do_is_refused_with_the_reason(file, read, content, message):
    file.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(file)
