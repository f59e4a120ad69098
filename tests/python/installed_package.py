"""Tests of the self-contained package once it is installed. try-package runs them."""

import importlib.metadata
import re
import shlex
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

FILES = importlib.metadata.files("tiletest")
BUNDLED = [file for file in FILES if file.parent.name in ("tiletest.libs", ".dylibs")]
HAS_COMPILER = any(map(shutil.which, ("c++", "g++", "clang++")))


def installed(name):
    (file,) = (file for file in FILES if file.match(name))
    return Path(file.locate()).resolve()


def run(*command, status=0):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def assert_diff_runs_or_says_what_it_needs(*command, refusal=77):
    if HAS_COMPILER:
        assert re.search("emulation|cpu-runtime|hardware", run(*command))
    else:
        assert re.search(r"install.* g\+\+", run(*command, status=refusal))


def test_each_library_has_its_notice():
    names = {re.match(r"lib(.+?)(-[0-9a-f]{8})*\.", file.name)[1] for file in BUNDLED}
    assert {"sleef", "xml2", "json-c"} <= names and {"gomp", "omp"} & names
    assert not any(name.startswith("icu") for name in names)
    index = installed("licenses/THIRD-PARTY.txt")
    for file in BUNDLED:
        package = re.search(rf"^{re.escape(file.name)}: (\S+)", index.read_text(), re.M)[1]
        paths = (index.parent / package).rglob("*")
        notices = "".join(path.read_text() for path in paths if path.is_file())
        assert re.search("copyright", notices, re.I)


def test_a_case_file(tmp_path):
    run("tiletest", "softmax.tile", "--junit", tmp_path / "a.xml", "--html", tmp_path / "a.html")
    assert len(ET.parse(tmp_path / "a.xml").findall(".//testcase")) == 2
    assert "softmax" in (tmp_path / "a.html").read_text()
    wrong = tmp_path / "wrong.tile"
    wrong.write_text(Path("softmax.tile").read_text().replace("0.63640865", "0.7"))
    run("tiletest", wrong, status=1)


def test_a_diff():
    assert_diff_runs_or_says_what_it_needs("tiletest", "--diff", "softmax.tile")


@pytest.mark.parametrize("name", ["gdb", "lldb", "values"])
def test_the_debuggers_scripts(name):
    compile(installed(f"tiletest_{name}.py").read_text(), name, "exec")


def test_completion():
    for shell, name in ("bash", "completions/tiletest"), ("zsh", "site-functions/_tiletest"):
        assert installed(name).read_text() == run("tiletest", "--completion", shell)
    script = '. "$0"; _tiletest tiletest --list-b tiletest; echo "${COMPREPLY[@]}"'
    assert run("bash", "-c", script, installed("completions/tiletest")) == "--list-backends\n"


def test_the_action(tmp_path):
    action = sys.executable, "action.py"
    (tmp_path / "test it.py").write_text("def test_nothing(): pass")
    suite = shlex.quote(str(tmp_path / "test it.py"))
    run(*action, tmp_path / "passed", "soft*.tile --strict", suite)
    run(*action, tmp_path / "failed", "absent.tile", suite, status=2)
    run(*action, tmp_path / "idle", "", " ", status=1)
    for folder in "passed", "failed":
        names = {path.name for path in (tmp_path / folder).iterdir()}
        assert names == {"cases.xml", "cases.html", "pytest.xml", "pytest.html"}


PROGRAMS = {
    "cutile": "import cuda.tile as ct; ct.launch(0, (2,), kernels.scale, (x, out, 2.0))",
    "triton": "kernels.scale[(2,)](x, 8, 2.0, out)",
}
SUITE = """
import numpy as np, {language}_kernels as kernels

def test_scale():
    x, out = np.arange(8, dtype="f"), np.zeros(8, "f")
    {launch}
    assert (out == 2 * x).all()

if __name__ == "__main__":
    test_scale()
"""


@pytest.mark.parametrize("language", PROGRAMS)
def test_a_front_end(language, tmp_path):
    suite = Path(f"test_{language}.py")
    suite.write_text(SUITE.format(language=language, launch=PROGRAMS[language]))
    assert re.search(rf"{language} +supported", run("tiletest", "--list-backends"))
    assert "1 passed" in run("pytest", "--tiletest", suite)
    run(sys.executable, "-m", "tiletest", "--capture", tmp_path, suite)
    run("tiletest", tmp_path)
    assert_diff_runs_or_says_what_it_needs(sys.executable, "-m", "tiletest", "--diff", suite)


TWO_RUNTIMES = """
import ctypes, glob, sys

def threads():
    return len(glob.glob("/proc/self/task/*"))

def ours():
    import tiletest
    tiletest.version()
    library, pointer = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p
    for name in "session_new", "case_open", "case_run":
        getattr(library, "tiletest_" + name).restype = pointer

    def status(*options):
        words, failure = (ctypes.c_char_p * len(options))(*options), ctypes.byref(pointer())
        session = pointer(library.tiletest_session_new(words, ctypes.c_size_t(len(words)), failure))
        case = pointer(library.tiletest_case_open(session, sys.argv[2].encode(), None, failure))
        report = pointer(library.tiletest_case_run(case, ctypes.c_size_t(0)))
        return library.tiletest_report_status(report)

    before = threads()
    assert status(b"--jobs=4") == 0
    # It is the judge that uses OpenMP, whose threads stay.
    assert status(b"--jobs=4", f"--with={sys.argv[2]}.wrong".encode()) == 1
    started.append(threads() - before)

def theirs():
    import torch
    torch.set_num_threads(3)
    assert (torch.ones(1 << 22) + 1).sum() == 1 << 23
    assert torch.get_num_threads() == 3

started = []
for name in sys.argv[3:] * 3:
    globals()[name]()
assert started[0] > 0 or sys.platform != "linux"
"""
# Enough blocks for every thread. The softmax of a row of zeros is 1/64 throughout.
LARGE_LAUNCH = """
//! launch grid=4096
//! arg x = zeros[16384,64]
//! arg out = empty[16384,64]
//! arg rows = 16384
//! arg columns = 64
//! expect out = fill(0.015625)[16384,64]
"""


@pytest.mark.parametrize("order", [("ours", "theirs"), ("theirs", "ours")], ids="-".join)
def test_threads_beside_those_of_torch(order, tmp_path):
    module = re.sub(r"^//!.*", "", Path("softmax.tile").read_text(), flags=re.M)
    (tmp_path / "large.tile").write_text(LARGE_LAUNCH + module)
    (tmp_path / "large.tile.wrong").write_text(module.replace("= divf", "= mulf"))
    library = installed("_native/lib/libtiletest*")
    run(sys.executable, "-c", TWO_RUNTIMES, library, tmp_path / "large.tile", *order)
