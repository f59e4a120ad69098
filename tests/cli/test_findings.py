"""What a finding says. The corpus checks that each kind is found."""

import re

import numpy as np
import pytest
from small_cases import HALVE, WARNING, launch


@pytest.fixture
def fault(launches, root):
    def run(name, number):
        return launches(root / f"corpus/faults/{name}.tile", "--launch", number)[0]["findings"][-1]

    return run


def ops(finding):
    return [end["site"]["op"] for end in (finding, finding["other"]) if end]


def test_a_view_index_names_its_argument_axis_and_size(fault):
    finding = fault("out_of_bounds_view", 2)
    assert finding["message"] == "index 2 is out of bounds for axis 0 of size 2"
    assert (finding["kind"], ops(finding)) == ("out-of-bounds", ["load_view_tko"])
    assert (finding["block"], finding["buffer"]) == ([2, 0, 0], "x")


def test_a_pointer_that_lands_in_another_buffer_names_its_own(fault):
    finding = fault("out_of_bounds_stray", 2)
    assert "it came from `x`" in finding["message"]
    assert ops(finding)[1] == "offset"


def test_an_unspecified_lane_has_both_ends_and_a_fix(fault):
    finding = fault("unspecified_in_reduce", 2)
    assert (finding["kind"], finding["severity"]) == ("unspecified-value", "error")
    assert ops(finding) == ["store_view_tko", "load_view_tko"]
    assert "padding_value" in finding["hint"]


def test_a_race_names_both_accesses(fault):
    finding = fault("race_without_token", 2)
    assert (finding["kind"], ops(finding)) == ("race", ["load_ptr_tko", "store_ptr_tko"])
    assert finding["message"].startswith("this read ")
    assert finding["other"]["message"] == "the other access, a write"


def test_a_hang_names_its_loop_and_block(fault):
    finding = fault("hang_stuck_counter", 2)
    assert (finding["kind"], ops(finding), finding["block"]) == ("hang", ["loop"], [0, 0, 0])
    assert "nothing changed" in finding["message"]


def test_a_nan_names_its_op_and_input(fault):
    finding = fault("nan_from_finite", 2)
    assert (finding["kind"], finding["message"]) == ("nan", "sqrt makes nan from -1")


def test_repeats_are_folded(launches, tmp_path):
    (tmp_path / "a.tile").write_text(WARNING)
    (finding,) = launches(tmp_path / "a.tile")[0]["findings"]
    assert (finding["kind"], finding["count"]) == ("unspecified-value", 3)


def test_unspecified_elements_are_left_out_of_a_diff(launches, tmp_path):
    (tmp_path / "a.tile").write_text(
        WARNING.replace(
            "%no = constant <i1: false> : tile<i1>",
            "%one = constant <i32: 1> : tile<i32>\n"
            "    %no = cmpi not_equal %i, %one, signed : tile<i32> -> tile<i1>",
        )
    )
    (tmp_path / "got").mkdir()
    np.save(tmp_path / "got/out.npy", np.float32([1, 77, 3]))
    (comparison,) = launches(tmp_path / "a.tile", "--against", tmp_path / "got")[0]["comparisons"]
    assert (comparison["verdict"], comparison["unspecified"]) == ("identical", 1)


def test_a_finding_leads_with_the_line_of_the_users_source(tiletest, tmp_path):
    (tmp_path / "kernel.py").write_text("def halve(x, out):\n    a = load(x)\n")
    load = "-> tile<f32>, token"
    located = HALVE.replace(load, f'{load} loc("{tmp_path}/kernel.py":2:8)')
    (tmp_path / "a.tile").write_text(launch(grid=4, expect=None) + located)
    output = tiletest(tmp_path / "a.tile", status=1).stdout
    assert re.search(
        r"kernel.py:2:\d+: error: out-of-bounds.*\n +2 \| +a = load\(x\)\n +\| +\^", output
    )
    assert "a.tile:8" not in output
    assert "a.tile:8" in tiletest(tmp_path / "a.tile", "--view", "ir", status=1).stdout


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
