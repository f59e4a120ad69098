"""A cuTile program that adds up each row, four elements at a time."""

import cuda.tile as ct
import numpy as np


@ct.kernel
def running_sum(x, out, STEPS: ct.Constant[int]):
    acc = ct.zeros((1, 4), ct.float32)
    for step in range(STEPS):
        part = ct.load(x, (ct.bid(0), step), (1, 4))
        acc = acc + part
    ct.store(out, (ct.bid(0),), ct.sum(acc, 1))


x = np.arange(24, dtype=np.float32).reshape(2, 12)
out = np.zeros(2, np.float32)
ct.launch(0, (2,), running_sum, (x, out, 3))
print(out)
