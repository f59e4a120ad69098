"""Installs packages from conda-forge into a folder, on a machine that need not have conda.

Usage: conda_forge.py PREFIX SPEC...
"""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import rattler


def install(prefix: Path, specs: Sequence[str], constraints: Sequence[str] = ()) -> None:
    async def solve_and_install() -> None:
        records = await rattler.solve(
            [os.environ.get("TILETEST_CONDA_CHANNEL") or "conda-forge"],
            specs,
            constraints=constraints,
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(solve_and_install())


if __name__ == "__main__":
    install(Path(sys.argv[1]).resolve(), sys.argv[2:])
    # rattler's threads can still be calling into Python, and would crash its shutdown.
    os._exit(0)
