"""`check` tells how well a process can be profiled, and leaves it alone."""

import subprocess

import pytest

from harness import TOOL, build, need, run
from incidents import check, locks


@pytest.mark.parametrize("flags, symbols, lines", [
    (("-g",), True, True), ((), True, False), (("-s",), False, False)])
def test_what_the_program_has(start, flags, symbols, lines):
    program = build("locks.c", *flags)
    module = check(start(program, "held").pid)["modules"][0]
    assert (module["path"], module["found_in"]) == (str(program), "tool_namespace")
    for gap, is_present in (("cfi", True), ("symbols", symbols), ("lines", lines)):
        assert module[gap]["present"] == is_present
        assert (module[gap]["fix"] is None) == is_present


def test_the_advice_works(start, tmp_path):
    program, debug = tmp_path / "program", tmp_path / "elsewhere" / "program.debug"
    debug.parent.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", build("locks.c", "-g"), debug], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", build("locks.c", "-g"),
                    program], check=True)
    pid = start(program, "held").pid
    (fix,) = [line for line in run("check", "-p", pid).stdout.splitlines()
              if line.startswith("fix: ") and "program" in line]
    assert "symbols and lines" in fix and "--debug-dir" in fix
    module = check(pid, "--debug-dir", debug.parent)["modules"][0]
    assert (module["debug_file"], module["lines"]["present"]) == (str(debug), True)


def test_the_allocation_source(start):
    assert check(start(build("two_loads.c")).pid)["alloc_source"] == "symbol"
    without = check(locks(start, "held"))
    assert without["alloc_source"] is None and "LD_PRELOAD" in without["alloc_unavailable"]


def test_no_thread_is_stopped(start, tmp_path, monkeypatch):
    need("strace")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # the leak check itself needs ptrace
    trace = tmp_path / "trace"
    check(start(build("two_loads.c")).pid,
          tool=("strace", "-f", "-qq", "-o", trace, "-e", "ptrace,process_vm_writev,kill",
                "-e", "signal=none", TOOL))
    (probe,) = trace.read_text().splitlines()
    assert "ptrace(PTRACE_SEIZE, 0," in probe


def test_a_refusal_in_json(start):
    target = start(build("guarded.c"), "traced-main")
    attach = check(target.greeting.split()[0], status=5)["attach"]
    assert (attach["possible"], attach["status"]) == (False, 5)
    assert f"traced by {target.pid}" in attach["cause"] and attach["fix"]


def test_other_formats_are_refused(start):
    assert "text, json" in run("check", "-p", locks(start, "held"), "-f", "svg", status=2).stderr
