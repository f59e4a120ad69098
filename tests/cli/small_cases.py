"""Tiny cases that pass, fail or are wrong in known ways, for the tests of the command."""

# Each block halves one element.
HALVE = """\
cuda_tile.module @kernels {
  entry @halve(%x: tile<ptr<f32>>, %out: tile<ptr<f32>>) {
    %i, %j, %k = get_tile_block_id : tile<i32>
    %from = offset %x, %i : tile<ptr<f32>>, tile<i32> -> tile<ptr<f32>>
    %a, %t = load_ptr_tko weak %from : tile<ptr<f32>> -> tile<f32>, token
    %half = constant <f32: 0.5> : tile<f32>
    %b = mulf %a, %half : tile<f32>
    %to = offset %out, %i : tile<ptr<f32>>, tile<i32> -> tile<ptr<f32>>
    %u = store_ptr_tko weak %to, %b : tile<ptr<f32>>, tile<f32> -> token
    return
  }
}
"""


def launch(x="[2, 4, 6]", expect="out = [1, 2, 3]", grid=3, size=3):
    lines = [f"launch grid={grid}", f"arg x = {x}", f"arg out = zeros[{size}]"]
    return "".join(f"//! {line}\n" for line in lines + [f"expect {expect}"] * bool(expect))


PASSING = launch() + HALVE
FAILING = launch(expect="out = [1, 2, 4]") + HALVE
INVALID = launch() + HALVE.replace("mulf", "mul")
STRAYING = launch(grid=4, expect=None) + HALVE
SUBNORMAL = launch(x="[2, 0x1p-126, 6]", expect=None) + HALVE

# A masked load with no padding: a warning, or under --strict an error.
WARNING = launch(expect=None) + HALVE.replace(
    "    %a, %t = load_ptr_tko weak %from : tile<ptr<f32>>",
    "    %no = constant <i1: false> : tile<i1>\n"
    "    %a, %t = load_ptr_tko weak %from, %no : tile<ptr<f32>>, tile<i1>",
)

# Counts for ever, so only a timeout or a signal ends it.
ENDLESS = """\
//! launch grid=1
cuda_tile.module @kernels {
  entry @count() {
    %one = constant <i64: 1> : tile<i64>
    loop iter_values(%n = %one) : tile<i64> {
      %next = addi %n, %one : tile<i64>
      continue %next : tile<i64>
    }
    return
  }
}
"""


def printing(escaped):
    statement = f'    %p = print_tko "{escaped}" -> token\n    return'
    return launch() + HALVE.replace("    return", statement)


def write(folder, files):
    """Writes each text to its name in the folder, and returns the first path."""
    paths = [folder / name for name in files]
    for path, text in zip(paths, files.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return paths[0]
