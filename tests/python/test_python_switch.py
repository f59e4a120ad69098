"""`python -m tiletest` and `pytest --tiletest`, on programs that do not mention tiletest."""

import importlib.util
import shutil

import numpy as np
import pytest

ct = pytest.importorskip("cuda.tile")

HEAD = "import sys, numpy as np, cuda.tile as ct, cutile_kernels as k\n"
DOUBLE = f"""{HEAD}
x, out = np.arange(4, dtype=np.float32), np.zeros(4, np.float32)
ct.launch(0, (1,), k.scale, (x, out, 2.0))
print(__name__, sys.argv[1:], out)
"""
OVERRUN = f"{HEAD}ct.launch(0, (1,), k.overrun, (np.ones(6, 'f'), np.ones(8, 'f')))"


@pytest.mark.parametrize("program", [["main.py"], ["-m", "main"], ["-c", DOUBLE]])
def test_a_program_runs(python, program):
    result = python("-m", "tiletest", "--strict", *program, "--diff", "a.py", main=DOUBLE)
    assert result.output == "__main__ ['--diff', 'a.py'] [0. 2. 4. 6.]\n"


def test_a_program_keeps_its_exit_status(python):
    python("-m", "tiletest", "main.py", main="raise SystemExit(5)", status=5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--strikt", "main.py"], "--strict"),
        (["absent.py"], "there is no file absent.py"),
        (["--capture", "main.py"], "--capture needs a folder"),
        (["--break", "main", "main.py"], "--break needs FILE:LINE"),
        (["-m"], "-m needs a value"),
    ],
)
def test_a_bad_command_line(python, words, message):
    assert message in python("-m", "tiletest", *words, main="", status=2).stderr


def test_without_a_program_it_is_the_command(python, root):
    assert "wrote" in python("-m", "tiletest", root / "corpus/softmax.tile").stdout


def test_a_finding_ends_the_program_at_the_kernels_line(python):
    error = python("-m", "tiletest", "main.py", main=OVERRUN, status=1).stderr
    frames = [line for line in error.splitlines() if line.startswith("  File ")]
    assert len(frames) == 2
    assert 'main.py", line 2' in frames[0]
    assert frames[1].endswith("in overrun")
    assert "tiletest.FindingError" in error


def test_child_processes_follow(python, tmp_path):
    """One is a new Python with a sitecustomize of its own, and one is a fork."""
    main = f"""{DOUBLE}
import multiprocessing, subprocess
sys.stdout.flush()
subprocess.run([sys.executable, "child.py"], check=True)
fork = multiprocessing.get_context("fork").Process(target=ct.launch, args=(0, (1,), k.greet, (1,)))
fork.start()
fork.join()
"""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('site')")
    result = python("-m", "tiletest", "main.py", main=main, child=DOUBLE, path=[tmp_path / "site"])
    assert result.stdout == "site\n__main__ [] [0. 2. 4. 6.]\n" * 2 + "block 0 of 1\n"


def test_enable_reaches_names_that_were_already_imported(python):
    main = f"{HEAD}from cuda.tile import launch\nimport tiletest\ntiletest.enable()\nlaunch(0, (1,), k.greet, (7,))"
    assert python("main.py", main=main).stdout == "block 0 of 7\n"


def test_it_needs_no_toolkit(python, tmp_path):
    main = f"import importlib.metadata as m\ndef absent(name): raise m.PackageNotFoundError\nm.version = absent\n{DOUBLE}"
    result = python("-m", "tiletest", "main.py", main=main, env={"PATH": str(tmp_path)})
    assert result.output == "__main__ [] [0. 2. 4. 6.]\n"


def test_a_signal_stops_a_kernel_and_later_launches_work(python):
    main = f"""{HEAD}
import os, signal, threading, time
counter = np.zeros(1, np.int64)
def interrupt():
    while counter[0] == 0:  # the kernel works on this very memory
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt, daemon=True).start()
try:
    ct.launch(0, (1,), k.count_forever, (counter,))
except KeyboardInterrupt:
    ct.launch(0, (1,), k.greet, (1,))
"""
    assert python("-m", "tiletest", "main.py", main=main).stdout == "block 0 of 1\n"


def test_the_autotuner_picks_a_configuration(python):
    main = f"""{HEAD}
x = np.ones(4096, np.float32)
print(ct.tune.exhaustive_search([1024, 1], 0, lambda n: (n,), k.scale, lambda n: (x, x, 1.0), quiet=True).best.config)
"""
    assert python("-m", "tiletest", "main.py", main=main).stdout.strip() in ("1", "1024")


def test_diff_says_what_it_compared(python):
    result = python("-m", "tiletest", "--backend", "cuda-emu", "main.py", main=DOUBLE)
    assert result.stderr == "tiletest: 1 launch; cuda-emu (emulation) identical: 1\n"


def test_captured_launches_replay(python, tiletest, tmp_path):
    main = f"""{HEAD}
x = np.arange(12, dtype=np.float32)
for _ in range(2):
    ct.launch(0, (1,), k.add_all, ([x[1:5], x[::3]], x[8:]))
np.save("final.npy", x)
{OVERRUN}
"""
    error = python("-m", "tiletest", "--capture", "cases", "main.py", main=main, status=1).stderr
    cases = tmp_path / "cases"
    assert sorted(p.name for p in cases.iterdir()) == [
        "add_all-0001",
        "add_all-0002",
        "overrun-0001",
    ]
    tiletest(cases / "add_all-0002", "--save", tmp_path / "saved")
    np.testing.assert_array_equal(
        np.load(tmp_path / "saved/arrays_0.npy"), np.load(tmp_path / "final.npy")
    )
    assert f"to replay: tiletest {cases}/overrun-0001/kernel.tile" in error
    assert "cutile_kernels.py" in tiletest(cases / "overrun-0001", status=1).output

    python("-m", "tiletest", "--capture=cases", "main.py", main=OVERRUN, status=1)
    assert (cases / "overrun-0002/kernel.tile").exists()


