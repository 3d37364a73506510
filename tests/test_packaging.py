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
