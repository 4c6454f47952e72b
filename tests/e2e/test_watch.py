"""`watch`, and the conditions that it shares with --fail-on."""

import json
import re
import signal
import subprocess

import pytest

from harness import (SOURCE, TIMEOUT, TOOL, build, children, functions, is_free, run, shares,
                     stacks_of, status_of, thread_named, wait_until)
from incidents import locks
from profiles import MIB, MS, SECOND, report, report_json

SAMPLE = SOURCE / "tests/samples/capture-v1.pb.gz"


class Watch:
    """The tool in the background, from the moment that it watches. It captures to a.json."""

    def __init__(self, directory, pid, *arguments):
        self.directory = directory
        self.process = subprocess.Popen(
            [str(word) for word in (TOOL, "watch", "-p", pid, "-o", "a.json", "--after", "0.1s",
                                    *arguments)],
            cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
        self.expect("watching")

    def expect(self, text):
        while text not in (line := self.process.stderr.readline().decode()):
            assert line, f"the tool ended without saying {text}"
        return line

    def wait(self, status=7):
        """The captures, in order."""
        self.summary, self.notes = map(bytes.decode, self.process.communicate(timeout=TIMEOUT))
        assert self.process.returncode == status, self.notes
        return [json.loads(path.read_text())
                for path in sorted(self.directory.glob("a*.json"), key=lambda path: path.stem)]

    def stop(self, status):
        self.process.send_signal(signal.SIGTERM)
        return self.wait(status)


@pytest.fixture
def watch(tmp_path, until_the_end):
    return lambda *arguments: until_the_end(Watch(tmp_path, *arguments))


@pytest.fixture
def target(start):
    return start(build("troubled.c"))


def last_functions(capture, name):
    return functions(capture["stacks"][thread_named(capture, name)["last_stack_index"]])


@pytest.mark.alone
def test_a_capture_has_the_lead_up_the_moment_and_what_followed(watch, target, tmp_path):
    tool = watch(target.pid, "--when", "cpu>50", "--before", "1s", "--after", "1s",
                 "-o", "%p.pb.gz", "-o", "a.txt")
    target.ask("stall 200")
    target.ask("calm 1200")
    target.ask("burst 1000")
    (capture,) = tool.wait()
    trigger = capture["trigger"]
    assert (trigger["condition"], trigger["pid"], trigger["tid"]) == (
        "cpu>50", target.pid, thread_named(capture, "server")["tid"])
    assert SECOND <= trigger["offset_ns"] < 1.4 * SECOND
    assert capture["duration_ns"] - trigger["offset_ns"] == pytest.approx(SECOND, rel=0.2)
    assert {"serve", "rehash_table"} <= shares(stacks_of(capture, "server")).keys()
    assert "reload_config" not in shares(capture["stacks"], "wall_ns")
    assert "rehash_table" in last_functions(capture, "server")

    text = (tmp_path / "a.txt").read_text()
    assert re.search(r"TRIGGER +cpu>50 .*At the trigger.*rehash_table", text, re.DOTALL)
    assert "TRIGGER" in tool.summary and "At the trigger" not in tool.summary
    assert report(tmp_path / f"{target.pid}.pb.gz") == text
    assert is_free(target.pid)


@pytest.mark.parametrize("trouble, call", [("stall", "futex"), ("flock", "flock")])
def test_a_long_wait_for_a_lock_is_caught_while_it_lasts(watch, target, trouble, call):
    tool = watch(target.pid, "--when", "blocked>400ms")
    target.send(f"{trouble} 60000")
    (capture,) = tool.wait()
    server = thread_named(capture, "server")
    assert capture["trigger"]["tid"] == server["tid"] and server["blocked_ns"] > 400 * MS
    assert server["wait"]["call"] == call and "look_up" in last_functions(capture, "server")
    assert trouble == "flock" or server["wait"]["owner_tid"] == target.pid


def test_a_deadlock_that_comes_later_is_captured_once(watch, target):
    tool = watch(target.pid, "--when", "deadlock", "--count", 5, "-d", "3s")
    target.ask("calm 200")
    target.ask("deadlock")
    (capture,) = tool.wait()
    (deadlock,) = capture["deadlocks"]
    assert set(deadlock["tids"]) == {target.pid, thread_named(capture, "server")["tid"]}


def test_an_exit_is_captured_with_the_last_places_of_the_threads(watch, target):
    tool = watch(target.pid, "--when", "exit", "--after", "1h")
    target.ask("calm 500")
    target.close()
    (capture,) = tool.wait()
    assert (capture["trigger"]["condition"], capture["trigger"]["pid"]) == ("exit", target.pid)
    assert "server" in last_functions(capture, "server")


@pytest.mark.parametrize("condition", ["rss>40MiB", "growth>20MiB"])
def test_memory(watch, target, tmp_path, condition):
    tool = watch(target.pid, "--when", condition)
    target.ask("calm 1500")
    assert tool.process.poll() is None
    target.ask("grow 64")
    (capture,) = tool.wait()
    assert capture["processes"][0]["peak_rss_bytes"] > 20 * MIB


def test_allocation(watch, start):
    (capture,) = watch(start(build("two_loads.c")).pid, "--when", "alloc>1MiB").wait()
    assert capture["trigger"]["tid"] == thread_named(capture, "allocator")["tid"]


@pytest.mark.alone
def test_threads_together_meet_only_the_condition_on_the_process(watch, target):
    tool = watch(target.pid, "--when", "cpu>60", "--when", "process-cpu>60")
    target.send("crowd 60000")
    (capture,) = tool.wait()
    assert (capture["trigger"]["condition"], capture["trigger"]["tid"]) == ("process-cpu>60", None)


def test_each_episode_gets_a_file_of_its_own(watch, target):
    tool = watch(target.pid, "--when", "blocked>200ms", "--count", 2, "--before", "0.5s")
    target.ask("stall 1000")
    target.ask("calm 1800")
    target.send("flock 60000")
    assert [thread_named(capture, "server")["wait"]["call"] for capture in tool.wait()] == [
        "futex", "flock"]


def test_a_signal_cuts_a_capture_short_and_loses_nothing(watch, target):
    tool = watch(target.pid, "--when", "rss>1", "--after", "1h")
    tool.expect("holds")
    assert len(tool.stop(7)) == 1


@pytest.mark.parametrize("ending", ["duration", "signal", "exit"])
def test_without_trouble_nothing_is_written(watch, target, ending):
    """The main thread waits all the time, but for nothing that has a holder."""
    tool = watch(target.pid, "--when", "blocked>100ms", "--when", "deadlock", "--when", "cpu>200",
                 *(["-d", "0.5s"] if ending == "duration" else []))
    target.ask("calm 400")
    if ending == "exit":
        target.close()
    assert (tool.stop if ending == "signal" else tool.wait)(0) == []
    assert "nothing was written" in tool.notes


@pytest.mark.alone
def test_contention_is_neither_a_deadlock_nor_a_long_wait(start):
    run("watch", "-p", start(build("locks.c"), "contention", 12).pid, "-d", "1.5s",
        "--when", "deadlock", "--when", "blocked>1s")


def test_a_condition_that_cannot_be_seen_is_told_even_when_quiet(target):
    result = run("watch", "-q", "-p", target.pid, "-d", "1.2s", "--when", "alloc>1")
    assert "alloc>1 cannot be judged" in result.stderr


@pytest.mark.parametrize("arguments, status", [
    ((), 2), (("--when", "cpu"), 2), (("--when", "exit", "--count", 0), 2),
    (("--when", "exit", "--before", "12:00"), 2), (("--when", "exit", "--fail-on", "exit"), 2),
    (("--when", "exit", "-o", "/no/such/directory/a.json"), 1)])
def test_mistakes_are_refused_before_the_wait(target, arguments, status):
    run("watch", "-p", target.pid, *arguments, status=status)


def test_memory_stays_flat_while_threads_come_and_go(watch, start, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0")
    target = start(build("turnover.c"))
    tool = watch(target.pid, "--when", "deadlock", "--before", "0.5s")
    pids = [tool.process.pid, *children(tool.process.pid)]

    def rss_kib_after(threads):
        end = target.ask() + threads
        wait_until(lambda: target.ask() >= end, "threads to come and go")
        return sum(int(status_of(pid)["VmRSS"].split()[0]) for pid in pids)

    # To keep the 20,000 later threads would take over 30 MiB.
    readings = [rss_kib_after(5000) for _ in range(8)]
    assert min(readings[-2:]) - max(readings[:3]) < 6 * 1024, readings
    assert tool.stop(0) == []


def test_fail_on_judges_a_recording_and_its_file_alike(target, tmp_path):
    saved = tmp_path / "saved.pb.gz"
    with subprocess.Popen([TOOL, "-v", "-p", str(target.pid), "-o", saved, "--fail-on", "exit"],
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as tool:
        next(line for line in tool.stderr if "sampling" in line)
        for command in ("calm 100", "grow 64", "stall 800", "calm 100"):
            target.ask(command)
        target.close()
        assert "exit holds: troubled" in tool.stderr.read() and tool.wait() == 7

    for holds, passes in (("blocked>300ms", "blocked>1m"), ("rss>60MiB", "rss>80MiB"),
                          ("growth>1MiB", "growth>1GiB"), ("process-cpu>0.1", "process-cpu>150")):
        run("report", saved, "--fail-on", holds, status=7)
        run("report", saved, "--fail-on", passes)
    run("report", saved, "--fail-on", "exit", status=7)
    run("report", saved, "--fail-on", "exit", "--to", "0.1s")


def test_fail_on_does_not_pass_what_was_not_measured(start):
    pid = locks(start, "held")
    for condition, status in (("blocked>1s", 8), ("growth>1", 8), ("rss>1", 7), ("exit", 0)):
        run("dump", "-p", pid, "--fail-on", condition, status=status)
    run("report", SOURCE / "tests/samples/redis-v1.pb.gz", "--fail-on", "blocked>1s", status=8)


def test_the_kept_capture_still_reads():
    """Redis under a light load, until a client sends KEYS again and again."""
    capture = report_json(SAMPLE)
    assert capture["trigger"]["condition"] == "cpu>60"
    assert "keysCommand" in last_functions(capture, "redis-server")
    assert "keysCommand" not in shares(report_json(SAMPLE, "--to", "1s")["stacks"])
    assert "keysCommand" in shares(report_json(SAMPLE, "--from", "1s")["stacks"])
