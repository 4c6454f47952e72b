"""
No harm comes to targets that check themselves, sampled at 1,000 Hz.

`make check` runs a quick round. `make torture` sets TORTURE, which makes it long.
TORTURE_SEED picks other random moments.
"""

import fcntl
import os
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (EMULATED, MACHINE, ONE_CORE, TIMEOUT, TOOL, Recording, build, call_number,
                     children, functions, is_free, is_stopped, need, need_root, record, run, shares,
                     stacks_of, status_of, statuses, thread_named, tids_of, wait_until,
                     without_events)

# The races that these look for need the target and the sampler on cores at the same moment.
pytestmark = pytest.mark.alone

LONG = bool(os.environ.get("TORTURE"))
# Under emulation a tick takes so long that at the full rate the targets would hardly run.
RATE = ("-F", 300 if EMULATED else 1000)
SLOWDOWN = 10 if EMULATED else 1


def scaled(quick, long):
    return long if LONG else quick


@pytest.fixture
def chance():
    return random.Random(int(os.environ.get("TORTURE_SEED", 1)))


@pytest.fixture(params=["default", "interrupts"])
def tool(request):
    """For root the default is perf events."""
    return (TOOL,) if request.param == "default" else without_events()


def sample_for(pid, samples, tool):
    """Record until there are that many samples, and return the reports."""
    taken = stops = 0
    reports = []
    deadline = time.monotonic() + scaled(1, 100) * TIMEOUT
    least_stops = 0 if tool == (TOOL,) else samples / 200 if EMULATED else 1
    while taken < samples / SLOWDOWN or stops < least_stops:
        assert time.monotonic() < deadline, f"only {taken} samples and {stops} stops"
        report = record(pid, *RATE, duration=scaled("1s", "10s"), tool=tool)
        assert report["ended_by"] == "duration" and report["stacks"]
        taken += sum(stack["samples"] for stack in report["stacks"])
        stops += report["quality"]["stops"]
        reports.append(report)
    print(f"{taken} samples, {stops} stops")
    return reports


def has_ended(pid):
    try:
        return status_of(pid)["State"][0] == "Z"
    except OSError:
        return True


def assert_runs_on(target):
    before = target.ask()
    wait_until(lambda: target.ask() > before, "progress")


def assert_no_signal_lost(target):
    counts = target.ask()
    assert counts["sent"] > 100
    assert (counts["received"], counts["repeated"]) == (counts["sent"], 0)


@pytest.fixture
def waiters(start):
    """The target removes its semaphores when its input ends."""
    started = []

    def start_waiters(timeout_us, *flags):
        started.append(start(build("waiters.c", *flags), timeout_us))
        return started[-1]

    yield start_waiters
    for target in started:
        target.process.stdin.close()
        target.process.wait(TIMEOUT)


def test_the_waiters_do_notice_a_careless_stop(waiters):
    target = waiters(500_000)
    wait_until(lambda: all(s["State"][0] == "S" for s in statuses(target.pid)))
    os.kill(target.pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(target.pid))
    os.kill(target.pid, signal.SIGCONT)
    wait_until(lambda: sum(eintr > 0 for _, eintr in target.ask().values()) >= 10)


def test_no_call_fails_with_eintr(waiters):
    target = waiters(30_000, "-DSLOWDOWN=20") if EMULATED else waiters(100)
    reports = sample_for(target.pid, scaled(4000, 500_000), without_events())
    failed = {call: eintr for call, (_, eintr) in target.ask().items() if eintr}
    if MACHINE == "x86_64" or subprocess.run([build("keeps_argument.c")]).returncode == 0:
        assert failed == {}
    else:
        # This kernel loses the first argument, so some calls cannot be repeated.
        assert sum(failed.values()) <= sum(r["quality"]["disturbed_calls"] for r in reports), failed
        assert max(failed.values(), default=0) <= len(reports), failed


