"""Tell whether the compiled engine was built from the Cython sources of this checkout."""

import os
import zlib
from pathlib import Path

REMEDY = "Run `pip install .` in the repository's root folder."


def source_files(folder: Path) -> list[Path]:
    """The engine's sources, less hidden files such as an editor's locks."""
    found = (path for path in folder.rglob("*") if path.suffix in (".pyx", ".pxd", ".h"))
    return sorted((path for path in found if not path.name.startswith(".")), key=Path.as_posix)


def source_digest(folder: Path) -> int:
    """A checksum of the engine's sources, which the build compiles into the engine."""
    return zlib.crc32("".join(path.read_text(encoding="utf-8") for path in source_files(folder)).encode())


def check_engine() -> None:
    """Refuse a missing engine, and in a checkout a stale one."""
    try:
        from gqsim._engine import BUILT_FROM
    except ImportError as error:
        if not (error.name or "").startswith("gqsim._engine"):
            raise
        raise ImportError(f"gqsim's engine is not compiled, or was compiled from other sources. {REMEDY}") from error
    # A debugger may make `__file__` a subclass of str, which `Path` refuses in Python 3.11.
    sources = Path(os.path.dirname(os.path.abspath(__file__))).parent / "cysrc"
    if (sources / "digest.pyx").exists() and source_digest(sources) != BUILT_FROM:
        raise ImportError(f"gqsim's engine was compiled from other sources than {sources}. {REMEDY}")
