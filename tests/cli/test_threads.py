"""-j changes no result, finding or limit, and fast paths change no report."""

import pytest

THROUGH_NULL = """\
//! launch grid=64
//! arg x = zeros[1]
//! arg z = null
//! expect x = [64]
cuda_tile.module @kernels {
  entry @k(%x: tile<ptr<i8>>, %z: tile<ptr<i8>>) {
    %a = ptr_to_int %x : tile<ptr<i8>> -> tile<i64>
    %p = offset %z, %a : tile<ptr<i8>>, tile<i64> -> tile<ptr<i8>>
    %v, %t = load_ptr_tko weak %x : tile<ptr<i8>> -> tile<i8>, token
    %one = constant <i8: 1> : tile<i8>
    %w = addi %v, %one : tile<i8>
    %s = store_ptr_tko weak %p, %w token=%t : tile<ptr<i8>>, tile<i8> -> token
    return
  }
}
"""

LONG_LOOP = """\
//! launch grid=2
//! arg x = zeros[1]
cuda_tile.module @kernels {
  entry @k(%x: tile<ptr<i32>>) {
    %i, %j, %k = get_tile_block_id : tile<i32>
    %e = exti %i signed : tile<i32> -> tile<i64>
    %big = constant <i64: 1000000000000> : tile<i64>
    %some = constant <i64: 2000000> : tile<i64>
    %z = constant <i64: 0> : tile<i64>
    %one = constant <i64: 1> : tile<i64>
    %m = muli %e, %big : tile<i64>
    %n = addi %m, %some : tile<i64>
    for %t in (%z to %n, step %one) : tile<i64> {
      continue
    }
    %p = offset %x, %one : tile<ptr<i32>>, tile<i64> -> tile<ptr<i32>>
    %s = store_ptr_tko weak %p, %i : tile<ptr<i32>>, tile<i32> -> token
    return
  }
}
"""

# Block 0 is slow, and block 2 has a fault, which leaves later blocks all but endless.
FAULT_IN_BETWEEN = """\
//! launch grid=8
//! arg x = [4000000, 1600000, 400000, 1000000000000, 1000000000000, 1000000000000, 1000000000000, 1]
cuda_tile.module @kernels {
  entry @k(%x: tile<ptr<i64>>) {
    %i, %j, %k = get_tile_block_id : tile<i32>
    %p = offset %x, %i : tile<ptr<i64>>, tile<i32> -> tile<ptr<i64>>
    %n, %read = load_ptr_tko weak %p : tile<ptr<i64>> -> tile<i64>, token
    %z = constant <i64: 0> : tile<i64>
    %one = constant <i64: 1> : tile<i64>
    for %t in (%z to %n, step %one) : tile<i64> {
      continue
    }
    %two = constant <i32: 2> : tile<i32>
    %good = cmpi not_equal %i, %two, signed : tile<i32> -> tile<i1>
    assert %good, "block 2" : tile<i1>
    return
  }
}
"""

LARGE_FRAME = """\
//! launch grid=64
//! arg x = zeros[1048576]
//! arg y = zeros[64]
cuda_tile.module @kernels {
  entry @k(%x: tile<ptr<f32>>, %y: tile<ptr<f32>>) {
    %i, %j, %k = get_tile_block_id : tile<i32>
    %v = make_tensor_view %x, shape = [1048576], strides = [1] : tensor_view<1048576xf32, strides=[1]>
    %p = make_partition_view %v : partition_view<tile=(1048576), tensor_view<1048576xf32, strides=[1]>>
    %a, %t = load_view_tko weak %p[%j] : partition_view<tile=(1048576), tensor_view<1048576xf32, strides=[1]>>, tile<i32> -> tile<1048576xf32>, token
    %q = offset %y, %i : tile<ptr<f32>>, tile<i32> -> tile<ptr<f32>>
    %c = constant <f32: 1.0> : tile<f32>
    %s = store_ptr_tko weak %q, %c : tile<ptr<f32>>, tile<f32> -> token
    return
  }
}
"""

ALL_MASKED = """\
//! launch grid=1
//! arg out = empty[8]
//! arg n = 0
cuda_tile.module @kernels {
  entry @k(%out: tile<ptr<f32>>, %n: tile<i32>) {
    %i, %j, %k = get_tile_block_id : tile<i32>
    %b = offset %out, %i : tile<ptr<f32>>, tile<i32> -> tile<ptr<f32>>
    %r = reshape %b : tile<ptr<f32>> -> tile<1xptr<f32>>
    %p = broadcast %r : tile<1xptr<f32>> -> tile<8xptr<f32>>
    %io = iota : tile<8xi32>
    %n1 = reshape %n : tile<i32> -> tile<1xi32>
    %n8 = broadcast %n1 : tile<1xi32> -> tile<8xi32>
    %m = cmpi less_than %io, %n8, signed : tile<8xi32> -> tile<8xi1>
    %q = offset %p, %io : tile<8xptr<f32>>, tile<8xi32> -> tile<8xptr<f32>>
    %v = constant <f32: 0.5> : tile<8xf32>
    %s = store_ptr_tko weak %q, %v, %m : tile<8xptr<f32>>, tile<8xf32>, tile<8xi1> -> token
    return
  }
}
"""


@pytest.mark.parametrize(
    ("text", "options", "status", "said"),
    [
        (THROUGH_NULL, [], 0, "expect x: met"),
        (LONG_LOOP, ["--timeout=300"], 1, "error: out-of-bounds"),
        (FAULT_IN_BETWEEN, ["--timeout=300"], 1, "error: assert"),
        (LARGE_FRAME, ["--max-memory=10M"], 0, "1 passed"),
        (ALL_MASKED, [], 0, "wrote nothing"),
    ],
    ids=["null", "long loop", "fault in between", "memory", "masked"],
)
def test_the_report_is_the_scalar_paths(tiletest, tmp_path, text, options, status, said):
    case = tmp_path / "a.tile"
    case.write_text(text)
    plain = tiletest(case, *options, "--vector-path=scalar", status=status).stdout
    assert said in plain
    for jobs in "-j2", "-j3":
        assert tiletest(case, *options, jobs, status=status).stdout == plain
