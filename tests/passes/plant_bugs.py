"""Fuzzes each planted pass bug, and then the legal passes. docs/evidence.md sums it up."""

import argparse
import re
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from optimiser import BUGS, LEGAL


def command(*names):
    script = Path(__file__).resolve().with_name("optimiser.py")
    return shlex.join([sys.executable, "-IS", str(script), *names])


def fuzz(tiletest, names, *words):
    """Returns the output, and the seconds of CPU that tiletest and the pass took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(
        [tiletest, "--pass", command(*names), "--fuzz", *map(str, words)],
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    ).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiletest")
    parser.add_argument("bugs", nargs="*")
    parser.add_argument("--kernels", default=1500, help="to try on each bug")
    parser.add_argument("--legal-kernels", default=5000, type=int)
    options, words = parser.parse_known_args()
    print("| Bug | Kernels | CPU, s | Ops left | Grouped as |\n|---|---|---|---|---|")
    for name in options.bugs or [bug.__name__ for bug in BUGS]:
        with tempfile.TemporaryDirectory() as found:
            output, seconds = fuzz(
                options.tiletest, [name], options.kernels, "--fail-fast", "-o", found, *words
            )
        ops = re.search(r"saved, with (\d+) ops", output)
        cause = re.search(r"  pass (.*) \(first in kernel", output)
        row = [name, re.search(r"(\d+) kernels?,", output)[1], f"{seconds:.1f}"]
        print("|", " | ".join(row + ([ops[1], cause[1]] if ops else ["not found", ""])), "|")
        sys.stdout.flush()
    if options.legal_kernels:
        names = [function.__name__ for function in LEGAL]
        print(fuzz(options.tiletest, names, options.legal_kernels, *words)[0])


if __name__ == "__main__":
    main()
