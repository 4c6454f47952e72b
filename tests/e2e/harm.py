"""The checks for harm that run both on this machine and in guests."""

import base64
import collections
import json
import os
import re
import signal
import struct
import subprocess

from harness import (EMULATED, TIMEOUT, TOOL, Recording, Target, build, call_number, functions,
                     need_events, wait_until, without_events)

LONG = bool(os.environ.get("TORTURE"))
RATE = ("-F", 300 if EMULATED else 1000)
CRASHER_HEAP_BYTES = 32 << 20
# They can be stopped wherever they are, so the guards have no reason to leave them alone.
HARMLESS_ROWS = {"nonblocking_socket", "pread_small"}


def scaled(quick, long):
    return long if LONG else quick


class Host:
    """This machine, with the methods of a Guest."""

    tool = TOOL

    def shell(self, script):
        return subprocess.run(script, shell=True, check=True, capture_output=True, text=True,
                              timeout=TIMEOUT)

    def start(self, *command):
        return Target(*command)

    def recording(self, *arguments, tool):
        return Recording(*arguments, tool=tool)


def tool_in(situation, machine):
    """The command that runs the tool with perf events, with them and no ptrace, or without them."""
    if situation == "guards":
        return without_events(machine.tool)
    if isinstance(machine, Host):
        need_events()
    if situation == "events":
        return (machine.tool,)
    assert situation == "no-stop"
    # LeakSanitizer has a use for ptrace of its own.
    return ("env", "ASAN_OPTIONS=detect_leaks=0", build("without.c"), call_number("ptrace"),
            machine.tool, "--no-stop")


def recording_in(situation, machine, pid):
    return machine.recording("-p", pid, *RATE, tool=tool_in(situation, machine))


class Table:
    """A running tests/targets/calls.c. `words` are its arguments, in one string."""

    def __init__(self, machine, words):
        self.machine = machine
        self.target = machine.start(build("calls.c", *["-DEMULATED"] * EMULATED), *words.split())
        self.pid = self.target.pid
        greeting = json.loads(self.target.greeting)
        self.rows, self.missing = greeting["rows"], greeting["missing"]

    def begin_round(self, milliseconds, rows=None):
        self.target.send(" ".join([str(milliseconds), *(rows or self.rows)]))

    def end_round(self):
        """The rows that were disturbed. No signal may have reached the target, or wait for it."""
        answer = json.loads(self.target.readline())
        assert answer["rows"] and all(row["calls"] for row in answer["rows"].values())
        assert answer["handled"] == 0
        assert foreign_signals(answer["pending"]) == []
        return {name: row for name, row in answer["rows"].items() if row["disturbed"]}

    def run_round(self, milliseconds, rows=None):
        self.begin_round(milliseconds, rows)
        return self.end_round()

    def assert_no_signal_is_pending(self):
        text = self.machine.shell(f"grep -hE '^(Sig|Shd)Pnd' /proc/{self.pid}/task/*/status").stdout
        masks = re.findall(r"\t(\w+)", text)
        assert masks and [n for mask in masks for n in foreign_signals(int(mask, 16))] == []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.target.close()


def foreign_signals(mask):
    """The signals in a mask, except the one that the table's own children raise."""
    return [n for n in range(1, 65) if mask >> (n - 1) & 1 and n != signal.SIGCHLD]


def describe(disturbed):
    return "\n".join("{name}: {disturbed} of {calls} calls, one with {got} for {expected}"
                     .format(name=name, **row) for name, row in disturbed.items())


def assert_undisturbed(disturbed):
    assert not disturbed, f"calls were disturbed:\n{describe(disturbed)}"


def assert_guarded(disturbed, report):
    by_thread = collections.Counter()
    for row in disturbed.values():
        by_thread[row["tid"]] += row["disturbed"]
    assert max(by_thread.values(), default=0) <= 1, \
        f"a thread was disturbed more than once:\n{describe(disturbed)}"
    assert report["quality"]["disturbed_calls"] >= sum(by_thread.values()), describe(disturbed)
    if disturbed:
        assert any("left alone" in warning for warning in report["warnings"])


def check_table(machine, situation, words, milliseconds):
    """
    Record the table, and judge what its calls gave.

    A row that was not sampled proves nothing, so such rows are recorded again, for longer. The
    guards may leave a thread alone, so of them only the harmless rows are demanded.
    """
    with Table(machine, words) as table:
        rows, unseen, stops = table.rows, set(table.rows), 0
        if situation == "guards":
            unseen = HARMLESS_ROWS if "threads" in words else set()
        for attempt in range(6):
            with recording_in(situation, machine, table.pid) as recording:
                disturbed = table.run_round(milliseconds << attempt, rows)
                report = recording.stop()
            if situation == "guards":
                assert_guarded(disturbed, report)
            else:
                assert_undisturbed(disturbed)
                assert report["quality"]["disturbed_calls"] == 0
            table.assert_no_signal_is_pending()
            stops += report["quality"]["stops"]
            sampled = {name for stack in report["stacks"] for name in functions(stack)}
            rows = unseen = {row for row in unseen if f"row_{row}" not in sampled}
            if not unseen:
                break
        assert not unseen, "these rows were never sampled"
    if situation == "no-stop":
        assert stops == 0
    elif situation == "events" and "deep" in words and not re.search("handler|sealed", words):
        assert stops > 0, "no stop came near a call"


def core_size_by_its_header(machine, path):
    start = base64.b64decode(machine.shell(f"head -c 4096 {path} | base64").stdout)
    (table,), (entry_size, count) = (struct.unpack_from("Q", start, 32),
                                     struct.unpack_from("HH", start, 54))
    segments = (struct.unpack_from("8xQ16xQ", start, table + i * entry_size) for i in range(count))
    return max(offset + size for offset, size in segments)


def check_core_dump(machine, situation, words, directory):
    with machine.start(build("crasher.c"), directory, *words.split()) as target:
        with recording_in(situation, machine, target.pid) as recording:
            target.send()
            report = recording.wait()
    core = f"{directory}/core*"
    wait_until(lambda: "*" not in machine.shell(f"echo {core}").stdout, "a core")
    size = int(machine.shell(f"stat -c %s {core}").stdout)
    promised = core_size_by_its_header(machine, core) if size > CRASHER_HEAP_BYTES else None
    machine.shell(f"rm {core}")
    assert promised and size >= promised, f"the core was cut at {size} bytes"
    assert report["ended_by"] == "target_exit"


def check_sandbox(machine, situation, words, seconds):
    with machine.start(build("sandboxed.c"), *words.split()) as target:
        before = target.ask()
        with machine.recording("-p", target.pid, "-d", seconds, *RATE,
                               tool=tool_in(situation, machine)) as recording:
            report = recording.wait()
        assert report["ended_by"] == "duration", "the sandbox killed its process"
        polls = target.ask() - before
    assert (polls == 1) == ("asleep" in words)
    assert any("serve" in functions(stack) for stack in report["stacks"])
