"""The build step that compiles this folder into `gqsim._engine`.

Set GQSIM_BOUNDS_CHECK=1 to compile with bounds checks on every memoryview.
"""

import os
import runpy
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools.command.build_ext import build_ext

SOURCES = Path("cysrc")


class BuildEngine(build_ext):
    def get_source_files(self) -> list[str]:
        """What an sdist must hold to be built."""
        return [path.as_posix() for path in sorted(SOURCES.iterdir()) if path.is_file()]

    def build_extensions(self) -> None:
        (engine,) = self.extensions
        checked = os.environ.get("GQSIM_BOUNDS_CHECK") == "1"
        (translated,) = cythonize(
            engine,
            build_dir=self.build_temp,
            include_path=[str(SOURCES)],
            force=True,
            compiler_directives={
                "language_level": 3,
                "boundscheck": checked,
                "initializedcheck": checked,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
            },
        )
        digest = runpy.run_path("gqsim/_freshness.py")["source_digest"](SOURCES)
        engine.sources = translated.sources
        engine.include_dirs += [numpy.get_include(), str(SOURCES)]
        engine.library_dirs += [str(Path(numpy.__file__).parent / "random" / "lib")]
        engine.libraries += ["npyrandom"]
        engine.define_macros += [("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"), ("SOURCE_DIGEST", digest)]
        if self.compiler.compiler_type != "msvc":
            # Fused multiply-adds round differently, so a seed would give other results on other CPUs.
            # The inlining limit lets an event's small steps become one function, which is worth a tenth.
            engine.extra_compile_args += [
                "-O3",
                "-g0",
                "-ffp-contract=off",
                "-fno-trapping-math",
                "-finline-limit=1500",
            ]
        self.force = True
        super().build_extensions()
