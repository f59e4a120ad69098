"""The same small kernels in cuTile and in Triton, behind the same functions. Tiles have 4 lanes."""

import cuda.tile as ct
import pytest
import torch
import triton
import triton.language as tl
from cuda.tile.tune import exhaustive_search


@ct.kernel
def copy(x, out):
    at = ct.bid(0) * 4 + ct.arange(4, dtype=ct.int32)
    ct.scatter(out, at, ct.gather(x, at))


@ct.kernel
def total(x, cell):
    ct.atomic_add(cell, 0, ct.sum(ct.load(x, (ct.bid(0),), (4,))))


@ct.kernel
def running(x, out, size: ct.Constant[int], covered: int, checked: ct.Constant[bool]):
    """Adds the sums of tiles to out[0], and doubles the first `covered` of x into the rest."""
    at = ct.bid(0) * size + ct.arange(size, dtype=ct.int32)
    values = ct.gather(x, at, check_bounds=checked)
    ct.atomic_add(out, 0, ct.sum(values))
    ct.scatter(out, at + 1, values * 2, mask=at < covered)


class CuTile:
    @staticmethod
    def copy(x, out, blocks=None, stream=None):
        stream = stream or torch.cuda.current_stream()
        ct.launch(stream, (blocks or ct.cdiv(len(out), 4),), copy, (x, out))
        return out

    @staticmethod
    def total(x, cell):
        ct.launch(torch.cuda.current_stream(), (len(x) // 4,), total, (x, cell))

    @staticmethod
    def tune(x, out, sizes, checked=True, blocks=ct.cdiv):
        """Tunes `running`, with out[0] reset for each candidate, and launches the winner."""

        def grid(size):
            return (blocks(len(x), size),)

        def arguments(size):
            out[0] = 0
            return x, out, size, len(x), checked

        stream = torch.cuda.current_stream()
        size = exhaustive_search(sizes, stream, grid, running, arguments, quiet=True).best.config
        ct.launch(stream, grid(size), running, arguments(size))


@triton.jit
def triton_copy(x, out, n):
    at = tl.program_id(0).to(tl.int64) * 4 + tl.arange(0, 4)
    tl.store(out + at, tl.load(x + at, at < n), at < n)


@triton.jit
def triton_total(x, cell):
    tl.atomic_add(cell, tl.sum(tl.load(x + tl.program_id(0) * 4 + tl.arange(0, 4))))


@triton.jit
def triton_running(x, out, n, SIZE: tl.constexpr, CHECKED: tl.constexpr):
    at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    values = tl.load(x + at, at < n, 0) if CHECKED else tl.load(x + at)
    tl.atomic_add(out, tl.sum(values))
    tl.store(out + at + 1, values * 2, at < n)


class Triton:
    @staticmethod
    def copy(x, out, blocks=None, stream=None):
        with torch.cuda.stream(stream):
            triton_copy[(blocks or triton.cdiv(len(out), 4),)](x, out, len(out))
        return out

    @staticmethod
    def total(x, cell):
        triton_total[(len(x) // 4,)](x, cell)

    @staticmethod
    def tune(x, out, sizes, checked=True, blocks=triton.cdiv):
        def reset(arguments):
            arguments["out"][0] = 0

        configs = [triton.Config({"SIZE": size}, pre_hook=reset) for size in sizes]
        kernel = triton.autotune(configs, ["n"])(triton_running)
        kernel[lambda meta: (blocks(len(x), meta["SIZE"]),)](x, out, len(x), CHECKED=checked)


both = pytest.mark.parametrize("language", [CuTile, Triton])


def ones(*shape, **options):
    return torch.ones(*shape, device="cuda", **options)


def empty(*shape, **options):
    return torch.empty(*shape, device="cuda", **options)
