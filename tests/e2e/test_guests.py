"""
On the kernels that Debian ships: no harm, right stacks, and Yama and cgroup v2.

`make check-guests` runs these on Linux 6.1, and `make torture` on all of them. KERNELS picks
others, as in KERNELS="5.10 6.12".
"""

import json
import os
import re
import shlex
import shutil

import pytest

from guest import SUITES, SYSTEMS, Guest
from harm import (LONG, Table, assert_undisturbed, check_core_dump, check_sandbox, check_table,
                  scaled, tool_in)
from harness import AS_NOBODY, MACHINE, build, functions, stacks_of, wait_until
from leaks import live_bytes
from probing import assert_family, bytes_by_site

pytestmark = pytest.mark.alone

KERNELS = os.environ.get("KERNELS", "").split() or (list(SUITES) if LONG else ["6.1"])
TARGETS = ["calls.c", "crasher.c", "crowd.c", "preempted.c", "probed.c", "sandboxed.c",
           "shared_locks.c", "without.c"]
MISSING_ROWS = {"5.10": {"epoll_pwait2", "madvise_populate"}}
# By its path, because BusyBox's shell prefers its own setpriv, which cannot change the user.
NOBODY = (shutil.which("setpriv"), *AS_NOBODY[1:])
SLEEPER = ("sh", "-c", "echo ready; exec sleep 1d")


@pytest.fixture(scope="module", params=KERNELS)
def boot(request):
    """Gives the running guest of a kernel, and boots another if a test has ended it."""
    guests = []

    def running_guest():
        if not guests or not guests[-1].is_up():
            system = SYSTEMS[MACHINE]([NOBODY[0], *map(build, TARGETS)])
            guests.append(Guest(request.param, system))
            release = guests[-1].shell("uname -r").stdout
            assert request.param == "newest" or release.startswith(f"{request.param}.")
        return guests[-1]

    yield running_guest
    for guest in guests:
        guest.close()


@pytest.fixture
def guest(boot):
    return boot()


def run(guest, *command, status=0):
    return guest.shell(shlex.join(map(str, command)), status)


def report_of(guest, *command):
    return json.loads(run(guest, *command, "-f", "json").stdout)


def assert_stacks_are_right(report):
    """Of `crowd 1 1`, whose threads are named for their functions."""
    busy, idle, main = (max(stacks_of(report, name), key=lambda stack: stack["wall_ns"])
                        for name in ("busy", "idle", "crowd"))
    assert busy["complete"] and idle["complete"] and main["complete"]
    assert "busy" in functions(busy)[:2]  # burn() is inlined in it
    assert "idle" in functions(idle)[1:] and "/libc.so" in idle["frames"][0]["module"]
    assert "main" in functions(main)[1:]


def test_waits_lead_to_the_other_process(guest):
    """The files that this rests on, fdinfo, children and sched, differ between kernels."""
    with guest.start("sh", "-c", "echo ready; yes | sleep 1d") as shell, \
            guest.start(build("shared_locks.c"), "crossed") as pair:
        def held_up():
            report = report_of(guest, guest.tool, "dump", "-s", "-p", shell.pid, "-p", pair.pid)
            writers = [thread for thread in report["threads"]
                       if (thread["wait"] or {}).get("call") == "write"
                       and thread["waited_ns"] > 10**9]
            return writers and report["deadlocks"] and (writers[0], report["deadlocks"])
        writer, (deadlock,) = wait_until(held_up, "a second of waiting")
    assert re.search(r"read by process \d+ \(sleep\)$", writer["wait"]["object"])
    assert pair.pid in deadlock["pids"] and len(deadlock["pids"]) == 2


def test_a_script_arrives_whole_while_orphans_exit(guest):
    orphans = guest.shell("while :; do (sleep 0.01 &); done >/dev/null 2>&1 & echo $!").stdout
    text = " ".join(map(str, range(1000)))
    answers = {guest.shell(f"echo {text}", status=None).stdout for _ in range(10)}
    guest.shell(f"kill {orphans}", status=None)
    assert answers == {text + "\n"}


