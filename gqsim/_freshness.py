"""Tell whether the compiled engine was built from the Cython sources of this checkout."""

import zlib
from pathlib import Path


def source_digest(folder: Path) -> int:
    """A checksum of the engine's sources, which the build compiles into the engine."""
    sources = sorted(path for path in folder.iterdir() if path.suffix in (".pyx", ".pxd", ".h"))
    return zlib.crc32("".join(path.read_text(encoding="utf-8") for path in sources).encode())


def check_engine() -> None:
    """Refuse a missing engine, and in a checkout a stale one."""
    remedy = "Run `pip install .` in the repository's root folder."
    try:
        from gqsim._engine import BUILT_FROM
    except ModuleNotFoundError as error:
        if error.name != "gqsim._engine":
            raise
        raise ImportError(f"gqsim's engine is not compiled. {remedy}") from None
    sources = Path(__file__).parent.parent / "cysrc"
    if (sources / "engine.pyx").exists() and source_digest(sources) != BUILT_FROM:
        raise ImportError(f"gqsim's engine was compiled from other sources than {sources}. {remedy}")
