"""A Triton program with a fault: 1,000 is no multiple of the block, and the load has no mask."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def scale(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + i)
    tl.store(out + i, 2 * row, mask=i < n)


x = np.ones(1000, np.float32)
scale[(4,)](x, np.empty_like(x), x.size, BLOCK=256)
