"""
The shares are right for threads that work in bursts, in step with the ticks, or crowded.

The targets time their own functions during the recording, so whatever else disturbs them moves
the right answer too.
"""

import contextlib
import os
import re
import shutil
import signal
import time
import warnings
from pathlib import Path

import pytest

from harness import (AS_NOBODY, CORES, ONE_CORE, Recording, build, call_number, children, is_free,
                     is_stopped, need_events, record, run, shares, stacks_of, wait_until,
                     without_events)

pytestmark = pytest.mark.alone

CROWD = 4 * len(CORES)
BURST = ("first", "second", "third")
# At 1,000 Hz, this much CPU time on each busy core gives at least 4,000 samples, however long the
# target takes to get it. The standard error of a share is then at most 50 / sqrt(4000) = 0.8
# points, or 1.1 where random gaps between ticks weigh the samples: a tolerance of 4.5 errors.
WORK_MS = 4000
TOLERANCE = 5
# Interrupts have known biases (docs/performance.md), to which these add 4.4 errors of 0.8: up to 4
# points under an unprivileged sampler, and 7 for a thread that queues for long or whose short
# bursts begin by waking an idle core. There a clock has one too, of up to 3 points.
BIASED_TOLERANCE = 7.5
SKEWED_TOLERANCE = 10.5
# Unprivileged, short bursts on crowded cores are up to 9 points off, and the report has to warn.
WARNED_TOLERANCE = 13
# A share under 10% has a standard error of at most 30 / sqrt(4000) = 0.47 points: 4.5 errors again.
SMALL_SHARE_TOLERANCE = 2.1


def spare_seconds(pids):
    """How long our cores have been idle, or have worked for these processes."""
    cores = {f"cpu{core}" for core in CORES}
    rows = map(str.split, Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in cores)
    for pid in pids:
        ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


class Trial:
    """One recording of a target that uses tests/targets/tally.h, and the target's own figures."""

    def __init__(self, target, name, threads=1, speed=1, arguments=(), **options):
        """At a higher `speed` it takes as many samples in less time, which suits only a clock."""
        self.hz = round(1000 * speed)
        with Recording("-p", target.pid, "-F", self.hz, *arguments, **options) as recording:
            ours = [target.pid, recording.process.pid, *children(recording.process.pid)]
            started, spare = time.monotonic(), spare_seconds(ours)
            self.tallies = target.ask(round(WORK_MS / speed) * min(threads, len(CORES)))
            # To other processes, or to a hypervisor.
            self.cores_lost = len(CORES) - (spare_seconds(ours) - spare) / (
                time.monotonic() - started)
            self.report = recording.stop()
        self.stacks = stacks_of(self.report, name)

    def own_shares(self, weight):
        total = sum(tally[weight] for tally in self.tallies.values())
        return {name: 100 * tally[weight] / total for name, tally in self.tallies.items()}

    @contextlib.contextmanager
    def judging(self):
        """
        The shares have to be right, unless other work demonstrably kept the sampler from its ticks
        and the report warns of that. Noise that the sampler withstood is no excuse.
        """
        try:
            yield
        except AssertionError as error:
            missed = self.report["quality"]["missed_ticks"] / (
                self.report["duration_ns"] / 1e9 * self.hz)
            has_warned = any("came late" in warning or "fell behind and missed" in warning
                             for warning in self.report["warnings"])
            noise = (f"other work took {max(self.cores_lost, 0):.2f} cores, "
                     f"and the sampler missed {missed:.1%} of its ticks")
            if self.cores_lost < 0.1 or not has_warned:
                raise AssertionError(f"the shares are off; {noise}\n{error}") from None
            warnings.warn(f"the shares are off, as the report warns: {noise}\n{error}")


def within_a_burst(percentages):
    total = sum(percentages[name] for name in BURST)
    return {name: 100 * percentages[name] / total for name in BURST}


def assert_bursts(target, threads, tolerance=TOLERANCE, **options):
    trial = Trial(target, "bursts", threads, **options)
    found, own = shares(trial.stacks), trial.own_shares("cpu_ns")
    has_warned = any("bursts under 700" in warning for warning in trial.report["warnings"])
    with trial.judging():
        assert has_warned or tolerance != WARNED_TOLERANCE, trial.report["warnings"]
        assert within_a_burst(found) == pytest.approx(within_a_burst(own), abs=tolerance)
        # Waking up costs CPU time that no sample sees, so the sleep may get less than its own.
        assert 100 - sum(found[name] for name in BURST) <= max(
            own["rest"] + SMALL_SHARE_TOLERANCE, TOLERANCE)


@pytest.mark.parametrize("burst_us", [200, 2000])
class TestBursts:
    @pytest.mark.parametrize("threads", [1, CROWD])
    def test_by_the_clock(self, start, burst_us, threads):
        need_events()
        assert_bursts(start(build("bursts.c"), burst_us, burst_us, threads), threads,
                      BIASED_TOLERANCE if (burst_us, threads) == (200, 1) else TOLERANCE, speed=4)

    def test_on_a_core_of_their_own(self, start, burst_us):
        assert_bursts(start(build("bursts.c"), burst_us, burst_us, 1), 1,
                      SKEWED_TOLERANCE if burst_us == 200 else TOLERANCE, tool=without_events())

    def test_with_more_busy_threads_than_cores(self, start, burst_us):
        assert_bursts(start(build("bursts.c"), burst_us, burst_us, CROWD), CROWD,
                      SKEWED_TOLERANCE if burst_us == 2000 else TOLERANCE, tool=without_events())

    @pytest.mark.parametrize("cores, threads", [(ONE_CORE, 1), ((), CROWD)])
    def test_unprivileged(self, start, burst_us, cores, threads, public_dir, nobody_tool):
        program = shutil.copy(build("bursts.c"), public_dir)
        target = start(*cores, *AS_NOBODY, program, burst_us, burst_us, threads)
        tolerances = {(200, 1): TOLERANCE, (200, CROWD): WARNED_TOLERANCE,
                      (2000, 1): BIASED_TOLERANCE, (2000, CROWD): SKEWED_TOLERANCE}
        assert_bursts(target, threads, tolerances[burst_us, threads], tool=(*cores, *nobody_tool))


