"""A launch that is repeated takes short cuts, which must change nothing."""

import gc
import os
import weakref

import numpy as np
import pytest
import tiletest
from tiletest import _launcher

ct = pytest.importorskip("cuda.tile")
import cutile_kernels as k  # noqa: E402


def test_other_memory_numbers_alignments_and_overlaps():
    random, memory = np.random.default_rng(0), np.zeros(32, np.float32)
    for _ in range(200):
        memory[:] = range(32)
        wanted, (source, target) = memory.copy(), random.choice([0, 1, 4, 8, 16], 2)
        step, factor = int(random.integers(1, 3)), float(random.integers(3))
        wanted[target : target + 4] = memory[source::step][:4] * factor
        tiletest.interpret(k.scale, (1,), (memory[source::step][:4], memory[target:][:4], factor))
        assert memory.tolist() == wanted.tolist()


def test_numbers_that_are_equal_but_not_the_same():
    out = np.ones(1, np.float32)
    for value in 0.0, -0.0, 0, 0.0:
        tiletest.interpret(k.scale, (1,), (np.ones(4, np.float32), out, value))
        assert out.tobytes() == np.float32(value).tobytes()


def test_an_array_that_has_become_read_only():
    x, out = np.ones(4, np.float32), np.zeros(4, np.float32)
    tiletest.interpret(k.scale, (1,), (x, out, 2.0))
    out.flags.writeable = False
    with pytest.raises(tiletest.InputError, match="read-only"):
        tiletest.interpret(k.scale, (1,), (x, out, 3.0))


def test_no_array_is_kept_alive():
    x = np.ones(4, np.float32)
    for _ in range(2):
        tiletest.interpret(k.scale, (1,), (x, x, 5.0))
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_a_brief_launch_that_turns_out_long_counts_once(monkeypatch):
    @ct.kernel
    def count(limit, total):
        for _ in range(ct.load(limit, (0,), ())):
            ct.atomic_add(total, 0, 1)

    monkeypatch.setattr(_launcher, "_BRIEF_SECONDS", 100)
    monkeypatch.setattr(_launcher, "_TRIAL_SECONDS", 1e-4)
    total = np.zeros(1, np.int32)
    for limit in 1, 100000:
        tiletest.interpret(count, (1,), (np.array([limit], np.int32), total))
    assert total[0] == 100001


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="it pretends to have 12 cores")
@pytest.mark.parametrize(
    ("words", "environment", "threads"),
    [
        ((), {}, "12"),
        ((), {"PYTEST_XDIST_WORKER_COUNT": "4"}, "3"),
        ((), {"PYTEST_XDIST_WORKER_COUNT": "16"}, "1"),
        ((), {"OMP_NUM_THREADS": "2"}, "2"),
        ((), {"TILETEST_OPTIONS": "-j 5"}, "5"),
        (("-j", "1"), {}, "1"),
    ],
)
def test_the_default_threads(monkeypatch, words, environment, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12))
    for name in "PYTEST_XDIST_WORKER_COUNT", "OMP_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert _launcher._Settings(words).session.option("jobs") == threads


def test_a_forked_child_can_use_threads_too(python):
    main = """
        import os, threading, numpy as np, tiletest, cutile_kernels as k

        def launch():
            x = np.ones(1 << 18, np.float32)
            tiletest.interpret(k.scale, (len(x) // 4,), (x, out := x * 0, 2.0), jobs=2)
            assert (out == 2).all()

        def launch_and_fork():
            launch()
            if os.fork() == 0:
                __import__("signal").alarm(100)
                launch()
                os._exit(0)
            print(os.wait()[1], flush=True)

        launch_and_fork()
        threading.Thread(target=launch_and_fork).start()
    """
    assert python("main.py", main=main).stdout == "0\n0\n"
