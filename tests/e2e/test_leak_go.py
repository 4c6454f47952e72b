"""-m alloc and -m leak from Go's own memory profile."""

import json
import re

import pytest

from binaries import build_go
from harness import TIMEOUT, TOOL, Recording, functions, record, run, shares
from leaks import live_bytes

RATE = 8192
LEAKS = ("main.leakMost", "main.leakSome", "main.leakLittle")
STRIPPED = ("-ldflags=-s -w",)


def recorded(target, line, *options):
    with Recording("-p", target.pid, *options) as recording:
        truth = target.ask(line)
        return truth, recording.stop()


@pytest.mark.parametrize("version, flags", [
    ("system", STRIPPED), ("1.26", STRIPPED), ("1.26", ("-buildmode=pie",))])
def test_leaks_and_allocations_are_those_of_the_recording(start, version, flags):
    target = start(build_go("leaker.go", *flags, version=version), RATE)
    truth, report = recorded(target, "", "-m", "leak")
    assert report["processes"][0]["site_source"] == "go"
    live, total = shares(report["stacks"], "live_bytes"), sum(truth[name] for name in LEAKS)
    for name in LEAKS:
        assert abs(live[name] - 100 * truth[name] / total) < 5, dict(live)
    assert live["main.churn"] < 2 and not live["main.keepAtStart"]
    assert live_bytes(report) == pytest.approx(total, rel=0.1)

    churn = [stack for stack in report["stacks"]
             if stack["alloc_bytes"] and "main.churn" in functions(stack)]
    churned = sum(stack["alloc_bytes"] for stack in churn)
    assert churned == pytest.approx(truth["main.churn"], rel=0.1)
    for stack in churn:
        assert functions(stack) == ["main.block", "main.churn", "main.work", "main.main",
                                    "runtime.main", "runtime.goexit"]
        assert stack["complete"] and stack["frames"][0]["inlined"]


def test_a_churner_that_never_rests_is_not_blamed(start):
    target = start(build_go("leaker.go", *STRIPPED), RATE)
    _, report = recorded(target, "restless", "-m", "leak")
    live = shares(report["stacks"], "live_bytes")
    assert live["main.churn"] < 2 and 60 < live["main.leakMost"] < 80, dict(live)


def test_a_stack_that_go_cut_is_marked_and_no_thread_is_said_to_keep_nothing(start, tmp_path):
    target = start(build_go("leaker.go", *STRIPPED, version="1.26"), RATE, "deep")
    _, report = recorded(target, "", "-m", "leak", "-o", tmp_path / "saved.pb.gz", "-o", "-")
    deep = [stack for stack in report["stacks"]
            if stack["live_bytes"] and "main.descend" in functions(stack)]
    assert deep and not any(stack["complete"] for stack in deep)
    text = run("report", tmp_path / "saved.pb.gz").stdout
    assert "the runtime's memory profile keeps no more frames" in text
    assert re.search(r"other threads .* -$", text, re.M)


def test_without_a_collection_nothing_is_called_live(start):
    target = start(build_go("leaker.go", *STRIPPED), RATE)
    target.ask("uncollected")
    _, report = recorded(target, "uncollected", "-m", "leak")
    assert any(stack["alloc_bytes"] for stack in report["stacks"])
    assert all(stack["live_bytes"] is None for stack in report["stacks"])
    assert "garbage collections" in report["processes"][0]["sites_unavailable"]


@pytest.mark.parametrize("version", ["system", "1.26"])
def test_a_profile_that_is_off_is_explained(start, version):
    target = start(build_go("gopher.go", *STRIPPED, version=version))
    for mode in ("alloc", "leak"):
        text = run("-p", target.pid, "-d", "0.2s", "-m", mode).stdout
        assert "memory profile is off" in text and "net/http/pprof" in text
        assert "LD_PRELOAD" not in text
    assert "memory profile" not in run("-p", target.pid, "-d", "0.2s").stdout
    assert record(target.pid, "-m", "alloc", duration="0.1s")["processes"][0][
        "alloc_site_samples"] is None


def test_a_command_counts_from_its_start(start, tmp_path):
    output = tmp_path / "report.json"
    tool = start(TOOL, "-q", "-m", "alloc", "-o", output, "--", build_go("leaker.go", *STRIPPED))
    tool.ask("")
    tool.process.stdin.close()
    assert tool.process.wait(TIMEOUT) == 0
    stacks = json.loads(output.read_text())["stacks"]
    at_start = sum(stack["alloc_bytes"] or 0 for stack in stacks
                   if "main.keepAtStart" in functions(stack))
    assert at_start == pytest.approx(64 << 20, rel=0.4)
