"""usage: reading.py TILETEST

Times reading and verifying modules of 100,000 and 1,000,000 ops. Linear work gives a ratio of 10.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path


def entry(ops):
    return "entry @k(%v0: tile<f32>, %c: tile<i1>) {\n" + "\n".join(ops) + "\n}\n"


SHAPES = {
    "one chain": lambda n: entry(
        f"%v{i + 1} = addf %v{i}, %v{i // 2} : tile<f32>" for i in range(n)
    ),
    "constants": lambda n: entry(f"constant <f32: {i}.5> : tile<4xf32>" for i in range(n)),
    "regions": lambda n: entry(["if %c { %x = make_token : token }"] * (n // 3)),
    "symbols": lambda n: "".join(
        f"global @g{i} <i32: {i}> : tile<1xi32>\n"
        f"entry @k{i}() {{ get_global @g{i} : tile<ptr<i32>> }}\n"
        for i in range(n // 4)
    ),
}


def processor_seconds(*command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(tiletest):
    with tempfile.TemporaryDirectory() as folder:
        text, bytecode = Path(folder, "k.mlir"), Path(folder, "k.tilebc")
        for name, make in SHAPES.items():
            times = {text: [], bytecode: []}
            for count in (100_000, 1_000_000):
                text.write_text(make(count))
                subprocess.run([tiletest, "--emit-bytecode", bytecode, text], check=True)
                for path, found in times.items():
                    runs = [processor_seconds(tiletest, "--verify", path) for _ in range(3)]
                    found.append(min(runs))
            for path, (small, large) in times.items():
                print(f"{name:10}{path.suffix:8}{small:6.2f} s{large:6.2f} s  x{large / small:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
