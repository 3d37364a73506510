import re
import shutil
from pathlib import Path

import pytest

from gqsim import _freshness

SOURCES = Path(__file__).parent.parent / "cysrc"


def test_a_stale_engine_is_refused(tmp_path, monkeypatch):
    shutil.copytree(SOURCES, tmp_path / "cysrc")
    monkeypatch.setattr(_freshness, "__file__", str(tmp_path / "gqsim" / "_freshness.py"))
    _freshness.check_engine()
    (tmp_path / "cysrc" / "new.pyx").write_text("pass")
    with pytest.raises(ImportError, match="pip install"):
        _freshness.check_engine()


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