def test_unsampled_the_table_is_undisturbed_and_has_the_calls_of_its_kernel(guest):
    with Table(guest, "threads") as table:
        assert_undisturbed(table.run_round(scaled(10, 100)))
    assert set(table.missing) == MISSING_ROWS.get(guest.version, set())


@pytest.mark.parametrize("situation, words", [
    ("events", "threads"), ("events", "deep"), ("events", "deep blocked"),
    ("guards", ""), ("guards", "threads"),
    *scaled([], [("events", "threads deep handler"), ("events", "busy"), ("no-stop", "threads"),
                 ("guards", "threads deep blocked")])])
def test_the_table(guest, situation, words):
    check_table(guest, situation, words, scaled(50, 300))


@pytest.mark.parametrize("situation, words", [("events", "deep"), ("guards", "")])
@pytest.mark.parametrize("pattern", ["core", "|/run/keep-core"], ids=["file", "pipe"])
def test_a_core_dump_is_whole(guest, situation, words, pattern):
    """Through a pipe is how systemd-coredump and Apport get theirs."""
    guest.shell(f"""
        printf '#!/bin/sh\\ncd /tmp; /applets/cat >part; /applets/mv part core' >/run/keep-core
        chmod +x /run/keep-core
        echo '{pattern}' >/proc/sys/kernel/core_pattern""")
    for _ in range(scaled(1, 5)):
        check_core_dump(guest, situation, words, "/tmp")


@pytest.mark.parametrize("situation", ["events", "guards"])
@pytest.mark.parametrize("words", ["looping deep", "asleep"])
def test_a_sandbox_without_restart_syscall_survives(guest, situation, words):
    check_sandbox(guest, situation, words, 1 if words == "asleep" else scaled(2, 10))


@pytest.mark.parametrize("situation", ["events", "no-stop", "guards"])
def test_the_stacks_of_a_busy_and_a_blocked_thread(guest, situation):
    with guest.start(build("crowd.c"), 1, 1) as target:
        assert_stacks_are_right(
            report_of(guest, *tool_in(situation, guest), "-p", target.pid, "-d", 1))


def test_debian_refuses_perf_events_to_other_users(guest):
    assert guest.shell("sysctl -n kernel.perf_event_paranoid").stdout == "3\n"
    with guest.start(*NOBODY, build("crowd.c"), 1, 1) as target:
        command = (*NOBODY, guest.tool, "-p", target.pid, "-d", 1)
        assert_stacks_are_right(report_of(guest, *command))
        assert "perf_event_paranoid" in run(guest, *command, "--no-stop", status=4).stderr


@pytest.fixture
def cgroup(guest):
    path = f"/sys/fs/cgroup/group-{next(guest.serial_numbers)}"
    guest.shell(f"echo +cpu >/sys/fs/cgroup/cgroup.subtree_control && mkdir {path}")
    return path


def test_throttling_is_reported(guest, cgroup):
    def throttled_ns():
        counters = guest.shell(f"cat {cgroup}/cpu.stat").stdout
        return 1000 * int(re.search(r"throttled_usec (\d+)", counters)[1])

    with guest.start(build("crowd.c"), 0, 1) as target:
        guest.shell(f"echo 5000 50000 >{cgroup}/cpu.max; echo {target.pid} >{cgroup}/cgroup.procs")
        before = wait_until(throttled_ns, "throttling")
        report = report_of(guest, guest.tool, "-p", target.pid, "-d", 1)
        assert 0 < report["processes"][0]["throttled_ns"] <= throttled_ns() - before + 1000
    assert any("was throttled for" in warning for warning in report["warnings"])


