"""Runs the command on the mock drivers in tests/devices, which record calls and compute nothing."""

import re

import pytest

# Answers as tileiras does, and writes a "cubin" that holds nothing but the ELF magic.
TILEIRAS = r"""#!/bin/sh
case $1 in
--version) echo "Cuda compilation tools, release 13.NEWEST, V13.NEWEST.0" && exit ;;
--list-versions) [ NEWEST -ge 3 ] && seq -f 13.%g NEWEST; exit ;;
esac
for output; do :; done
for word; do case $word in *.tilebc) source=$word ;; esac; done
minor=$(od -An -tu1 -j9 -N1 "$source" | tr -d ' ')
[ "$minor" -le NEWEST ] || exit 3
case $source in *kernel.tilebc)
    echo "tileiras 13.$minor ${CUDA_HOME:-} $*" | sed 's| /.*||; s|  | |' >>"$MOCK_LOG"
    eval "${MOCK_TILEIRAS:-}" ;;
esac
printf '\177ELF' >"$output"
"""


def write_tileiras(folder, newest=4):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "tileiras"
    path.write_text(TILEIRAS.replace("NEWEST", str(newest)))
    path.chmod(0o755)
    return path


class Mocks:
    def __init__(self, tiletest, build, folder, **libraries):
        self.tiletest = tiletest
        self.log = folder / "calls"
        self.environment = {"MOCK_LOG": str(self.log), "XDG_CACHE_HOME": str(folder / "cache")}
        for variable, name in libraries.items():
            library = build / f"tests/devices/.libs/{name}.so"
            if not library.exists():
                pytest.skip("`make check` builds the mock drivers")
            self.environment[variable] = str(library)

    def __call__(self, *arguments, status=0, **settings):
        """Also fails if a rule of the driver's was broken, or anything was not released."""
        self.log.write_text("")
        environment = {**self.environment, **{k: str(v) for k, v in settings.items()}}
        result = self.tiletest(*arguments, status=status, env=environment)
        result.calls = self.log.read_text().splitlines()
        assert not starting(result.calls, "violation", "leak"), result.calls
        return result


def starting(calls, *prefixes):
    return [call for call in calls if call.startswith(prefixes)]


def from_last(calls, first):
    """The calls of the last child process, given the one that each starts with."""
    return calls[max(i for i, call in enumerate(calls) if call == first) :]


def assert_failed(result, stage, *words):
    assert re.search(rf"failed\n(.*--override\n)? +{stage}:", result.output), result.output
    for word in words:
        assert word in result.output
