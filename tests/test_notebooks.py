"""Run every notebook from the top with the solutions to its exercises, and hold each to the course's shape."""

import re

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
import refresh

notebooks = pytest.mark.parametrize("path", refresh.NOTEBOOKS, ids=lambda path: path.stem)

# More seeds, or longer training, would only run the same code again.
SHORTER = {r"^SEEDS = range\(\d+\)": "SEEDS = range(1)", r"^ITERATIONS = .*": "ITERATIONS = [3, 10]"}


def shortened(path):
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        for pattern, replacement in SHORTER.items():
            cell.source = re.sub(pattern, replacement, cell.source, flags=re.MULTILINE)
    return notebook


def sources(notebook, kind):
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


@pytest.mark.slow
@notebooks
def test_it_runs_cleanly_with_its_solutions(path, tmp_path):
    notebook = shortened(path)
    if any("import torch" in cell.source for cell in notebook.cells):
        pytest.importorskip("torch")
    solutions = re.findall(r"<details>.*?```python\n(.*?)```", "\n".join(sources(notebook, "markdown")), re.DOTALL)
    assert len(solutions) >= 2
    notebook.cells += map(nbformat.v4.new_code_cell, solutions)
    nbformat.write(notebook, tmp_path / "copy.ipynb")
    outputs = [output for cell in refresh.execute(tmp_path / "copy.ipynb").cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    assert any("image/png" in output.get("data", {}) for output in outputs)


@notebooks
def test_it_is_stored_with_its_outputs_and_is_small(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert path.stat().st_size < 400_000


@notebooks
def test_it_opens_with_what_is_needed_and_learnt_and_ends_with_references(path):
    first, *_, last = nbformat.read(path, 4).cells
    assert first.source.startswith(f"# {int(path.name[:2])}. ")
    assert re.search(
        r"\n\*\*What you need\.\*\* \w.*\n\*\*What you will learn\.\*\*\s+(- |\w)", first.source, re.DOTALL
    )
    assert re.match(r"## References\n\n- .*\(\d{4}\w?\)", last.source, re.DOTALL)


@notebooks
def test_its_headings_nest_and_its_links_exist(path):
    text = re.sub(r"```.*?```", "", "\n".join(sources(nbformat.read(path, 4), "markdown")), flags=re.DOTALL)
    levels = [len(marks) for marks in re.findall(r"^(#+) ", text, re.MULTILINE)]
    assert levels.count(1) == 1
    assert max(np.diff(levels)) == 1
    for label, target in re.findall(r"\[([^\]]*)\]\((?!http)([^)#]+\.(?:md|ipynb))", text):
        assert (path.parent / target).is_file()
        if number := re.fullmatch(r"[Nn]otebook (\d+)", label):
            assert int(target[:2]) == int(number[1])


def test_the_course_lists_every_notebook_in_order():
    page = (refresh.FOLDER.parent / "docs/course.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| \[.*?\]\(\.\./notebooks/(.*?)\)", page, re.MULTILINE)
    assert listed == [path.name for path in refresh.NOTEBOOKS]


def code_with_file(name, setting, file):
    """A notebook's code cells, with the one line changed that names the reader's data."""
    (path,) = (path for path in refresh.NOTEBOOKS if name in path.name)
    cells = sources(shortened(path), "code")
    cells[cells.index(f"{setting} = None")] = f"{setting} = {str(file)!r}"
    return cells


def run_here(cells):
    names = {}
    for cell in cells:
        exec(cell, names)
    for number in plt.get_fignums():
        plt.figure(number).draw_without_rendering()
    plt.close("all")
    return names


@pytest.mark.slow
def test_one_line_makes_the_quality_notebook_read_a_file_and_keep_each_video_in_one_fold(tmp_path, rng):
    table = pd.DataFrame({"Clip": list("abc") * 8, "débit $x_$": rng.random(24), "MOS": rng.uniform(0, 100, 24)})
    table.to_csv(tmp_path / "ratings.csv", index=False, encoding="utf-8-sig")
    names = run_here(code_with_file("quality", "RATINGS", tmp_path / "ratings.csv"))
    assert list(names["X"]) == ["débit $x_$"]
    assert np.allclose(names["y"], table.MOS)
    assert sorted("".join(set(table.Clip[test])) for _, test in names["folds"]) == ["a", "b", "c"]


@pytest.mark.slow
def test_one_line_makes_the_reservoir_notebook_forecast_a_file(tmp_path, rng):
    values = 1e9 * (5 + np.sin(np.arange(100)) + rng.normal(0, 0.01, 100))
    pd.Series(values, pd.date_range("2025-01-01", periods=100)).to_csv(tmp_path / "series.csv", header=["bits"])
    cells = code_with_file("reservoirs", "SERIES", tmp_path / "series.csv")
    start = next(k for k, cell in enumerate(cells) if cell.startswith("SERIES"))
    names = run_here([cells[0], *(cell for cell in cells if "def esn" in cell), *cells[start:]])
    assert names["rmse"]["the last value"] == pytest.approx(np.sqrt(np.mean(np.diff(values)[-20:] ** 2)))
    assert names["rmse"].idxmax() == "the last value"
