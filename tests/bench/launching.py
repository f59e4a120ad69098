"""usage: launching.py CHECKOUT...

Times a repeated tiny launch from Python, for each language and kind of array that is installed.
Each checkout has been built in its `build`. The figures are microseconds, the best of several
rounds that take turns, and then the last checkout's as a share of the first's.
"""

import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

ROUNDS, LAUNCHES, SIZE = 20, 50, 64
NEEDS = {"cutile": "cuda.tile", "triton": "triton", "numpy": "numpy", "torch": "torch"}


def cutile_add():
    import cuda.tile as ct

    @ct.kernel
    def add(x, y, out, tile: ct.Constant[int]):
        at = (ct.bid(0),)
        ct.store(out, at, ct.load(x, at, (tile,)) + ct.load(y, at, (tile,)))

    return lambda x, y, out: ct.launch(0, (SIZE // 16,), add, (x, y, out, 16))


def triton_add():
    global tl  # Triton looks for it among the kernel's globals
    import triton
    import triton.language as tl

    @triton.jit
    def add(x, y, out, n, TILE: tl.constexpr):
        at = tl.program_id(0) * TILE + tl.arange(0, TILE)
        tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)

    return lambda x, y, out: add[(SIZE // 16,)](x, y, out, SIZE, 16)


def serve():
    """Times one round for each line of the standard input."""
    launches = {}
    for line in sys.stdin:
        language, arrays = line.split()
        if language not in launches:
            launches[language] = {"cutile": cutile_add, "triton": triton_add}[language]()
        launch, library = launches[language], importlib.import_module(arrays)
        where = {"device": "cuda"} if arrays == "torch" else {}
        x, y, out = (library.ones(SIZE, dtype=library.float32, **where) for _ in range(3))
        launch(x, y, out)
        wall, processor = time.perf_counter(), time.process_time()
        for _ in range(LAUNCHES):
            launch(x, y, out)
        times = time.perf_counter() - wall, time.process_time() - processor
        assert out.tolist() == [2] * SIZE
        print(*(seconds / LAUNCHES * 1e6 for seconds in times), flush=True)


def start(checkout):
    environment = {
        "PYTHONPATH": str(checkout / "harness/python"),
        "TILETEST_BUILD": str(checkout / "build"),
    }
    return subprocess.Popen(
        [sys.executable, "-m", "tiletest", __file__, "--serve"],
        env=os.environ | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def one_round(child, language, arrays):
    print(language, arrays, file=child.stdin, flush=True)
    return [float(word) for word in child.stdout.readline().split()]


def is_installed(name):
    try:
        return importlib.util.find_spec(NEEDS[name]) is not None
    except ModuleNotFoundError:
        return False


def main(checkouts):
    children = [start(Path(checkout).resolve()) for checkout in checkouts]
    for language in filter(is_installed, ("cutile", "triton")):
        for arrays in filter(is_installed, ("numpy", "torch")):
            rounds = [[one_round(c, language, arrays) for c in children] for _ in range(ROUNDS)]
            for index, clock in enumerate(("elapsed", "processor")):
                best = [min(times[index] for times in own) for own in zip(*rounds, strict=True)]
                figures = "".join(f"{figure:8.0f}" for figure in best)
                print(f"{language:8}{arrays:7}{clock:10}{figures}{best[-1] / best[0]:8.2f}")
    for child in children:
        child.communicate()


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        main(sys.argv[1:] or sys.exit(__doc__))
