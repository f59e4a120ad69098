"""Counts the verdicts of `tiletest --against` on kernels whose results depend on an order.

python tests/study/study_atomics.py build/tiletest

It writes a table, which docs/evidence.md sums up, and fails unless every result was decided rightly.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from atomic_idioms import IDIOMS
from kernel_builder import save_arrays

VERDICTS = {0: "passed", 1: "diverged", 77: "inconclusive"}


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def judge(tiletest, kernel, case, results):
    """The verdict, and the processor time that it took."""
    typed = {name: np.asarray(x, kernel.arrays[name].dtype) for name, x in results.items()}
    folder = save_arrays(case.parent / "result", typed)
    command = [tiletest, case, "--against", folder, "--allow-atomic-reorder", "-j1"]
    environment = {**os.environ, "TILETEST_OPTIONS": ""}
    start = cpu_seconds()
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    verdict = VERDICTS.get(run.returncode)
    if not verdict or not re.search(
        "identical|consistent" if verdict == "passed" else verdict, run.stdout
    ):
        raise RuntimeError(run.stdout + run.stderr)
    return verdict, cpu_seconds() - start


def study(tiletest, name, updates, seeds):
    """The verdicts on legal and on wrong results, and the longest time that one took."""
    legal, wrong, longest = Counter(), Counter(), 0
    for seed in seeds:
        kernel, good, faults = IDIOMS[name](updates, np.random.default_rng(seed))
        with tempfile.TemporaryDirectory() as folder:
            case = kernel.write(Path(folder))
            for fault, results in [(None, good), *faults.items()]:
                verdict, seconds = judge(tiletest, kernel, case, results)
                (wrong if fault else legal)[verdict] += 1
                longest = max(longest, seconds)
                if verdict != ("diverged" if fault else "passed"):
                    print(f"{name}, seed {seed}, {fault or 'legal'}: {verdict}", file=sys.stderr)
    return legal, wrong, longest


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def counts(legal, wrong):
    return [
        *(legal[verdict] for verdict in ("passed", "inconclusive", "diverged")),
        *(wrong[verdict] for verdict in ("diverged", "inconclusive", "passed")),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tiletest", type=Path)
    parser.add_argument("--updates", type=int, default=32768, help="a multiple of 1024")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    parser.add_argument("--only", default="", help="idioms whose names match this pattern")
    options = parser.parse_args()
    heading = [
        "Kernel",
        "Legal: pass",
        "inconclusive",
        "diverge",
        "Wrong: diverge",
        "inconclusive",
        "pass",
    ]
    print_row(*heading, "Longest, s", "Over a quarter of the size")
    print_row(*["---"] * (len(heading) + 2))
    all_legal, all_wrong = Counter(), Counter()
    for name in filter(re.compile(options.only).search, IDIOMS):
        legal, wrong, longest = study(options.tiletest, name, options.updates, options.seeds)
        *_, shorter = study(options.tiletest, name, options.updates // 4, options.seeds)
        print_row(name, *counts(legal, wrong), f"{longest:.2f}", f"{longest / shorter:.1f}")
        all_legal += legal
        all_wrong += wrong
    print_row("**all**", *counts(all_legal, all_wrong), "", "")
    return set(all_legal) != {"passed"} or set(all_wrong) != {"diverged"}


if __name__ == "__main__":
    sys.exit(main())