@pytest.mark.parametrize("flags", [(), ("-O0", "-fno-omit-frame-pointer")])
def test_no_timeout_is_postponed(waiters, flags, tool):
    target = waiters(30_000, *flags)

    def calls_in_use():
        """A thread ends without a round if this kernel lacks its call."""
        calls = [call for call, (rounds, _) in target.ask().items() if rounds]
        return len(calls) == len(tids_of(target.pid)) - 1 and calls

    calls = wait_until(calls_in_use, "a first timeout of every call")
    assert "epoll_wait" in calls
    with Recording("-p", target.pid, *RATE, tool=tool) as recording:
        before = target.ask()
        wait_until(lambda: all(rounds >= before[call][0] + 10 and not eintr
                               for call, (rounds, eintr) in target.ask().items()
                               if call in calls), "ten timeouts")
        recording.stop()


@pytest.mark.parametrize("flags", [(), ("-O0", "-fno-omit-frame-pointer")])
def test_a_sleeping_thread_is_left_alone(waiters, flags):
    pid = waiters(600_000_000, *flags).pid

    def switches():
        return [(s["State"][0], s["voluntary_ctxt_switches"]) for s in statuses(pid)]

    record(pid, duration="0.2")  # by its end, the first rounds are over too
    before = switches()
    report = record(pid, *RATE, duration="0.3")
    assert switches() == before
    assert report["quality"]["stops"] == 0
    assert sorted(stack["tid"] for stack in report["stacks"]) == tids_of(pid)
    assert all(stack["complete"] for stack in report["stacks"])


def test_every_queued_signal_arrives_once(start, tool):
    target = start(build("signalled.c"))
    sample_for(target.pid, scaled(1500, 150_000), tool)
    assert_no_signal_lost(target)


# Only aarch64 has more to do than to let the kernel choose between a handler and a restart.
@pytest.mark.parametrize("words, cores", [
    ("sandboxed", "any"),
    *(pytest.param(words, "one", marks=pytest.mark.machine("aarch64"))
      for words in ("plain", "sandboxed", "nodefer"))])
def test_a_handled_signal_still_ends_a_call(start, words, cores):
    pinned = ONE_CORE if cores == "one" else ()
    target = start(*pinned, build("interrupted.c"), words)
    stops = disturbed = recordings = 0
    deadline = time.monotonic() + scaled(1, 100) * TIMEOUT
    # Where the tool cannot tell whose an EINTR is, it soon leaves the thread alone each time.
    while stops < scaled(300, 10_000) / (3 if EMULATED else 1) and disturbed < scaled(6, 200):
        assert time.monotonic() < deadline, f"only {stops} stops"
        quality = record(target.pid, "-F", 300 if EMULATED else 5000, "--thread", "waiter",
                         duration=2 if LONG or EMULATED else 0.3,
                         tool=(*pinned, *without_events()))["quality"]
        stops += quality["stops"]
        disturbed += quality["disturbed_calls"]
        recordings += 1
    cases = target.ask()

    def total(counter, call=""):
        return sum(counts[counter] for name, counts in cases.items() if name.startswith(call))

    print(f"{stops} stops, {disturbed} disturbed calls",
          *(f"{count} {counter} in {name}" for name, counts in cases.items()
            for counter, count in counts.items() if count and counter != "calls"), sep=", ")
    assert all(counts["calls"] for counts in cases.values())
    assert total("wrong") == total("swallowed") == total("hidden", "epoll_pwait") == 0
    assert total("spurious") <= min(disturbed, recordings)
    # As with any restart, a signal can come in the moment before the call is made again.
    assert total("hidden") <= 2 + stops / 200


def test_a_stopped_process_stays_stopped(start):
    target = start(build("unruly.c"), "churn")
    os.kill(target.pid, signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(target.pid, os.WUNTRACED)[1])
    # The parent is told before a thread that was just starting or exiting has had a core.
    wait_until(lambda: is_stopped(target.pid))
    report = record(target.pid, *RATE, duration="0.3")
    assert {thread["state"] for thread in report["threads"]} == {"stopped"}
    wait_until(lambda: is_stopped(target.pid))
    assert os.waitpid(target.pid, os.WUNTRACED | os.WCONTINUED | os.WNOHANG) == (0, 0)
    os.kill(target.pid, signal.SIGCONT)
    assert_runs_on(target)


