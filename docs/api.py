"""A Sphinx extension that makes a page from the docstrings of each name that docs/reference/index.md lists.

The pages are written to docs/reference/api/, which git ignores. tests/test_reference.py holds the same names, and the
same methods, to NumPy's style.
"""

from __future__ import annotations

import importlib
import inspect
import re
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import MagicMock

from numpydoc.docscrape import NumpyDocString
from numpydoc.docscrape_sphinx import SphinxDocString

if TYPE_CHECKING:
    from sphinx.application import Sphinx

INDEX = Path(__file__).parent / "reference" / "index.md"
PAGES = INDEX.parent / "api"
ROW = re.compile(r"^\| `([\w.]+)` \|", re.MULTILINE)
"""A row of the index, which begins with a name."""

HOMES = {
    "ByClass": "gqsim.solver.means",
    "Flows": "gqsim.simulation.results.flows",
    "Records": "gqsim.simulation.results.logs",
    "RunByClass": "gqsim.simulation.results.by_class",
    "SamplePath": "gqsim.simulation.results.logs",
    "Sojourns": "gqsim.simulation.results.sojourns",
    "SweepFigures": "gqsim.simulation.results.sweep",
    "Waits": "gqsim.simulation.results.waits",
    "WindowWaits": "gqsim.simulation.results.windows",
}
"""The modules of the classes that users meet only as attributes of a result, and so never import."""

INTERNAL = {
    "Table": "columns shown_columns shown_rows text_cells title",
    "Estimate": "exact joined named_columns of reshape stacked steepened transposed unknown where widened within "
    "without_interval",
    "Law": "find_tail identity one_minus_laplace phases sampler to_dict",
    "Schedule": "to_dict",
    "Compiled": "arguments describe with_totals",
    "Measured": "rows shown_measures",
    "Means": "from_places printed",
    "Comparison": "of",
    "Module": "extra_repr flatten_parameters reset_parameters stacked",
}
"""Methods that are for gqsim's own use, by the name of a class that has them or of one of its bases."""

UNAMBIGUOUS = ("gqsim.compare", "gqsim.simulate", "gqsim.solve", "gqsim.validate", "gqsim.rnn.rational_function")
"""Functions whose bare names can be linked. Others, such as `fit` and `load`, are also attributes or methods."""


def listed_names() -> list[str]:
    return ROW.findall(INDEX.read_text(encoding="utf-8"))


def full_name(name: str) -> str:
    return f"{HOMES[name]}.{name}" if name in HOMES else name


def find(name: str) -> object:
    module, _, last = full_name(name).rpartition(".")
    return getattr(importlib.import_module(module), last)


def methods(kind: type) -> list[str]:
    """Those for users that gqsim itself wrote, from the class's own to those of its furthest base."""
    internal = {name for base in kind.__mro__ for name in INTERNAL.get(base.__name__, "").split()}
    names = dict.fromkeys(name for base in kind.__mro__ for name in vars(base) if not name.startswith("_"))
    found = {name: getattr(kind, name) for name in names if name not in internal}
    return [
        name
        for name, member in found.items()
        if (inspect.isfunction(member) or inspect.ismethod(member)) and member.__module__.startswith("gqsim")
    ]


def page(name: str) -> str:
    """A class that users do not construct has no Parameters, and is shown without its arguments."""
    thing, (module, _, last) = find(name), full_name(name).rpartition(".")
    lines = [name, "=" * len(name), "", f".. currentmodule:: {module}", ""]
    if not inspect.isclass(thing):
        return "\n".join([*lines, f".. autofunction:: {last}", ""])
    is_constructed = NumpyDocString(inspect.getdoc(thing) or "")["Parameters"]
    lines += [f".. autoclass:: {last}{'' if is_constructed else '()'}", ""]
    for method in methods(thing):
        lines += [f"   .. automethod:: {method}", ""]
    return "\n".join(lines)


