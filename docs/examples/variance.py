"""A variance that subtracts two large, nearly equal numbers."""

import cuda.tile as ct
import numpy as np
import tiletest


@ct.kernel
def variance(x, out, N: ct.Constant[int]):
    row = ct.load(x, (ct.bid(0), 0), (1, N))
    mean = ct.sum(row, 1) / N
    squares = ct.sum(row * row, 1) / N
    ct.store(out, (ct.bid(0),), squares - mean * mean)


x = np.random.default_rng(0).normal(100, 1, (8, 1024)).astype(np.float32)
out = np.empty(8, np.float32)
tiletest.interpret(variance, (8,), (x, out, 1024), precision=True)
