"""The three ways to sample a running thread: what each gives, and what it says that it lacks."""

import json
import shutil
from pathlib import Path

import pytest

from harness import (AS_NOBODY, Recording, Target, build, functions, need, need_events, record, run,
                     shares, stacks_of, status_of, tids_of, wait_until, without_events)
from incidents import dump

BEYOND_THE_CLOCK = "the stack goes on beyond what the kernel copies without a stop"


def sampling_of(pid, *arguments, **options):
    report = json.loads(run("check", "-p", pid, "-f", "json", *arguments, **options).stdout)
    return report["processes"][0]["sampling"]


def test_check_says_which_method_applies_and_what_would_allow_more(start):
    need_events()
    pid = start(build("split.c"), 1, 100).pid
    assert sampling_of(pid) == {"method": "perf_events", "cause": None, "fix": None}
    assert sampling_of(pid, "--no-stop")["method"] == "no_stop"
    assert "no stop lands in a system call" in run("check", "-p", pid).stdout
    limited = sampling_of(pid, tool=without_events())
    assert limited["method"] == "interrupts"
    assert "seccomp" in limited["cause"] and "CAP_PERFMON" in limited["fix"]
    assert "by interrupts, with guards" in run("check", "-p", pid, tool=without_events()).stdout


@pytest.mark.parametrize("command", ["record", "dump", "top", "check"])
def test_no_stop_is_refused_without_perf_events(start, command):
    pid = start(build("split.c"), 1, 100).pid
    said = run(command, "-p", pid, "--no-stop", tool=without_events(), status=4).stderr
    assert "seccomp filter forbids perf_event_open" in said and "CAP_PERFMON" in said


def test_no_stop_works_beside_another_tracer(start):
    need_events()
    need("strace")
    pid = start(build("sunken.c"), 8, "plain").pid
    with Target("strace", "-f", "-qq", "-e", "trace=none", "-p", pid, ready=None):
        wait_until(lambda: all(status_of(pid, tid)["TracerPid"] != "0" for tid in tids_of(pid)))
        run("dump", "-p", pid, status=5)
        (stack,) = stacks_of(dump(pid, "--no-stop"), "sunken")
    assert stack["complete"] and "at_the_top" in functions(stack)


@pytest.mark.parametrize("kib, is_whole", [(52, True), (72, False)])
def test_without_stops_a_stack_is_whole_up_to_the_kernel_s_limit(start, kib, is_whole):
    need_events()
    pid = start(build("sunken.c"), kib, "plain").pid
    for report in record(pid, "--no-stop", duration="0.2"), dump(pid, "--no-stop"):
        assert report["quality"]["stops"] == 0
        for stack in stacks_of(report, "sunken"):
            assert "at_the_bottom" in functions(stack)
            assert ("at_the_top" in functions(stack)) == stack["complete"] == is_whole
            assert stack["incomplete_reason"] == (None if is_whole else BEYOND_THE_CLOCK)


@pytest.mark.alone
@pytest.mark.parametrize("habit", ["plain", "blocking", "handling"])
def test_a_deep_stack_is_stopped_for_and_no_signal_reaches_the_program(start, habit):
    need_events()
    target = start(build("sunken.c"), 400, habit)
    report = record(target.pid, "-F", 500, duration="0.5")
    # No stop can stand in for a sample in the kernel, as of an interrupt that hit the thread.
    in_own_code = [stack for stack in stacks_of(report, "sunken") if not stack["system_ns"]]
    assert shares(in_own_code)["at_the_top"] > 95
    (stack,) = stacks_of(dump(target.pid), "sunken")
    assert stack["complete"] and functions(stack).count("sink") == 100
    assert target.ask() == 0


def test_running_threads_get_kernel_frames_only_when_asked(start):
    need_events()
    pid = start("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", ready=None).pid
    wait_until(lambda: int(Path(f"/proc/{pid}/io").read_text().split()[1]) > 1 << 20)
    plain, full = (record(pid, "-F", 500, *more, duration="0.3") for more in ((), ("--kernel",)))
    for report in plain, full:
        cpu_ns, system_ns = (sum(stack[weight] or 0 for stack in report["stacks"])
                             for weight in ("cpu_ns", "system_ns"))
        assert system_ns > 0.9 * cpu_ns and shares(report["stacks"])["read"] > 90
    assert shares(full["stacks"])["vfs_read"] > 90
    assert all(frame["language"] != "kernel" for s in plain["stacks"] for frame in s["frames"])
    notes = record(pid, "--kernel", duration="0.05", tool=without_events())["warnings"]
    assert any("running threads have no kernel frames" in note for note in notes)


@pytest.fixture
def user_only_events():
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("needs kernel.perf_event_paranoid to be 2")


@pytest.mark.alone
def test_time_in_the_kernel_that_no_clock_may_see_goes_to_no_stack(user_only_events, start,
                                                                   public_dir, nobody_tool):
    target = start(*AS_NOBODY, shutil.copy(build("poller.c"), public_dir), "poll")
    with Recording("-p", target.pid, "--no-stop", "-F", 1000, tool=nobody_tool) as recording:
        tallies = target.ask(1000)
        report = recording.stop()
    (thread,) = [thread for thread in report["threads"] if thread["name"] == "poller"]
    computed_ns = sum(s["cpu_ns"] for s in report["stacks"] if "compute" in functions(s))
    own = tallies["compute"]["cpu_ns"] / sum(tally["cpu_ns"] for tally in tallies.values())
    assert computed_ns / thread["cpu_ns"] == pytest.approx(own, abs=0.1)
    assert thread["unplaced_cpu_ns"] / thread["cpu_ns"] == pytest.approx(1 - own, abs=0.1)
    assert any("in the kernel and in no stack" in note and "perf_event_paranoid" in note
               for note in report["warnings"])


@pytest.mark.alone
@pytest.mark.parametrize("has_events", [True, False])
def test_beside_200_busy_threads_it_says_what_is_missing(start, has_events):
    """How long it takes, and how many threads it misses, is for bench_crowd.py."""
    need_events()
    pid = start(build("crowd.c"), 0, 200).pid
    options = {} if has_events else {"tool": without_events()}
    for report in record(pid, duration="0.5", **options), dump(pid, **options):
        assert sorted(thread["tid"] for thread in report["threads"]) == tids_of(pid)
        assert any("busy" in functions(stack) for stack in report["stacks"])
        missing = len(tids_of(pid)) - len({stack["tid"] for stack in report["stacks"]})
        counted = [int(note.split()[0]) for note in report["warnings"] if "no stack" in note]
        assert counted == ([missing] if missing else [])
