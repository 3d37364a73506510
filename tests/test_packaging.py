import ast
import os
import re
import shutil
import subprocess
import sys
import tarfile
from collections import defaultdict
from pathlib import Path

import pytest

from gqsim import __version__, _engine, _freshness

PACKAGE = Path(__file__).parent.parent / "gqsim"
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


@pytest.mark.slow
def test_the_sdist_has_the_engines_sources_and_no_tests(tmp_path):
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools", minversion="77")
    for folder in ("gqsim", "cysrc", "tests"):
        shutil.copytree(SOURCES.parent / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.so", "*.py[cd]"))
    for name in ("pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(SOURCES.parent / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_sdist('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    with tarfile.open(next((tmp_path / "dist").iterdir())) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    assert {path.relative_to(SOURCES.parent).as_posix() for path in _freshness.source_files(SOURCES)} <= held
    assert [name for name in held if name.startswith("tests")] == []


def test_the_stub_names_what_the_engine_has():
    stub = (SOURCES.parent / "gqsim" / "_engine" / "__init__.pyi").read_text(encoding="utf-8")
    declared = {"".join(name) for name in re.findall(r"^(?:class|def) (\w+)|^(\w+):", stub, re.MULTILINE)}
    modules = {name for name, value in vars(_engine).items() if isinstance(value, type(sys))}
    assert declared == {name for name in vars(_engine) if not name.startswith("_")} - modules


def test_the_citation_is_of_this_version_and_has_the_changelogs_date():
    citation, changelog = ((PACKAGE.parent / name).read_text("utf-8") for name in ("CITATION.cff", "CHANGELOG.md"))
    version, date = re.findall(r"^(?:version|date-released): (.*)", citation, re.MULTILINE)
    assert version == __version__
    assert f"\n## {version} ({date})\n" in changelog


def package_of(path):
    return path.relative_to(PACKAGE).parts[0]


def test_a_package_imports_another_through_its_init():
    packages = {path.name for path in PACKAGE.iterdir() if (path / "__init__.py").exists()}
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gqsim."):
                other, *inner = node.module.split(".")[1:]
                if other in packages - {package_of(path)}:
                    is_public = not any(alias.name.startswith("_") for alias in node.names)
                    assert is_public, f"{path} imports a private name of {node.module}"
                    assert (PACKAGE.joinpath(other, *inner) / "__init__.py").exists(), f"{path} imports {node.module}"


def test_no_package_uses_the_private_attributes_of_another():
    defined, used = defaultdict(set), []
    for path in PACKAGE.rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        defined[package_of(path)] |= set(re.findall(r"(?:def |self\.|^ +)(_[a-z]\w*)", text, re.MULTILINE))
        used += [(path, name) for name in re.findall(r"(?<!self)(?<!gqsim)[\w)\]]\.(_[a-z]\w*)", text)]
    assert len(used) > 20
    assert [
        (path, name)
        for path, name in used
        if name not in {"_engine", "_freshness", "_replace", *defined[package_of(path)]}
    ] == []
