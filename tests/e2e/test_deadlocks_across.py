"""Deadlocks that run through several processes, and the waits that only look like one."""

import json
import sys

import pytest

from harness import build, children, need, need_root, run, wait_until
from incidents import blocked_in, dump, settle

TAKE_TWO = 'exec 8>"$0" 9>"$1"; flock 8; echo ready; read _; flock $2 9; :'


def status_of_dump(*pids):
    choice = [word for pid in pids for word in ("-p", pid)]
    return run("dump", *choice, "--fail-on", "deadlock", status=None)


def two_shells(start, directory, options="", script=TAKE_TWO):
    """The pids of two shells that have crossed their locks, and of their flock commands."""
    need("flock")
    shells = [start("sh", "-c", script, *names, options, cwd=directory)
              for names in ("ab", "ba")]
    for shell in shells:
        shell.send()
    pids = [shell.pid for shell in shells]
    commands = [blocked_in(pid, "flock") for pid in pids]
    return list(map(settle, pids)), commands


def test_two_shells_on_flock(start, tmp_path):
    (first, second), commands = two_shells(start, tmp_path)
    (deadlock,) = dump(first, "-p", second)["deadlocks"]
    assert sorted(deadlock["pids"]) == sorted([first, second, *commands])
    assert f"for the lock on {tmp_path}/b, held by sh ({second})" in deadlock["description"]
    assert status_of_dump(first, second).returncode == 7
    saved = tmp_path / "capture.pb.gz"
    run("watch", "-p", first, "-p", second, "--when", "deadlock", "--after", 0, "-o", saved,
        status=7)
    assert json.loads(run("report", saved, "-f", "json").stdout)["deadlocks"][0]["pids"] == \
        deadlock["pids"]

    half = status_of_dump(first)
    assert half.returncode == 8 and f"add -p {second} to be sure" in half.stderr


def test_a_lock_that_is_taken_in_a_command_substitution(start, tmp_path):
    script = TAKE_TWO.replace("flock $2 9", "_=$(flock 9)")
    assert status_of_dump(*two_shells(start, tmp_path, script=script)[0]).returncode == 7


def test_a_wait_with_an_alarm_is_not_called_a_deadlock(start, tmp_path):
    result = status_of_dump(*two_shells(start, tmp_path, "-w1000")[0])
    assert result.returncode == 8 and "an alarm may end" in result.stderr


def test_a_holder_that_can_still_let_go(start, tmp_path):
    script = TAKE_TWO.replace("read _;", "read _; (sleep 1000 &);")
    assert status_of_dump(*two_shells(start, tmp_path, script=script)[0]).returncode == 0


@pytest.mark.parametrize("first, second", [("ofd", "ofd"), ("posix", "flock")])
def test_fcntl_locks_that_the_kernel_lets_deadlock(start, tmp_path, first, second):
    code = """if 1:
        import fcntl, struct, sys
        def take(name, kind):
            file = open(name, "w")
            if kind == "ofd":
                fcntl.fcntl(file, fcntl.F_OFD_SETLKW, struct.pack("h30x", fcntl.F_WRLCK))
            else:
                (fcntl.lockf if kind == "posix" else fcntl.flock)(file, fcntl.LOCK_EX)
            return file
        held = take(*sys.argv[1:3])
        input("ready\\n")
        take(*sys.argv[3:])"""
    a, b = ("a", first), ("b", second)
    pair = [start(sys.executable, "-c", code, *locks, cwd=tmp_path) for locks in (a + b, b + a)]
    for each in pair:
        each.send()
    pids = [blocked_in(each.pid, "fcntl", "flock") for each in pair]
    (deadlock,) = dump(pids[0], "-p", pids[1])["deadlocks"]
    assert sorted(deadlock["pids"]) == sorted(deadlock["tids"]) == sorted(pids)


@pytest.mark.parametrize("prefix", [(), ("unshare", "--pid", "--fork")], ids=["host", "container"])
def test_process_shared_mutexes(start, prefix):
    if prefix:
        need_root()
    target = start(*prefix, build("shared_locks.c"), "crossed")
    parent = target.child() if prefix else target.pid
    pids = [parent, blocked_in(*children(parent), "futex")]
    wait_until(lambda: blocked_in(parent, "futex") == parent)
    report = dump(parent, "-s")
    (deadlock,) = report["deadlocks"]
    assert sorted(deadlock["pids"]) == sorted(pids)
    assert [thread["wait"]["owner_tid"] for thread in report["threads"]] == pids[::-1]


PARENT = """if 1:
    import subprocess, sys, threading
    child = subprocess.Popen(["seq", "1000000"], stdout=subprocess.PIPE)
    if sys.argv[1:]:
        threading.Thread(target=lambda: (sys.stdin.read(), child.stdout.read())).start()
    print("ready", flush=True)
    child.wait()"""


def test_a_parent_that_waits_for_a_child_whose_pipe_it_does_not_drain(start):
    parent = start(sys.executable, "-c", PARENT).pid
    child = blocked_in(parent, "write")
    (deadlock,) = dump(blocked_in(parent, "wait4"))["deadlocks"]
    assert deadlock["pids"] == [parent, child]
    assert f"its child seq ({child}), which waits for room in pipe:[" in deadlock["description"]


def test_a_parent_with_a_thread_that_may_yet_drain_it(start):
    parent = start(sys.executable, "-c", PARENT, "thread").pid
    blocked_in(parent, "write")
    assert dump(settle(parent))["deadlocks"] == []


def test_a_child_that_reads_a_pipe_to_learn_of_its_parents_death(start):
    parent = start(sys.executable, "-c", """if 1:
        import subprocess
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        print("ready", flush=True)
        child.wait()""").pid
    blocked_in(parent, "wait4")
    blocked_in(parent, "read")
    assert dump(parent, "-s")["deadlocks"] == []


@pytest.mark.alone
def test_contention_between_processes_is_never_a_deadlock(start, tmp_path):
    pid = start(build("shared_locks.c"), "contention", cwd=tmp_path).pid
    holders_seen = 0
    for _ in range(25):
        report = dump(pid, "-s")
        assert report["deadlocks"] == []
        holders_seen += sum("locked by process" in ((thread["wait"] or {}).get("object") or "")
                            for thread in report["threads"])
    assert holders_seen > 0
