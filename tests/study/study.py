"""Counts the false alarms and the missed bugs of `tiletest --against`, beside assert_close.

python tests/study/study.py build/tiletest

It needs NumPy, ml_dtypes and PyTorch, and writes the tables that docs/evidence.md sums up.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import legal_arithmetic
import numpy as np
from kernel_builder import save_arrays
from workloads import BF16, WORKLOADS

MOST_FALSE_ALARMS, FEWEST_CAUGHT = 0.01, 0.95
LEGAL, LIBRARY = "legal", "library"
PASSES = ["identical", "consistent"]


@dataclass
class Outcome:
    workload: str
    kind: str  # LEGAL, LIBRARY or a bug
    verdict: str
    not_close: bool
    width: float | None


def judge(tiletest, case, options, result):
    """The comparison, as --json has it."""
    folder = save_arrays(case.parent / "result", {"out": result})
    command = [tiletest, case, "--against", folder, "--json=-", *options]
    environment = {**os.environ, "TILETEST_OPTIONS": ""}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if run.returncode not in (0, 1, 77):
        raise RuntimeError(run.stdout + run.stderr)
    return json.loads(run.stdout)["launches"][0]["comparisons"][0]


def width_of(comparison):
    allowances = [buffer["allowance"] for buffer in comparison["buffers"] if buffer["allowance"]]
    return max((float(allowance["relative"]) for allowance in allowances), default=None)


def to_tensor(torch, array):
    if array.dtype == BF16:
        return torch.from_numpy(array.astype(np.float32)).bfloat16()
    return torch.from_numpy(np.array(array))


def to_array(torch, tensor):
    return tensor.float().numpy().astype(BF16) if tensor.dtype == torch.bfloat16 else tensor.numpy()


def is_close(torch, result, expected):
    try:
        torch.testing.assert_close(to_tensor(torch, result), to_tensor(torch, expected))
    except AssertionError:
        return False
    return True


def results_of(torch, workload, seed, arrays):
    ways = [*legal_arithmetic.WITHOUT_TORCH, legal_arithmetic.PyTorch]
    for way in ways:
        yield LEGAL, way.__name__, workload.compute(way(seed), None, **arrays)
    for number, bug in enumerate(workload.bugs):
        way = ways[(seed + number) % len(ways)]
        yield bug, way.__name__, workload.compute(way(seed), bug, **arrays)
    tensors = {name: to_tensor(torch, array) for name, array in arrays.items()}
    yield LIBRARY, "PyTorch", to_array(torch, workload.library(torch, **tensors))


def study(tiletest, job):
    import torch

    torch.set_num_threads(1)
    name, seed = job
    workload, outcomes = WORKLOADS[name], []
    kernel = workload.kernel(np.random.default_rng(seed))
    with tempfile.TemporaryDirectory() as folder:
        case = kernel.write(Path(folder))
        subprocess.run([tiletest, case, "--save", case.parent / "own", "-q"], check=True)
        expected = np.load(case.parent / "own/out.npy").view(kernel.arrays["out"].dtype)
        for kind, way, result in results_of(torch, workload, seed, kernel.arrays):
            comparison = judge(tiletest, case, workload.options, result)
            verdict, not_close = comparison["verdict"], not is_close(torch, result, expected)
            outcomes.append(Outcome(name, kind, verdict, not_close, width_of(comparison)))
            if kind != LIBRARY and verdict not in (PASSES if kind == LEGAL else ["diverged"]):
                print(
                    f"{name}, seed {seed}, {kind}, {way}: {comparison['summary']}", file=sys.stderr
                )
    return outcomes


def counts(outcomes):
    """How many there are, diverge, are inconclusive, and fail assert_close."""
    verdicts = [outcome.verdict for outcome in outcomes]
    not_close = sum(outcome.not_close for outcome in outcomes)
    return [len(outcomes), verdicts.count("diverged"), verdicts.count("inconclusive"), not_close]


def print_table(heading, rows):
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def by(field, outcomes):
    groups = {}
    for outcome in outcomes:
        groups.setdefault(getattr(outcome, field), []).append(outcome)
    return [*groups.items(), ("**all**", outcomes)]


def median_width(outcomes):
    widths = [outcome.width for outcome in outcomes if outcome.width]
    alike = len({outcome.workload for outcome in outcomes}) == 1
    return f"{statistics.median(widths):.0e}" if widths and alike else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tiletest", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--only", default="", help="workloads whose names match this pattern")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    jobs = [(n, seed) for n in WORKLOADS if re.search(options.only, n) for seed in options.seeds]
    with ProcessPoolExecutor(options.jobs) as pool:
        outcomes = [o for some in pool.map(partial(study, options.tiletest), jobs) for o in some]
    legal = [outcome for outcome in outcomes if outcome.kind == LEGAL]
    library = [outcome for outcome in outcomes if outcome.kind == LIBRARY]
    bugs = [outcome for outcome in outcomes if outcome.kind not in (LEGAL, LIBRARY)]
    rejects = ["tiletest rejects", "Inconclusive", "`assert_close` rejects"]
    print_table(
        ["Workload", "Legal results", *rejects, "Allowance"],
        [[name, *counts(some), median_width(some)] for name, some in by("workload", legal)],
    )
    print_table(
        ["Bug", "Planted", "tiletest catches", "Inconclusive", "`assert_close` catches"],
        [[bug, *counts(some)] for bug, some in by("kind", bugs)],
    )
    print_table(
        ["PyTorch's op for", "Results", *rejects],
        [[name, *counts(some)] for name, some in by("workload", library) if any(counts(some)[1:])],
    )
    false_alarms, caught = (counts(some)[1] / len(some) for some in (legal, bugs))
    undecided = counts(legal)[2] / len(legal)
    print(
        f"false alarms {false_alarms:.1%}, legal but inconclusive {undecided:.1%}, bugs caught {caught:.1%}"
    )
    return false_alarms + undecided > MOST_FALSE_ALARMS or caught < FEWEST_CAUGHT


if __name__ == "__main__":
    sys.exit(main())
