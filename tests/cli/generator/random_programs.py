"""Seeded integer kernels that strain the placing of tiles and barriers.

Lanes move between threads, tiles of several element sizes share memory, and control flow nests.
Bodies of reductions are not associative, so any other order shows.
"""

import random

import numpy as np
from tile_builder import Kernel, names, types

WIDTHS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64}


class Program(Kernel):
    def __init__(self, seed, largest):
        super().__init__(blocks=3)
        self.random = random.Random(seed)
        self.largest = largest
        self.depth = self.bodies = 0
        numbers = np.random.default_rng(seed).integers(-(2**31), 2**31, 3 * largest, np.int32)
        self.live = [self.input("i32", numbers), self.block]
        self.grow(14)
        for tile in self.live[-6:]:
            self.output("out", tile)

    def pick(self):
        return self.random.choice(self.live if self.random.random() < 0.5 else self.live[-3:])

    def power_of_two(self, limit):
        return 2 ** self.random.randrange(limit.bit_length())

    def matrix(self, tile):
        rows = self.power_of_two(tile.count)
        return self.reshape(tile, [rows, tile.count // rows])

    def index(self, limit):
        scalar = self.block if self.random.random() < 0.5 else self.fitted(self.pick(), (), "i32")
        return self.lanewise("andi", scalar, self.constant(limit - 1))

    def fitted(self, tile, shape, element):
        count = int(np.prod(shape))
        if tile.count > count:
            where = self.lanewise("andi", self.block, self.constant(tile.count // count - 1))
            flat = self.reshape(tile, [tile.count])
            tile = self.convert("extract", flat, shape=[count], clauses=f"[{where}]")
        elif tile.count < count:
            row = self.reshape(tile, [1, tile.count])
            tile = self.convert("broadcast", row, shape=[count // tile.count, tile.count])
        if WIDTHS[element] > WIDTHS[tile.element]:
            tile = self.convert("exti", tile, element, clauses="signed")
        elif element != tile.element:
            tile = self.convert("trunci", tile, element)
        return self.reshape(tile, shape)

    def like(self, tile):
        return self.fitted(self.pick(), *tile[1:])

    def condition(self):
        return self.compare("equal", self.index(2), self.constant(0))

    def grow(self, count):
        moves = [
            self.mix,
            self.mix,
            self.resize,
            self.transpose,
            self.join,
            self.insert,
            self.table,
        ]
        if self.depth < 3:
            moves += [self.combine, self.branch]
        if not self.bodies:
            moves += [self.product, self.through_memory]
            moves += [self.counted_loop, self.open_loop] * (self.depth < 2)
        for _ in range(count):
            self.live += self.random.choice(moves)(self.pick())

    def nested(self, arguments, results, leave):
        """Fills a region, and gives `leave` tiles like `results`."""
        outer = self.live
        self.live, self.depth = outer + list(arguments), self.depth + 1
        self.grow(self.random.randrange(4))
        leave([self.like(tile) for tile in results])
        self.live, self.depth = outer, self.depth - 1

    def mix(self, tile):
        return [self.lanewise(self.random.choice(["addi", "subi", "xori"]), tile, self.like(tile))]

    def resize(self, tile):
        shape = [self.power_of_two(8 if self.bodies else self.largest)]
        tile = self.fitted(tile, shape, self.random.choice(list(WIDTHS)))
        lanes = self.fitted(self.op("iota :", shape, "i32"), shape, tile.element)
        return [self.lanewise("addi", tile, lanes)]

    def table(self, tile):
        return [self.constant([self.random.randrange(100) for _ in range(4)], [4], tile.element)]

    def transpose(self, tile):
        tile = self.matrix(tile)
        return [self.convert("permute", tile, shape=tile.shape[::-1], clauses="[1, 0]")]

    def join(self, tile):
        if tile.count >= self.largest:
            return []
        tile, dim = self.matrix(tile), self.random.randrange(2)
        shape = [size * (2 if axis == dim else 1) for axis, size in enumerate(tile.shape)]
        text = f"cat {tile}, {self.like(tile)} dim = {dim} : {tile.type}, {tile.type} ->"
        return [self.op(text, shape, tile.element)]

    def insert(self, tile):
        tile = self.matrix(tile)
        part = self.fitted(
            self.pick(), [self.power_of_two(size) for size in tile.shape], tile.element
        )
        where = [self.index(size // own) for size, own in zip(tile.shape, part.shape, strict=True)]
        return [self.op(f"insert {part}, {tile}[{names(where)}] : {part.type},", *tile[1:])]

    def product(self, tile):
        m, n, k = (self.power_of_two(16) for _ in range(3))
        a, b = self.fitted(tile, [m, k], "i8"), self.fitted(self.pick(), [k, n], "i8")
        total = self.fitted(self.pick(), [m, n], "i32")
        return [self.op(f"mmai {a}, {b}, {total} signed unsigned : {types([a, b])},", *total[1:])]

    def through_memory(self, tile):
        pointers, stored = self.output("kept", tile)
        square = self.matrix(pointers)
        crossed = self.convert("permute", square, shape=square.shape[::-1], clauses="[1, 0]")
        return [self.load(crossed, tile.element, after=stored)]

    def combine(self, tile):
        if self.bodies:
            tile = self.fitted(tile, [4], tile.element)
        tile, dim = self.matrix(tile), self.random.randrange(2)
        operands = [tile, self.fitted(self.pick(), tile.shape, "i16")][: self.random.randint(1, 2)]
        is_scan = self.random.random() < 0.4
        shape = tile.shape if is_scan else [tile.shape[1 - dim]]
        results = [self.fresh(shape, operand.element) for operand in operands]
        arguments = [self.fresh((), operand.element) for operand in operands for _ in range(2)]
        reverse = f"reverse={self.random.choice(['true', 'false'])}" if is_scan else ""
        identities = ", ".join(f"0 : {operand.element}" for operand in operands)
        head = f"{names(results)} = {'scan' if is_scan else 'reduce'} {names(operands)} dim={dim} "
        head += f"{reverse} identities=[{identities}] : {types(operands)} -> {types(results)} "
        head += "(" + ", ".join(f"{argument}: {argument.type}" for argument in arguments) + ")"

        def leave(extras):
            steps = zip(arguments[::2], arguments[1::2], extras, strict=True)
            self.leave(
                "yield",
                [self.lanewise("subi", self.lanewise("xori", a, c), b) for a, b, c in steps],
            )

        outer = self.live
        self.live, self.bodies = [tile for tile in outer if tile.count <= 8], self.bodies + 1
        with self.region(head):
            self.nested(arguments, arguments[::2], leave)
        self.live, self.bodies = outer, self.bodies - 1
        return results

    def branch(self, tile):
        results = [self.fresh(*like[1:]) for like in (tile, self.pick())]
        with self.region(f"{names(results)} = if {self.condition()} -> ({types(results)})"):
            self.nested([], results, lambda tiles: self.leave("yield", tiles))
            self.lines.append("} else {")
            self.nested([], results, lambda tiles: self.leave("yield", tiles))
        return results

    def carried(self, tile):
        starts = [tile, self.like(tile), self.pick()]
        values, results = ([self.fresh(*start[1:]) for start in starts] for _ in range(2))
        pairs = ", ".join(f"{value} = {start}" for value, start in zip(values, starts, strict=True))
        return values, results, pairs

    def counted_loop(self, tile):
        values, results, pairs = self.carried(tile)
        counter = self.fresh((), "i32")
        bounds = f"({self.constant(0)} to {self.index(4)}, step {self.constant(1)}) : tile<i32>"
        head = f"{names(results)} = for {counter} in {bounds} iter_values({pairs}) -> ({types(values)})"
        with self.region(head):
            with self.region(f"if {self.compare('equal', counter, self.block)}"):
                self.leave("continue", [values[1], values[0], values[2]])
            self.nested([counter, *values], values, lambda tiles: self.leave("continue", tiles))
        return results

    def open_loop(self, tile):
        values, results, pairs = self.carried(tile)
        counter, limit = self.fresh((), "i32"), self.index(4)
        head = f"{names(results)} = loop iter_values({counter} = {self.constant(0)}, {pairs}) : "
        head += f"{types([counter, *values])} -> {types(results)}"

        def leave(tiles):
            with self.region(f"if {self.compare('equal', counter, limit)}"):
                self.nested([], values, lambda tiles: self.leave("break", tiles))
            self.leave("continue", [self.lanewise("addi", counter, self.constant(1)), *tiles])

        with self.region(head):
            self.nested([counter, *values], values, leave)
        return results
