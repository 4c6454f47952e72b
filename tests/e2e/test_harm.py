"""
What a target gets from the kernel is the same whether or not it is being sampled.

With perf events ("events", and "no-stop") no call is disturbed. Without them ("guards") a thread
has at most one disturbed call in a recording, and nothing worse happens. `make check` runs a quick
round, and `make torture` a long one.
"""

import os
import random
import select
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest

from binaries import build_go
from harm import (RATE, Host, Table, assert_undisturbed, check_core_dump,
                  check_sandbox, check_table, recording_in, scaled, tool_in)
from harness import (AS_NOBODY, TIMEOUT, Recording, build, functions, is_free, record, run,
                     stacks_of, status_of, statuses, wait_until)

HOST = Host()
ROW_MS = scaled(15, 200)
MILLISECOND = 1_000_000

QUICK_TABLES = [
    ("events", "threads"), ("events", "deep"), ("events", "deep blocked"),
    ("events", "threads deep handler"), ("events", "threads deep sealed"), ("events", "busy"),
    ("no-stop", ""), ("no-stop", "threads deep blocked"),
    ("guards", ""), ("guards", "threads"), ("guards", "threads deep blocked"),
]
ALL_TABLES = [(situation, " ".join(filter(None, (threads, work, signals))))
              for situation in ("events", "no-stop", "guards") for threads in ("", "threads")
              for work, signals in [("", ""), ("deep", ""), ("deep", "blocked"), ("deep", "sealed"),
                                    ("deep", "handler"), ("busy", ""), ("busy", "blocked"),
                                    ("busy", "handler")]]


def has_answered(target):
    return bool(select.select([target.process.stdout], [], [], 0)[0])


def test_unsampled_the_table_is_undisturbed_and_whole():
    with Table(HOST, "threads") as table:
        assert_undisturbed(table.run_round(scaled(5, 200)))
    if table.missing:
        pytest.skip(f"this kernel lacks {table.missing}")


def test_the_table_notices_careless_stops():
    with Table(HOST, "") as table:
        def is_noticed():
            table.begin_round(20, ["read_zero", "epoll_wait"])
            while not has_answered(table.target):
                os.kill(table.pid, signal.SIGSTOP)
                os.waitpid(table.pid, os.WUNTRACED)
                os.kill(table.pid, signal.SIGCONT)
                time.sleep(0.001)
            return len(table.end_round()) == 2

        wait_until(is_noticed, "a short read and an EINTR")


@pytest.mark.parametrize("situation, words", scaled(QUICK_TABLES, ALL_TABLES))
def test_the_table_under_record(situation, words):
    check_table(HOST, situation, words, ROW_MS)


@pytest.mark.parametrize("words", scaled(["deep"], ["", "deep", "threads deep blocked"]))
def test_the_table_under_top(start, words):
    with Table(HOST, words) as table:
        top = start(*tool_in("events", HOST), "top", "-p", table.pid, *RATE, ready="calls (pid")
        assert_undisturbed(table.run_round(ROW_MS))
        assert top.process.poll() is None


@pytest.mark.parametrize("words", ["threads", "deep"])
def test_the_table_under_repeated_dumps(words):
    tool = tool_in("events", HOST)
    with Table(HOST, words) as table:
        dumps = 0
        while dumps < scaled(15, 1000):
            table.begin_round(ROW_MS)
            while not has_answered(table.target):
                dumps += "row_" in run("dump", "-p", table.pid, tool=tool).stdout
            assert_undisturbed(table.end_round())


