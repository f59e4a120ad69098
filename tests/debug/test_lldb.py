"""lldb's own commands, on kernels."""

import re

import pytest


@pytest.fixture
def lldb(debugger):
    return lambda *words: debugger("lldb", *words)


def stops(output):
    return [int(number) for number in re.findall(r"^-> (\d+) ", output, re.M)]


def test_a_condition_and_values(lldb, walk):
    commands = [
        'br set -f walk.tile -l 28 -c "bx == 1 && acc[3][5] > 0"',
        "run",
        "v",
        "p acc[3][5]",
    ]
    output = lldb([walk], *commands, "bt", "source list")
    assert re.search(r"sum = f32\[4\] \{568, 696, 824, 952\}", output)
    assert "there = &out[1]" in output
    assert "x_view = &x[0], shape [12, 8], strides [8, 1]" in output
    assert "out_view = <not computed yet>" in output
    assert "[0] =" not in output
    assert re.search(r"\$\d+ = 122\n", output)
    assert not re.search(r"frame #\d.* at (?!walk.tile)", output)


def test_next_and_step(lldb, walk):
    output = lldb([walk], "b walk.tile:12", "run", *["next"] * 11, "step", "step", "finish", "next")
    assert stops(output) == [12, 13, 14, 15, 19, 21, 14, 15, 16, 17, 21, 23, 24, 25, 23, 27]


def test_a_change_reaches_the_output(lldb, walk):
    commands = ["b walk.tile:27", "run", "expr sum[1] = -7", "br delete 1", "continue"]
    assert "= [56, -7, 312, " in lldb([walk], *commands)


def test_a_watchpoint_shows_the_store(lldb, walk):
    commands = ["b walk.tile:8", "run", "br delete 1", "watch set expr -s 4 -- &out[1][2]", "c"]
    assert re.search(
        r"Watchpoint 1 hit(.|\n)*tile_kernel.* at walk.tile:30", lldb([walk], *commands)
    )


def test_a_finding_stops_at_its_line(lldb, root):
    case = root / "corpus/faults/unspecified_in_reduce.tile"
    output = lldb([case, "--launch", "2"], "run")
    assert re.search(r"-> \d+\s+%out_done = store_view_tko", output)


def test_a_python_line(lldb, shared):
    source = (shared / "cases/make_cases.py").read_text().splitlines()
    first = next(n for n, line in enumerate(source, 1) if "def softmax_streaming" in line)
    commands = [f"b make_cases.py:{first + 5}", "run", "next", f"v t_{first + 5}"]
    output = lldb([shared / "cases/softmax_online/kernel.tile", "--block", "3"], *commands)
    assert stops(output) == [first + 5, first + 6]
    assert f"t_{first + 5} = f32[1, 64] {{{{" in output
