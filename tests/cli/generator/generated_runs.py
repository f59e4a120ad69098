"""Runs cases on the back ends that take generated source."""

import os
import re

import pytest

EMULATIONS = ["cuda-emu", "metal-emu"]
EXECUTORS = [*EMULATIONS, "opencl"]
# PoCL, Oclgrind and NVRTC take up to seconds for each kernel, so they usually get a sample.
EXHAUSTIVE = bool(os.environ.get("TILETEST_EXHAUSTIVE"))


def sample(items, every, start=0):
    return list(items) if EXHAUSTIVE else list(items)[start::every]


def run_on(tiletest, backend, *arguments, status=0):
    """The command's output. Skips the test if the back end is not installed."""
    result = tiletest("--backend", backend, "--verbose", *arguments, status=None)
    if "skipped" in verdicts(result.output) and "it ran, but" not in result.output:
        pytest.skip(f"{backend} is not installed")
    assert status is None or result.returncode == status, result.output
    return result.output


def verdicts(output):
    return re.findall(r"^  (?:\w+-emu|opencl|cuda-c) +\S+ +(\w+)", output, re.MULTILINE)
