"""Stacks, waits and locks on each release of glibc: stripped, with its names, and linked in."""

import collections
import re

import pytest

import glibcs
from harness import functions, record, run, stacks_of, thread_named, wait_until
from incidents import dump, settle

Flavour = collections.namedtuple("Flavour", "version kind")
STRIPPED = [Flavour(version, "stripped") for version in glibcs.VERSIONS]
NAMED = [Flavour(version, "named") for version in ("2.17", "2.28", "system", *glibcs.FULL_VERSIONS)]
STATIC = [Flavour(version, "static") for version in ("2.17", "newest-full")]
NAMELESS = [Flavour(version, "nameless") for version in ("2.17", "2.28", "system", "newest-full")]
WITH_STUBS = [Flavour("2.41", "stripped"), Flavour("newest", "stripped"),
              Flavour("2.41-full", "named"), Flavour("newest-full", "static")]


def each(flavours):
    return pytest.mark.parametrize("flavour", flavours, ids="-".join)


every_flavour = each(STRIPPED + NAMED + STATIC + NAMELESS)


def program(flavour):
    if flavour.kind in ("static", "nameless"):
        flags = ["-s"] if flavour.kind == "nameless" else []
        return glibcs.build_static_for(flavour.version, "libc_waits.c", *flags)
    return glibcs.build_for(flavour.version, "libc_waits.c", stripped=flavour.kind == "stripped")


def names_for(flavour):
    """The options that lead to its debug files."""
    if flavour.kind == "named" and flavour.version in glibcs.FULL_VERSIONS:
        return ["--debug-dir", glibcs.installed(flavour.version) / "usr/lib/debug"]
    return []


def play(start, flavour, scene):
    return settle(start(program(flavour), scene).pid)


def assert_whole(report, flavour):
    assert [stack for stack in report["stacks"] if stack["incomplete_reason"]] == []
    for thread in report["threads"] if flavour.kind != "nameless" else []:
        own = "main" if thread["tid"] == report["processes"][0]["pid"] else f"run_{thread['name']}"
        assert all(own in functions(stack) for stack in stacks_of(report, thread["name"]))


def wait_of(report, name):
    return thread_named(report, name)["wait"]


@every_flavour
def test_idle_threads_hide_no_deadlock(start, flavour):
    # With no names at all, nothing sets the semaphores of 2.17 apart from a program's own futex.
    is_unclear = flavour == ("2.17", "nameless")
    report = dump(play(start, flavour, "idle"), "--fail-on", "deadlock", *names_for(flavour),
                  status=8 if is_unclear else 0)
    assert_whole(report, flavour)
    for joiner, joined in (("join", "sleep"), ("join_timed", "read")):
        assert wait_of(report, joiner)["owner_tid"] == thread_named(report, joined)["tid"]
    objects = {"cond": "condition variable work_ready",
               "cond_timed": "condition variable timer_due",
               "cond_used": "condition variable more_work",
               "sem": "jobs", "sem_timed": "late_jobs", "sem_shared": "shared_jobs"}
    for name, expected in objects.items():
        if flavour.kind == "nameless":
            expected = "condition variable" if "cond" in name else "" if is_unclear else "semaphore"
        assert wait_of(report, name)["object"].startswith(expected)


@every_flavour
def test_a_deadlock_through_each_kind_of_lock(start, flavour):
    report = dump(play(start, flavour, "knots"), "--fail-on", "deadlock", *names_for(flavour),
                  status=7)
    assert_whole(report, flavour)
    names = {thread["tid"]: thread["name"] for thread in report["threads"]}
    knots = ("plain recursive checking adaptive robust shared rw rw_writers rw_shared stream "
             "loader join woken").split()
    if flavour.version == "2.17" and flavour.kind in ("static", "nameless"):
        knots.remove("loader")  # it reports the program itself without taking its lock
    assert sorted(sorted(names[tid] for tid in deadlock["tids"])
                  for deadlock in report["deadlocks"]) == sorted([f"{knot}_a", f"{knot}_b"]
                                                                 for knot in knots)


