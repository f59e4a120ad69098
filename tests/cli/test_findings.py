"""What a finding says. The corpus checks that each kind is found."""

import re

import numpy as np
import pytest
from small_cases import HALVE, WARNING, launch


@pytest.fixture
def fault(tiletest, root):
    def run(name, number):
        return tiletest(root / f"corpus/faults/{name}.tile", "--launch", number).stdout

    return run


def test_a_view_index_names_its_argument_axis_and_size(fault):
    output = fault("out_of_bounds_view", 2)
    assert "error: out-of-bounds: index 2 is out of bounds for axis 0 of size 2" in output
    assert "load_view_tko in block (2,0,0), argument 0 `x`" in output


def test_a_pointer_that_lands_in_another_buffer_names_its_own(fault):
    output = fault("out_of_bounds_stray", 2)
    assert "it came from `x`" in output
    assert re.search(r"note: .*\n.*= offset ", output)


def test_an_unspecified_lane_has_both_ends_and_a_fix(fault):
    output = fault("unspecified_in_reduce", 2)
    assert re.search(r"error: unspecified-value.*\n.*store_view_tko", output)
    assert re.search(r"note: .*\n.*load_view_tko", output)
    assert re.search(r"hint: .*padding_value", output)


def test_a_race_names_both_accesses(fault):
    output = fault("race_without_token", 2)
    assert re.search(r"error: race: this read .*\n.*load_ptr_tko", output)
    assert re.search(r"note: the other access, a write\n.*store_ptr_tko", output)


def test_a_hang_names_its_loop_and_block(fault):
    assert re.search(
        r"error: hang: .* nothing changed.*\n.*loop.*\n.*\n +loop in block \(0,0,0\)",
        fault("hang_stuck_counter", 2),
    )


def test_a_nan_names_its_op_and_input(fault):
    assert "error: nan: sqrt makes nan from -1" in fault("nan_from_finite", 2)


def test_repeats_are_folded(tiletest, tmp_path):
    (tmp_path / "a.tile").write_text(WARNING)
    output = tiletest(tmp_path / "a.tile").stdout
    assert output.count("warning: unspecified-value") == 1
    assert re.search(r"\b3 (times|lanes)", output)


def test_unspecified_elements_are_left_out_of_a_diff(tiletest, tmp_path):
    (tmp_path / "a.tile").write_text(
        WARNING.replace(
            "%no = constant <i1: false> : tile<i1>",
            "%one = constant <i32: 1> : tile<i32>\n"
            "    %no = cmpi not_equal %i, %one, signed : tile<i32> -> tile<i1>",
        )
    )
    (tmp_path / "got").mkdir()
    np.save(tmp_path / "got/out.npy", np.float32([1, 77, 3]))
    output = tiletest(tmp_path / "a.tile", "--against", tmp_path / "got").stdout
    assert re.search(r"identical\n +1 unspecified element", output)


def test_a_finding_leads_with_the_line_of_the_users_source(tiletest, tmp_path):
    (tmp_path / "kernel.py").write_text("def halve(x, out):\n    a = load(x)\n")
    load = "-> tile<f32>, token"
    located = HALVE.replace(load, f'{load} loc("{tmp_path}/kernel.py":2:8)')
    (tmp_path / "a.tile").write_text(launch(grid=4, expect=None) + located)
    output = tiletest(tmp_path / "a.tile", status=1).stdout
    assert re.search(
        r"kernel.py:2:\d+: error: out-of-bounds.*\n +2 \| +a = load\(x\)\n +\| +\^", output
    )
    assert "a.tile:8" in output


def test_elements_that_were_never_written_are_noted(tiletest, tmp_path):
    (tmp_path / "a.tile").write_text(launch(grid=2, expect=None).replace("zeros", "empty") + HALVE)
    assert "note: 1 of 3 elements of `out` still hold" in tiletest(tmp_path / "a.tile").stdout


def test_a_trace_shows_each_iteration(tiletest, root):
    output = tiletest(root / "tests/debug/walk.tile", "--trace").stdout
    assert re.findall(r"13 \| an iteration of `for`\n +%i = (\d)\n +%old = \[\[0, 1", output) == [
        "0",
        "1",
    ]


def test_a_python_file_is_pointed_to_the_package(tiletest, tmp_path):
    (tmp_path / "k.py").write_text("import cuda.tile as ct\n")
    assert "python -m tiletest" in tiletest(tmp_path / "k.py", status=2).output