def assert_tallies(trial, stacks, tolerance):
    found, own = shares(stacks), trial.own_shares("cpu_ns")
    with trial.judging():
        assert {name: found[name] for name in own} == pytest.approx(own, abs=tolerance)


@pytest.mark.parametrize("call", ["poll", "select", "ready"])
def test_a_call_that_could_wait_but_does_not_gets_its_share(start, call):
    need_events()
    trial = Trial(start(build("poller.c"), call), "poller", speed=4)
    assert_tallies(trial, trial.stacks, TOLERANCE)


def test_threads_that_live_for_2_ms_get_their_share(start):
    need_events()
    trial = Trial(start(build("mayflies.c")), "mayflies", speed=2)
    assert_tallies(trial, trial.report["stacks"], 7)


def test_short_lived_threads_are_one_busy_row_of_the_summary(start):
    need_events()
    summary = run("-p", start(build("mayflies.c")).pid, "-d", "1.5").stdout
    brief = re.search(r"\d+ exited threads +([\d.]+)% .* brief \(", summary)
    lasting = re.search(r"mayflies +([\d.]+)% .* lasting \(", summary)
    assert brief and lasting and 0.5 < float(brief[1]) / float(lasting[1]) < 2, summary


def test_a_sampler_that_cannot_preempt_warns(start, public_dir, nobody_tool):
    sched_setattr = call_number("sched_setattr")
    program = shutil.copy(build("bursts.c"), public_dir)
    target = start(*ONE_CORE, *AS_NOBODY, program, 2000, 2000, 1)
    report = record(target.pid, tool=(*ONE_CORE, "chrt", "--batch", 0, build("without.c"),
                                      sched_setattr, *nobody_tool))
    assert any("came late" in warning for warning in report["warnings"])


def test_very_short_bursts_get_a_warning(start):
    """The core is kept busy: on a virtual machine, waking it can cost a burst over 75 us."""
    start(*ONE_CORE, "chrt", "--idle", 0, build("split.c"), 1, 0)
    report = record(start(*ONE_CORE, build("bursts.c"), 10, 100, 1).pid, duration="0.5")
    assert any("bursts under 75" in warning for warning in report["warnings"])


def stretches(percentages):
    """The share of three tenths of the period in a row, for each tenth that they can start at."""
    return [sum(percentages[f"tenth_{(first + i) % 10}"] for i in range(3)) for first in range(10)]


@pytest.mark.parametrize("weight", ["cpu_ns", "wall_ns"])
def test_a_target_in_step_with_the_ticks_is_not_biased(start, weight):
    """Where in the period a bias falls depends on when the recording starts, so look everywhere."""
    trial = Trial(start(build("periodic.c"), 1000, "tally"), "periodic")
    found, own = shares(trial.stacks, weight), trial.own_shares(weight)
    with trial.judging():
        assert stretches(found) == pytest.approx(stretches(own), abs=TOLERANCE)


def test_a_target_in_step_with_its_clock_is_not_biased(start):
    """At 1,093 Hz a clock's mean period is 900.1 us, so a fixed one stays in a few tenths."""
    need_events()
    trial = Trial(start(build("periodic.c"), 900, "tally"), "periodic", speed=1.093,
                  arguments=["--no-stop"])
    found, own = shares(trial.stacks), trial.own_shares("cpu_ns")
    with trial.judging():
        assert stretches(found) == pytest.approx(stretches(own), abs=TOLERANCE)


def test_the_overhead_limit_lowers_the_rate_and_says_so(start):
    pid = start(build("split.c"), 1, 0).pid
    limited = record(pid, "-F", 2000, "--max-overhead", "1", tool=without_events())
    (worker,) = [thread for thread in limited["threads"] if thread["name"] == "worker-0"]
    quality = limited["quality"]
    # No limit can foresee that the machine stalls in one pause, or make up for missed ticks.
    assert quality["stops"] * quality["pause_ns"]["p50"] / worker["cpu_ns"] < 0.015
    kept_share = 1 - quality["missed_ticks"] / (2000 * limited["duration_ns"] / 1e9)
    assert quality["pause_ns"]["total"] / worker["cpu_ns"] > 0.005 * kept_share
    assert any("--max-overhead" in warning for warning in limited["warnings"])
    unlimited = record(pid, "-F", 2000, duration="0.5", tool=without_events())
    assert unlimited["quality"]["stops"] > limited["quality"]["stops"]
    assert not any("--max-overhead" in warning for warning in unlimited["warnings"])


def test_under_the_overhead_limit_the_clock_replaces_stops_and_is_slowed_too(start):
    need_events()
    report = record(start(build("split.c"), 1, 0).pid, "-F", 2000, "--max-overhead", "1",
                    duration="0.5")
    assert report["quality"]["stops"] < 10
    assert 150 < sum(stack["samples"] for stack in report["stacks"]) < 400
    assert any("--max-overhead" in warning for warning in report["warnings"])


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
