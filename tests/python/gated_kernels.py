"""Kernels with known faults, in pairs: cuTile's, and Triton's twin."""

import cuda.tile as ct
import triton
import triton.language as tl


@ct.kernel
def total(x, out):
    values = ct.load(x, (0,), (8,))  # cause
    ct.store(out, (0,), ct.sum(values, keepdims=True))  # effect


@triton.jit
def triton_total(x, out):
    values = tl.load(x + tl.arange(0, 8), tl.arange(0, 8) < 6)  # cause
    tl.store(out, tl.sum(values))  # effect


@ct.kernel
def excused(x, out):
    values = ct.load(x, (0,), (8,))  # tiletest: ignore unspecified-value
    ct.store(out, (0,), ct.sum(values, keepdims=True))


@triton.jit
def triton_excused(x, out):
    # tiletest: ignore unspecified-value
    values = tl.load(x + tl.arange(0, 8), tl.arange(0, 8) < 6)
    tl.store(out, tl.sum(values))


@ct.kernel
def narrow(x, out):
    ct.store(out, (0,), ct.load(x, (0,), (4,)).astype(ct.float16))  # cause


@triton.jit
def triton_narrow(x, out):
    lanes = tl.arange(0, 4)
    tl.store(out + lanes, tl.softmax(tl.load(x + lanes) - float("inf")))  # cause


@ct.kernel
def relu(x, out, rows, columns, clamp):
    tile = ct.load(x, (ct.bid(0), 0), (4, 8), padding_mode=ct.PaddingMode.ZERO)  # load
    if clamp > 0:  # branch
        ct.store(out, (ct.bid(0), 0), ct.maximum(tile, 0))  # clamped
    else:
        ct.store(out, (ct.bid(0), 0), tile)  # plain


@triton.jit
def triton_relu(x, out, rows, columns, clamp):
    i, j = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None], tl.arange(0, 8)[None, :]
    in_rows = i < rows
    in_columns = j < columns  # columns
    tile = tl.load(x + i * columns + j, in_rows & in_columns, other=0)  # load
    if clamp > 0:  # branch
        tl.store(out + i * columns + j, tl.maximum(tile, 0), in_rows & in_columns)  # clamped
    else:
        tl.store(out + i * columns + j, tile, in_rows & in_columns)  # plain


@ct.kernel
def corner(x, out):
    rows, columns = ct.arange(4, dtype=ct.int32), ct.arange(8, dtype=ct.int32)
    tile = ct.gather(x, (rows[:, None], columns[None, :]))  # load
    ct.store(out, (0,), ct.sum(tile).reshape((1,)))


@triton.jit
def triton_corner(x, out):
    tile = x.load([0, 0])  # load
    tl.store(out, tl.sum(tile))
