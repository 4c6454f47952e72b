"""Each way in which Go makes, leaves or interrupts a frame."""

import json
import re

import pytest

from binaries import build_go
from harness import functions, record, run, wait_until, without_events

STRIPPED = "-ldflags=-s -w"
# Only aarch64 needs rules for each release's hand-written code.
VERSIONS = ["system", *(pytest.param(version, marks=pytest.mark.machine("aarch64"))
                        for version in ("1.26", "1.27"))]


def chain_of(stack):
    return " < ".join(map(str, functions(stack)))


def check_acts(stack):
    """In acrobat.go, a function's name says which one calls it."""
    acts = [name for name in functions(stack) if (name or "").startswith("main.act")]
    for name, caller in zip(acts, acts[1:]):
        assert caller == name.rpartition("_")[0], chain_of(stack)
    if acts and stack["complete"]:
        assert (acts[-1], functions(stack)[-1]) == ("main.act", "runtime.goexit"), chain_of(stack)


def await_whole(patterns, stacks_now, check=lambda stack: None):
    """Until each pattern has matched a whole stack."""
    missing = set(patterns)

    def has_all():
        for stack in stacks_now():
            check(stack)
            if stack["complete"]:
                missing.difference_update([p for p in missing if re.search(p, chain_of(stack))])
        return not missing

    try:
        wait_until(has_all)
    except (AssertionError, pytest.fail.Exception) as error:
        raise AssertionError(f"{error}; not yet seen: {missing}") from error


def by_stops(pid):
    """A clock would copy only a part of one stack."""
    return lambda: record(pid, "-F", 300, duration="0.3s", tool=without_events())["stacks"]


@pytest.mark.parametrize("version", VERSIONS)
def test_leaves_large_frames_faults_and_the_vdso(start, version):
    target = start(build_go("acrobat.go", STRIPPED, version=version))
    await_whole(["^main.act_leaf_spin < main.act_leaf <",
                 "runtime.sigpanic < main.act_fault_guard_load < main.act_fault_guard <",
                 "main.act_large_frame < main.act_large <",
                 "< runtime.nanotime1 < .*main.act_clock <"], by_stops(target.pid), check_acts)


@pytest.mark.parametrize("version", VERSIONS)
def test_goroutines_that_were_preempted_in_a_leaf(start, version):
    target = start(build_go("acrobat.go", STRIPPED, version=version))

    def check(group):
        check_acts(group)
        assert group["complete"] or not group["frames"], chain_of(group)

    def groups():
        return json.loads(run("dump", "-p", target.pid, "-f", "json").stdout)["goroutines"]

    await_whole(["runtime.asyncPreempt < main.act_leaf_spin < main.act_leaf <"], groups, check)


@pytest.mark.machine("aarch64")
@pytest.mark.parametrize("version", VERSIONS)
def test_c_and_go_call_each_other(start, version):
    target = start(build_go("pingpong.go", version=version))
    outer = (r"main.pong < .*runtime.cgocallback < crosscall2 < pong < c_outer < "
             r".*runtime.asmcgocall < runtime.cgocall < .*main.ping < .*runtime.goexit$")
    await_whole([f"^main.spin < {outer}", f"^c_inner < .*runtime.cgocall < .*{outer}",
                 "^main.spin < main.visit < .*crosscall2 < visit < c_thread <"],
                by_stops(target.pid))


@pytest.mark.machine("aarch64")
@pytest.mark.parametrize("version", VERSIONS)
def test_idle_threads_are_whole_without_their_link_registers(start, version):
    target = start(build_go("goroutines.go", STRIPPED, version=version), 0)

    def all_whole():
        report = json.loads(run("dump", "-p", target.pid, "-f", "json", "--no-stop").stdout)
        chains = [chain_of(stack) for stack in report["stacks"] if stack["complete"]]
        return len(chains) == len(report["stacks"]) and "syscall.read <" in str(chains) and chains

    chains = wait_until(all_whole)
    assert any("runtime.futexsleep < runtime.notesleep <" in chain for chain in chains)
