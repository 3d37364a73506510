"""CSV, output files, and what is printed where."""

import codecs
import os

import numpy as np
import pandas as pd
import pytest
from commands import HOSTILE, csv_rows, gqsim, numbers, refusal, strict_json, succeeds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gqsim as gq
from gqsim.cli.sheets import Sheet
from gqsim.cli.wording import for_the_shell
from gqsim.spreadsheet import as_text, csv_parts, name_in


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_csv_keeps_every_digit_and_says_the_seed_apart(seed):
    result = succeeds("simulate", "recurrent", "--seed", seed, "--horizon", 1e4, "--csv")
    frame = gq.simulate(gq.example("recurrent"), 1e4, seed=seed).to_frame()
    rows = csv_rows(result.stdout)
    assert list(rows[0]) == list(frame)
    for name in frame.select_dtypes(float):
        assert_array_equal(numbers(rows, name), frame[name])
    assert f"seed {seed}" in result.stderr


def test_csv_has_waits_and_stays_beside_the_measures_for_each_class(seed):
    options = ["--seed", seed, "--horizon", 2000, "--within", 0.5, "--quantile", "90%"]
    rows = csv_rows(succeeds("simulate", "priority", *options, "--csv").stdout)
    run = gq.simulate(gq.example("priority"), 2000, seed=seed, sojourn=True)
    classes = ["(all)", "web", "batch"]
    assert [(row["queue"], row["class"]) for row in rows] == [(q, k) for q in ("cpu", "(all)") for k in classes]
    readers = {
        "mean_length": lambda each: each.mean_length.mean,
        "wait_within_0.5_low": lambda each: each.waits.within(0.5).low,
        "served_within_0.5": lambda each: each.waits.within(0.5, "served").mean,
        "wait_p90": lambda each: each.waits.quantile(0.9).mean,
        "served_p90_high": lambda each: each.sojourns.quantile(0.9).high,
    }
    for name, read in readers.items():
        assert_array_equal(numbers(rows[:3], name), np.append(read(run), read(run.by_class)))
    journeys = np.append(run.end_to_end.quantile(0.9).mean, run.by_class.end_to_end.quantile(0.9).mean)
    assert_array_equal(numbers(rows[3:], "served_p90"), journeys)
    assert rows[3]["load"] == rows[3]["settled"] == ""

    printed = strict_json(succeeds("simulate", "priority", *options, "--json").stdout)
    assert [row["wait_p90"] for row in printed["waits_totals"] + printed["waits"]] == numbers(rows[:3], "wait_p90")
    assert "wait_within_0.5" in succeeds("simulate", "priority", *options).stdout


def test_with_windows_the_rows_of_csv_are_the_windows(seed):
    options = ["--seed", seed, "--horizon", 100, "--replications", 3, "--window", 25, "--within", 0]
    rows = csv_rows(succeeds("simulate", "hospital", *options, "--set", "annex.capacity=9", "--csv").stdout)
    net = gq.example("hospital").replace(capacity={"annex": 9})
    windows = gq.simulate(net, 100, seed=seed, replications=3, window=25, sojourn=True).windows
    own = [row for row in rows if (row["queue"], row["class"]) == ("annex", "surgical")]
    assert numbers(own, "start") == [0, 25, 50, 75]
    assert_array_equal(numbers(own, "load"), windows.by_class.load.mean[:, 2, 1])
    assert_array_equal(numbers(own, "wait_within_0"), windows.by_class.waits.within(0).mean[:, 2, 1])


def test_csv_of_theory_and_of_a_comparison():
    rows = csv_rows(succeeds("solve", "queue", "--set", "arrival=3", "--csv").stdout)
    assert (rows[0]["mean_length"], rows[0]["saturated"]) == ("inf", "TRUE")
    rows = csv_rows(gqsim("validate", "queue", "--horizon", 100, "--csv").stdout)
    assert numbers(rows, "theory") == pytest.approx([2 / 3, 2, 2 / 3, 1 / 3])
    assert "simulate --csv" in refusal("validate", "queue", "--sojourn", "--csv")


def test_a_run_that_deadlocks_still_gives_its_files():
    route = {"a": {"b": 1}, "b": {"a": 1}}
    knot = gq.Network(names=["a", "b"], service=1, population=1, p_plus=route, capacity=1, when_full="block")
    knot.to_file("knot.toml")
    options = ["--horizon", 1000, "--within", 1, "--records", "log.csv", "-o", "out.csv"]
    result = gqsim("simulate", "knot.toml", *options)
    assert result.exit_code == 4
    assert "Deadlock" in result.stderr
    assert pd.read_csv("out.csv")["wait_within_1"].isna().all()
    assert len(pd.read_csv("log.csv")) == 2


def test_names_stay_text_in_a_spreadsheet():
    gq.Network(names=HOSTILE, arrival=1, service=2).to_file("model.toml")
    content = succeeds("solve", "model.toml", "--csv").stdout_bytes
    cells = [row["queue"] for row in csv_rows(content.decode())]
    assert content.startswith(codecs.BOM_UTF8)
    assert not [cell for cell in cells if cell[0] in "=+-@"]
    assert list(map(name_in, cells)) == HOSTILE
    assert succeeds("solve", "queue", "--csv").stdout_bytes.startswith(b"queue,")


@given(st.text("'=+-@\t\r\n \",;a1é＝", min_size=1))
def test_any_text_comes_back_from_csv_and_is_no_formula(name):
    text = b"".join(csv_parts({name: [name], "x": [-1.5]})).decode()
    ((heading, cell), number) = csv_rows(text)[0].items()
    assert name_in(heading) == name_in(cell) == name
    assert cell == as_text(name)
    assert not cell.startswith(("\t", "\r"))
    assert not cell.lstrip().startswith(tuple("=+-@＝"))
    assert number == ("x", "-1.5")


