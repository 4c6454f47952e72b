"""The shares are right for threads that work in bursts, in step with the ticks, or crowded."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import (AS_NOBODY, Recording, build, children, is_free, is_stopped, record, shares,
                     stacks_of, wait_until)

ONE_CORE = ("taskset", "-c", min(os.sched_getaffinity(0)))
CROWD = 4 * len(os.sched_getaffinity(0))
BURSTS = {"first": 30, "second": 40, "third": 30, "rest": 0}


def stolen_seconds():
    """How long a hypervisor has kept our cores from running."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def assert_shares(expected, pid, name, weight="cpu_ns", **options):
    """
    One of a few recordings is within 5 points: chance fails one in a while, and a bias fails all.
    On a machine that is too starved to keep time, the report must warn instead.
    """
    stolen = stolen_seconds()
    for _ in range(5):
        report = record(pid, "-F", 1000, duration="3s", **options)
        found = shares(stacks_of(report, name), weight)
        found = {function: found[function] for function in expected}
        if found == pytest.approx(expected, abs=5):
            return
    assert stolen_seconds() - stolen > 1.5, found
    assert any("late" in warning or "behind" in warning for warning in report["warnings"]), found


@pytest.mark.parametrize("burst_us", [200, 2000])
class TestBursts:
    def test_on_a_core_of_their_own(self, start, burst_us):
        assert_shares(BURSTS, start(build("bursts.c"), burst_us, burst_us, 1).pid, "bursts")

    def test_with_more_busy_threads_than_cores(self, start, burst_us):
        target = start(build("bursts.c"), burst_us, burst_us, CROWD)
        assert_shares(BURSTS, target.pid, "bursts")

    @pytest.mark.parametrize("cores, threads", [(ONE_CORE, 1), ((), CROWD)])
    def test_unprivileged(self, start, burst_us, cores, threads, public_dir, nobody_tool):
        program = shutil.copy(build("bursts.c"), public_dir)
        target = start(*cores, *AS_NOBODY, program, burst_us, burst_us, threads)
        assert_shares(BURSTS, target.pid, "bursts", tool=(*cores, *nobody_tool))


def test_a_sampler_that_cannot_preempt_warns(start, public_dir, nobody_tool):
    sched_setattr = 314
    program = shutil.copy(build("bursts.c"), public_dir)
    target = start(*ONE_CORE, *AS_NOBODY, program, 2000, 2000, 1)
    report = record(target.pid, tool=(*ONE_CORE, "chrt", "--batch", 0, build("without.c"),
                                      sched_setattr, *nobody_tool))
    assert any("came late" in warning for warning in report["warnings"])


def test_very_short_bursts_get_a_warning(start):
    report = record(start(build("bursts.c"), 20, 100, 1).pid)
    assert any("bursts under" in warning for warning in report["warnings"])


@pytest.mark.parametrize("weight", ["cpu_ns", "wall_ns"])
def test_a_target_in_step_with_the_ticks_is_not_biased(start, weight):
    target = start(build("periodic.c"), 1000)
    assert_shares({"early": 30, "late": 70}, target.pid, "periodic", weight)


def test_the_overhead_limit_lowers_the_rate_and_says_so(start):
    pid = start(build("split.c"), 1, 0).pid
    limited = record(pid, "-F", 2000, "--max-overhead", "1")
    assert limited["quality"]["stops"] * limited["quality"]["pause_ns"]["p50"] < 0.01 * 1e9
    assert any("--max-overhead" in warning for warning in limited["warnings"])
    unlimited = record(pid, "-F", 2000)
    assert unlimited["quality"]["stops"] > 2 * limited["quality"]["stops"]
    assert not any("--max-overhead" in warning for warning in unlimited["warnings"])


def suspend_between_stops(sampler, pid):
    """Nothing protects a thread from its sampler being suspended, so back off if one is held."""
    os.kill(sampler, signal.SIGSTOP)
    wait_until(lambda: is_stopped(sampler))
    if is_free(pid):
        return True
    os.kill(sampler, signal.SIGCONT)
    return False


def test_falling_behind_is_reported(start):
    target = start(build("split.c"), 1, 500)
    with Recording("-p", target.pid, "-F", 1000) as recording:
        (sampler,) = children(recording.process.pid)
        wait_until(lambda: suspend_between_stops(sampler, target.pid))
        clocks = target.ask()
        os.kill(sampler, signal.SIGCONT)
        report = recording.stop()
    assert report["quality"]["missed_ticks"] > 400
    assert any("fell behind" in warning for warning in report["warnings"])
    (worker,) = [thread for thread in report["threads"] if thread["name"] == "worker-0"]
    assert worker["unplaced_cpu_ns"] == pytest.approx(clocks["worker-0"], rel=0.05)
