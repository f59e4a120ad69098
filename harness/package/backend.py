"""The build backend: setuptools, but a wheel brings its own toolchain and carries its libraries.

An editable install uses the machine's own, as TILETEST_TOOLCHAIN=system does.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bundle
import toolchain
from setuptools import build_meta

build_editable = build_meta.build_editable
build_sdist = build_meta.build_sdist
prepare_metadata_for_build_editable = build_meta.prepare_metadata_for_build_editable
prepare_metadata_for_build_wheel = build_meta.prepare_metadata_for_build_wheel


def _is_self_contained() -> bool:
    choice = os.environ.get("TILETEST_TOOLCHAIN")
    if not choice:
        return toolchain.exists_for_this_machine()
    if choice not in ("conda-forge", "system"):
        raise SystemExit(f"error: TILETEST_TOOLCHAIN is conda-forge or system, not '{choice}'")
    if choice == "conda-forge" and not toolchain.exists_for_this_machine():
        raise SystemExit("error: a self-contained wheel needs Linux with glibc, or an arm64 Mac")
    return choice == "conda-forge"


@contextlib.contextmanager
def _building_with(prefix: Path) -> Iterator[None]:
    before, variables, temporary = dict(os.environ), toolchain.environment(prefix), tempfile.tempdir
    os.environ.clear()
    os.environ.update(variables)
    # Every build then has the same path from its source to the toolchain, as ccache needs.
    tempfile.tempdir = str(prefix.parent)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
        tempfile.tempdir = temporary


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    lines = Path(__file__).with_name("requirements.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")] if _is_self_contained() else []


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    if not _is_self_contained():
        return str(build_meta.build_wheel(wheel_directory, config_settings, metadata_directory))
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        prefix, plain = scratch / "toolchain", scratch / "plain"
        toolchain.install(prefix)
        with _building_with(prefix):
            name = build_meta.build_wheel(str(plain), config_settings, metadata_directory)
            wheel = bundle.bundle(plain / name, prefix, scratch)
        os.makedirs(wheel_directory, exist_ok=True)
        shutil.copy(wheel, wheel_directory)
        return wheel.name
