"""Small kernels whose blocks depend on one another, or that talk to the host."""

SCALAR = "tile<ptr<i32>>"


def module(launch, parameters, body):
    head = "".join(f"//! {line}\n" for line in launch)
    return f"""{head}cuda_tile.module @m {{
  entry @kernel({", ".join(f"%{name}: {SCALAR}" for name in parameters)}) {{
    %block, %y, %z = get_tile_block_id : tile<i32>
    %zero = constant <i32: 0> : tile<i32>
    %one = constant <i32: 1> : tile<i32>
{body}
    return
  }}
}}
"""


def spread(name):
    return f"""
    %{name}_1 = reshape %{name} : {SCALAR} -> tile<1xptr<i32>>
    %{name}_n = broadcast %{name}_1 : tile<1xptr<i32>> -> tile<128xptr<i32>>
    %{name}_at = offset %{name}_n, %lane : tile<128xptr<i32>>, tile<128xi32> -> tile<128xptr<i32>>"""


LANES = "    %lane = iota : tile<128xi32>"

# Under a spin lock, each of 40 blocks adds its lane numbers to the same cells with plain accesses.
LOCK = module(
    [
        "launch grid=40",
        "arg lock = [0]",
        "arg sums = zeros[128]",
        f"expect sums = {[40 * lane for lane in range(128)]}",
    ],
    ["lock", "sums"],
    f"""{LANES}{spread("sums")}
    %held = loop : token {{
      %old, %tried = atomic_cas_tko acquire device %lock, %zero, %one : {SCALAR}, tile<i32> -> tile<i32>, token
      %free = cmpi equal %old, %zero, signed : tile<i32> -> tile<i1>
      if %free {{
        break %tried : token
      }}
      continue
    }}
    %before, %read = load_ptr_tko weak %sums_at token=%held : tile<128xptr<i32>> -> tile<128xi32>, token
    %after = addi %before, %lane : tile<128xi32>
    %written = store_ptr_tko weak %sums_at, %after token=%read : tile<128xptr<i32>>, tile<128xi32> -> token
    %released = store_ptr_tko release device %lock, %zero token=%written : {SCALAR}, tile<i32> -> token""",
)


def relay(order):
    """Block b waits until `turn` is b, appends its number to `digits`, and passes the turn on."""
    digits = "".join(str(block) for block in order)
    return module(
        [
            f"launch grid={len(order)}",
            f"arg turn = [{order[0]}]",
            "arg digits = [0]",
            f"expect digits = [{int(digits)}]",
        ],
        ["turn", "digits"],
        f"""    %mine = loop : token {{
      %now, %seen = load_ptr_tko acquire device %turn : {SCALAR} -> tile<i32>, token
      %ready = cmpi equal %now, %block, signed : tile<i32> -> tile<i1>
      if %ready {{
        break %seen : token
      }}
      continue
    }}
    %ten = constant <i32: 10> : tile<i32>
    %before, %read = load_ptr_tko weak %digits token=%mine : {SCALAR} -> tile<i32>, token
    %shifted = muli %before, %ten : tile<i32>
    %after = addi %shifted, %block : tile<i32>
    %written = store_ptr_tko weak %digits, %after token=%read : {SCALAR}, tile<i32> -> token
    %way = constant <i32: {order[1] - order[0]}> : tile<i32>
    %next = addi %block, %way : tile<i32>
    %passed = store_ptr_tko release device %turn, %next token=%written : {SCALAR}, tile<i32> -> token""",
    )


# Only block 1 writes, since the others return early.
TALKER = module(
    ["launch grid=3", "arg out = [0]"],
    ["out"],
    f"""    %halves = constant <f16: [[0.5, -1.5], [2.0, 1024.0]]> : tile<2x2xf16>
    %wide = constant <i64: [-1, 4294967296]> : tile<2xi64>
    for %i in (%zero to %block, step %one) : tile<i32> {{
      %said = print_tko "block %d, turn %d: %f %d\\n", %block, %i, %halves, %wide : tile<i32>, tile<i32>, tile<2x2xf16>, tile<2xi64> -> token
    }}
    %other = cmpi not_equal %block, %one, signed : tile<i32> -> tile<i1>
    if %other {{
      return
    }}
    %written = store_ptr_tko weak %out, %block : {SCALAR}, tile<i32> -> token""",
)

ASSERTING = module(
    ["launch grid=1", "arg x = iota[128]", "expect error assert"],
    ["x"],
    f"""{LANES}
    %bad = constant <i32: 77> : tile<128xi32>
    %fine = cmpi not_equal %lane, %bad, signed : tile<128xi32> -> tile<128xi1>
    assert %fine, "lane 77 \\" */ is here" : tile<128xi1>""",
)

STRAYING = module(
    ["launch grid=1", "arg x = iota[127]", "expect error out-of-bounds"],
    ["x"],
    f"""{LANES}{spread("x")}
    %written = store_ptr_tko weak %x_at, %lane : tile<128xptr<i32>>, tile<128xi32> -> token""",
)

# The lanes change threads between the load and the store.
TRANSPOSE = module(
    ["launch grid=1", "arg x = iota[128]", "arg out = zeros[128]"],
    ["x", "out"],
    f"""{LANES}{spread("x")}{spread("out")}
    %flat, %read = load_ptr_tko weak %x_at : tile<128xptr<i32>> -> tile<128xi32>, token
    %rows = reshape %flat : tile<128xi32> -> tile<8x16xi32>
    %columns = permute %rows [1, 0] : tile<8x16xi32> -> tile<16x8xi32>
    %result = reshape %columns : tile<16x8xi32> -> tile<128xi32>
    %written = store_ptr_tko weak %out_at, %result : tile<128xptr<i32>>, tile<128xi32> -> token""",
)

NEEDS_F64 = module(
    ["launch grid=1", "arg x = [0]"],
    ["x"],
    "    %wide = itof %one signed : tile<i32> -> tile<f64>",
)

NEEDS_WIDE_ATOMICS = module(
    ["launch grid=1", "arg x = [0, 0]"],
    ["x"],
    f"""    %wide = ptr_to_ptr %x : {SCALAR} -> tile<ptr<i64>>
    %step = constant <i64: 1> : tile<i64>
    %old, %added = atomic_rmw_tko relaxed device %wide, add, %step : tile<ptr<i64>>, tile<i64> -> tile<i64>, token""",
)


def line_of(text, word):
    return next(number for number, line in enumerate(text.splitlines(), 1) if word in line)