@pytest.mark.parametrize(
    "damage",
    [
        "del ct.compilation.export_kernel",
        "del ct.kernel._compile",
        "del ct.kernel._pyfunc",
        "del ct._compile._SUPPORTED_VERSIONS",
    ],
)
def test_a_cuda_tile_whose_internals_have_moved(python, damage):
    main = f"{HEAD}import cuda.tile._compile\n{damage}\n{DOUBLE}"
    error = python("-m", "tiletest", "main.py", main=main, status=1).stderr
    assert f"UnsupportedVersionError: tiletest cannot drive cuda-tile {ct.__version__}" in error


PYTEST = "-m", "pytest", "-q", "-p", "tiletest.pytest_plugin", "-p", "no:cacheprovider"
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
SUITE = f"""{HEAD}
def test_good():
    ct.launch(0, (1,), k.greet, (1,))
    ct.launch(0, (1,), k.greet, (1,))

def test_bad():
    ct.launch(0, (1,), k.last_wins, (np.zeros(4, np.int32),))
    ct.launch(0, (2,), k.last_wins, (np.zeros(4, np.int32),))

def test_idle():
    pass
"""


def test_pytest(python, tmp_path):
    conftest = "from cuda.tile._cext import get_compute_capability\nget_compute_capability()"
    result = python(*PYTEST, "--tiletest", test_it=SUITE, conftest=conftest, env=ALONE)
    assert "tiletest: in 2 tests, 4 launches" in result.stdout

    options = "--tiletest-options=--strict", "--tiletest-capture", "cases"
    result = python(*PYTEST, *options, env=ALONE, status=1)
    assert "1 failed, 2 passed" in result.stdout
    assert ">       ct.store(out" in result.stdout.replace(">   ct", ">       ct")
    assert "test_it.py::test_bad" in (tmp_path / "cases/last_wins-0002/kernel.tile").read_text()


def test_pytest_changes_nothing_unless_asked(python):
    suite = "import cuda.tile as ct, inspect\ndef test(): assert inspect.isbuiltin(ct.launch)"
    assert "tiletest" not in python(*PYTEST, test_it=suite, env=ALONE).stdout


# ---- With a mock of the driver, behind NVIDIA's real launcher and compiler ----

ON_GPU = f"""{HEAD}
from mock_arrays import OnGpu
x, out = OnGpu([1, 2, 3, 4]), OnGpu([0] * 4)
try:
    ct.launch(0, (1,), *eval(sys.argv[1]))
finally:
    print(out.get())
"""


@pytest.fixture
def mock_gpu(mock_driver):
    if not (shutil.which("tileiras") or importlib.util.find_spec("nvidia")):
        pytest.skip("a real launch needs tileiras")
    return mock_driver


def test_arrays_on_a_gpu_are_interpreted_too(python, mock_gpu):
    result = python(
        "-m", "tiletest", "main.py", "k.scale, (x, out, 3.0)", main=ON_GPU, env=mock_gpu
    )
    assert result.output == "[ 3.  6.  9. 12.]\n"


def test_host_arrays_are_interpreted_on_a_machine_with_a_gpu(python, mock_gpu):
    result = python("-m", "tiletest", "main.py", main=DOUBLE, env=mock_gpu)
    assert result.output == "__main__ [] [0. 2. 4. 6.]\n"


def test_on_a_gpu_the_real_launch_is_judged(python, mock_gpu):
    def diff(launch, status):
        words = "-m", "tiletest", "--diff", "main.py", launch
        return python(*words, main=ON_GPU, env=mock_gpu, status=status)

    agreed = diff("k.scale, (x, out, 2.0)", 0)
    assert agreed.stdout == "mock launch\n[2. 4. 6. 8.]\n"
    assert "identical: 1" in agreed.stderr

    diverged = diff("k.scale, (x, out, 3.0)", 1)
    assert diverged.stdout == "mock launch\n[2. 4. 6. 8.]\n"
    assert "`out` (f32[4]): 4 of 4 elements differ" in diverged.stderr

    faulty = diff("k.overrun, (x, out)", 1)
    assert faulty.stdout == "[0. 0. 0. 0.]\n"
    assert "out-of-bounds" in faulty.stderr


NAMED = """
    import cuda.tile as ct, numpy as np

    @ct.kernel
    def scale(x, out, factor):
        row = ct.bid(0)
        tile = ct.load(x, (row, 0), (1, 4))
        ct.store(out, (row, 0), tile * factor)

    ct.launch(0, (3,), scale, (np.ones((3, 4), "f"), np.zeros((3, 4), "f"), 2.0))
"""


def test_a_captured_case_keeps_the_kernels_names(python, tiletest, tmp_path):
    python("-m", "tiletest", "--capture", "cases", "main.py", main=NAMED)
    (case,) = tmp_path.glob("cases/*/kernel.tile")
    assert "//! arg x_shape1 = 4" in case.read_text()
    assert "min 5, max 5" in tiletest(case, "--arg", "factor=5").stdout
    if shutil.which("gdb"):
        commands = ["-ex", "break main.py:8 if block_x == 2", "-ex", "run", "-ex", "print row"]
        assert "$1 = 2\n" in tiletest("--gdb", case, "--", "-batch", *commands).stdout


def test_gdb_is_reached_through_a_capture(python):
    assert "--capture DIR" in python("-m", "tiletest", "--gdb", "-c", "pass", status=2).stderr
