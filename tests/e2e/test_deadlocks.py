"""Deadlocks are found, and nothing else is taken for one."""

import os
import signal

import pytest

from binaries import build_rust
from harness import (EMULATED, build, is_stopped, need, need_root, record, run, thread_named,
                     wait_until)
from incidents import dump, locks, settle, strip_libc


@pytest.fixture(scope="module", params=["system libc", "exported names only", "no names"])
def program(request, tmp_path_factory):
    """Locks are recognised by function names where there are any, so try each degree of that."""
    if request.param == "no names":
        return (build("locks.c", "-static", "-s"),)
    if request.param == "system libc":
        return (build("locks.c"),)
    directory = tmp_path_factory.mktemp("libc")
    strip_libc(directory)
    return ("env", f"LD_LIBRARY_PATH={directory}", build("locks.c"))


def deadlocked(report):
    names = {thread["tid"]: thread["name"] for thread in report["threads"]}
    return [sorted(names[tid] for tid in deadlock["tids"]) for deadlock in report["deadlocks"]]


def assert_pair(report):
    flush, evict, waiter = (thread_named(report, name) for name in ("flush", "evict", "waiter"))
    assert deadlocked(report) == [["evict", "flush"]]
    for thread, lock, owner in ((flush, "cache_lock", evict), (evict, "log_lock", flush),
                                (waiter, "cache_lock", evict)):
        wait = thread["wait"]
        assert (wait["call"], wait["object"], wait["owner_tid"]) == ("futex", lock, owner["tid"])


@pytest.mark.parametrize("look", [dump, lambda pid: record(pid, duration="0.1s")])
def test_two_mutexes(start, look):
    assert_pair(look(locks(start, "pair")))


def test_the_sentence(start):
    pid = locks(start, "pair")
    flush, evict = (thread_named(dump(pid), name)["tid"] for name in ("flush", "evict"))
    sentence = (f"DEADLOCK  flush ({flush}) waits for cache_lock, held by evict ({evict}), "
                f"which waits for log_lock, held by flush ({flush})\n")
    assert sentence in run("dump", "-p", pid).stdout
    assert sentence in run("-p", pid, "-d", "0.1s").stdout


def test_in_a_pid_namespace(start):
    need_root()
    need("unshare")
    target = start("unshare", "--pid", "--fork", build("locks.c"), "pair")
    report = dump(settle(target.child()))
    assert thread_named(report, "flush")["ns_tid"] == 2
    assert_pair(report)


def test_a_join_in_a_pid_namespace(start):
    need_root()
    need("unshare")
    target = start("unshare", "--pid", "--fork", build("locks.c"), "join")
    assert deadlocked(dump(settle(target.child()))) == [["joiner", "waiter"]]


def test_in_a_stopped_process(start):
    pid = locks(start, "pair")
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(pid))
    assert_pair(dump(pid))
    assert_pair(record(pid, duration="1s" if EMULATED else "0.1s"))


@pytest.mark.machine("aarch64")
def test_a_stopped_process_is_not_cleared_without_its_registers(start):
    """This kernel does not show which call a stopped thread was in."""
    pid = locks(start, "pair")
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(pid))
    text = run("dump", "-p", pid, "--no-stop", "--fail-on", "deadlock", status=8).stdout
    assert "a deadlock is not ruled out: a stopped thread" in text


@pytest.mark.parametrize("scenario, threads", [
    (("ring_of_threads", 3), ["ring"] * 3),
    (("ring_of_threads", 40), ["ring"] * 40),
    (("relock",), ["relocker"]),
    (("abandoned",), ["waiter"]),
    (("abandoned_by_main",), ["waiter"]),
    (("rwlock_reader",), ["user", "writer"]),
    (("rwlock_writer",), ["user", "writer"]),
    (("join",), ["joiner", "waiter"]),
    (("join_main",), ["joiner", "waiter"]),
    (("woken",), ["evict", "waiter"]),
])
def test_shapes(start, program, scenario, threads):
    assert deadlocked(dump(settle(start(*program, *scenario).pid))) == [threads]


@pytest.mark.parametrize("scenario, words", [
    ("relock", "waits for cache_lock, which it holds itself"),
    ("abandoned", ") has exited"),
    ("join", "waits to join waiter ("),
    ("rwlock_writer", "waits for table_lock, held by writer ("),
])
def test_descriptions(start, scenario, words):
    assert words in run("dump", "-p", locks(start, scenario)).stdout


def test_std_mutex(start):
    pid = settle(start(build("accounts.cc", compiler="g++")).pid)
    report = dump(pid)
    assert deadlocked(report) == [["teller", "teller"]]
    assert {thread["wait"]["object"] for thread in report["threads"] if thread["tid"] != pid} == {
        "bank::checking", "bank::savings"}


def test_a_mutex_that_was_locked_at_fork(start):
    child = settle(start(build("locks.c"), "forked").child())
    assert "cache_lock, which was locked when the process was forked" in run(
        "dump", "-p", child, "--fail-on", "deadlock", status=7).stdout


def test_a_cycle_through_threads_that_are_filtered_out(start):
    assert deadlocked(dump(locks(start, "pair"), "--thread", "flush")) == [["flush"]]


def test_a_holder_that_is_merely_slow(start):
    report = dump(locks(start, "held"))
    assert report["deadlocks"] == []
    assert thread_named(report, "waiter")["wait"]["owner_tid"] == thread_named(
        report, "holder")["tid"]


@pytest.mark.parametrize("scenario", ["timed", "condition", "lookalike"])
def test_waits_that_are_no_deadlock(start, scenario):
    report = dump(locks(start, scenario))
    assert any(thread["wait"] and thread["wait"]["call"] == "futex" for thread in report["threads"])
    assert report["deadlocks"] == []


@pytest.mark.parametrize("scenario", ["held_across_fork", "held_by_parent"])
def test_an_owner_with_a_foreign_id_has_not_exited(start, scenario):
    report = dump(settle(start(build("locks.c"), scenario).child()))
    assert thread_named(report, "waiter")["wait"]["call"] == "futex"
    assert report["deadlocks"] == []


@pytest.mark.alone
def test_contention_is_never_a_deadlock(start):
    target = start(build("locks.c"), "contention", 12)
    owners_seen = 0
    for _ in range(25):
        report = dump(target.pid)
        assert report["deadlocks"] == []
        owners_seen += sum(1 for thread in report["threads"]
                           if thread["wait"] and thread["wait"]["owner_tid"])
    assert owners_seen > 0


def test_the_summary_of_a_hung_rust_program(start):
    text = run("-p", settle(start(build_rust("embrace.rs")).pid), "-d", "0.1s").stdout
    assert "waiting in futex < embrace::main" in text and "a deadlock is not ruled out" in text
    assert "deadlock" not in run("-p", locks(start, "held"), "-d", "0.1s").stdout


def test_it_says_which_locks_were_checked(start):
    """This one is a deadlock, but musl's plain mutexes record no owner."""
    pid = settle(start(build("locks.c", compiler="musl-gcc"), "pair").pid)
    text = run("dump", "-p", pid).stdout
    assert "No deadlock among glibc's pthread mutexes" in text
    assert "musl" in text and "not checked" in text