def write_pages(app: Sphinx) -> None:
    """Only those that changed, so that Sphinx need not read the others again."""
    PAGES.mkdir(exist_ok=True)
    texts = {PAGES / f"{file_name(name)}.rst": page(name) for name in listed_names()}
    for stale in set(PAGES.iterdir()) - set(texts):
        stale.unlink()
    for path, text in texts.items():
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


def file_name(name: str) -> str:
    """`gqsim.Fit` and `gqsim.fit` need different files on a disk that ignores case."""
    return f"{name}-class" if inspect.isclass(find(name)) else name


def link_the_index(app: Sphinx, document: str, source: list[str]) -> None:
    """The index is plain Markdown in the repository, where there are no pages to link to."""
    if document == "docs/reference/index":
        linked = ROW.sub(lambda row: f"| [`{row[1]}`](api/{file_name(row[1])}.rst) |", source[0])
        entries = "".join(f"api/{file_name(name)}\n" for name in listed_names())
        source[0] = f"{linked}\n```{{toctree}}\n:hidden:\n\n{entries}```\n"


@cache
def targets() -> dict[str, str]:
    """By each way in which a docstring may name a function, class or method, its full name."""
    found = {name.rpartition(".")[2]: name for name in UNAMBIGUOUS}
    for name in listed_names():
        found[name] = full_name(name)
        if inspect.isclass(kind := find(name)):
            found[kind.__name__] = full_name(name)
            found |= {f"{kind.__name__}.{method}": f"{full_name(name)}.{method}" for method in methods(kind)}
    return found


def link(mention: re.Match[str]) -> str:
    name = mention[0].strip("`")
    return f":py:obj:`{name} <{targets()[name]}>`" if name in targets() else mention[0]


def format_docstring(app: Sphinx, what: str, name: str, thing: object, options: object, lines: list[str]) -> None:
    """Turn NumPy's sections into Sphinx's, and link the names and the pages that they mention.

    numpydoc gets the text alone. Given the class too, it would put each property's docstring in place of what the
    Attributes section says, and list every inherited method.
    """
    parsed = SphinxDocString("\n".join(lines))
    for section in ("Parameters", "Returns", "Attributes", "Raises", "Warns"):
        parsed[section] = [each._replace(type=re.sub(r"\b[A-Z]\w+", link, each.type)) for each in parsed[section]]
    text = re.sub(r"(?<![:`])`[\w.]+`", link, str(parsed))
    lines[:] = re.sub(r"\bdocs/([\w/-]+)\.md\b", r":doc:`/docs/\1`", text).splitlines()


def import_layers_without_torch() -> None:
    """The site needs only their signatures and docstrings, so it builds whether or not PyTorch is installed."""
    importlib.import_module("gqsim.rnn")  # first, since SciPy and scikit-learn look for PyTorch
    torch = MagicMock()
    torch.nn.Module = type("Module", (), {})
    stand_ins = {"torch": torch, "torch.nn": torch.nn, "torch.nn.utils.rnn": torch.nn.utils.rnn}
    sys.modules.update(stand_ins)
    importlib.import_module("gqsim.torch")
    for name in stand_ins:
        del sys.modules[name]


def write_entrance(app: Sphinx, error: Exception | None) -> None:
    """The front page is in docs/, so the top of the site gets an index.html that leads there."""
    if error is None and app.builder.format == "html":
        front = f"{app.config.root_doc}.html"
        (Path(app.outdir) / "index.html").write_text(
            f'<!DOCTYPE html>\n<meta http-equiv="refresh" content="0; url={front}">\n<a href="{front}">gqsim</a>\n',
            encoding="utf-8",
        )


def setup(app: Sphinx) -> dict[str, bool]:
    import_layers_without_torch()
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("builder-inited", write_pages)
    app.connect("source-read", link_the_index)
    app.connect("autodoc-process-docstring", format_docstring)
    app.connect("build-finished", write_entrance)
    return {"parallel_read_safe": True}
