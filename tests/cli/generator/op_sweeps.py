"""Kernels that put each exact op, in each of its types and modes, through awkward operands."""

import itertools

import numpy as np
from tile_builder import Kernel, Tile, names, tile_type, types

LANES = 1024
SIGNS = ["signed", "unsigned"]
MODES = ["nearest_even", "zero", "negative_inf", "positive_inf"]
PREDICATES = ["equal", "not_equal", "less_than", "less_than_or_equal"]
PREDICATES += ["greater_than", "greater_than_or_equal"]
INTEGERS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
# Exponent bits, fraction bits, and bits in all.
FLOATS = {
    "f16": (5, 10, 16),
    "bf16": (8, 7, 16),
    "f32": (8, 23, 32),
    "f64": (11, 52, 64),
    "tf32": (8, 10, 32),
    "f8E4M3FN": (4, 3, 8),
    "f8E5M2": (5, 2, 8),
    "f8E8M0FNU": (8, 0, 8),
    "fnv8E5M3FNU": (5, 3, 8),
    "f4E2M1FN": (2, 1, 4),
}


def awkward_bits(random, width, count):
    """Runs of ones and zeros, which make carries and ties, or else any bits."""
    ends = random.integers(0, width + 1, (3, count)).astype(np.uint64)
    runs = np.bitwise_xor.reduce((np.uint64(1) << ends) - np.uint64(1))
    anything = random.integers(0, 2**64, count, np.uint64)
    small = random.integers(-2, 3, count).astype(np.uint64)
    return np.choose(random.integers(0, 4, count), [runs, ~runs, anything, small]) & np.uint64(
        2**width - 1
    )


def awkward_floats(random, element, count):
    exponent_bits, fraction_bits, width = FLOATS[element]
    if width <= 8:
        return random.permutation(np.arange(count, dtype=np.uint64))
    top = 2**exponent_bits - 1
    ends = random.choice([0, 0, 1, 2, top - 2, top - 1, top], count)
    near_one = top // 2 + random.integers(-3, 4, count)
    narrower_ranges = top // 2 + random.integers(-min(top // 2, 152), min(top // 2, 130), count)
    choices = [ends, near_one, narrower_ranges, random.integers(0, top + 1, count)]
    exponents = np.choose(random.integers(0, 4, count), choices).astype(np.uint64)
    signs = random.integers(0, 2, count, np.uint64) << np.uint64(exponent_bits)
    bits = (signs | exponents) << np.uint64(fraction_bits) | awkward_bits(
        random, fraction_bits, count
    )
    return bits << np.uint64(width - 1 - exponent_bits - fraction_bits)


