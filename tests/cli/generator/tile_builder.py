"""Writes Tile IR cases from Python, for kernels too long or too many to write out."""

import math
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np


class Tile(NamedTuple):
    name: str
    shape: tuple
    element: str

    def __str__(self):
        return self.name

    @property
    def type(self):
        return tile_type(self.shape, self.element)

    @property
    def count(self):
        return math.prod(self.shape)


def tile_type(shape, element):
    return "tile<" + "".join(f"{size}x" for size in shape) + element + ">"


def names(tiles):
    return ", ".join(tile.name for tile in tiles)


def types(tiles):
    return ", ".join(tile.type for tile in tiles)


class Kernel:
    """Each block works on its own slice of every buffer."""

    def __init__(self, blocks=1):
        self.blocks = blocks
        self.parameters, self.arguments, self.arrays = [], [], {}
        self.lines = ["%block, %y, %z = get_tile_block_id : tile<i32>"]
        self.block = Tile("%block", (), "i32")
        self.made = 0

    def fresh(self, shape, element):
        self.made += 1
        return Tile(f"%v{self.made}", tuple(shape), element)

    def op(self, text, shape, element):
        """`text` is followed by the result's type."""
        result = self.fresh(shape, element)
        self.lines.append(f"{result} = {text} {result.type}")
        return result

    def lanewise(self, name, *operands, clauses=""):
        return self.op(f"{name} {names(operands)} {clauses} :", *operands[0][1:])

    def convert(self, name, tile, element=None, shape=None, clauses=""):
        shape = tile.shape if shape is None else shape
        return self.op(f"{name} {tile} {clauses} : {tile.type} ->", shape, element or tile.element)

    def constant(self, value, shape=(), element="i32"):
        return self.op(f"constant <{element}: {value}> :", shape, element)

    def reshape(self, tile, shape):
        return self.convert("reshape", tile, shape=shape)

    def splat(self, scalar, shape):
        return self.convert("broadcast", self.reshape(scalar, [1] * len(shape)), shape=shape)

    def compare(self, predicate, a, b, sign="signed"):
        return self.op(f"cmpi {predicate} {a}, {b}, {sign} : {a.type} ->", a.shape, "i1")

    def select(self, condition, a, b):
        return self.op(f"select {condition}, {a}, {b} : {condition.type},", *a[1:])

    def parameter(self, name, element, value):
        self.parameters.append(f"%{name}: tile<ptr<{element}>>")
        self.arguments.append(f"//! arg {name} = {value}\n")
        return Tile(f"%{name}", (), f"ptr<{element}>")

    def pointers(self, base, count):
        start = self.lanewise("muli", self.block, self.constant(count))
        lanes = self.lanewise("addi", self.op("iota :", [count], "i32"), self.splat(start, [count]))
        bases = self.splat(base, [count])
        return self.op(f"offset {bases}, {lanes} : {bases.type}, {lanes.type} ->", *bases[1:])

    def load(self, pointers, element, after=None):
        result = self.fresh(pointers.shape, element)
        token = f"token={after}" if after else ""
        self.lines.append(
            f"{result}, {result}t = load_ptr_tko weak {pointers} {token} : {pointers.type} -> {result.type}, token"
        )
        return result

    def store(self, pointers, tile):
        token = self.fresh((), "")
        self.lines.append(
            f"{token} = store_ptr_tko weak {pointers}, {tile} : {pointers.type}, {tile.type} -> token"
        )
        return token

    def input(self, element, array):
        name = f"in{len(self.parameters)}"
        self.arrays[name] = array
        base = self.parameter(name, element, f'"{name}.npy"')
        return self.load(self.pointers(base, array.size // self.blocks), element)

    def output(self, label, tile, expected=None):
        """Stores the tile in an argument of its own, whose name a report will give."""
        label = "".join(c if c.isalnum() else "_" for c in label)
        name = f"{label}_{len(self.parameters)}"
        base = self.parameter(name, tile.element, f"zeros[{self.blocks * tile.count}]")
        if expected is not None:
            self.arrays[name] = expected
            self.arguments.append(f'//! expect {name} = "{name}.npy"\n')
        pointers = self.pointers(base, tile.count)
        return pointers, self.store(pointers, self.reshape(tile, [tile.count]))

    @contextmanager
    def region(self, head):
        self.lines.append(head + " {")
        yield
        self.lines.append("}")

    def leave(self, terminator, tiles):
        self.lines.append(f"{terminator} {names(tiles)} : {types(tiles)}")

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, array in self.arrays.items():
            np.save(folder / f"{name}.npy", array)
        head = f"cuda_tile.module @m {{\nentry @kernel({', '.join(self.parameters)}) {{\n"
        body = "\n".join(self.lines)
        path = folder / "kernel.tile"
        path.write_text(
            f"//! launch grid={self.blocks}\n{''.join(self.arguments)}{head}{body}\nreturn\n}}\n}}\n"
        )
        return path
