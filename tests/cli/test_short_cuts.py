"""Each short cut gives the bits and findings of the scalar path, which takes none."""

import pytest


def view(name, element, rows, columns, tile, index, more=""):
    """The ops that make a view of a matrix, its tile at `index`, and the type to access it by."""
    tensor = f"tensor_view<{rows}x{columns}x{element}, strides=[{columns},1]>"
    parts = f"partition_view<tile=({tile}), {more}{tensor}>"
    made = f"""
    %{name}_all = make_tensor_view %{name}, shape = [{rows}, {columns}], strides = [{columns}, 1] : {tensor}
    %{name}_tiles = make_partition_view %{name}_all : {parts}"""
    return made, f"%{name}_tiles[{index}]", f"{parts}, tile<i32>"


def load(name, element, rows, columns, tile, index, more=""):
    made, place, types = view(name, element, rows, columns, tile, index, more)
    return f"""{made}
    %{name}_tile, %{name}_read = load_view_tko weak {place} : {types} -> tile<{tile}x{element}>, token"""


def store(value, element, rows, columns, tile, index):
    made, place, types = view("out", element, rows, columns, tile, index)
    return f"""{made}
    %stored = store_view_tko weak {value}, {place} : tile<{tile}x{element}>, {types} -> token"""


def case(grid, arguments, body):
    lines = "".join(f"//! arg {name} = {value}\n" for name, (_, value) in arguments.items())
    parameters = ", ".join(f"%{name}: tile<ptr<{kind}>>" for name, (kind, _) in arguments.items())
    return f"""//! launch grid={grid}\n{lines}cuda_tile.module @kernels {{
  entry @k({parameters}) {{
    %i, %j, %zero = get_tile_block_id : tile<i32>{body}
    return
  }}
}}
"""


@pytest.fixture(scope="session")
def paths(tiletest):
    return [
        f"--vector-path={path}"
        for path in ("avx2", "avx512", "neon")
        if tiletest("--version", "--vector-path", path, status=None).returncode == 0
    ]


@pytest.fixture
def agrees(launches, paths, tmp_path):
    def check(text, *options, status=0):
        def outcome(*words):
            (launch,) = launches(tmp_path / "a.tile", "--hash", *options, *words, status=status)
            return launch["hash"], launch["findings"]

        (tmp_path / "a.tile").write_text(text)
        expected = outcome("--vector-path=scalar", "-j1")
        for path in paths:
            assert [outcome(path, f"-j{n}") for n in (1, 3)] == [expected] * 2, path
        return expected[1]

    return check


WINDOWS = """
    %c1 = constant <i32: 1> : tile<i32>
    %c4 = constant <i32: 4> : tile<i32>
    %group = divi %i, %c4 signed : tile<i32>
    %count = constant <i32: COUNT> : tile<i32>
    %none = constant <i32: 0> : tile<16x16xi32>
    %sum = for %k in (%zero to %count, step %c1) : tile<i32> iter_values(%so_far = %none) -> (tile<16x16xi32>) {
      LOAD
      %twice = addi %so_far, %so_far : tile<16x16xi32>
      %more = addi %twice, %x_tile : tile<16x16xi32>
      continue %more : tile<16x16xi32>
    }"""


@pytest.mark.parametrize("limit", [[], ["--max-memory=400K"]], ids=["room", "no room"])
@pytest.mark.parametrize("count", [2, 31])
@pytest.mark.parametrize("index", ["%group, %k", "%zero, %k"], ids=["moving on", "staying"])
@pytest.mark.parametrize("columns", [496, 490], ids=["whole", "an edge"])
def test_tiles_that_are_loaded_again(agrees, limit, count, index, columns):
    loads = load("x", "i32", 128, columns, "16x16", index, "padding_value = zero, ")
    body = WINDOWS.replace("COUNT", str(count)).replace("LOAD", loads)
    arguments = {"x": ("i32", f"random[128,{columns}]"), "out": ("i32", "zeros[512,16]")}
    agrees(case(32, arguments, body + store("%sum", "i32", 512, 16, "16x16", "%i, %zero")), *limit)


