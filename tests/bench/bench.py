"""Times tiletest beside Triton's interpreter and PyTorch, and writes the tables of docs/speed.md."""

import argparse
import importlib.util
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import scale

HERE = Path(__file__).resolve().parent
USUAL = ["add", "softmax", "layernorm", "matmul_f32", "matmul_f16", "attention", "histogram"]
EXTRA = ["masked_bf16", "gather"]
REPEATS = 5


def case(name):
    return HERE / "workloads" / f"{name}.tile"


def run(*command):
    """Returns the output, the seconds for the whole process, and its peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(output)
    return (
        output,
        time.perf_counter() - start,
        usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10),
    )


def interpret(tiletest, name, *options):
    """The time in the interpreter, and the peak memory."""
    output, _, memory = run(tiletest, case(name), "--time", "-q", *options)
    return float(re.search(r"interpreter: (\S+)", output)[1]), memory


def best_of(tiletest, name, *option_sets):
    """Takes the runs in turn, so that a slow moment of the machine falls on all alike."""
    rounds = [[interpret(tiletest, name, *words) for words in option_sets] for _ in range(REPEATS)]
    return [min(runs) for runs in zip(*rounds, strict=True)]


def option_ratios(tiletest, name):
    (seconds, _), (threaded, _), (strict, _) = best_of(tiletest, name, [], ["-j2"], ["--strict"])
    return [seconds / threaded, strict / seconds]


def peer_times(tiletest, name, library):
    """The seconds for Tile IR, for TTIR and for PyTorch, whose second call finds its data cached."""
    import peers

    rounds = [
        (
            interpret(tiletest, name)[0],
            interpret(tiletest, f"triton/{name}")[0],
            min(peers.seconds(library) for _ in range(2)),
        )
        for _ in range(REPEATS)
    ]
    return [min(times) for times in zip(*rounds, strict=True)]


def print_table(heading, rows):
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def workloads(tiletest, with_triton):
    import peers

    library, figures = peers.library_workloads(), {}
    for name in USUAL + EXTRA:
        ours, lowered, theirs = peer_times(tiletest, name, library[name])
        ratios = [ours / theirs, lowered / theirs, *option_ratios(tiletest, name)]
        figures[name] = [ours * 1e3, *ratios]
    means = [
        statistics.geometric_mean(column) for column in zip(*map(figures.get, USUAL), strict=True)
    ]
    rows = [*((name, figures[name]) for name in USUAL), ("**geometric mean**", means)]
    rows += [(name, figures[name]) for name in EXTRA]
    print_table(
        ["Workload", "ms", "Over PyTorch", "As TTIR", "`-j 2` speed-up", "`--strict`"],
        [[name, f"{ms:.1f}", *(f"{ratio:.2f}" for ratio in rest)] for name, (ms, *rest) in rows],
    )
    if with_triton:
        works = peers.triton_workloads()
        mean = statistics.geometric_mean(peers.seconds(works[name]) for name in USUAL)
        print(f"Triton's interpreter takes {mean * 1e3 / means[0]:.0f} times as long.")


def others(tiletest):
    count, small = 10 << 24, HERE.parent.parent / "corpus/softmax.tile"
    larger = [f"--grid={count >> 10}"]
    for name, values in ("x", "random"), ("y", "random"), ("out", "zeros"):
        larger += [f"--arg={name}={values}[{count}]", f"--arg={name}_shape0={count}"]
    rows = []
    for title, options in ("`add`", []), ("`add` under `--strict`", ["--strict"]):
        sizes = best_of(tiletest, "add", options, options + larger)
        growth = [large / small for small, large in zip(*sizes, strict=True)]
        rows.append(
            [
                f"{title} at ten times the size",
                "{:.1f} times the time, {:.1f} times the memory".format(*growth),
            ]
        )
    for name in "add", "matmul_f32":
        peak = max(memory for _, memory in best_of(tiletest, name, [], ["-j2"]))
        rows.append([f"peak memory of `{name}`", f"{peak:.0f} MB"])
    (usual, _), (cores, _) = best_of(tiletest, "matmul_f16", [], ["--arch=h100"])
    rows.append(["`matmul_f16` under `--arch h100`", f"{cores / usual:.1f} times the time"])
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
        for title, words in [
            ("all of `tiletest corpus/softmax.tile`", [small]),
            ("the same with `--diff`, cached", [small, "--diff"]),
            ("all of `add`, with making and summarising 201 MB", [case("add")]),
        ]:
            seconds = min(run(tiletest, *words)[1] for _ in range(REPEATS))
            rows.append([title, f"{seconds * 1e3:.0f} ms"])
    print_table(["What", "Cost"], rows + scale.rows(tiletest))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiletest", type=Path)
    parser.add_argument("--no-triton", action="store_true")
    options = parser.parse_args()
    for peer in ["torch"] if options.no_triton else ["torch", "triton"]:
        if not importlib.util.find_spec(peer):
            sys.exit(f"{sys.executable} has no {peer}; `./bootstrap bench` installs it")
    tiletest, os.environ["TILETEST_OPTIONS"] = options.tiletest.resolve(), ""
    # Before PyTorch is loaded, since a child's peak memory starts from its parent's.
    others(tiletest)
    workloads(tiletest, not options.no_triton)


if __name__ == "__main__":
    main()
