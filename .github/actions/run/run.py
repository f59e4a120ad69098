"""Runs the cases and the pytest suite, and fails if either does.

Usage: run.py REPORTS CASES PYTEST. The last two are arguments, with a shell's quotes and
globs. Under GitHub Actions, tiletest writes annotations by itself.
"""

import glob
import shlex
import subprocess
import sys


def arguments(text: str) -> list[str]:
    words = shlex.split(text)
    return [found for word in words for found in sorted(glob.glob(word, recursive=True)) or [word]]


def main(reports: str, cases: str, pytest: str) -> int | str:
    commands = []
    if words := arguments(cases):
        outputs = f"--junit={reports}/cases.xml", f"--html={reports}/cases.html"
        commands.append(["tiletest", *outputs, *words])
    if words := arguments(pytest):
        outputs = f"--junitxml={reports}/pytest.xml", f"--tiletest-html={reports}/pytest.html"
        commands.append(["pytest", "--tiletest", *outputs, *words])
    if not commands:
        return "error: there is nothing to run; give the action `cases`, `pytest` or both"
    statuses = [subprocess.call([sys.executable, "-m", *command]) for command in commands]
    return next(filter(None, statuses), 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
