"""Many cases: finding and choosing them, the order of output, JUnit, terminals and signals."""

import contextlib
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from small_cases import (
    ENDLESS,
    FAILING,
    HALVE,
    INVALID,
    PASSING,
    SUBNORMAL,
    launch,
    printing,
    write,
)

UNSUPPORTED = PASSING.replace("f32", "f64")  # on Metal
SLOW = launch("iota[200000]", None, 200000, 200000) + HALVE


@pytest.fixture
def run(tiletest, tmp_path):
    def run_files(files, *words, **keywords):
        write(tmp_path / "all", files)
        return tiletest(*words, "all", cwd=tmp_path, **keywords)

    return run_files


def cases_in(result):
    return re.findall(r"^all/(\S+)\.tile  ", result.stdout, re.M)


def test_a_folder_is_searched_in_order(run, tmp_path):
    names = ["b.tile", "a/z.tile", "a/b/c.tile", "B.tile", ".hidden/d.tile", "e.mlir"]
    (tmp_path / "all").mkdir()
    (tmp_path / "all/loop").symlink_to(".")
    result = run(dict.fromkeys(names, PASSING))
    assert cases_in(result) == ["B", "a/b/c", "a/z", "b"]
    assert result.stdout.endswith("all/b.tile  @halve  grid 3  passed\n\n4 passed\n")


def test_finding_nothing_is_no_pass(run):
    assert "holds no *.tile" in run({"a.mlir": PASSING}, status=2).stderr
    assert "no case matches" in run({"a.tile": PASSING}, "--filter", "b*", status=2).stderr


def test_a_bad_file_does_not_stop_the_rest(run):
    result = run({"a.tile": INVALID, "b.tile": FAILING, "c.tile": PASSING}, status=2)
    assert result.stdout.endswith("\n1 passed, 1 failed, 1 invalid\n")
    assert result.stderr.startswith("all/a.tile:11:10: error")


def test_the_precedence_of_statuses(run):
    steps = [(PASSING, 0), (UNSUPPORTED, 77), (SUBNORMAL, 1), (INVALID, 2)]
    for name, (text, status) in zip("cbda", steps, strict=True):
        result = run({f"{name}.tile": text}, "--backend", "metal-emu", status=status)
    assert "\nverdicts: 1 identical, 1 diverged, 1 unsupported\n" in result.stdout


def test_output_is_the_same_for_any_number_of_jobs(run):
    files = {f"{i:02}.tile": [SLOW, FAILING, INVALID, printing(i)][i % 4] for i in range(8)}
    alone, together = (run(files, "-j", jobs, status=2) for jobs in (1, 4))
    assert (alone.stdout, alone.stderr) == (together.stdout, together.stderr)


@pytest.mark.parametrize("jobs", [1, 3])
def test_fail_fast(run, jobs):
    files = {"a.tile": SLOW, "b.tile": FAILING, "c.tile": INVALID, "d.tile": PASSING}
    result = run(files, "--fail-fast", "-j", jobs, status=1)
    assert cases_in(result) == ["a", "b"]
    assert result.stdout.endswith("1 passed, 1 failed; stopped with 2 cases not run\n")


@pytest.mark.parametrize(
    ("globs", "chosen"),
    [
        (["*norm*"], ["norms/rms"]),
        (["add"], ["add/kernel"]),
        (["rms.tile", "kernel"], ["add/kernel", "norms/rms"]),
        (["*el*"], ["add/kernel"]),
        (["a?l", "*ms"], ["norms/rms"]),
        (["all/norms/*"], ["norms/rms"]),
    ],
)
def test_filter(run, globs, chosen):
    files = dict.fromkeys(["add/kernel.tile", "add2.tile", "norms/rms.tile"], PASSING)
    assert cases_in(run(files, *(f"--filter={glob}" for glob in globs))) == chosen


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("count", [2, 6])
def test_shards_cover_each_case_once(run, first, count):
    files = {f"{name}.tile": PASSING for name in "abcde"}
    shards = [cases_in(run(files, f"--shard={first + i}/{count}")) for i in range(count)]
    assert sorted(name for shard in shards for name in shard) == list("abcde")
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


def test_subfolders_do_not_depend_on_the_choice_of_cases(run, tiletest, tmp_path):
    files = {"a/k.tile": PASSING, "b/k.tile": launch("[8, 8, 8]", None) + HALVE}
    for shard in ["1/2", "2/2"]:
        run(files, "--save", "kept", "--shard", shard)
    assert np.load(tmp_path / "kept/b/k/out.npy").tolist() == [4, 4, 4]
    result = tiletest("--against", "../../kept", "k.tile", "../b/k.tile", cwd=tmp_path / "all/a")
    assert "2 identical" in result.stdout


def test_the_repeat_command_repeats_the_failure(run, tiletest, tmp_path):
    files = {"a.tile": PASSING, "it's $x.tile": launch() + launch("random[3]", None) + HALVE}
    run(files, "--save", "kept", "--seed", "7")
    np.save(tmp_path / "kept/it's $x/2/out.npy", np.float32([0, 0, 0]))
    words = ["--against", "kept", "-j2", "--junit", "r.xml", "--filter", "it*"]
    output = run(files, *words, env={"TILETEST_OPTIONS": "--seed 7"}, status=1).stdout
    (command,) = re.findall(r"^  repeat: tiletest (.*)", output, re.M)
    assert not re.search("-j|--filter", command)
    again = tiletest(*shlex.split(command), cwd=tmp_path, status=1).stdout
    values = re.search(r"out\[\d\].*", output)[0]
    assert values in again
    assert again.endswith("\n1 failed\n")


