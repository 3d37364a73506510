import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gqsim import _engine, _freshness

SOURCES = Path(__file__).parent.parent / "cysrc"


class ScriptName(str):
    """As pdb makes of `__file__`."""


@pytest.mark.parametrize("changed", ["new.pyx", "kernels/steps.pxd", "structures/dispatch.h"])
def test_a_stale_engine_is_refused(changed, tmp_path, monkeypatch):
    shutil.copytree(SOURCES, tmp_path / "cysrc")
    (tmp_path / "cysrc" / "kernels" / ".#event.pyx").write_text("an editor's lock")
    monkeypatch.setattr(_freshness, "__file__", ScriptName(tmp_path / "gqsim" / "_freshness.py"))
    _freshness.check_engine()
    (tmp_path / "cysrc" / changed).write_text("pass")
    with pytest.raises(ImportError, match="pip install"):
        _freshness.check_engine()


@pytest.mark.slow
@pytest.mark.parametrize("debugger", [[], ["-m", "pdb"]], ids=["python", "pdb"])
def test_a_checkout_that_is_not_built_finds_the_installed_engine(debugger, tmp_path):
    for folder in ("gqsim", "cysrc"):
        shutil.copytree(SOURCES.parent / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    (tmp_path / "script.py").write_text("import gqsim as gq; print(gq.solve(gq.Network(arrival=1, service=4)).load)")
    installed = Path(_engine.digest.__file__).parents[2]
    done = subprocess.run(
        [sys.executable, *debugger, "script.py"],
        input="continue\nquit\n",
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(installed)},
        capture_output=True,
        text=True,
    )
    assert "[0.25]" in done.stdout, done.stderr


def test_the_stub_names_what_the_engine_has():
    stub = (SOURCES.parent / "gqsim" / "_engine" / "__init__.pyi").read_text(encoding="utf-8")
    declared = {"".join(name) for name in re.findall(r"^(?:class|def) (\w+)|^(\w+):", stub, re.MULTILINE)}
    modules = {name for name, value in vars(_engine).items() if isinstance(value, type(sys))}
    assert declared == {name for name in vars(_engine) if not name.startswith("_")} - modules


LEVELS = [
    {"cli", "__main__", "plot", "torch"},
    {"rnn"},
    {"validation"},
    {"simulation"},
    {"solver"},
    {"model"},
    {"verdict"},
    {"estimate", "measures"},
    {"_engine", "_freshness", "atomic", "errors", "linear", "progress", "tables"},
]


def test_imports_point_one_way():
    level = {part: k for k, parts in enumerate(LEVELS) for part in parts}
    package = SOURCES.parent / "gqsim"
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for other in re.findall(r"^\s*from gqsim(?:\.| import )(\w+)", path.read_text(encoding="utf-8"), re.MULTILINE):
            assert level[other] >= level[own], f"{path} imports {other}"
