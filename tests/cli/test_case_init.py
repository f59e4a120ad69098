"""--init: a case for a bare module."""

import re
import subprocess

from small_cases import HALVE, write

# Copies a matrix in tiles of 4 by 8. Its parameters are in no helpful order.
COPY = """cuda_tile.module @m {
  entry @copy(%arg0: tile<i32>, %arg1: tile<ptr<f16>>, %arg2: tile<ptr<f16>>, %arg3: tile<i32>, %arg4: tile<i32>) {
    %x, %y, %z = get_tile_block_id : tile<i32>
    %pitch = assume div_by<32>, %arg4 : tile<i32>
    %from = make_tensor_view %arg2, shape = [%arg3, %arg0], strides = [%pitch, 1] : tile<i32> -> tensor_view<?x?xf16, strides=[?,1]>
    %to = make_tensor_view %arg1, shape = [%arg3, %arg0], strides = [%pitch, 1] : tile<i32> -> tensor_view<?x?xf16, strides=[?,1]>
    %a = make_partition_view %from : partition_view<tile=(4x8), tensor_view<?x?xf16, strides=[?,1]>>
    %b = make_partition_view %to : partition_view<tile=(4x8), tensor_view<?x?xf16, strides=[?,1]>>
    %tile, %t = load_view_tko weak %a[%x, %y] : partition_view<tile=(4x8), tensor_view<?x?xf16, strides=[?,1]>>, tile<i32> -> tile<4x8xf16>, token
    %u = store_view_tko weak %tile, %b[%x, %y] : tile<4x8xf16>, partition_view<tile=(4x8), tensor_view<?x?xf16, strides=[?,1]>>, tile<i32> -> token
    return
  }
}
"""


def test_roles_come_from_the_views(tiletest, tmp_path):
    text = tiletest("--init", write(tmp_path, {"k.mlir": COPY})).stdout
    values = dict(re.findall(r"^//! arg (\w+) = (\S+) +// .*guess", text, re.M))
    assert [name.partition("_")[2] for name in values] == ["shape1", "", "", "shape0", "stride0"]
    columns, out, source, rows, pitch = values.values()
    assert (out.partition("[")[0], source.partition("[")[0]) == ("empty", "random")
    assert int(pitch) % 32 == 0 and int(pitch) >= int(columns)
    assert f"grid={int(rows) // 4},{int(columns) // 8} " in text
    assert "wrote argument 1" in tiletest("--strict", write(tmp_path, {"k.tile": text})).stdout


def test_each_entry_gets_a_launch(tiletest, tmp_path):
    module = write(tmp_path, {"k.mlir": HALVE.rstrip()[:-1] + COPY.partition("\n")[2]})
    case = write(tmp_path, {"k.tile": tiletest("--init", module).stdout})
    assert tiletest(case).stdout.endswith("\n2 passed\n")
    assert "halve" not in tiletest("--init", "--entry", "copy", module).stdout


def test_a_case_that_is_saved_above_its_module_can_move_with_it(tiletest, build, tmp_path):
    module = write(tmp_path, {"old/dumps/k.mlir": HALVE})
    with (tmp_path / "old/k.tile").open("w") as case:
        subprocess.run([build / "tiletest", "--init", module], stdout=case, check=True)
    (tmp_path / "old").rename(tmp_path / "new")
    tiletest(tmp_path / "new/k.tile")


def test_a_proposal_that_fails_says_so(tiletest, tmp_path):
    fails = '%no = constant <i1: false> : tile<i1>\n assert %no, "no" : tile<i1>\n return'
    module = write(tmp_path, {"k.mlir": HALVE.replace("return", fails)})
    assert "it stops with `assert`" in tiletest("--init", module).stdout


def test_real_kernels_run_as_proposed(tiletest, shared, tmp_path):
    modules = sorted(shared.glob("cases/*/kernel.tilebc"))
    assert modules
    for module in modules:
        text = tiletest("--init", module).stdout
        write(tmp_path, {f"{module.parent.name}.tile": text})
    assert tiletest(tmp_path).stdout.endswith(f"\n{len(modules)} passed\n")
