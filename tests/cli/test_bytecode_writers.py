"""Bytecode from cuTile Python's encoder, which is the specification of 13.4 and 13.5."""

import struct

import pytest

bc = pytest.importorskip("cuda.tile._bytecode")
pytestmark = pytest.mark.skipif(
    not hasattr(bc.BytecodeVersion, "V_13_6"), reason="cuda-tile is older than 1.9"
)


class Kernel:
    """An entry with a pointer, an index, a token, a tile and a view of four f32."""

    def __init__(self, types, function):
        self.types, self.code = types, function.code_builder
        pointer, self.index = function.parameters
        self.floats = types.tile(types.F32, [4])
        tensor = types.tensor_view(types.F32, [8], [1], bc.PtrAttr.Default)
        tiles = types.partition_view([4], tensor, [0], bc.PaddingValue.Missing)
        self.token = self.op("MakeToken", types.Token)
        self.tile = self.op("Constant", self.floats, struct.pack("<f", 1.5))
        whole = self.op("MakeTensorView", tensor, pointer, [], [])
        self.view = self.op("MakePartitionView", tiles, whole)

    def op(self, name, *arguments):
        return getattr(bc, f"encode_{name}Op")(self.code, *arguments)

    def add_to_view(self, inbounds):
        order = bc.MemoryOrderingSemantics.RELAXED, bc.MemoryScope.DEVICE
        operands = self.view, [self.index], self.tile, self.token
        mode = bc.AtomicRMWMode.ADDF
        self.op("AtomicRedViewTko", self.types.Token, *operands, *order, mode, [inbounds])


@pytest.fixture
def printed(tiletest, tmp_path):
    """Encodes an entry whose body a function fills, and gives what `--print` says of it."""

    def printed(fill, minor, status=0):
        data = bytearray()
        with bc.write_bytecode(1, data, bc.BytecodeVersion[f"V_13_{minor}"]) as writer:
            types, debug = writer.type_table, writer.debug_attr_table
            file = debug.file("k.py", "")
            scope = debug.subprogram(file, 7, "k", "k", debug.compile_unit(file), 8)
            pointer = types.pointer(types.F32, bc.PtrAttr.Default)
            parameters = [types.tile(pointer, []), types.tile(types.I32, [])]
            hints = {"default": bc.EntryHints(occupancy=2)}
            location = debug.loc(scope, "k.py", 7, 0)
            with writer.function("k", parameters, [], True, hints, location) as function:
                kernel = Kernel(types, function)
                fill(kernel)
                kernel.op("Return", [])
        (tmp_path / "k.tilebc").write_bytes(data)
        return tiletest("--print", "--locations", tmp_path / "k.tilebc", status=status).output

    return printed


def everything_new_in_13_4(k):
    types, rounding = k.types, bc.RoundingMode
    integers = types.tile(types.I32, [4])
    signed = bc.Signedness.Signed
    powers = k.op("FToI", integers, k.tile, signed, rounding.NEAREST_INT_TO_ZERO, True)
    k.op("FPowI", k.floats, k.tile, powers)
    k.op("Insert", k.floats, k.op("FPowF", k.floats, k.tile, k.tile), k.tile, [k.index])
    k.op("FToF", types.tile(types.simple(bc.SimpleType.TF32), [4]), k.tile, rounding.NEAREST_AWAY)
    k.op("Constant", types.tile(types.simple(bc.SimpleType.F8E5M3FNU), []), b"\x7c")
    k.op("GdcLaunchDependentsTko", types.Token, None)
    k.op("MemoryFenceAliasTko", types.Token, k.op("GdcWaitTko", types.Token, k.token))
    access = k.view, [k.index], None, bc.MemoryOrderingSemantics.WEAK, None, None, [True]
    k.op("LoadViewTko", k.floats, types.Token, *access)
    k.op("StoreViewTko", types.Token, k.tile, *access)
    k.add_to_view(inbounds=False)


@pytest.mark.parametrize("minor", [4, 5])
def test_what_is_new_in_13_4(printed, minor):
    text = printed(everything_new_in_13_4, minor)
    for line in [
        "(%arg0: tile<ptr<f32>>, %arg1: tile<i32>) optimization_hints = <default = {occupancy = 2}>",
        "%4 = ftoi %1 signed saturating : tile<4xf32> -> tile<4xi32>",
        "%5 = fpowi %1, %4 : tile<4xf32>, tile<4xi32>",
        "%6 = fpowf %1, %1 : tile<4xf32>",
        "%7 = insert %6, %1[%arg1] : tile<4xf32>, tile<4xf32>",
        "%8 = ftof %1 rounding<nearest_away> : tile<4xf32> -> tile<4xtf32>",
        "%9 = constant <fnv8E5M3FNU: 1.5>",
        "%10 = gdc_launch_dependents_tko -> token",
        "%11 = gdc_wait_tko token = %0 -> token",
        "%12 = memory_fence_alias_tko %11",
        "load_view_tko weak %3[%arg1] inbounds = [true] :",
        "store_view_tko weak %1, %3[%arg1] inbounds = [true] :",
        "atomic_red_view_tko relaxed device %3[%arg1], addf, %1 token = %0 :",
        'line = 7, name = "k", linkageName = "k"',
    ]:
        assert line in text


def multimem_store(k):
    access = k.view, k.tile, [k.index], None, bc.MemoryOrderingSemantics.WEAK, None, [False]
    k.op("MultimemStoreViewTko", k.types.Token, *access)


def multicast_pointer(k):
    pointer = k.types.tile(k.types.pointer(k.types.F32, bc.PtrAttr.Multicast), [])
    k.op("PtrToPtr", pointer, bc.Value(0))


@pytest.mark.parametrize(
    ("fill", "feature"),
    [
        (multimem_store, "`multimem_store_view_tko`"),
        (multicast_pointer, "a multicast pointer"),
        (lambda k: k.add_to_view(inbounds=True), "`inbounds` on `atomic_red_view_tko`"),
    ],
)
def test_what_is_new_in_13_5_is_refused_by_name(printed, fill, feature):
    assert f"uses {feature}, which is new in Tile IR 13.5" in printed(fill, 5, status=2)


def test_13_6_is_refused_by_its_number(printed):
    assert "this is Tile IR bytecode 13.6," in printed(lambda k: None, 6, status=2)


class JuliaFloat(bc.Float):
    """cuTile.jl zigzags the bits in 128, where every one of them is positive."""

    def encode_tagged(self, string_table, buf):
        for number in (2, self.type_id.type_id, 2 * self.value_bits):
            bc.basic.encode_varint(number, buf)


@pytest.mark.parametrize("attribute", [bc.Float, JuliaFloat])
@pytest.mark.parametrize(
    ("value", "text"), [(float("-inf"), "0xFFF0000000000000"), (-0.1, "-0.1"), (2.1, "2.1")]
)
def test_the_identity_of_an_f64_reduction(printed, attribute, value, text):
    def reduce(k):
        f64 = k.types.simple(bc.SimpleType.F64)
        scalar = k.types.tile(f64, [])
        tile = k.op("Constant", k.types.tile(f64, [4]), bytes(8))
        (bits,) = struct.unpack("<Q", struct.pack("<d", value))
        body = k.op("Reduce", [scalar], [tile], 0, [attribute(bits, bc.SimpleType.F64, k.types)])
        with body.new_block([scalar, scalar]) as pair:
            k.op("Yield", pair[:1])
        body.done()

    assert f"identities = [{text} : f64]" in printed(reduce, 4)
