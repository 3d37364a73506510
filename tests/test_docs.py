"""Run the examples in the README, the manual and the docstrings."""

import doctest
import importlib.util
import pkgutil
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import gqsim
from gqsim.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(gqsim.__path__, "gqsim.") if "__" not in module.name]
HAS_TORCH = importlib.util.find_spec("torch") is not None


class Checker(doctest.OutputChecker):
    """Simulated numbers depend on the random stream, so tables of them are compared in their words alone."""

    def check_output(self, want, got, flags):
        if "±" in want:
            want, got = (re.sub(r"\d[\d.,]*(e[+-]\d+)?", "0", text) for text in (want, got))
        return super().check_output(want, got, flags | doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)


def failures(tests):
    runner = doctest.DocTestRunner(Checker())
    return sum(runner.run(test).failed for test in tests)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    if any("import torch" in block for block in blocks(page, "pycon")):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    assert not failures([doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, "", 0)])
    for text in blocks(page, "toml"):
        Path("example.toml").write_text(text, encoding="utf-8")
        assert len(gqsim.Network.from_file("example.toml"))
    for command, file in re.findall(r"\bgqsim ([^#>\n]+)(?:> (\S+))?", "".join(blocks(page, "sh"))):
        result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert result.exit_code != 2, result.stderr
        if file:
            Path(file).write_text(result.stdout, encoding="utf-8")
    for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    if "torch" in name:
        pytest.importorskip("torch")
    assert not failures(doctest.DocTestFinder().find(importlib.import_module(name)))


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    assert {
        *gqsim.__all__,
        *gqsim.rnn.__all__,
        *gqsim.plot.__all__,
        *(gqsim.torch.__all__ if HAS_TORCH else ()),
    } <= listed