def test_what_is_not_a_number_is_empty_and_never_a_formula():
    columns = {"x": np.array([np.nan, -np.inf, np.inf, -1e-7]), "n": np.arange(-2, 2)}
    assert b"".join(csv_parts(columns)) == b"x,n\n,-2\n,-1\ninf,0\n-1e-07,1\n"


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_records_are_the_run_s_visits(seed, monkeypatch):
    monkeypatch.setattr("gqsim.spreadsheet.ROWS_AT_ONCE", 64)
    succeeds("simulate", "priority", "--horizon", 100, "--seed", seed, "--records", "log.csv")
    records = gq.simulate(gq.example("priority"), 100, seed=seed, records=True).records.to_frame()
    written = pd.read_csv("log.csv", dtype=str).astype(records.dtypes)  # pandas' own parser may be off in a last digit
    pd.testing.assert_frame_equal(written, records, check_dtype=False, check_exact=True)
    assert "--records keeps one path" in refusal("simulate", "priority", "--records", "other.csv")


@pytest.mark.parametrize(("name", "flags"), [("a.csv", ["--csv"]), ("a.JSON", ["--json"]), ("a.txt", [])])
def test_the_suffix_gives_the_format_and_a_result_replaces_an_earlier_one(name, flags, tmp_path):
    succeeds("solve", "recurrent", "-o", name)
    assert succeeds("solve", "tandem", "--output", name).stdout == ""
    assert (tmp_path / name).read_text() == succeeds("solve", "tandem", *flags).stdout
    assert succeeds("solve", "tandem", *flags, "-o", "-").stdout == (tmp_path / name).read_text()
    assert os.listdir() == [name]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "model.json"], "is what this command reads"),
        (["-o", "folder/../model.json", "--force"], "is what this command reads"),
        (["-o", "link.json", "--force"], "is what this command reads"),
        (["-o", "other.json"], "holds a model"),
        (["-o", "log.csv"], "holds a log"),
        (["--records", "log.csv"], "log.csv exists"),
        (["--records", "new.csv", "-o", "new.csv"], "two outputs"),
        (["--records", "absent/new.csv"], "there is no folder absent"),
        (["-o", "absent/new.csv"], "there is no folder absent"),
        (["-o", "folder"], "is a folder"),
        (["-o", "pipe.csv"], "not a plain file"),
        (["-o", "new.xlsx"], ".csv, .json or .txt"),
        (["-o", "new.html"], "gqsim report"),
        (["-o", "new.json", "--csv"], "for another"),
        (["-o", "x" * 300 + ".csv"], "too long"),
        (["--csv", "--json"], "two formats"),
    ],
)
@pytest.mark.skipif(os.name != "posix", reason="links and named pipes")
def test_a_bad_output_is_refused_before_the_run(arguments, message, tmp_path, monkeypatch):
    for name in ("model.json", "other.json"):
        gq.example("queue").to_file(name)
    (tmp_path / "log.csv").write_text("queue,Arrival,end\r\nweb,0,1\r\n")
    os.symlink("model.json", "link.json")
    os.mkfifo("pipe.csv")
    os.mkdir("folder")
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    monkeypatch.setattr(gq, "simulate", lambda *_, **__: pytest.fail("the run began"))
    assert message in refusal("simulate", "model.json", "--horizon", 10, *arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_force_replaces_a_log(tmp_path):
    (tmp_path / "log.csv").write_text("arrival,end\n")
    succeeds("solve", "queue", "-o", "log.csv", "--force")
    assert (tmp_path / "log.csv").read_text().startswith("queue,load")


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupted(*_):
        yield b"half"
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr("gqsim.cli.output.csv_parts", interrupted)
    assert gqsim("solve", "queue", "-o", "out.csv").exit_code == 130
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


@pytest.mark.parametrize(
    ("command", "step"),
    [
        ("sweep queue --vary arrival=0.5,1", "solving"),
        ("simulate queue --seed 1 --horizon 9 --records a.csv", "writing"),
    ],
)
def test_progress_never_mixes_with_the_result(command, step, monkeypatch):
    unwatched = succeeds(*command.split(), "--csv")
    monkeypatch.setattr("gqsim.progress.DELAY", -1)
    monkeypatch.setattr("gqsim.progress._is_watched", lambda: True)
    watched = succeeds(*command.split(), "--csv", "--force")
    assert watched.stdout == unwatched.stdout
    assert step in watched.stderr
    assert step not in unwatched.stderr


def test_a_narrow_terminal_gets_every_column_in_blocks():
    solution = gq.solve(gq.example("hospital"))
    title, *lines = Sheet.of(solution).printed(50).splitlines()
    assert title == solution.title()
    assert max(map(len, lines)) <= 50
    assert {word for line in lines for word in line.split()} == set(solution.to_text().split("\n", 1)[1].split())
    assert Sheet.of(solution).printed(500) == solution.to_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "queue", "--window", "1h"], "so give 3600"),
        (["simulate", "queue", "--window", "5"], "--window follows a run from time 0. Give a --horizon."),
        (["simulate", "queue", "--quantile", "95"], "such as 0.05, or 5%"),
        (["simulate", "queue", "--within", "-1"], "0 or more"),
        (["simulate", "queue", "--horizon", "5", "--max-events", "1e5"], "--max-events limits"),
        (["solve", "hospital", "--method", "formula"], "Try --method auto"),
    ],
)
def test_messages_speak_of_options(arguments, message):
    assert message in refusal(*arguments)


def test_a_name_is_never_taken_for_a_keyword():
    message = "The run's queue 'max_events' and \"it's max_states\" in runs/max_events.toml"
    assert for_the_shell(message) == message
