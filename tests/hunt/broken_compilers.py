"""C++ compilers with a fault, for the emulations. Each returns the environment that selects it."""

import sys

WRAPPER = """#!{python} -S
import os, signal, sys
for name in sys.argv[1:]:
    if name.endswith(".cpp"):
        with open(name) as file:
            source = file.read()
        {action}
os.execvp("c++", ["c++", *sys.argv[1:]])
"""


def _wrapper(folder, action):
    path = folder / "broken-c++"
    path.write_text(WRAPPER.format(python=sys.executable, action=action))
    path.chmod(0o755)
    return {"TILETEST_CXX": str(path)}


def miscompiling(folder, before, after):
    return _wrapper(
        folder, f"with open(name, 'w') as file: file.write(source.replace({before!r}, {after!r}))"
    )


def crashing_on(folder, text):
    """It does not compile the others either, which is quicker."""
    crash = f"if {text!r} in source: os.kill(os.getpid(), signal.SIGSEGV)"
    return _wrapper(
        folder,
        f"{crash}\n        open(sys.argv[sys.argv.index('-o') + 1], 'w').write('x'); sys.exit()",
    )
