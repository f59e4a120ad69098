"""Builds the Python package, with libtiletest and the tiletest command inside it.

It uses whichever compiler and libraries `configure` finds; harness/package provides them.
"""

import os
import re
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
SOURCE_FOLDERS = "corpus", "docs", "gpu", "harness", "interp", "ir", "tests"

# These go under the environment's own prefix, where man and the shells look.
DATA_FOLDERS = (
    "share/bash-completion/completions",
    "share/fish/vendor_completions.d",
    "share/man/man1",
    "share/zsh/site-functions",
)


def version() -> str:
    return str(
        re.findall(r"AC_INIT\(\[tiletest\], \[(.+?)\]", (ROOT / "configure.ac").read_text())[0]
    )


def extras() -> dict[str, list[str]]:
    languages = runpy.run_path(str(ROOT / "harness/python/tiletest/_versions.py"))["LANGUAGES"]
    table = {}
    for language in languages:
        marker = f"; sys_platform == '{language.platform}'" if language.platform else ""
        # No upper bound on a range: pip would undo the newer Triton that torch has chosen.
        relation = "==" if language.oldest == language.newest else ">="
        requirement = f"{language.distributions[0]}{relation}{language.oldest}{marker}"
        table[language.extra] = [requirement, "ml_dtypes", "numpy"]
    return table


def run(folder: Path, *command: str) -> None:
    try:
        subprocess.run(command, cwd=folder, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"error: {error}\n"
            "With the system's toolchain, the build needs a C compiler, make, autotools, "
            "pkg-config, SLEEF, libxml2 and json-c. ./bootstrap installs them."
        ) from None


def install_native(scratch: Path) -> Path:
    """Returns the prefix under which it has run `make install`."""
    # In a copy, since the checkout's own `configure` may be from other versions of autotools.
    source, prefix = scratch / "source", scratch / "prefix"
    for folder in SOURCE_FOLDERS:
        shutil.copytree(ROOT / folder, source / folder)
    for file in "configure.ac", "Makefile.am":
        shutil.copy(ROOT / file, source)
    run(source, "autoreconf", "--install")
    options = "--quiet", "--disable-dependency-tracking"
    run(source, "./configure", *options, f"--prefix={prefix}", f"--libdir={prefix}/lib")
    jobs = [] if "MAKEFLAGS" in os.environ else [f"-j{os.cpu_count() or 1}"]
    run(source, "make", *jobs, "install")
    return prefix


class BuildWithNative(build_py):
    def run(self) -> None:
        super().run()
        package = ROOT / "harness/python" if self.editable_mode else Path(self.build_lib)
        native = package / "tiletest/_native"
        shutil.rmtree(native, ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch:
            prefix = install_native(Path(scratch))
            # A wheel holds no links, so the library goes in once, under the name that is loaded.
            for pattern in "bin/tiletest", "lib/libtiletest.so.0", "lib/libtiletest.0.dylib":
                if (prefix / pattern).exists():
                    (native / pattern).parent.mkdir(parents=True)
                    shutil.copy(prefix / pattern, native / pattern)
            shutil.copytree(prefix / "share/tiletest", native / "share/tiletest")
            self.add_data_files(prefix)

    def add_data_files(self, prefix: Path) -> None:
        kept = Path(self.get_finalized_command("build").build_base, "data")
        self.distribution.data_files = []
        for folder in DATA_FOLDERS:
            shutil.copytree(prefix / folder, kept / folder, dirs_exist_ok=True)
            self.distribution.data_files.append((folder, list(map(str, (kept / folder).iterdir()))))


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    """The library is loaded through ctypes, so only the platform matters."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=version(),
    extras_require=extras(),
    distclass=NativeDistribution,
    cmdclass={"build_py": BuildWithNative, "bdist_wheel": WheelForAnyPython},
    options={"build": {"build_base": "build-wheel"}},
)
