"""--coverage."""

import re
import shutil
import subprocess

import pytest
from small_cases import STRAYING, write

# Blocks below `limit` copy their tile of four, twice over.
KERNEL = """\
cuda_tile.module @kernels {
  entry @copy(%x: tile<ptr<f32>>, %out: tile<ptr<f32>>, %n: tile<i32>, %limit: tile<i32>) {
    %i, %j, %k = get_tile_block_id : tile<i32>
    %zero = constant <i32: 0> : tile<i32>
    %one = constant <i32: 1> : tile<i32>
    %two = constant <i32: 2> : tile<i32>
    %whole = make_tensor_view %x, shape = [%n], strides = [1]
      : tile<i32> -> tensor_view<?xf32, strides=[1]>
    %tiles = make_partition_view %whole
      : partition_view<tile=(4), padding_value = zero, tensor_view<?xf32, strides=[1]>>
    %wanted = cmpi less_than %i, %limit, signed : tile<i32> -> tile<i1>
    if %wanted {
      for %round in (%zero to %two, step %one) : tile<i32> {
        %a, %t = load_view_tko weak %tiles[%i]
          : partition_view<tile=(4), padding_value = zero, tensor_view<?xf32, strides=[1]>>,
            tile<i32> -> tile<4xf32>, token
        %sum = reduce %a dim=0 identities=[0.0 : f32] : tile<4xf32> -> tile<f32>
          (%p: tile<f32>, %q: tile<f32>) {
            %r = addf %p, %q : tile<f32>
            yield %r : tile<f32>
          }
        %first = cmpi equal %i, %zero, signed : tile<i32> -> tile<i1>
        %u = store_ptr_tko weak %out, %sum, %first : tile<ptr<f32>>, tile<f32>, tile<i1> -> token
        continue
      }
    }
    return
  }
}
"""


def line_of(text):
    return next(i for i, line in enumerate(KERNEL.splitlines(), 1) if text in line)


IF, FOR, LOAD, ADD, STORE = map(line_of, ["if %", "for %", "load_view", "addf", "store_ptr"])


def case(n, limit):
    lines = ['module "../k.mlir"', f"launch grid={(n + 3) // 4}", f"arg x = zeros[{n}]"]
    lines += ["arg out = zeros[1]", f"arg n = {n}", f"arg limit = {limit}"]
    return "".join(f"//! {line}\n" for line in lines)


@pytest.fixture
def cover(tiletest, tmp_path):
    """Returns the lines' counts, the branches' counts and the output."""

    def run(*cases, options=(), status=0):
        files = {f"cases/{i}.tile": text for i, text in enumerate(cases)}
        write(tmp_path, {"k.mlir": KERNEL, **files})
        result = tiletest("cases", "--coverage", "c.info", *options, cwd=tmp_path, status=status)
        lcov, branches = (tmp_path / "c.info").read_text(), {}
        for line, count in re.findall(r"^BRDA:(\d+),\d+,\d,(.*)", lcov, re.M):
            branches.setdefault(int(line), []).append(count)
        lines = {int(line): int(n) for line, n in re.findall(r"^DA:(\d+),(\d+)", lcov, re.M)}
        return lines, branches, result.stdout

    return run


@pytest.mark.parametrize("options", [(), ("-j", 2), ("--strict", "--ignore", "all"), ("--trace",)])
def test_counts_add_up_over_cases(cover, options):
    lines, branches, output = cover(case(12, 2), case(6, 9), options=options)
    assert [lines[line] for line in (IF, FOR, LOAD, ADD, STORE)] == [5, 4, 8, 8, 8]
    assert branches == {IF: ["4", "1"], FOR: ["8", "4"], LOAD: ["6", "2"], STORE: ["4", "4"]}
    assert "8 of 8 branches" in output
    assert "no launch exercised" not in output


def test_threads_of_one_launch_lose_no_count(cover):
    assert cover(case(4000, 1000), options=("-j", 2))[0][LOAD] == 2000


def test_sizes_that_the_tile_divides_are_pointed_out(cover, tmp_path):
    output = cover(case(4, 1))[2]
    assert f"{tmp_path}/k.mlir:{LOAD}:18: load: no tile crossed the edge of axis 0\n" in output
    assert f"k.mlir:{STORE}:14: store: its mask never turned a lane off\n" in output
    assert "not multiples of the tile" in output


def test_what_never_ran_has_no_count(cover):
    lines, branches, output = cover(case(4, 0))
    assert (lines[LOAD], lines[ADD], branches[IF], branches[FOR]) == (0, 0, ["0", "1"], ["-", "-"])
    assert "load: it never ran" in output


def test_lines_after_an_error_are_not_counted(cover):
    lines = cover(STRAYING, status=1)[0]
    assert list(lines.values()) == [4, 4, 4, 3, 3, 3, 3]


def test_counting_changes_no_result(tiletest, root, tmp_path):
    def hashes(*options):
        return re.findall("hash: .*", tiletest(root / "corpus/faults", "--hash", *options).stdout)

    assert hashes("--coverage", tmp_path / "c.info") == hashes() != []


@pytest.mark.skipif(not shutil.which("genhtml"), reason="genhtml is not installed")
def test_genhtml_accepts_the_file(cover, tmp_path):
    cover(case(4, 1))
    command = ["genhtml", "--branch-coverage", "-o", tmp_path / "html", tmp_path / "c.info"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "(5 of 8 branches)" in result.stdout
    assert result.stderr == ""