def test_the_parent_sees_each_stop_and_continue_and_nothing_else(start, chance, tool):
    pid = start(build("split.c"), 2, 0).pid
    every = os.WUNTRACED | os.WCONTINUED | os.WNOHANG

    def next_status():
        return wait_until(lambda: os.waitpid(pid, every)[1], "the parent's news")

    with Recording("-p", pid, *RATE, tool=tool) as recording:
        for _ in range(scaled(50, 3000)):
            time.sleep(chance.uniform(0, 0.01))
            assert os.waitpid(pid, every) == (0, 0)
            os.kill(pid, signal.SIGSTOP)
            assert os.WSTOPSIG(next_status()) == signal.SIGSTOP
            wait_until(lambda: is_stopped(pid))
            os.kill(pid, signal.SIGCONT)
            assert os.WIFCONTINUED(next_status())
        report = recording.stop()
    assert sum(stack["samples"] for stack in report["stacks"]) > 20
    assert report["quality"]["stops"] > 20 or tool == (TOOL,)


@pytest.mark.parametrize("with_sampler", [False, True])
def test_the_tool_can_be_killed_at_any_moment(start, chance, with_sampler, tool):
    target = start(build("signalled.c"))
    for _ in range(scaled(5 if EMULATED else 15, 500)):
        process = subprocess.Popen([*map(str, tool), "-p", str(target.pid), "-F", "10000"])
        helpers = wait_until(lambda: Path(f"/proc/{process.pid}/task/{process.pid}/children")
                             .read_text().split(), "the sampler")
        time.sleep(chance.uniform(0, 0.06 * SLOWDOWN))
        if with_sampler:
            os.kill(int(helpers[0]), signal.SIGKILL)
        process.kill()
        process.wait()
        wait_until(lambda: has_ended(helpers[0]) and is_free(target.pid), "the target's release")
    assert_no_signal_lost(target)


def test_killing_only_the_sampler_keeps_what_was_gathered(start):
    target = start(build("split.c"), 1, 200)
    with Recording("-p", target.pid, *RATE) as recording:
        target.ask()
        os.kill(children(recording.process.pid)[0], signal.SIGKILL)
        report = recording.wait(status=1)
    assert shares(report["stacks"])["worker"] > 90
    assert any("broke off" in warning for warning in report["warnings"])


def test_suspending_the_tool_never_freezes_the_target(start, chance):
    target = start(build("unruly.c"), "churn")
    with Recording("-p", target.pid, "-F", 5000, start_new_session=True) as recording:
        for _ in range(scaled(50, 2000)):
            time.sleep(chance.uniform(0, 0.005))
            os.killpg(recording.process.pid, signal.SIGSTOP)
            wait_until(lambda: is_stopped(recording.process.pid))
            assert_runs_on(target)
            os.killpg(recording.process.pid, signal.SIGCONT)
        assert shares(stacks_of(recording.stop(), "steady"))["steady"] > 99


def test_a_blocked_output_never_freezes_the_target(start):
    target = start(build("unruly.c"), "churn")
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    tool = subprocess.Popen([TOOL, "-v", "-p", str(target.pid), "-F", "1000", "-d", "0.3"],
                            stdout=writing, stderr=writing)
    os.close(writing)
    write = f"{call_number('write')} "
    wait_until(lambda: Path(f"/proc/{tool.pid}/syscall").read_text().startswith(write), "a write")
    for _ in range(100):
        assert_runs_on(target)
    with open(reading, "rb") as pipe:
        assert b"steady" in pipe.read()
    assert tool.wait() == 0


