"""usage: python -m tiletest --strict tracking.py

What following unwritten memory costs: two launches in a row on memory from torch.empty, against the
same on memory that is not followed. The figures are processor time, the best of several rounds.
"""

import time

import cuda.tile as ct
import torch
import triton
import triton.language as tl

TILE = 256


@ct.kernel
def cutile_double(x, out):
    ct.store(out, (ct.bid(0),), ct.load(x, (ct.bid(0),), (TILE,)) * 2)


@triton.jit
def triton_double(x, out, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(out + at, tl.load(x + at) * 2)


LAUNCHES = {
    "cutile": lambda x, out: ct.launch(0, (len(out) // TILE,), cutile_double, (x, out)),
    "triton": lambda x, out: triton_double[(len(out) // TILE,)](x, out, TILE),
}
# The elements that are written, those that are allocated, and the repeats in a round.
SHAPES = {
    "1 KiB": (TILE, TILE, 30),
    "16 MiB": (1 << 22, 1 << 22, 1),
    "1 KiB of 64 MiB": (TILE, 1 << 24, 30),
}


def seconds(launch, allocate, used, size, repeats):
    """A buffer that is only partly used is kept, as a cache is."""
    x = torch.ones(used, device="cuda")
    kept = allocate(size, device="cuda") if size > used else None
    start = time.process_time()
    for _ in range(repeats):
        middle = allocate(size, device="cuda") if kept is None else kept[:used]
        launch(x, middle)
        launch(middle, out := allocate(used, device="cuda"))
    elapsed = time.process_time() - start
    assert (out == 4).all()
    return elapsed / repeats


for language, launch in LAUNCHES.items():
    for name, shape in SHAPES.items():
        rounds = [
            [seconds(launch, f, *shape) for f in (torch.zeros, torch.empty)] for _ in range(5)
        ]
        plain, followed = map(min, zip(*rounds, strict=True))
        print(f"{language:8}{name:18}{plain * 1e6:8.0f} us{followed / plain:6.2f}")