def test_junit(run, tmp_path):
    files = {"a.tile": launch() + PASSING, "b.tile": SUBNORMAL, "c.tile": INVALID}
    files["d.tile"] = UNSUPPORTED
    run(files, "--junit", "new/r.xml", "--backend", "metal-emu", "--color", "always", status=2)
    suite = ElementTree.parse(tmp_path / "new/r.xml").find("testsuite")
    assert [suite.get(key) for key in ["tests", "failures", "errors", "skipped"]] == list("5111")
    assert len({case.get("name") for case in suite}) == 5
    outcomes = [case[0] for case in suite]
    assert [node.tag for node in outcomes] == ["system-out"] * 2 + ["failure", "error", "skipped"]
    assert "metal-emu diverged" in outcomes[2].get("message")
    assert "repeat: tiletest --backend metal-emu all/b.tile" in outcomes[2].text
    assert "x1B" not in outcomes[2].text
    assert "all/c.tile:11:10" in outcomes[3].text
    assert os.listdir(tmp_path / "new") == ["r.xml"]


def test_junit_is_well_formed_for_any_bytes(run, tmp_path):
    every_byte = "".join(f"\\{byte:02X}" for byte in range(256) if byte != ord("%"))
    # Overlong, a surrogate, U+FFFE, past U+10FFFF, two continuation bytes, and cut short.
    broken = r"\C0\AF\E0\80\AF\ED\A0\80\EF\BF\BE\F4\90\80\80\A9\A9\E2\82"
    name = '<&"\x01é' + os.fsdecode(b"\xff") * (sys.platform != "darwin") + ".tile"
    files = {name: printing(every_byte + broken + "]]>é😀"), "long.tile": printing("é" * 300001)}
    run(files, "--junit", "r.xml")
    odd, long = ElementTree.parse(tmp_path / "r.xml").iter("testcase")
    assert odd.get("file").startswith('all/<&"\\x01é')
    assert broken.replace("\\", "\\x") + "]]>é😀" in odd[0].text
    assert "bytes left out" in long[0].text


def test_junit_that_cannot_be_written(run):
    result = run({"a.tile": PASSING}, "--junit", "all/a.tile/r.xml", status=2)
    assert "cannot create the folder" in result.stderr


def on_terminal(build, folder, **variables):
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **variables}
    reader, terminal = pty.openpty()
    with subprocess.Popen(
        [build / "tiletest", folder], stdout=terminal, stderr=terminal, env=environment
    ):
        os.close(terminal)
        output = b""
        with contextlib.suppress(OSError):  # how Linux ends a terminal
            while chunk := os.read(reader, 4096):
                output += chunk
    os.close(reader)
    return output.decode()


def test_colour_and_progress_are_for_terminals(run, build, tmp_path):
    assert "\033" not in run({"a.tile": PASSING, "b.tile": FAILING}, status=1).output
    output = on_terminal(build, tmp_path / "all")
    assert "\033[32mpassed" in output
    assert "[1/2] 1 passed\r\033[K" in output
    assert not re.search(r"\033\[[\d;]*m", on_terminal(build, tmp_path / "all", NO_COLOR="1"))
    assert "\033" not in on_terminal(build, tmp_path / "all", TERM="dumb")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def start(build, tmp_path):
    """Starts the command in the background, with a temporary folder of its own."""
    (tmp_path / "tmp").mkdir()
    started = []

    def start_command(*words, **variables):
        folders = {"TMPDIR": str(tmp_path / "tmp"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
        process = subprocess.Popen(
            [build / "tiletest", *words],
            cwd=tmp_path,
            env={**os.environ, "TILETEST_OPTIONS": "", **folders, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        return process

    yield start_command
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_interpreter_and_keeps_the_old_report(start, tmp_path, number):
    write(tmp_path, {"a.tile": PASSING, "b.tile": ENDLESS, "c.tile": ENDLESS, "r.xml": "old"})
    process = start(".", "-j2", "--junit", "r.xml")
    assert process.stdout.readline().endswith("passed\n")
    process.send_signal(number)
    assert process.stdout.read() == "\n1 passed; interrupted\n"
    assert process.wait() == -number
    assert (tmp_path / "r.xml").read_text() == "old"


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_ctrl_c_leaves_no_child_and_no_file(start, tmp_path):
    script = f"""#!/bin/sh
        case "$*" in *--version*) exec c++ "$@";; esac
        echo $$ >{tmp_path}/started && mv {tmp_path}/started {tmp_path}/pid && exec sleep 600"""
    compiler = write(tmp_path, {"stuck": script, "a.tile": PASSING})
    compiler.chmod(0o755)
    process = start("a.tile", "--backend", "cuda-emu", CXX=str(compiler))
    wait_until((tmp_path / "pid").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    wait_until(lambda: not is_running((tmp_path / "pid").read_text().strip()))
    assert os.listdir(tmp_path / "tmp") == []


def test_a_closed_pipe_ends_an_endless_trace(start, tmp_path):
    write(tmp_path, {"a.tile": ENDLESS})
    process = start("a.tile", "--trace")
    process.stdout.readline()
    process.stdout.close()
    assert process.wait() == -signal.SIGPIPE


def test_a_crash_is_called_our_bug(start, tmp_path):
    write(tmp_path, {"a.tile": ENDLESS})
    process = start("a.tile")
    process.stdout.readline()
    process.send_signal(signal.SIGABRT)
    assert "a.tile: internal error" in process.stdout.read()
    assert process.wait() == 3
