"""The build step that compiles this folder into the package `gqsim._engine`, a module for each .pyx file.

Set GQSIM_BOUNDS_CHECK=1 to compile with bounds checks on every memoryview.
"""

import os
import runpy
import shutil
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension
from setuptools.command.build_ext import build_ext

SOURCES = Path("cysrc")
PACKAGE = "gqsim._engine"
RUNTIME = f"{PACKAGE}.cython_runtime"
"""Cython's own code for memoryviews, which would otherwise be compiled into every module."""

FRESHNESS = runpy.run_path("gqsim/_freshness.py")

GCC_AND_CLANG_FLAGS = [
    "-O3",
    "-g0",
    "-ffp-contract=off",  # fused multiply-adds round differently, so a seed would give other results on other CPUs
    "-fno-trapping-math",
    "-finline-limit=1500",  # lets GCC make an event's small steps one function, which is worth a tenth
]


def module_name(source: Path) -> str:
    return ".".join([PACKAGE, *source.relative_to(SOURCES).with_suffix("").parts])


class BuildEngine(build_ext):
    def finalize_options(self) -> None:
        sources = [path for path in FRESHNESS["source_files"](SOURCES) if path.suffix == ".pyx"]
        modules = [Extension(module_name(path), [path.as_posix()]) for path in sources]
        self.distribution.ext_modules = [Extension(RUNTIME, []), *modules]
        super().finalize_options()
        self.force = True
        self.parallel = self.parallel or os.cpu_count()

    def get_source_files(self) -> list[str]:
        """What an sdist must hold to be built."""
        return [path.as_posix() for path in [SOURCES / "build.py", *FRESHNESS["source_files"](SOURCES)]]

    def build_extensions(self) -> None:
        translated = {module.name: module.sources for module in self.translate()}
        digest = FRESHNESS["source_digest"](SOURCES)
        for module in self.extensions:
            module.sources = translated[module.name]
            module.include_dirs += [numpy.get_include(), str(SOURCES)]
            module.library_dirs += [str(Path(numpy.__file__).parent / "random" / "lib")]
            module.libraries += ["npyrandom"]
            module.define_macros += [("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"), ("SOURCE_DIGEST", digest)]
            if self.compiler.compiler_type != "msvc":
                module.extra_compile_args += GCC_AND_CLANG_FLAGS
        super().build_extensions()

    def translate(self) -> list[Extension]:
        """From Cython to C. Cython finds a module by its dotted name, so it works on a copy that is laid out so."""
        root = Path(self.build_temp, "cython")
        package = root.joinpath(*PACKAGE.split("."))
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(SOURCES, package, ignore=shutil.ignore_patterns("*.py", "__pycache__", ".*"))
        for folder in list(root.glob("*/**/")):
            (folder / "__init__.py").touch()
        modules = [Extension(RUNTIME, [str(package / "cython_runtime.c")])]
        modules += [
            Extension(module.name, [str(package / Path(module.sources[0]).relative_to(SOURCES))])
            for module in self.extensions
            if module.name != RUNTIME
        ]
        checked = os.environ.get("GQSIM_BOUNDS_CHECK") == "1"
        directives = {
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        }
        return cythonize(
            modules, include_path=[str(root)], shared_utility_qualified_name=RUNTIME, compiler_directives=directives
        )

    def copy_extensions_to_source(self) -> None:
        """For a build in place. The engine's folders hold compiled modules alone, so a fresh checkout lacks them."""
        for module in self.extensions:
            Path(*module.name.split(".")).parent.mkdir(parents=True, exist_ok=True)
        super().copy_extensions_to_source()