@every_flavour
def test_locks_that_are_merely_held(start, flavour):
    pid = play(start, flavour, "held")
    report = dump(pid, *names_for(flavour))
    assert_whole(report, flavour)
    assert report["deadlocks"] == []
    locks = {"mutex_timed": "timed_lock", "inheriting": "inheriting_lock", "print": "stdout",
             "read_timed": "being_written", "write_timed": "being_written"}
    for name, lock in locks.items():
        wait = wait_of(report, name)
        assert (wait["owner_tid"], wait["cause"]) == (pid, "held_up"), name
        assert flavour.kind == "nameless" or wait["object"] == lock
    for name in ("behind_reader", "trim", "barrier", "once", "lookalike"):
        assert wait_of(report, name)["owner_tid"] is None, name
    if flavour.kind != "nameless":
        assert wait_of(report, "behind_reader")["object"] == "being_read"
        causes = [wait_of(report, name)["cause"] for name in ("behind_reader", "trim", "barrier")]
        assert causes == ["held_up", "held_up", "idle"]


@each([Flavour("newest", "stripped"), Flavour("newest-full", "static")])
def test_a_programs_own_futex_does_not_pass_for_a_semaphore(start, flavour):
    result = run("dump", "-p", play(start, flavour, "lookalike"), "--fail-on", "deadlock", status=8)
    assert "own_word" in result.stdout


CALLS = {"read": "read", "uncancelled": "read", "recv": "recv", "poll": "poll", "select": "select",
         "pause": "pause", "epoll": "epoll_wait"}


def folded(*arguments):
    """The frames of each stack, outermost first, with its weight."""
    lines = run(*arguments, "-f", "folded").stdout.splitlines()
    return [(line.rpartition(" ")[0].split(";"), float(line.rpartition(" ")[2])) for line in lines]


@each(WITH_STUBS)
def test_blocking_calls_are_told_apart(start, flavour, tmp_path):
    saved = tmp_path / "idle.pb.gz"
    text = run("-p", play(start, flavour, "idle"), "-d", "0.2s", "-m", "wall", "--top", 30,
               "-o", saved, "-o", "-", *names_for(flavour)).stdout
    assert "syscall_cancel" not in text
    shown, native = ([frames for frames, _ in folded("report", saved, "-m", "wall", *options)]
                     for options in ([], ["--native"]))
    for name, call in CALLS.items():
        assert f"waiting in {call} < in_{name}" in text
        assert re.search(rf"^ *[\d.]+% +[\d.]+% +{call} ", text, re.MULTILINE), text
        assert [f"in_{name}", call] in [frames[-2:] for frames in shown]
        assert [f"in_{name}", call] not in [frames[-2:] for frames in native]


@each([Flavour("newest", "stripped"), Flavour("system", "named")])
def test_a_function_that_has_left_the_stack_is_not_made_up(start, flavour):
    """sem_wait() and sem_timedwait() jump to one private function."""
    text = run("-p", play(start, flavour, "idle"), "-d", "0.1s", "-m", "wall", "--top", 30).stdout
    call = "futex" if flavour.kind == "stripped" else "__new_sem_wait_slow64"
    assert f"waiting in {call} < in_sem_timed" in text


@each(WITH_STUBS[1:3])
def test_time_in_the_kernel_goes_to_the_call(start, flavour):
    pid = start(program(flavour), "copy").pid
    seen = set()
    for _ in range(20):
        for frames, _ in folded("-p", pid, "-d", "0.3s", *names_for(flavour)):
            if "in_copy" in frames:
                seen.add(tuple(frames[frames.index("in_copy") + 1:]))
        if {("read",), ("write",)} <= seen:
            break
    assert {("read",), ("write",)} <= seen and max(map(len, seen)) == 1


@each([Flavour(version, "stripped") for version in ("2.17", "2.31", "newest")] + STATIC[1:])
def test_stacks_through_the_vdso_are_whole(start, flavour):
    pid = start(program(flavour), "clock").pid

    def record_vdso():
        report = record(pid, duration="0.2s")
        assert_whole(report, flavour)
        return any("vdso" in stack["frames"][0]["module"] for stack in stacks_of(report, "clock"))
    wait_until(record_vdso, "a sample in the vDSO")


@each([Flavour(version, "stripped") for version in ("2.17", "2.28", "newest")] + NAMELESS[:1])
def test_contention_is_never_a_deadlock(start, flavour):
    pid = start(program(flavour), "crowd").pid
    owners_seen = 0
    for attempt in range(200):
        report = dump(pid)
        assert report["deadlocks"] == []
        owners_seen += sum(1 for thread in report["threads"]
                           if thread["wait"] and thread["wait"]["owner_tid"])
        if owners_seen and attempt >= 5:
            break
    assert owners_seen