@pytest.mark.parametrize("situation", ["events", "guards"])
def test_a_frozen_cgroup_is_reported_and_thaws_unharmed(guest, cgroup, situation):
    def cpu_ns():
        return sum(int(line.split()[0]) for line in
                   guest.shell(f"cat /proc/{target.pid}/task/*/schedstat").stdout.splitlines())

    with guest.start(build("crowd.c"), 1, 1) as target:
        guest.shell(f"echo {target.pid} >{cgroup}/cgroup.procs; echo 1 >{cgroup}/cgroup.freeze")
        wait_until(lambda: "frozen 1" in guest.shell(f"cat {cgroup}/cgroup.events").stdout)
        report = report_of(guest, *tool_in(situation, guest), "-p", target.pid, "-d", 0.5)
        assert any(f"{cgroup} is frozen" in warning for warning in report["warnings"])
        assert_stacks_are_right(report)
        before = cpu_ns()
        guest.shell(f"echo 0 >{cgroup}/cgroup.freeze")
        wait_until(lambda: cpu_ns() > before + 50_000_000, "the target to run on")
        tracers = guest.shell(f"grep -h TracerPid /proc/{target.pid}/task/*/status").stdout
        assert set(tracers.splitlines()) == {"TracerPid:\t0"}


@pytest.fixture
def set_yama(guest):
    yield lambda scope: guest.shell(f"sysctl -w kernel.yama.ptrace_scope={scope}")
    # Only a reboot lowers it from 3.
    if guest.is_up() and guest.shell("sysctl -w kernel.yama.ptrace_scope=0", None).returncode:
        guest.close()


def test_under_yama_a_command_can_be_profiled(guest, set_yama):
    set_yama(1)
    busy = 'i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done'
    result = run(guest, *NOBODY, guest.tool, "-f", "json", "--", "sh", "-c", busy)
    assert json.loads(result.stdout)["quality"]["stops"] > 0


@pytest.mark.parametrize("scope, cause, fix", [
    (1, "only an ancestor may attach", "attach-prof -- COMMAND"),
    (2, "attaching takes CAP_SYS_PTRACE", "sudo"),
    (3, "nobody may attach, not even root", "reboot"),
], ids=["1", "2", "3"])
def test_yama_is_named_in_the_refusal(guest, set_yama, scope, cause, fix):
    with guest.start(*NOBODY, *SLEEPER) as target:
        command = (guest.tool, "-p", target.pid, "-d", 0.1)
        set_yama(scope)
        refusal = run(guest, *NOBODY, *command, status=4).stderr
        assert f"ptrace_scope is {scope}, so {cause}" in refusal and fix in refusal
        if scope < 3:
            assert report_of(guest, *command)["stacks"]
        else:
            assert cause in run(guest, *command, status=4).stderr


def test_probes_follow_blocks_and_do_no_harm(guest):
    """Before Linux 6.10 they are perf events, which nothing else here puts to the test."""
    with guest.start(build("probed.c")) as target:
        with guest.recording("-p", target.pid, "-m", "leak", "--probe", "-d", 600,
                             tool=[guest.tool]) as recording:
            lines = ("sandbox", "family", "forks", "vforks", "is_patched")
            assert [target.ask(line) for line in lines] == [0, 0, 0, 0, 1]
            report = recording.stop()
        assert target.ask("is_patched") == 0
    assert_family(report)
    assert "in_child" not in bytes_by_site(report, "alloc_bytes")


def test_threads_that_preempt_each_other_in_a_probe_are_not_mixed_up(guest):
    """It takes a kernel that preempts itself, and one from 6.13 on to share the program's stack."""
    with guest.start(build("preempted.c")) as target:
        with guest.recording("-p", target.pid, "-m", "leak", "--probe", "-d", 600,
                             tool=[guest.tool]) as recording:
            target.ask()
            report = recording.stop()
    names = {thread["tid"]: thread["name"] for thread in report["threads"]}
    sites = {(names[stack["tid"]], name) for stack in report["stacks"] if stack["alloc_bytes"]
             for name in functions(stack) if name in ("busy", "waking")}
    assert sites == {("busy", "busy"), ("waking", "waking")}
    assert live_bytes(report, "busy") + live_bytes(report, "waking") == 0
