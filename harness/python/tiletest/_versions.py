"""The versions of each kernel language that tiletest supports.

The adapters and the package's extras read them here. The command carries this file and runs it as
a script for --list-backends, so it imports nothing of tiletest.
"""

import importlib.metadata
import importlib.util
import re
import sys
from typing import NamedTuple


def _release(version: str) -> tuple[int, ...]:
    """(3, 6, 0) for "3.6.0rc1+git2"; empty for what is no version."""
    match = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, match[0].split("."))) if match else ()


class Language(NamedTuple):
    extra: str
    module: str
    distributions: tuple[str, ...]  # that provide the module; the first is its makers'
    oldest: str
    newest: str  # that has been tested
    platform: str | None = None  # the only one where pip can install it

    @property
    def tested(self) -> str:
        return self.oldest if self.oldest == self.newest else f"{self.oldest} to {self.newest}"

    @property
    def requirement(self) -> str:
        """For pip: the supported versions, and no others."""
        *series, last = _release(self.newest)
        following = ".".join(map(str, (*series, last + 1)))
        return f"{self.distributions[0]}>={self.oldest},<{following}"

    def is_too_old(self, version: str) -> bool:
        return _release(version) < _release(self.oldest)

    def is_too_new(self, version: str) -> bool:
        newest = _release(self.newest)
        return _release(version)[: len(newest)] > newest


CUTILE = Language("cutile", "cuda.tile", ("cuda-tile",), "1.3", "1.9")
TRITON = Language("triton", "triton", ("triton", "pytorch-triton"), "3.6", "3.9")
ENCELADUS = Language("enceladus", "enceladus", ("enceladus",), "0.1.76", "0.1.76", "darwin")
LANGUAGES = CUTILE, TRITON, ENCELADUS


def _is_installed(language: Language) -> bool:
    """Without importing it, which is slow and may need a GPU."""
    try:
        spec = importlib.util.find_spec(language.module)
    except ImportError:
        return False
    return spec is not None and spec.origin is not None  # a bare folder has no origin


def _installed_version(language: Language) -> str:
    for name in language.distributions:
        for distribution in importlib.metadata.distributions(name=name):
            return distribution.version or ""
    return ""


def _state(language: Language) -> tuple[str, str]:
    """One word, and what is behind it."""
    name = language.distributions[0]
    supported = f"tiletest supports {name} {language.tested}"
    if not _is_installed(language):
        return "missing", supported
    version = _installed_version(language)
    if not _release(version):
        return "untested", f"{name} of an unknown version; {supported}"
    if language.is_too_old(version):
        return "too old", f"{name} {version}; {supported}"
    if language.is_too_new(version):
        return "untested", f"{name} {version}; {supported}"
    return "supported", f"{name} {version}"


def _remedy(language: Language) -> str:
    if language.platform in (None, sys.platform):
        return f"`pip install '{language.requirement}'`"
    return (
        "`pip install --no-deps --platform macosx_15_0_arm64 --target DIR "
        f"'{language.requirement}'`, and put DIR in PYTHONPATH"
    )


def _describe() -> None:
    print(f"front ends of {sys.executable}")
    for language in LANGUAGES:
        state, detail = _state(language)
        print(f"{'':11}{language.extra:9} {state}: {detail}")
        if state != "supported":
            print(f"{'':21}fix: {_remedy(language)}")


if __name__ == "__main__":
    _describe()
