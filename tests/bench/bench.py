"""Times tiletest beside Triton's interpreter and PyTorch, and writes the tables of docs/speed.md."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
USUAL = ["add", "softmax", "layernorm", "matmul_f32", "matmul_f16", "attention", "histogram"]
EXTRA = ["masked_bf16", "gather"]
REPEATS = 9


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


def interpret(tiletest, name, *options, repeats=REPEATS):
    """The least time in the interpreter, and the peak memory."""
    runs = [run(tiletest, case(name), "--time", "-q", *options) for _ in range(repeats)]
    return min(float(re.search(r"interpreter: (\S+)", r[0])[1]) for r in runs), runs[0][2]


def peer(which):
    done = subprocess.run(
        [sys.executable, HERE / "peers.py", which], capture_output=True, text=True
    )
    if done.returncode:
        print(f"{which} was not measured: {done.stderr.splitlines()[-1]}\n")
    return {name: float(seconds) for name, seconds in map(str.split, done.stdout.splitlines())}


def print_table(heading, rows):
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def beside_peers(ours, with_triton):
    library, triton = peer("library"), peer("triton") if with_triton else {}

    def ratio(names, above, below, digits):
        known = all(name in above and name in below for name in names)
        return (
            f"{statistics.geometric_mean(above[n] / below[n] for n in names):.{digits}f}"
            if known
            else ""
        )

    def row(title, names):
        times = [f"{of[title] * 1e3:.1f}" if title in of else "" for of in (triton, library, ours)]
        return [title, *times, ratio(names, ours, library, 2), ratio(names, triton, ours, 0)]

    rows = [row(name, [name]) for name in USUAL]
    rows += [row("**geometric mean**", USUAL), *(row(name, [name]) for name in EXTRA)]
    times = ["Triton's interpreter, ms", "PyTorch, ms", "tiletest, ms"]
    print_table(["Workload", *times, "tiletest / PyTorch", "Triton / tiletest"], rows)


def options_table(tiletest, usual):
    rows = []
    for name, (seconds, memory) in usual.items():
        threaded, _ = interpret(tiletest, name, "-j2")
        strict, strict_memory = interpret(tiletest, name, "--strict", repeats=3)
        figures = [seconds / threaded, strict / seconds, strict_memory / memory]
        rows.append([name, f"{memory:.0f}", *(f"{figure:.2f}" for figure in figures)])
    heading = [
        "Workload",
        "Peak memory, MB",
        "Speed-up of `-j 2`",
        "`--strict`, time",
        "`--strict`, memory",
    ]
    print_table(heading, rows)


def others(tiletest, usual):
    count, small = 10 << 24, HERE.parent.parent / "corpus/softmax.tile"
    larger = [f"--grid={count >> 10}"]
    for name, values in ("x", "random"), ("y", "random"), ("out", "zeros"):
        larger += [f"--arg={name}={values}[{count}]", f"--arg={name}_shape0={count}"]
    rows = []
    for title, options in ("`add`", []), ("`add` under `--strict`", ["--strict"]):
        sizes = [interpret(tiletest, "add", *options, *more, repeats=3) for more in ([], larger)]
        growth = [large / small for small, large in zip(*sizes, strict=True)]
        rows.append(
            [
                f"{title} at ten times the size",
                "{:.1f} times the time, {:.1f} times the memory".format(*growth),
            ]
        )
    cores, _ = interpret(tiletest, "matmul_f16", "--arch=h100", repeats=3)
    rows.append(
        ["`matmul_f16` under `--arch h100`", f"{cores / usual['matmul_f16'][0]:.0f} times the time"]
    )
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
        for title, words in [
            ("all of `tiletest corpus/softmax.tile`", [small]),
            ("the same with `--diff`, cached", [small, "--diff"]),
            ("all of `add`, with making and summarising 201 MB", [case("add")]),
        ]:
            seconds = min(run(tiletest, *words)[1] for _ in range(REPEATS))
            rows.append([title, f"{seconds * 1e3:.0f} ms"])
    print_table(["What", "Cost"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiletest", type=Path)
    parser.add_argument("--no-triton", action="store_true")
    options = parser.parse_args()
    tiletest, os.environ["TILETEST_OPTIONS"] = options.tiletest.resolve(), ""
    usual = {name: interpret(tiletest, name) for name in USUAL + EXTRA}
    beside_peers({name: seconds for name, (seconds, _) in usual.items()}, not options.no_triton)
    options_table(tiletest, usual)
    others(tiletest, usual)


if __name__ == "__main__":
    main()
