"""Small cuTile kernels for the tests beside this file."""

import inspect

import cuda.tile as ct


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel._pyfunc)
    return first + next(i for i, line in enumerate(lines) if text in line)


@ct.kernel
def scale(x, out, factor):
    ct.store(out, (ct.bid(0),), ct.load(x, (ct.bid(0),), (4,)) * factor)


@ct.kernel
def copy(x, out):
    ct.store(out, (0, 0), ct.load(x, (0, 0), (4, 4)))


@ct.kernel
def add_all(arrays, out):
    total = ct.zeros((4,), out.dtype)
    for i in range(len(arrays)):
        total += ct.load(arrays[i], (0,), (4,))
    ct.store(out, (0,), total)


@ct.kernel
def overrun(x, out):
    lanes = ct.arange(8, dtype=ct.int32)
    ct.scatter(out, lanes, ct.gather(x, lanes, check_bounds=False))


@ct.kernel
def past_the_edge(x, out):
    ct.store(out, (0,), ct.load(x, (0,), (8,)))


@ct.kernel
def last_wins(out):
    ct.store(out, (0,), ct.full((4,), ct.bid(0), ct.int32))


@ct.kernel
def greet(n):
    ct.printf("block %d of %d\n", ct.bid(0), n)


@ct.kernel
def count_forever(x):
    while ct.atomic_add(x, 0, 1) >= 0:
        pass