@pytest.mark.parametrize("tile", ["16x16", "16x32"], ids=["gathered", "in one piece"])
def test_a_loaded_tile_outlives_a_store_over_it(agrees, tile):
    body = load("x", "i32", 16, 32, tile, "%zero, %zero")
    _, place, types = view("x", "i32", 16, 32, tile, "%zero, %zero")
    body += f"""
    %square = muli %x_tile, %x_tile : tile<{tile}xi32>
    %over = store_view_tko weak %square, {place} token = %x_read : tile<{tile}xi32>, {types} -> token"""
    body += store("%x_tile", "i32", 64, 32, tile, "%i, %zero")
    agrees(case(4, {"x": ("i32", "random[16,32]"), "out": ("i32", "zeros[64,32]")}, body))


def test_a_large_output_that_every_block_writes_a_part_of_twice(agrees):
    body = load("x", "i64", 64, 1024, "1x1024", "%i, %zero")
    body += "\n%c5 = constant <i32: 5> : tile<i32>\n%row = remi %i, %c5 signed : tile<i32>"
    body += store("%x_tile", "i64", 1024, 1024, "1x1024", "%row, %zero")
    agrees(case(64, {"x": ("i64", "random[64,1024]"), "out": ("i64", "zeros[1024,1024]")}, body))


def test_blocks_that_store_more_than_a_log_holds(agrees):
    body = load("x", "i64", 6, 8192, "1x8192", "%i, %zero")
    body += """
    %c1 = constant <i32: 1> : tile<i32>
    %end = constant <i32: 64> : tile<i32>
    for %row in (%i to %end, step %c1) : tile<i32> {"""
    body += store("%x_tile", "i64", 64, 8192, "1x8192", "%row, %zero") + "\ncontinue\n}"
    agrees(case(6, {"x": ("i64", "random[6,8192]"), "out": ("i64", "zeros[64,8192]")}, body))


@pytest.mark.parametrize("rows", [1, 97, 300, 511])
def test_no_block_after_a_fault_writes(agrees, rows):
    body = "\n%c = constant <f32: 1.0> : tile<1x64xf32>"
    body += store("%c", "f32", 512, 64, "1x64", "%i, %zero")
    body += load("x", "f32", rows, 64, "1x64", "%i, %zero")
    body += "\n%again = store_view_tko weak %x_tile, {1} token = %stored : tile<1x64xf32>, {2} -> token".format(
        *view("out", "f32", 512, 64, "1x64", "%i, %zero")
    )
    arguments = {"x": ("f32", f"random[{rows},64]"), "out": ("f32", "zeros[512,64]")}
    assert agrees(case(512, arguments, body), status=1)[0]["kind"] == "out-of-bounds"