@pytest.mark.parametrize("habit", ["vfork", "stuck", "churn", "headless", "exec"])
def test_the_recording_ends_whole(start, habit, tool):
    target = start(build("unruly.c"), habit)
    report = sample_for(target.pid, scaled(300, 25_000), tool)[-1]
    # A program that lasts for milliseconds is often gone before its mappings have been read.
    # Its stacks must then say so, and all others must be right.
    stacks = [s for s in stacks_of(report, "steady") if s["complete"] or habit != "exec"]
    assert shares(stacks)["steady"] > 50
    assert is_free(target.pid)
    if habit == "exec":
        # The others are of a thread that libc is still setting up.
        others = [s for s in stacks if "steady" not in functions(s)]
        assert all("/libc.so" in frame["module"] for s in others for frame in s["frames"])
        assert target.process.poll() is None
    else:
        assert_runs_on(target)
    if habit == "stuck":
        assert thread_named(report, "unruly")["state"] == "disk_sleep"
        assert "vfork_for" in functions(*stacks_of(report, "unruly"))


@pytest.fixture
def freezer():
    need_root()
    root = Path("/sys/fs/cgroup/freezer")
    version_1 = root.is_dir()
    group = (root if version_1 else root.parent) / f"attach-prof-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")

    def freeze(pid, frozen):
        (group / "cgroup.procs").write_text(str(pid))
        if version_1:
            (group / "freezer.state").write_text("FROZEN" if frozen else "THAWED")
        else:
            (group / "cgroup.freeze").write_text(str(int(frozen)))

    yield freeze
    for pid in (group / "cgroup.procs").read_text().split():
        freeze(pid, False)
        (group.parent / "cgroup.procs").write_text(pid)
    group.rmdir()


def test_freezing_the_target_does_not_hold_up_the_recording(start, freezer, chance, tool):
    target = start(build("unruly.c"), "churn")
    with Recording("-p", target.pid, "-F", 10000, tool=tool) as recording:
        for _ in range(scaled(50, 2000)):
            freezer(target.pid, False)
            time.sleep(chance.uniform(0, 0.004))
            freezer(target.pid, True)
        report = recording.stop()
    assert shares(stacks_of(report, "steady"))["steady"] > 90
    assert "steady" in functions(*stacks_of(record(target.pid, duration="0.1"), "steady"))
    freezer(target.pid, False)
    assert_runs_on(target)
    assert is_free(target.pid)


def test_the_target_can_be_killed_at_any_moment(start, chance):
    for _ in range(scaled(15, 500)):
        target = start(build("split.c"), 2, 0)
        with Recording("-p", target.pid, "-F", 10000) as recording:
            time.sleep(chance.uniform(0, 0.01))
            target.close()
            assert target.process.returncode == -signal.SIGKILL
            report = recording.wait()
        assert report["ended_by"] == "target_exit" and report["stacks"]


def test_other_tracers_come_and_go(start):
    need("gdb")
    target = start(build("signalled.c"))
    gdb = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "--readnever",
           "-ex", "handle all nostop noprint pass", "-p", str(target.pid),
           "-ex", f"shell echo gdb is $PPID; cat /proc/{target.pid}/task/*/status"]

    def gdb_held_every_thread():
        """It is refused a thread that is being sampled, and may go on without it."""
        said = subprocess.run(gdb, capture_output=True, text=True, timeout=TIMEOUT).stdout
        tracers = re.findall(r"^TracerPid:\t(\d+)$", said, re.MULTILINE)
        return tracers == [re.search(r"gdb is (\d+)", said)[1]] * len(tids_of(target.pid))

    with Recording("-p", target.pid, *RATE) as recording:
        for _ in range(scaled(2, 50)):
            wait_until(gdb_held_every_thread, "gdb to attach")
            other = record(target.pid, *RATE, duration="0.3", tool=without_events())
            assert other["quality"]["stops"] > 0
        report = recording.stop()
    assert shares(report["stacks"])["busy"] > 90
    wait_until(lambda: is_free(target.pid))
    assert_no_signal_lost(target)


def test_5000_threads_under_the_default_limit_on_open_files(start):
    pid = start(build("crowd.c"), 4999, 1).pid
    report = record(pid, *RATE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE,
                                                                      (1024, 1024)))
    assert sorted(thread["tid"] for thread in report["threads"]) == tids_of(pid)
    assert sorted({stack["tid"] for stack in report["stacks"] if stack["complete"]}) == tids_of(pid)
    assert len(run("-p", pid, "-d", "0.1").stdout.splitlines()) <= 40
