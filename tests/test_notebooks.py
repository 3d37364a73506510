"""Run every notebook from the top, and then the solutions to its exercises."""

import re

import nbformat
import pandas as pd
import pytest
import refresh

notebooks = pytest.mark.parametrize("path", refresh.NOTEBOOKS, ids=lambda path: path.stem)


def run(notebook, tmp_path):
    """With one seed for each experiment, since the others would run the same code again."""
    for cell in notebook.cells:
        cell.source = re.sub(r"^SEEDS = range\(\d+\)", "SEEDS = range(1)", cell.source, flags=re.MULTILINE)
    nbformat.write(notebook, tmp_path / "copy.ipynb")
    return [output for cell in refresh.execute(tmp_path / "copy.ipynb").cells for output in cell.get("outputs", [])]


@pytest.mark.slow
@notebooks
def test_it_runs_cleanly_with_its_solutions(path, tmp_path):
    notebook = nbformat.read(path, 4)
    if any("import torch" in cell.source for cell in notebook.cells):
        pytest.importorskip("torch")
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    solutions = re.findall(r"<details>.*?```python\n(.*?)```", text, re.DOTALL)
    assert len(solutions) >= 2
    notebook.cells += map(nbformat.v4.new_code_cell, solutions)
    outputs = run(notebook, tmp_path)
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    assert any("image/png" in output.get("data", {}) for output in outputs)


@notebooks
def test_it_is_stored_with_its_outputs_and_is_small(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert path.stat().st_size < 400_000


@pytest.mark.slow
def test_one_line_makes_the_psqa_notebook_read_a_file(tmp_path, rng):
    table = pd.DataFrame({"clip": "a", "débit $x$_1": rng.random(25), "mos": rng.uniform(1, 5, 25)})
    table.to_csv(tmp_path / "ratings.csv", index=False, encoding="utf-8-sig")
    notebook = nbformat.read(next(path for path in refresh.NOTEBOOKS if "quality" in path.name), 4)
    (cell,) = (cell for cell in notebook.cells if cell.source == "RATINGS = None")
    cell.source = f"RATINGS = {str(tmp_path / 'ratings.csv')!r}"
    assert "your ratings: 25 conditions; measurements: débit $x$_1\n" in [
        o.get("text") for o in run(notebook, tmp_path)
    ]