class Sweep(Kernel):
    def __init__(self, has_64_bits, blocks, seed):
        super().__init__(blocks)
        self.has_64_bits = has_64_bits  # f64, and 64-bit atomics
        self.random = np.random.default_rng(seed)

    def operand(self, element):
        count = self.blocks * LANES
        if element in INTEGERS:
            bits, width = awkward_bits(self.random, INTEGERS[element], count), INTEGERS[element]
        else:
            bits, width = awkward_floats(self.random, element, count), FLOATS[element][2]
        if width == 4:
            packed = self.input("i8", bits[: count // 2].astype(np.int8))
            return self.convert("unpack", packed, element, [LANES])
        stored = max(width, 8)
        tile = self.input(f"i{stored}", bits.astype(f"i{stored // 8}"))
        if element == "tf32":
            return self.convert(
                "unpack", self.convert("pack", tile, "i8", [4 * LANES]), element, [LANES]
            )
        return self.convert("trunci" if width == 1 else "bitcast", tile, element)

    def keep(self, label, tile):
        """Floats are kept as integers, so that a NaN's bits count."""
        if tile.element in ("tf32", "f4E2M1FN", "i4"):
            tile = self.reshape(tile, [tile.count])
            tile = self.convert(
                "pack", tile, "i8", [tile.count * (32 if tile.element == "tf32" else 4) // 8]
            )
        elif tile.element in FLOATS:
            tile = self.convert("bitcast", tile, f"i{FLOATS[tile.element][2]}")
        self.output(label, tile)

    def check(self, name, *operands, clauses=""):
        self.keep(f"{name} {clauses}", self.lanewise(name, *operands, clauses=clauses))


def float_arithmetic(k, element):
    a, b, c = (k.operand(element) for _ in range(3))
    for name in ["absf", "negf", "ceil", "floor"]:
        k.check(name, a)
    k.check("remf", a, b)
    cancelling = k.lanewise("negf", k.lanewise("mulf", a, b))
    for flush in ["", "flush_to_zero"] if element == "f32" else [""]:
        for name, nan in itertools.product(["minf", "maxf"], ["", "propagate_nan"]):
            k.check(name, a, b, clauses=f"{flush} {nan}")
        for mode in MODES:
            clauses = f"rounding<{mode}> {flush}"
            for name in ["addf", "subf", "mulf", "divf"]:
                k.check(name, a, b, clauses=clauses)
            k.check("sqrt", a, clauses=clauses)
            k.check("fma", a, b, c, clauses=clauses)
            k.check("fma", a, b, cancelling, clauses=clauses)
    if element == "f32":
        k.check("divf", a, b, clauses="rounding<approx>")
        k.check("divf", a, b, clauses="rounding<full>")
        k.check("sqrt", a, clauses="rounding<approx>")
    for predicate, order in itertools.product(PREDICATES, ["ordered", "unordered"]):
        k.keep(
            predicate + order,
            k.op(f"cmpf {predicate} {order} {a}, {b} : {a.type} ->", a.shape, "i1"),
        )


def integer_arithmetic(k, element):
    a, b = k.operand(element), k.operand(element)
    for name in ["absi", "negi"]:
        k.check(name, a)
    for name in ["addi", "subi", "muli", "mulhii", "andi", "ori", "xori"]:
        k.check(name, a, b)
    zero, one = (k.constant(value, a.shape, element) for value in (0, 1))
    divisor = k.select(k.compare("equal", b, zero), one, b)
    amount = k.lanewise("andi", b, k.constant(INTEGERS[element] - 1, a.shape, element))
    k.check("shli", a, amount)
    for sign in SIGNS:
        k.check("mini", a, b, clauses=sign)
        k.check("maxi", a, b, clauses=sign)
        k.check("shri", a, amount, clauses=sign)
        k.check("remi", a, divisor, clauses=sign)
        for mode in ["zero", "positive_inf"] + ["negative_inf"] * (sign == "signed"):
            k.check("divi", a, divisor, clauses=f"{sign} rounding<{mode}>")
        for predicate in PREDICATES:
            k.keep(predicate + sign, k.compare(predicate, a, b, sign))
        for other, width in {**INTEGERS, "i4": 4}.items():
            if width > INTEGERS[element]:
                k.keep(f"exti {other}", k.convert("exti", a, other, clauses=sign))
            elif width < INTEGERS[element]:
                narrow = k.convert("trunci", a, other)
                k.keep(f"trunci {other}", k.convert("exti", narrow, element, clauses=sign))


def conversion_modes(source, target):
    if target == "f8E8M0FNU":
        return ["zero", "positive_inf"]
    if FLOATS[target][2] <= 8:
        return ["nearest_even"]
    if (source, target) == ("f64", "f32"):
        return MODES
    return MODES[:2] + ["nearest_away"] * ((source, target) == ("f32", "tf32"))


def conversions(k, element, others):
    a = k.operand(element)
    for other in others:
        for mode in conversion_modes(element, other) if other != element else []:
            k.keep(f"to {other} {mode}", k.convert("ftof", a, other, clauses=f"rounding<{mode}>"))
    for other, sign in itertools.product(INTEGERS, SIGNS):
        k.keep(f"to {other} {sign}", k.convert("ftoi", a, other, clauses=f"{sign} saturating"))
        if element != "f8E8M0FNU":
            k.keep(
                f"from {other} {sign}", k.convert("itof", k.operand(other), element, clauses=sign)
            )


def matrices(k, *layouts):
    tiles = []
    for element, shape in layouts:
        whole = k.operand(element)
        part = k.convert(
            "extract", whole, shape=[int(np.prod(shape))], clauses=f"[{k.constant(0)}]"
        )
        tiles.append(k.reshape(part, shape))
    return tiles


def product(k, name, operands, clauses=""):
    result = k.fresh(*operands[2][1:])
    k.lines.append(
        f"{result} = {name} {', '.join(map(str, operands))} {clauses} : {types(operands)}"
    )
    k.keep(f"{name} {operands[0].element} {operands[-1].element}", result)


def products(k):
    pairs = [(factor, "f32") for factor in ["f16", "bf16", "tf32", "f32", "f8E4M3FN", "f8E5M2"]]
    pairs += [("f16", "f16"), ("f8E4M3FN", "f16")] + [("f64", "f64")] * k.has_64_bits
    for factor, total in pairs:
        product(
            k, "mmaf", matrices(k, (factor, [2, 16, 2]), (factor, [2, 2, 8]), (total, [2, 16, 8]))
        )
    for signs in itertools.product(SIGNS, SIGNS):
        operands = matrices(k, ("i8", [8, 32]), ("i8", [32, 16]), ("i32", [8, 16]))
        product(k, "mmai", operands, " ".join(signs))
    scalings = [("f8E4M3FN", "f8E8M0FNU", 2), ("f4E2M1FN", "f8E8M0FNU", 2)]
    scalings += [("f4E2M1FN", "f8E4M3FN", 4), ("f4E2M1FN", "fnv8E5M3FNU", 4)]
    for factor, scale, blocks in scalings:
        layouts = [(factor, [2, 4, 64]), (factor, [2, 64, 8]), ("f32", [2, 4, 8])]
        layouts += [(scale, [2, 4, blocks]), (scale, [2, blocks, 8])]
        product(k, "mmaf_scaled", matrices(k, *layouts))


def views(k, element):
    """Every kind of view overhangs its tensor, which has gaps between its rows."""
    (square,) = matrices(k, (element, [16, 32]))
    tensor = f"tensor_view<?x?x{element}, strides=[?,1]>"
    rows, columns, pitch, zero, one = (k.constant(number) for number in (13, 22, 26, 0, 1))

    def emit(text, shape=None):
        result = k.fresh(shape or (), element)
        k.lines.append(text.replace("@", result.name))
        return result

    def own_slice():
        base = k.parameter(f"tensor{len(k.parameters)}", element, f"zeros[{512 * k.blocks}]")
        start = k.lanewise("muli", k.block, k.constant(256 if element == "f4E2M1FN" else 512))
        return k.op(f"offset {base}, {start} : {base.type}, {start.type} ->", *base[1:])

    def view_of(base, kind, layout):
        sizes = f"shape = [{rows}, {columns}], strides = [{pitch}, 1] : tile<i32>"
        whole = emit(f"@ = make_tensor_view {base}, {sizes} -> {tensor}")
        layout = f"{kind}<{layout.replace('#', tensor)}>"
        return emit(f"@ = make_{kind} {whole} : {layout}"), layout

    def store(tile, view, layout, indices, index_types, order):
        access = f"{order} {tile}, {view}[{names(indices)}] : {tile.type}, {layout}, {index_types}"
        return emit(f"@ = store_view_tko {access} -> token")

    source = own_slice()
    filled = store(
        square,
        *view_of(source, "partition_view", "tile=(16x32), #"),
        [zero, zero],
        "tile<i32>",
        "weak",
    )
    picked = k.constant([12, 0, 13, 5], [4])
    paddings = itertools.cycle(
        ["zero"]
        if element in INTEGERS or FLOATS[element][2] <= 8
        else ["nan", "neg_inf", "neg_zero", "pos_inf"]
    )
    accesses = [
        ("partition_view", "tile=(8x16), @, #", [8, 16], [one, one], "weak"),
        ("partition_view", "tile=(16x8), @, #, dim_map=[1, 0]", [16, 8], [one, one], "weak"),
        ("strided_view", "tile=(8x8), traversal_strides=[7,18], @, #", [8, 8], [one, one], "weak"),
        (
            "gather_scatter_view",
            "tile=(4x16), @, #, sparse_dim=0",
            [4, 16],
            [picked, k.constant(8)],
            "weak",
        ),
        ("partition_view", "tile=(8x16), @, #", [8, 16], [one, one], "relaxed device"),
    ]
    for kind, layout, shape, indices, order in accesses:
        if order != "weak" and "64" in element and not k.has_64_bits:
            continue
        layout = layout.replace("@", f"padding_value = {next(paddings)}")
        view, spelled = view_of(source, kind, layout)
        index_types = types(indices if kind == "gather_scatter_view" else indices[:1])
        access = f"{order} {view}[{names(indices)}] token={filled} : {spelled}, {index_types}"
        tile = emit(f"@, @t = load_view_tko {access} -> {tile_type(shape, element)}, token", shape)
        k.keep(kind, tile)
        store(tile, *view_of(own_slice(), kind, layout), indices, index_types, order)
        extent = emit(f"@, @b = get_index_space_shape {view} : {spelled} -> tile<i32>")
        for name in (extent.name, f"{extent}b"):
            k.output("extent", Tile(name, (), "i32"))


def atomics(k, element):
    modes = (
        ["addf"] if element in FLOATS else ["and", "or", "xor", "add", "max", "min", "umax", "umin"]
    )
    a, b, mask = k.operand(element), k.operand(element), k.operand("i1")
    is_word = "32" in element or "64" in element
    for mode in modes + ["xchg", "cas"] * is_word:
        pointers, stored = k.output(mode, a)
        old = k.fresh(*a[1:])
        head = f"rmw_tko acq_rel device {pointers}, {mode}, {b}"
        if mode == "cas":
            head = f"cas_tko relaxed device {pointers}, {k.select(k.operand('i1'), a, b)}, {b}"
        signature = f"{types([pointers, a, mask])} -> {a.type}, token"
        k.lines.append(f"{old}, {old}t = atomic_{head}, {mask} token={stored} : {signature}")
        k.keep(f"before {mode}", k.select(mask, old, b))


def all_sweeps(has_64_bits, blocks=2, seed=0):
    """The kernels, by name."""
    floats = [element for element in FLOATS if has_64_bits or element != "f64"]
    recipes = {
        f"float_{e}": (float_arithmetic, e) for e in floats if e in ("f16", "bf16", "f32", "f64")
    }
    recipes |= {f"integer_{e}": (integer_arithmetic, e) for e in INTEGERS}
    recipes |= {f"convert_{e}": (conversions, e, floats) for e in floats}
    recipes |= {f"views_{e}": (views, e) for e in [*INTEGERS, *floats]}
    recipes |= {
        f"atomics_{e}": (atomics, e)
        for e in ["i32", "f16", "bf16", "f32"] + ["i64", "f64"] * has_64_bits
    }
    recipes["products"] = (products,)
    kernels = {}
    for name, (fill, *arguments) in recipes.items():
        kernels[name] = Sweep(has_64_bits, blocks, seed)
        fill(kernels[name], *arguments)
    return kernels
