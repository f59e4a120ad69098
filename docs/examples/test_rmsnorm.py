"""A Triton kernel whose fault is smaller than its rounding: it adds `eps` after the root."""

import numpy as np
import tiletest
import triton
import triton.language as tl


@triton.jit
def rmsnorm(x, out, eps, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    row = tl.load(x + i).to(tl.float32)
    size = tl.sqrt(tl.sum(row * row) / N) + eps
    tl.store(out + i, row / size)


x = np.random.default_rng(0).standard_normal((4, 1024)).astype(np.float16)
out = np.empty_like(x)


def test_agrees():
    tiletest.assert_agrees(rmsnorm, (4,), (x, out, 1e-5, 1024))


def test_matches():
    def reference(x, out, eps, N):
        out[:] = x / np.sqrt((x * x).mean(1, keepdims=True) + eps)

    tiletest.assert_matches(rmsnorm, (4,), (x, out, 1e-5, 1024), reference)
