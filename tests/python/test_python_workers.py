"""Launches from Python share one worker, which a fork leaves alone."""

import pytest

pytest.importorskip("cuda.tile")

PROGRAM = """
import os, threading, numpy as np, cuda.tile as ct, cutile_kernels as k

def launch(times):
    zeros = np.zeros(4, np.float32)  # the mock computes nothing
    for _ in range(times):
        ct.launch(0, (1,), k.scale, (zeros, zeros.copy(), 2.0))

thread = threading.Thread(target=launch, args=(1,))
thread.start()
thread.join()
launch(500)
if (child := os.fork()) == 0:
    launch(10)
    raise SystemExit
assert os.waitpid(child, 0)[1] == 0
launch(499)
"""


def test_a_thousand_launches_make_one_context_and_a_fork_makes_its_own(python, build, tmp_path):
    mocks = build / "tests/devices/.libs"
    if not (mocks / "cuda.so").exists():
        pytest.skip("`make check` builds the mock drivers")
    env = {
        "TILETEST_CUDA_LIBRARY": str(mocks / "cuda.so"),
        "TILETEST_NVRTC_LIBRARY": str(mocks / "nvrtc.so"),
        "MOCK_LOG": "calls",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    python("-m", "tiletest", "--backend=cuda-c", "main.py", main=PROGRAM, env=env)
    calls = (tmp_path / "calls").read_text()
    assert (calls.count("cuLaunchKernel"), calls.count("cuDevicePrimaryCtxRetain")) == (1010, 2)
