"""-m leak and -m alloc with --probe, on programs that were started plainly."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import glibcs
from binaries import build_go
from harness import (ONE_CORE, PRELOAD, TARGETS, TOOL, Recording, build, children, functions, need,
                     need_events, need_root, record, run, shares, status_of, wait_until)
from leaks import CHURNERS, assert_leaks, live_bytes
from probing import UNIT, assert_family, bytes_by_site
from runtimes import jemalloc_library

LEAK = ("-m", "leak", "--probe")
SYS_POLL = 7
PAIRS = 20000  # as in probed.c
AMPLE = ("-d", 600)  # so that the budget is never the reason for an end


@pytest.fixture(autouse=True)
def privileges():
    need_root()
    need_events()


@pytest.fixture
def probed(start):
    return start(build("probed.c"))


def recorded(target, *lines, options=LEAK):
    """The answers to the lines, and the report. The target must outlive the probes."""
    with Recording("-p", target.pid, *options, *AMPLE) as recording:
        answers = [target.ask(line) for line in lines]
        report = recording.stop()
    assert target.process.poll() is None
    return answers, report


def preloading(library):
    return {"env": {**os.environ, "LD_PRELOAD": str(library)}}


def warns(report, words):
    return any(words in warning for warning in report["warnings"])


def guardians(tool):
    """Those whose probes are sampling: each then times probes on its own code."""
    found = []
    for pid in children(tool.pid):
        with contextlib.suppress(OSError):
            if "[uprobes]" in Path(f"/proc/{pid}/maps").read_text():
                found.append(pid)
    return found


def await_guardian(recording, known=()):
    return wait_until(lambda: set(guardians(recording.process)) - set(known), "the probes").pop()


def is_gone(pid):
    try:
        return status_of(pid)["State"][0] == "Z"
    except OSError:
        return True


# What is found


@pytest.mark.alone
def test_leaks_stand_out_from_churn_in_new_threads(start):
    (truth,), report = recorded(start(build("leaker.c"), 16, 1), "")
    assert_leaks(report, truth)
    assert report["processes"][0]["site_source"] == "probe"
    allocated = {name: sum(stack["alloc_bytes"] or 0 for stack in report["stacks"]
                           if name in functions(stack)) for name in CHURNERS}
    assert allocated == pytest.approx({name: truth[name] for name in CHURNERS}, rel=0.2)
    assert all(stack["complete"] for stack in report["stacks"] if stack["live_bytes"])


@pytest.mark.alone
def test_leaks_stand_out_behind_a_wrapper_that_the_churn_shares(probed):
    (total,), report = recorded(probed, "wrapped")
    found = shares(report["stacks"], "live_bytes")
    assert [found[f"wrapped_{name}"] for name in ("most", "some", "little", "churn")] == \
        pytest.approx([70, 20, 10, 0], abs=3)
    assert found["wrapped_churn"] == 0 and live_bytes(report) == pytest.approx(total, rel=0.15)


@pytest.mark.parametrize("version", glibcs.VERSIONS)
def test_each_function_of_the_family_is_followed(start, version):
    target = start(glibcs.build_for(version, "probed.c"))
    answers, report = recorded(target, "is_patched", "family", "pages", "races")
    assert answers[0] == 1 and target.ask("is_patched") == 0
    assert_family(report)
    assert live_bytes(report, "pages") == UNIT
    assert shares(report["stacks"], "alloc_bytes")["race"] and not live_bytes(report, "race")


def test_a_stripped_program_has_whole_stacks(start, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "probed", build("probed.c")], check=True)
    _, report = recorded(start(tmp_path / "probed"), "deep")
    (stack,) = [stack for stack in report["stacks"] if stack["live_bytes"] == 15 * UNIT]
    assert stack["complete"] and len(stack["frames"]) > 22


def test_a_stack_beyond_the_copy_is_marked_and_a_coroutine_has_its_own(probed):
    _, report = recorded(probed, "too_deep", "switches")
    by_leaf = {functions(stack)[0]: stack for stack in report["stacks"] if stack["live_bytes"]}
    assert not by_leaf["at_depth"]["complete"] and "descend" in functions(by_leaf["at_depth"])
    assert "main" not in functions(by_leaf["coroutine"])


def test_alloc_counts_freed_blocks_too_and_calls_nothing_live(probed):
    _, report = recorded(probed, "family", options=("-m", "alloc", "--probe"))
    assert_family(report, follows=False)
    assert all(stack["live_bytes"] is None for stack in report["stacks"])


@pytest.mark.parametrize("version, name", [
    ("system", "libjemalloc.so.2"), ("5.3.1", "libjemalloc.so.2"),
    ("system", "libtcmalloc_minimal.so.4")])
def test_jemalloc_and_tcmalloc_are_followed(start, version, name):
    flags = [] if version == "system" else ["-Daligned_alloc=memalign"]  # which that build lacks
    target = start(build("probed.c", *flags), **preloading(jemalloc_library(version, name)))
    _, report = recorded(target, "family", "races")
    assert_family(report)
    assert not live_bytes(report, "race")


@pytest.mark.parametrize("compiler, flags", [
    ("musl-gcc", ()), ("musl-gcc", ("-static",)), ("gcc", ("-static",))])
def test_musl_and_static_programs_are_followed(start, compiler, flags):
    assert_family(recorded(start(build("probed.c", *flags, compiler=compiler)), "family")[1])


def test_blocks_are_followed_through_our_own_library(start):
    _, report = recorded(start(build("probed.c"), **preloading(PRELOAD)), "family")
    assert_family(report)


def test_a_process_in_a_pid_namespace_keeps_its_threads(start):
    need("unshare")
    target = start("unshare", "--pid", "--fork", build("probed.c"))
    with Recording("-p", target.child(), *LEAK, *AMPLE) as recording:
        target.ask("family")
        report = recording.stop()
    assert_family(report)
    assert {stack["tid"] for stack in report["stacks"]
            if "by_malloc" in functions(stack)} == {target.child()}


# Processes that come and go


def test_several_processes_are_probed_and_no_other(start):
    first, second, bystander = (start(build("probed.c")) for _ in range(3))
    with Recording("-p", first.pid, "-p", second.pid, *LEAK, *AMPLE) as recording:
        assert [target.ask("is_patched") for target in (first, second, bystander)] == [1, 1, 0]
        for target, line in (first, "family"), (second, "deep"), (bystander, "family"):
            target.ask(line)
        report = recording.stop()
    assert_family(report)
    assert {(stack["pid"], functions(stack)[0]) for stack in report["stacks"]
            if functions(stack)[0] in ("by_malloc", "at_depth") and stack["live_bytes"]} == \
        {(first.pid, "by_malloc"), (second.pid, "at_depth")}


def test_what_was_live_at_an_exit_is_reported(probed):
    with Recording("-p", probed.pid, *LEAK, *AMPLE) as recording:
        probed.ask("family")
        probed.process.stdin.close()
        assert_family(recording.wait())
    assert probed.process.wait() == 0


def test_after_an_exec_only_the_new_program_has_live_blocks(probed):
    with Recording("-p", probed.pid, *LEAK, *AMPLE) as recording:
        old = await_guardian(recording)
        probed.ask("deep")
        probed.send("execs")
        probed.expect("ready")
        await_guardian(recording, [old])
        probed.ask("family")
        report = recording.stop()
    assert_family(report)
    assert bytes_by_site(report, "alloc_bytes")["at_depth"] and not live_bytes(report, "at_depth")


def test_a_child_is_probed_with_subprocesses(probed):
    with Recording("-p", probed.pid, "-s", *LEAK, *AMPLE) as recording:
        parents = await_guardian(recording)
        child = probed.ask("hands_over")
        await_guardian(recording, [parents])
        probed.ask("family")
        report = recording.stop()
    assert_family(report)
    assert {stack["pid"] for stack in report["stacks"]
            if "by_malloc" in functions(stack)} == {child}
    assert warns(report, "before that is missing")


def test_a_command_is_probed_and_its_start_is_said_to_be_missing(start, tmp_path):
    output = tmp_path / "report.json"
    tool = start(TOOL, *LEAK, *AMPLE, "-o", output, "--", build("probed.c"))
    await_guardian(tool)
    tool.ask("family")
    tool.process.stdin.close()
    assert tool.process.wait() == 0
    report = json.loads(output.read_text())
    assert_family(report)
    assert warns(report, "before that is missing")


def test_probes_outlast_the_main_thread(start):
    """The probes of a thread are slow to remove, and musl needs the fewest."""
    target = start(build("probed.c", compiler="musl-gcc"))
    with Recording("-p", target.pid, *LEAK, *AMPLE) as recording:
        guardian = await_guardian(recording)
        target.ask("leaves")
        wait_until(lambda: has_moved_its_probes(guardian), "probes on another thread")
        target.ask("family")
        report = recording.stop()
    assert_family(report)
    assert warns(report, "were not sampled") and target.ask("is_patched") == 0


def has_moved_its_probes(guardian):
    """From a link to perf events, after which it is back to waiting for its next tick."""
    with contextlib.suppress(OSError):
        entries = Path(f"/proc/{guardian}")
        return (any("perf_event" in os.readlink(fd) for fd in (entries / "fd").iterdir())
                and (entries / "syscall").read_text().split()[0] == str(SYS_POLL))


# The budget


@pytest.mark.alone
@pytest.mark.parametrize("options, budget_s", [(("-d", 2), 0.5), (("--max-overhead", 4), 0.4)])
def test_the_recording_ends_with_the_budget_and_tells_the_true_cost(start, options, budget_s):
    # The tool times its own probes, and the cores of a virtual machine can differ in speed.
    probed = start(*ONE_CORE, build("probed.c"))
    with Recording("-p", probed.pid, "-m", "alloc", "--probe", *options,
                   tool=(*ONE_CORE, TOOL)) as recording:
        taken_ns = probed.ask("spend")
        report = recording.wait()
    assert report["ended_by"] == "max_overhead" and warns(report, "ended early")
    (process,) = report["processes"]
    assert 0.7 * budget_s < process["probe_cost_ns"] / 1e9 < 1.2 * budget_s
    assert process["probe_cost_ns"] == pytest.approx(taken_ns, rel=0.35)


@pytest.mark.alone
def test_the_budget_holds_while_all_of_the_tool_is_stopped(probed):
    with Recording("-p", probed.pid, "-m", "alloc", "--probe", "-d", 30,
                   "--max-overhead", 1) as recording:
        for pid in recording.process.pid, await_guardian(recording):
            os.kill(pid, signal.SIGSTOP)
        assert probed.ask("spend") / 1e9 < 0.3 * 1.6
        recording.process.send_signal(signal.SIGCONT)
        assert recording.wait()["ended_by"] == "max_overhead"


@pytest.mark.alone
def test_an_exec_brings_no_new_budget(probed):
    with Recording("-p", probed.pid, *LEAK, "-d", 60, "--max-overhead", 1) as recording:
        old, taken_ns = await_guardian(recording), 0
        while taken_ns < 0.2e9:
            taken_ns += probed.ask("pairs") * PAIRS
        probed.send("execs")
        probed.expect("ready")
        await_guardian(recording, [old])
        while guardians(recording.process):
            probed.ask("pairs")
        (process,) = recording.wait()["processes"]
    assert process["probe_cost_ns"] / 1e9 < 0.6 * 1.2


def test_the_duration_holds_while_the_tool_is_stopped(probed):
    with Recording("-p", probed.pid, *LEAK, "-d", 0.5) as recording:
        recording.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: not probed.ask("is_patched"), "the probes to go")


# Harm


def test_backtraces_sandboxes_and_children_are_unharmed(probed):
    """The child of `forks` exits only once it has lost its breakpoints."""
    answers, report = recorded(probed, "sandbox", "signals", "forks", "vforks", "is_patched")
    assert answers == [0, 0, 0, 0, 1]
    sites = bytes_by_site(report, "alloc_bytes")
    assert "signals" in sites and "in_child" not in sites


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_new_is_followed_and_may_throw(start, allocator):
    target = start(build("probed_new.cc", compiler="g++"),
                   **(preloading(jemalloc_library()) if allocator == "jemalloc" else {}))
    answers, report = recorded(target, "")
    assert answers == [2]
    assert live_bytes(report, "by_new") == UNIT and not live_bytes(report, "before_delete")
    assert shares(report["stacks"], "alloc_bytes")["before_delete"] > 80


def test_go_calls_malloc_while_its_stacks_move(start):
    target = start(build_go("probed_cgo.go"))
    answers, report = recorded(target, "", options=("-m", "alloc", "--probe"))
    assert answers == [4000] == [target.ask("")]
    assert bytes_by_site(report, "alloc_bytes")["in_c"]


def test_go_without_libc_is_left_alone(start):
    target = start(build_go("leaker.go"), 4096)
    _, report = recorded(target, "")
    assert report["processes"][0]["site_source"] == "go"
    assert report["processes"][0]["probed_calls"] is None


def test_nothing_is_left_after_a_kill_at_any_moment(probed):
    command = [str(word) for word in (TOOL, "-p", probed.pid, *LEAK, *AMPLE)]
    for delay_ms in (None, 0, 2, 5, 10, 20, 50):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as tool:
            if delay_ms is None:
                wait_until(lambda: guardians(tool), "the probes")
            else:
                wait_until(lambda: len(children(tool.pid)) > 1, "the guardian")
                time.sleep(delay_ms / 1000)
            helpers = children(tool.pid)
            probed.send("pairs")
            tool.kill()
        probed.readline()
        wait_until(lambda: all(map(is_gone, helpers)), "the tool's children to exit")
        assert probed.ask("is_patched") == 0


def test_a_killed_guardian_takes_the_probes_along_and_is_reported(probed):
    with Recording("-p", probed.pid, *LEAK, *AMPLE) as recording:
        probed.ask("family")
        guardian = await_guardian(recording)
        os.kill(guardian, signal.SIGKILL)
        wait_until(lambda: is_gone(guardian), "the guardian's exit")
        assert probed.ask("is_patched") == 0
        report = recording.stop()
    assert warns(report, "were not sampled")
    assert all(not stack["live_bytes"] for stack in report["stacks"])


# Refusals


def test_without_root_the_refusal_has_cause_and_fix(probed, nobody_tool):
    errors = run("-p", probed.pid, *LEAK, tool=nobody_tool, status=4).stderr
    assert "that takes root" in errors and "sudo" in errors


@pytest.mark.parametrize("prefix, cause", [
    (("setpriv", "--bounding-set=-sys_admin"), "CAP_SYS_ADMIN"),
    (("unshare", "--map-root-user"), "user namespace"),
    (("without", 321), "seccomp"),
])
def test_a_confined_root_is_told_what_is_in_the_way(probed, prefix, cause):
    program = shutil.which(prefix[0]) or build("without.c")
    errors = run("-p", probed.pid, *LEAK, tool=(program, *prefix[1:], TOOL), status=4).stderr
    assert cause in errors and "without --probe" in errors


@pytest.mark.parametrize("flags, reason", [
    (("-static", "-s"), "it has no malloc to probe"),
    ((TARGETS / "probed_allocator.c", "-DENTRY=malloc"), "is not known"),
    ((TARGETS / "probed_allocator.c", "-DENTRY=je_malloc"), "a jemalloc of its own"),
], ids=["stripped-static", "unknown", "prefixed"])
def test_an_allocator_that_cannot_be_followed_is_refused(start, flags, reason):
    target = start(build("probed.c", *flags))
    report = record(target.pid, *LEAK, duration=0.1)
    assert warns(report, reason) and report["processes"][0]["probed_calls"] is None
