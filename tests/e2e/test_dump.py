"""`dump`, and what keeps an idle-looking process from running."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import (MACHINE, ONE_CORE, build, children, functions, is_stopped, need, need_root,
                     record, run, stacks_of, thread_named, wait_until)
from incidents import cgroup, dump, locks, settle, thread_states

# aarch64 has only the newer forms of these calls.
NEWER_CALLS = {"poll": "ppoll", "epoll_wait": "epoll_pwait"} if MACHINE == "aarch64" else {}


@pytest.fixture
def blocked(start, tmp_path):
    """The pid of tests/targets/blocked.c, and what it says that its threads wait for."""
    target = start(build("blocked.c", "-g"), tmp_path, ready=None)
    expected = dict(line.split("\t") for line in iter(target.readline, "ready"))
    return settle(target.pid), expected


def test_what_each_thread_waits_for(blocked):
    pid, expected = blocked
    report = dump(pid)
    assert len(expected) == 11
    for call, thing in expected.items():
        wait = thread_named(report, call)["wait"]
        assert (wait["call"], wait["object"]) == (NEWER_CALLS.get(call, call), thing)


def test_each_thread_has_one_whole_stack(blocked):
    report = dump(blocked[0])
    assert sorted(stack["tid"] for stack in report["stacks"]) == sorted(
        map(int, thread_states(blocked[0])))
    # There vfork() has its return address in a register, and the thread cannot be stopped for it.
    cut = [thread_named(report, "vfork")["tid"]] if MACHINE == "aarch64" else []
    assert [stack["tid"] for stack in report["stacks"] if not stack["complete"]] == cut
    assert "receive_tcp" in functions(*stacks_of(report, "recvfrom"))
    assert report["ended_by"] is None


def test_blocked_threads_are_not_woken(blocked):
    before = thread_states(blocked[0])
    # There a thread in a leaf function may be woken for its link register.
    dump(blocked[0], *["--no-stop"] if MACHINE == "aarch64" else [])
    assert thread_states(blocked[0]) == before


def test_disk_sleep_shows_the_place_in_the_kernel(blocked):
    thread = thread_named(dump(blocked[0]), "vfork")
    assert thread["state"] == "disk_sleep"
    assert thread["wait"]["object"] == f"child {children(blocked[0])[-1]} to call exec or exit"
    place = Path(f"/proc/{thread['tid']}/wchan").read_text()
    if place == "0":
        pytest.skip("this kernel does not tell where threads wait")
    assert f"at {place} in the kernel" in run("dump", "-p", blocked[0]).stdout


def test_text_has_lines_and_counts_recursion(blocked):
    text = run("dump", "-p", blocked[0]).stdout
    assert re.search(r"descend +blocked\.c:\d+ .*\n +\[the same call 99 more times\]", text)
    assert f"waiting for {blocked[1]['recvfrom']}" in text


def test_a_child_in_a_pid_namespace_has_our_pid(start):
    need_root()
    need("unshare")
    target = start("unshare", "--pid", "--fork", "sh", "-c", "sh -c 'echo ready; read _'; :")
    report = dump(settle(target.child()), "-s")
    parent, child = report["processes"]
    (waiter,) = [thread for thread in report["threads"] if thread["pid"] == parent["pid"]]
    assert waiter["wait"]["object"] == f"child {child['pid']} (sh)"


def test_a_pool_is_one_entry(start):
    pid = settle(start(build("crowd.c"), 200, 0).pid)
    text = run("dump", "-p", pid).stdout
    assert "201 threads" in text.splitlines()[0]
    assert re.search(r"^200 threads: idle \([-\d, ]+\) sleeping in futex$", text, re.MULTILINE)
    assert len(re.findall(r"^    idle ", text, re.MULTILINE)) == 1
    assert len(dump(pid)["stacks"]) == 201


def test_a_condition_variable_is_named(start):
    text = run("dump", "-p", locks(start, "condition", 5)).stdout
    assert "5 threads: sleeper (" in text
    assert "waiting for condition variable work_ready" in text


def test_no_thread_matches(start):
    run("dump", "-p", locks(start, "held"), "--thread", "nobody", status=6)


def test_a_running_thread(start):
    report = dump(start(build("crowd.c"), 0, 1).pid)
    thread = thread_named(report, "busy")
    assert (thread["state"], thread["wait"]) == ("running", None)
    assert "busy" in functions(*stacks_of(report, "busy"))


def test_a_stopped_process_stays_stopped(start):
    pid = start(build("crowd.c"), 1, 1).pid
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(pid))
    report = dump(pid)
    assert {thread["state"] for thread in report["threads"]} == {"stopped"}
    assert "busy" in functions(*stacks_of(report, "busy"))
    wait_until(lambda: is_stopped(pid))


@pytest.mark.alone
@pytest.mark.parametrize("state", ["sleeping", "stopped"])
def test_a_thread_that_is_woken_only_for_its_registers_keeps_its_state(start, state):
    """Short recordings end while some of the threads still wait for a core. Seizing a
    stopped one waits for that too, which for all of them would outlast the tool's patience."""
    pid = settle(start(build("anchored.c"), 32, 4 * os.cpu_count()).pid)
    if state == "stopped":
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(pid))
    reports = [record(settle(pid), "-F", 1000, duration="0.03") for _ in range(2)]
    for report in *reports, dump(settle(pid)):
        assert {thread["state"] for thread in report["threads"]} == {state}
    assert any(report["quality"]["stops"] for report in reports)


def test_a_flame_graph_of_a_dump_has_the_idle_threads(start):
    assert ";sleeper;" in run("dump", "-p", locks(start, "condition"), "-f", "folded").stdout


def test_names_cannot_drive_the_terminal(start, tmp_path):
    program = tmp_path / "\x1b[31mred"
    program.symlink_to(build("locks.c"))
    text = run("dump", "-p", settle(start(program, "held").pid)).stdout
    assert "\x1b" not in text and r"\x1b[31mred" in text.lower()


def test_a_frozen_process(start):
    pid = locks(start, "held")
    with cgroup("freezer") as group:
        (group / "cgroup.procs").write_text(str(pid))
        try:
            (group / "freezer.state").write_text("FROZEN")
            wait_until(lambda: (group / "freezer.state").read_text() == "FROZEN\n")
            report = dump(pid)
        finally:
            (group / "freezer.state").write_text("THAWED")
    assert any(f"{group} is frozen" in warning for warning in report["warnings"])
    assert "hold" in functions(*stacks_of(report, "holder"))


@pytest.mark.alone
def test_throttling(start):
    pid = start(build("crowd.c"), 0, 1).pid
    with cgroup("cpu") as group:
        def throttled_ns():
            return int(re.search(r"throttled_time (\d+)", (group / "cpu.stat").read_text())[1])
        (group / "cpu.cfs_period_us").write_text("50000")
        (group / "cpu.cfs_quota_us").write_text("2000")
        (group / "cgroup.procs").write_text(str(pid))
        before = wait_until(throttled_ns)
        reported = record(pid, duration="0.7s")["processes"][0]["throttled_ns"]
        assert 0 < reported <= throttled_ns() - before
        assert "was throttled for" in run("-p", pid, "-d", "0.5s").stdout


@pytest.mark.alone
def test_waiting_for_a_core(start):
    need("taskset")
    pid = start(*ONE_CORE, build("crowd.c"), 0, 4).pid
    share = re.search(r"waited .* for a core, (\d+)% of", run("-p", pid, "-d", "1s").stdout)
    assert int(share[1]) >= 65  # three quarters, or more on a busy machine