@pytest.mark.parametrize("words", scaled(["deep blocked"], ["deep", "deep blocked", "busy"]))
def test_the_tool_can_be_killed_at_any_moment_of_the_table(words):
    chance = random.Random(int(os.environ.get("TORTURE_SEED", 1)))
    tool = tool_in("events", HOST)
    with Table(HOST, words) as table:
        kills = 0
        while kills < scaled(15, 1000):
            table.begin_round(ROW_MS)
            while not has_answered(table.target):
                with Recording("-p", table.pid, "-F", 5000, tool=tool) as recording:
                    pid = recording.process.pid
                    (sampler,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
                    time.sleep(chance.uniform(0, 0.03))
                    for victim in chance.choice([[pid], [int(sampler)], [int(sampler), pid]]):
                        os.kill(victim, signal.SIGKILL)
                kills += 1
            assert_undisturbed(table.end_round())
        wait_until(lambda: is_free(table.pid), "the target's release")
        table.assert_no_signal_is_pending()


def test_no_stop_never_traces(start):
    """Here ptrace would work. The workers never sleep, so a voluntary switch would be a stop."""
    pid = start(build("crasher.c"), ".", "deep").pid
    tool = (*tool_in("events", HOST), "--no-stop")

    def switches():
        return [status["voluntary_ctxt_switches"] for status in statuses(pid)][1:]

    before = switches()
    with Recording("-p", pid, "-d", scaled(0.3, 10), *RATE, tool=tool) as recording:
        while not has_answered(recording):
            assert {status["TracerPid"] for status in statuses(pid)} == {"0"}
        report = recording.wait()
    assert switches() == before
    assert any("compute" in functions(stack) for stack in report["stacks"])


@pytest.mark.parametrize("situation", ["events", "no-stop"])
def test_large_calls_in_go(start, situation):
    # The runtime's own preemption is a signal too, and now and then cuts a call short.
    target = start("env", "GODEBUG=asyncpreemptoff=1", build_go("bulk.go"))
    with recording_in(situation, HOST, target.pid) as recording:
        disturbed = target.ask(scaled(100, 1500))
        report = recording.stop()
    assert disturbed == {"read_zero": 0, "read_urandom": 0, "write_pipe": 0}
    assert report["quality"]["disturbed_calls"] == 0
    sampled = {name for stack in report["stacks"] for name in functions(stack)}
    assert {"main.compute", "syscall.read"} <= sampled


@pytest.mark.parametrize("situation, words", [("events", ""), ("events", "deep"), ("guards", "")])
def test_a_core_dump_is_whole(tmp_path, situation, words):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if not pattern.startswith("core") or "/" in pattern:
        pytest.skip(f"cores go to {pattern}; the guests have this test too")
    for _ in range(scaled(1, 50)):
        check_core_dump(HOST, situation, words, tmp_path)


def test_the_sandbox_dies_of_a_careless_stop(start):
    target = start(build("sandboxed.c"), "asleep")
    wait_until(lambda: status_of(target.pid)["State"][0] == "S")
    os.kill(target.pid, signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    os.kill(target.pid, signal.SIGCONT)
    assert target.process.wait(TIMEOUT) == -signal.SIGSYS


@pytest.mark.parametrize("situation", ["events", "guards"])
@pytest.mark.parametrize("words", ["looping", "looping deep", "asleep"])
def test_a_sandbox_without_restart_syscall_survives(situation, words):
    check_sandbox(HOST, situation, words, 0.2 if words == "asleep" else scaled(0.7, 20))


def under_the_tool(*command):
    return shlex.join(map(str, (*tool_in("events", HOST), *RATE, "-q", "-o", "/dev/null", "--",
                                *command)))


def test_dd_copies_every_byte():
    blocks = scaled(100, 1500)
    dd = under_the_tool("dd", "if=/dev/zero", "bs=4M", f"count={blocks}")
    assert int(HOST.shell(f"{dd} | wc -c").stdout) == blocks * (4 << 20)


def test_unbuffered_python_prints_every_byte():
    lines = scaled(1500, 15_000)
    script = f"for _ in range({lines}): print('x' * 199_999)"
    python = under_the_tool("/usr/bin/python3", "-uc", script)
    assert int(HOST.shell(f"{python} | wc -c").stdout) == lines * 200_000


@pytest.mark.alone
@pytest.mark.parametrize("situation", ["events", "guards"])
def test_a_crash_handler_can_attach_to_its_own_threads(start, situation):
    target = start(build("self_tracer.c"))
    attempts = scaled(30, 1000)
    with Recording("-p", target.pid, tool=tool_in(situation, HOST)) as recording:
        refused = 0
        for _ in range(attempts):
            time.sleep(0.02)  # so that the attempts meet different ticks
            refused += target.ask() > 0
        report = recording.stop()
    assert refused <= attempts / 4
    assert sum("spin" in functions(stack) for stack in report["stacks"]) >= 8


def disagreement(seen, reported):
    """
    What is wrong with the reported pauses, if anything, given the stops that the target saw.

    A report may count the wait for a core after a stop or leave it out, so it has to lie between
    the two. The target's worst stops are forgiven, since they may hold time that a hypervisor took.
    """
    held = sorted(gap - queued for gap, queued in seen)
    gaps = sorted(gap for gap, _ in seen)
    for name, rank in ("p99", len(seen) * 99 // 100), ("max", len(seen) - 1):
        least = held[rank - 2] / 2 - MILLISECOND / 4 if rank >= 2 else 0
        most = 2 * max(gaps[:rank + 3], default=0) + MILLISECOND / 2
        if not least <= (reported[name] or 0) <= most:
            return f"{name} is reported as {reported[name]} ns, and not in {least} to {most}"
    return None


def assert_right_in_one_of_three(find_fault):
    """A fault of the tool is there every time. A noisy machine is not."""
    faults = []
    while fault := find_fault():
        faults.append(fault)
        assert len(faults) < 3, faults


def time_the_stops(target, tool, seconds):
    """What the target saw of a recording, and the pauses in its report."""
    target.ask()
    report = record(target.pid, "-F", 300, "--thread", "stopwatch", tool=tool, duration=seconds)
    assert any("watch_the_clock" in functions(s) for s in stacks_of(report, "stopwatch"))
    return target.ask(), report["quality"]["pause_ns"] or {"p99": None, "max": None}


@pytest.mark.alone
@pytest.mark.parametrize("situation", ["events", "guards"])
def test_no_stop_lasts_through_a_large_mprotect(start, situation):
    target = start(build("hindered.c"), "mprotect")

    def find_fault():
        seen, reported = time_the_stops(target, tool_in(situation, HOST), scaled(2, 5))
        assert seen["mprotect_ns"] > 4 * MILLISECOND
        long = [gap for gap, queued in seen["stops"] if gap - queued > seen["mprotect_ns"] / 2]
        return f"stops of {long} ns" if long else disagreement(seen["stops"], reported)

    assert_right_in_one_of_three(find_fault)


@pytest.mark.alone
@pytest.mark.parametrize("situation", ["events", "guards", "unprivileged"])
def test_reported_pauses_agree_with_the_target_beside_busy_threads(start, public_dir, nobody_tool,
                                                                   situation):
    program = shutil.copy(build("hindered.c"), public_dir)
    target = start(*AS_NOBODY, program, "crowd")
    tool = nobody_tool if situation == "unprivileged" else tool_in(situation, HOST)

    def find_fault():
        seen, reported = time_the_stops(target, tool, scaled(1, 10))
        return disagreement(seen["stops"], reported)

    assert_right_in_one_of_three(find_fault)
