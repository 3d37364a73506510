"""Read a reader's own ratings or series for the notebooks, from CSV files in UTF-8 or from pandas.

Each function prints what it took from the file, so that a wrong guess is easy to see.
"""

import io
import re
import warnings
from pathlib import Path

import pandas as pd

Source = str | Path | pd.DataFrame | pd.Series

NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
WITH_COMMAS = r"[-+]?[\d.]*(,[\d.]+)+([eE][-+]?\d+)?"  # is 1,234 about one, or about a thousand?
MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null"}

VIDEO_NAMES = {"video", "source", "src", "clip", "content", "sequence"}
PANEL_WORDS = {"mos", "dmos", "std", "stdev", "sd", "ci", "ci95", "votes", "viewers"}  # these would give the score away
LEAST_RATINGS = 20  # five folds, each of which is split again to choose the penalty
LEAST_STEPS = 100  # a washout, training, validation and a test, with a few steps each


def read_table(source: Source) -> pd.DataFrame:
    """A CSV file in UTF-8, with commas between its columns and points in its numbers. A header is optional."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return pd.DataFrame(source).rename(columns=str)
    cells = _cells(Path(source).expanduser())
    cells = cells.mask(cells.map(str.lower).isin(MISSING)).dropna(axis=1, how="all")
    if cells.iloc[0].dropna().str.fullmatch(f"{NUMBER}|{WITH_COMMAS}").any():
        names = [f"column {k + 1}" for k in cells.columns]
    else:
        names, cells = list(cells.iloc[0].fillna("unnamed")), cells.iloc[1:]
    if len(set(names)) < len(names):
        raise ValueError(f"Give each column a name of its own, in the first line. Found {names}.")
    return cells.set_axis(names, axis=1).reset_index(drop=True).apply(_as_numbers)


def _cells(path: Path) -> pd.DataFrame:
    try:
        text = path.read_text(encoding="utf-8-sig").strip("\n")
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text. Save it as CSV with the UTF-8 encoding.") from None
    lines = text.splitlines()
    if len(lines) < 2:
        raise ValueError(f"{path.name} has no rows of data.")
    for mark, word in (";", "semicolons"), ("\t", "tabs"):
        if mark in re.sub(r'"[^"]*"', "", lines[0]):
            raise ValueError(
                f"{path.name} has {word} where commas should be. Save it with commas, or give the data frame "
                f"pd.read_csv(path, sep={mark!r}), with decimal=',' if it has decimal commas."
            )
    if "," in text and all(re.fullmatch(r"(-?\d+(,\d+)?)?", line) for line in lines):
        raise ValueError(f"Is {lines[0]!r} one number or two? Add a first line that names the columns.")
    try:
        cells = pd.read_csv(io.StringIO(text), header=None, dtype=str, na_filter=False, skip_blank_lines=False)
    except pd.errors.ParserError as error:
        raise ValueError(
            f"{path.name} is not a table: {str(error).strip()}. If it has decimal commas, save it with points."
        ) from None
    return cells.map(str.strip)


def _as_numbers(column: pd.Series) -> pd.Series:
    """A column that holds anything but numbers stays text."""
    bare = column.dropna().str.replace(r"[\s%]", "", regex=True)
    if not bare.str.fullmatch(f"{NUMBER}|{WITH_COMMAS}").all():
        return column
    if len(with_commas := bare[bare.str.contains(",")]):
        raise ValueError(
            f"The column {column.name!r} has a comma in the number {with_commas.iloc[0]!r}. Save it with none, or "
            "give the data frame pd.read_csv(path, decimal=',') or pd.read_csv(path, thousands=',')."
        )
    return bare.astype(float).reindex(column.index)


def _numbers_under(table: pd.DataFrame, name: str) -> pd.Series:
    if not pd.api.types.is_numeric_dtype(table[name]):
        cells = table[name].dropna().astype(str)
        odd = cells[~cells.str.fullmatch(NUMBER)]
        found = f"{odd.iloc[0]!r} is not a number" if len(odd) else "it is text"
        raise ValueError(f"The column {name!r} must hold numbers, but {found}.")
    return table[name].astype(float)


def read_ratings(source: Source) -> tuple[pd.DataFrame, pd.Series, pd.Series | None]:
    """The measurements, the mean opinion scores, and the video that each row shows, if a column names it."""
    table = read_table(source).dropna(how="all")
    plain = {name: name.strip().lower() for name in table}
    words = {name: set(re.split(r"[\W_]+", plain[name])) for name in table}
    score = next((name for name in table if plain[name] == "mos"), None)
    if score is None:
        raise ValueError(f"The scores must be in a column named mos. The columns are {list(table)}.")
    _numbers_under(table, score)
    video = next((name for name in table if words[name] - {"id", "name"} in [{word} for word in VIDEO_NAMES]), None)
    measured = [
        name
        for name in table.select_dtypes("number")
        if name != video and plain[name] != "n" and not words[name] & (PANEL_WORDS | {"id", "unnamed"})
        if table[name].nunique() > 1
    ]
    if not measured:
        raise ValueError(f"No column holds a measurement that varies. The columns are {list(table)}.")
    whole = table[[*measured, score] + ([video] if video else [])].dropna()
    if len(whole) < LEAST_RATINGS:
        raise ValueError(f"At least {LEAST_RATINGS} complete rows are needed, and there are {len(whole)}.")
    if unused := [name for name in table if name not in whole]:
        print(f"Columns not used: {', '.join(unused)}.")
    if len(whole) < len(table):
        print(f"Rows left out because a value is missing: {len(table) - len(whole)}.")
    return whole[measured], whole[score], whole[video] if video and whole[video].nunique() > 1 else None


def read_series(source: Source) -> pd.Series:
    """The last column, in the order of the first column's dates if it has any, with gaps filled from before."""
    table = read_table(source)
    series = _numbers_under(table, table.columns[-1])
    print(f"The values are from {series.name!r}.")
    if len(table.columns) > 1 and (dates := _dates(table.iloc[:, 0])) is not None:
        series = series.set_axis(dates)[dates.notna()]
    if isinstance(series.index, pd.DatetimeIndex):
        series = series.sort_index(kind="stable")
        print(f"The dates run from {series.index[0]} to {series.index[-1]}, and each row counts as one step.")
    if not isinstance(series.index, pd.DatetimeIndex) or series.index.has_duplicates:
        series = series.reset_index(drop=True)
    if series.count() < LEAST_STEPS or series.nunique() < 2:
        raise ValueError(f"At least {LEAST_STEPS} values are needed, and they must vary. There are {series.count()}.")
    series = series.loc[series.first_valid_index() : series.last_valid_index()]
    if series.hasnans:
        print(f"Missing values that were filled with the one before: {series.isna().sum()}.")
    return series.ffill()


def _dates(column: pd.Series) -> pd.DatetimeIndex | None:
    """Is 03/04 in March or in April? Of the readings that fit every row, take the one with the most even steps."""
    if pd.api.types.is_numeric_dtype(column):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on each format that it guesses
        readings = [pd.to_datetime(column, dayfirst=first, utc=True, errors="coerce") for first in (False, True)]
    whole = [pd.DatetimeIndex(dates).tz_localize(None) for dates in readings if dates.count() == column.count()]
    return min(whole, key=lambda dates: dates.to_series().diff().std(), default=None)