@pytest.mark.parametrize("blocks", [200, 203], ids=["clean", "a fault"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("mode", "element"),
    [("addf", "f32"), ("addf", "f16"), ("add", "i32"), ("add", "i64"), ("xchg", "i32")],
)
def test_atomics_keep_the_order_of_blocks(agrees, mode, element, masked, blocks):
    body = load("x", element, 200, 32, "1x32", "%i, %zero")
    body += load("bins", "i32", 200, 32, "1x32", "%i, %zero")
    mask, mask_type = (", %low", ", tile<1x32xi1>") if masked else ("", "")
    pointers, values = f"tile<1x32xptr<{element}>>", f"tile<1x32x{element}>"
    body += f"""
    %c5 = constant <i32: 5> : tile<1x32xi32>
    %low = cmpi less_than %bins_tile, %c5, signed : tile<1x32xi32> -> tile<1x32xi1>
    %one = reshape %out : tile<ptr<{element}>> -> tile<1x1xptr<{element}>>
    %all = broadcast %one : tile<1x1xptr<{element}>> -> {pointers}
    %at = offset %all, %bins_tile : {pointers}, tile<1x32xi32> -> {pointers}
    %old, %done = atomic_rmw_tko relaxed device %at, {mode}, %x_tile{mask} : {pointers}, {values}{mask_type} -> {values}, token"""
    arguments = {
        "x": (element, "random[200,32]"),
        "bins": ("i32", "random(0,8)[200,32]"),
        "out": (element, "zeros[8]"),
    }
    agrees(case(blocks, arguments, body), status=int(blocks > 200))


@pytest.mark.parametrize("op", ["addf", "subf", "mulf", "divf"])
@pytest.mark.parametrize("operands", ["%x_tile, %wide", "%wide, %x_tile"])
@pytest.mark.parametrize("source", ["8x1", "1x1", "1x32"])
def test_arithmetic_with_a_broadcast(agrees, op, operands, source):
    # The last block has bad lanes in each operand.
    body = load("x", "f32", 62, 32, "8x32", "%i, %zero")
    body += load("y", "f32", 59, 32, source, "%i, %zero")
    body += f"""
    %wide = broadcast %y_tile : tile<{source}xf32> -> tile<8x32xf32>
    %z = {op} {operands} : tile<8x32xf32>"""
    arguments = {"x": ("f32", "edges[62,32]"), "y": ("f32", "edges[59,32]")}
    body += store("%z", "f32", 64, 32, "8x32", "%i, %zero")
    assert agrees(case(8, {**arguments, "out": ("f32", "zeros[64,32]")}, body))


@pytest.mark.parametrize("op", ["maxf %a, %b", "minf %a, %b", "maxf %a, %b propagate_nan"])
@pytest.mark.parametrize("values", ["random", "random(-2,-1)", "edges"])
@pytest.mark.parametrize(("rows", "columns"), [(1, 256), (4, 16), (8, 8), (32, 64)])
def test_extrema_of_rows(agrees, op, values, rows, columns):
    body = load("x", "f32", 256, columns, f"{rows}x{columns}", "%i, %zero")
    body += f"""
    %r = reduce %x_tile dim = 1 identities = [0.0 : f32] : tile<{rows}x{columns}xf32> -> tile<{rows}xf32> (%a: tile<f32>, %b: tile<f32>) {{
      %c = {op} : tile<f32>
      yield %c : tile<f32>
    }}
    %column = reshape %r : tile<{rows}xf32> -> tile<{rows}x1xf32>"""
    body += store("%column", "f32", 256, 1, f"{rows}x1", "%i, %zero")
    arguments = {"x": ("f32", f"{values}[256,{columns}]"), "out": ("f32", "zeros[256]")}
    agrees(case(256 // rows, arguments, body))


@pytest.mark.parametrize("arch", [[], ["--arch=a100"], ["--arch=h100"], ["--arch=b200"]], ids=str)
@pytest.mark.parametrize(
    ("element", "values", "result", "start"),
    [
        ("f16", "random", "f32", "edges"),
        ("f16", "random(1.99,2)", "f32", "random(3.9,4)"),
        ("f16", "random(-1e-4,1e-4)", "f16", "random(-1e-6,1e-6)"),
        ("f16", "random(-200,200)", "f16", "edges"),
        ("f16", "edges", "f32", "random"),
        ("f16", "zeros", "f32", "random(-1e-35,1e-35)"),
        ("bf16", "random(-2e15,2e15)", "f32", "random(3.4e38,3.402823e38)"),
        ("bf16", "random(1e-15,4e-15)", "f32", "random(-1e-29,0)"),
        ("bf16", "random(-1e-20,1e-20)", "f32", "zeros"),
        ("tf32", "random", "f32", "zeros"),
        ("f8E4M3FN", "random(-9,9)", "f32", "random"),
    ],
)
def test_matrix_products(agrees, arch, element, values, result, start):
    body = load("a", element, 16, 64, "16x64", "%zero, %zero")
    body += load("b", element, 64, 64, "64x64", "%zero, %zero")
    body += load("c", result, 16, 64, "16x64", "%zero, %zero")
    body += f"\n%d = mmaf %a_tile, %b_tile, %c_tile : tile<16x64x{element}>, tile<64x64x{element}>, tile<16x64x{result}>"
    arguments = {
        "a": (element, f"{values}[16,64]"),
        "b": (element, f"{values}[64,64]"),
        "c": (result, f"{start}[16,64]"),
        "out": (result, "zeros[16,64]"),
    }
    body += store("%d", result, 16, 64, "16x64", "%zero, %zero")
    agrees(case(1, arguments, body), *arch)
