"""The locks of Java and Python: who waits for which, who holds it, and what is a deadlock."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import TARGETS, TIMEOUT, call_number, record, run, wait_until
from incidents import settle, strip_libc
from languages import check_survives_damage
from runtimes import JAVA_VERSIONS, PYTHON_VERSIONS, java_command, java_tool, python_program

LEDGER = "com.shop.Locks$Ledger"
JAVA_HELD = {
    "behind-monitor": ("monitor of java.lang.Object", "sleeper"),
    "behind-lock": ("lock ReentrantLock", "sleeper"),
    "timed-1": ("lock ReentrantLock", "timed-2"),
    "timed-2": ("lock ReentrantLock", "timed-1"),
}
JAVA_DEADLOCKED = {
    "monitors-1": (f"monitor of class {LEDGER}", "monitors-2"),
    "monitors-2": (f"monitor of {LEDGER}", "monitors-1"),
    "locks-1": ("lock ReentrantLock", "locks-2"),
    "locks-2": ("lock ReentrantLock", "locks-1"),
    "mixed-1": (f"monitor of {LEDGER}", "mixed-2"),
    "mixed-2": ("lock ReentrantReadWriteLock", "mixed-1"),
    "turnstile": ("lock com.shop.Locks$Turnstile", "turnstile"),
}
JAVA_RETAKING = {
    "notified-1": ("monitor of java.lang.Object", "notified-2"),
    "notified-2": (f"monitor of {LEDGER}", "notified-1"),
    "signalled-1": ("lock ReentrantReadWriteLock", "signalled-2"),
    "signalled-2": (f"monitor of {LEDGER}", "signalled-1"),
}
RLOCK = "lock threading.RLock"
PYTHON_HELD = {"behind-rlock": (RLOCK, "sleeper"), "timed-1": (RLOCK, "timed-2"),
               "timed-2": (RLOCK, "timed-1")}
PYTHON_OWNERLESS = {name: ("lock threading.Lock", None) for name in ("locks-1", "locks-2")}
PYTHON_DEADLOCKED = {f"{scene}-{one}": (RLOCK, f"{scene}-{other}")
                     for scene in ("rlocks", "notified") for one, other in ((1, 2), (2, 1))}


def java(start, version, *options):
    return start(*java_command("Locks.java", version, "-XX:-UsePerfData", "-Xmx64m",
                               "-XX:TieredStopAtLevel=1", *options))


def python(start, version):
    """One of the free-threaded builds is given a GIL, which lies differently there."""
    options = ["-X", "gil=1"] if version == "3.13t" else []
    return start(python_program(version), *options, TARGETS / "python_locks.py")


def stage(target, *scenes):
    return [target.ask(scene) for scene in scenes][-1]


def judge(target, *arguments):
    """The exit status and the report of a dump."""
    result = run("dump", "-p", target.pid, "-f", "json", "--fail-on", "deadlock", *arguments,
                 status=None)
    return result.returncode, json.loads(result.stdout)


def names_of(report):
    return {thread["tid"]: thread["runtime_name"] or thread["name"] for thread in report["threads"]}


def lock_waits(report):
    """For each thread that waits for a lock of its runtime, that lock and its holder."""
    names = names_of(report)
    return {names[thread["tid"]]: (wait["object"], names.get(wait["owner_tid"]))
            for thread in report["threads"] if (wait := thread["wait"])
            and re.match("monitor|lock |the GIL|a Java", wait["object"] or "")}


def deadlocked(report):
    names = names_of(report)
    return sorted(sorted(names[tid] for tid in deadlock["tids"])
                  for deadlock in report["deadlocks"])


def cycles_in(waits):
    return sorted(map(list, {tuple(sorted({name, holder})) for name, (_, holder) in waits.items()}))


def check(target, status, waits, cycles=()):
    """
    A thread says that it is about to block just before it does, and one that waits for the GIL
    wakes all the time. So a few dumps may see too little, but none may see a false deadlock.
    """
    for _ in range(20):
        found, report = judge(target)
        assert all(cycle in cycles for cycle in deadlocked(report))
        seen = (found, lock_waits(report), deadlocked(report))
        if seen == (status, waits, list(cycles)):
            break
    assert seen == (status, waits, list(cycles))


def jstack_holders(version, pid):
    """For each thread that jstack finds deadlocked, the one that it waits for."""
    try:
        text = subprocess.run([*java_tool(version, "jstack", "-XX:TieredStopAtLevel=1"), str(pid)],
                              check=True, capture_output=True, text=True, timeout=TIMEOUT).stdout
    finally:
        Path(f"/tmp/.java_pid{pid}").unlink(missing_ok=True)
    return dict(re.findall(r'^"(.*)":\n  waiting .*\n  which is held by "(.*)"', text, re.M))


@pytest.mark.parametrize("version", JAVA_VERSIONS)
def test_java_finds_what_jstack_does(start, version):
    target = java(start, version)
    stage(target, "idle")
    check(target, 0, JAVA_HELD)

    stage(target, "deadlocks")
    truth = jstack_holders(version, target.pid)
    # jstack counts a wait with a timeout too. It misses a thread that waits for itself, and one
    # that takes a lock back.
    assert {name: holder for name, holder in truth.items() if not name.startswith("timed")} == {
        name: holder for name, (_, holder) in JAVA_DEADLOCKED.items() if holder != name}
    stage(target, "retakes")
    stuck = JAVA_DEADLOCKED | JAVA_RETAKING
    check(target, 7, JAVA_HELD | stuck, cycles_in(stuck))


@pytest.mark.parametrize("version, options", [
    (8, "-XX:+UseSerialGC -XX:-UseCompressedOops -XX:BiasedLockingStartupDelay=0"),
    (11, "-XX:+UseParallelGC"),
    (17, "-XX:+UseShenandoahGC -XX:+UnlockDiagnosticVMOptions "
         "-XX:ShenandoahGCHeuristics=aggressive"),
    (21, "-XX:+UseG1GC -XX:+UnlockExperimentalVMOptions -XX:LockingMode=2"),
    (25, "-XX:+UseG1GC -XX:+UseCompactObjectHeaders"),
    (25, "-XX:+UseSerialGC -XX:LockingMode=1 -XX:MarkSweepAlwaysCompactCount=1"),
])
def test_java_while_collections_move_its_locks(start, version, options):
    target = java(start, version, *options.split())
    stage(target, "contend", "collect")
    for _ in range(3):
        status, report = judge(target)
        assert status != 7 and all(name.startswith("rival") and holder != name
                                   for name, (_, holder) in lock_waits(report).items()
                                   if name != "collector")
    stage(target, "deadlocks", "retakes")
    cycles = cycles_in(JAVA_DEADLOCKED | JAVA_RETAKING)

    def finds_all():
        found = deadlocked(judge(target)[1])
        assert all(cycle in cycles for cycle in found)
        return found == cycles

    wait_until(finds_all)


def test_java_under_zgc_rules_nothing_out(start):
    target = java(start, 17, "-XX:+UseZGC")
    assert judge(target)[0] == 8
    stage(target, "deadlocks")
    wait_until(lambda: deadlocked(judge(target)[1]) == [["monitors-1", "monitors-2"]])


@pytest.mark.parametrize("version, scene, reason", [
    (21, "virtual", "Java's own locks"),
    (25, "virtual", "Java's own locks"),
    (17, "readers", "waits for lock ReentrantReadWriteLock"),
    (8, "abandoned", "waits for lock ReentrantLock"),
])
def test_java_does_not_rule_out_what_it_cannot_see(start, version, scene, reason):
    target = java(start, version)
    stage(target, scene)
    wait_until(lambda: judge(target)[0] == 8)
    assert reason in run("dump", "-p", target.pid, "--fail-on", "deadlock", status=8).stderr


def test_java_with_a_virtual_thread_on_its_carrier(start):
    target = java(start, 21)
    stage(target, "pinned")
    wait_until(lambda: deadlocked(judge(target)[1]) == [["ForkJoinPool-1-worker-1", "platform"]])


def test_a_c_library_without_its_inner_names(start, tmp_path):
    def start_bare(*command):
        return start("env", f"LD_LIBRARY_PATH={tmp_path}", *command)

    strip_libc(tmp_path)
    for target, scene, waits in ((java(start_bare, 17), "idle", JAVA_HELD),
                                 (python(start_bare, "system"), "held", PYTHON_HELD)):
        stage(target, scene)
        check(target, 0, waits)


def test_java_in_the_other_commands(start, tmp_path):
    target = java(start, 21)
    stage(target, "idle", "deadlocks", "retakes")
    stuck = JAVA_DEADLOCKED | JAVA_RETAKING
    check(target, 7, JAVA_HELD | stuck, cycles_in(stuck))
    report = record(target.pid, "-m", "wall", duration="0.3s")
    names = names_of(report)
    assert JAVA_HELD["behind-monitor"] in {(wait["object"], names.get(wait["owner_tid"]))
                                           for wait in report["waits"]}
    assert deadlocked(judge(target, "--thread", "mixed-1")[1]) == [["mixed-1"]]
    run("watch", "-p", target.pid, "--when", "deadlock", "--after", "0.1s", "-o",
        tmp_path / "capture.json", status=7)
    check_survives_damage("java", target.pid)


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_python_locks(start, version):
    target = python(start, version)
    stage(target, "held")
    settle(target.pid)
    check(target, 0, PYTHON_HELD)
    stage(target, "ownerless", "idle")
    settle(target.pid)
    check(target, 8, PYTHON_HELD | PYTHON_OWNERLESS)
    stage(target, "deadlocks")
    settle(target.pid)
    waits = PYTHON_HELD | PYTHON_OWNERLESS | PYTHON_DEADLOCKED
    cycles = cycles_in(PYTHON_DEADLOCKED)
    check(target, 7, waits, cycles)
    if version != "3.14t":
        stage(target, "gil")
        check(target, 7, waits | {"needs-gil": ("the GIL", "MainThread")},
              [["MainThread", "needs-gil"], *cycles])


def test_python_with_a_blocked_holder_of_the_gil(start):
    target = python(start, "3.12")
    stage(target, "hog")
    words = f"holds the GIL while it is blocked in {'pause' if call_number('pause') else 'ppoll'}"
    wait_until(lambda: words in run("dump", "-p", target.pid).stdout)
    check(target, 0, {"needs-gil": ("the GIL", "MainThread")})


def test_python_shows_the_line_that_waits(start):
    target = python(start, "system")
    stage(target, "held", "ownerless")
    lines = (TARGETS / "python_locks.py").read_text().splitlines()
    (line,) = [number for number, text in enumerate(lines, 1) if text.endswith("# waits here")]
    for command in ("dump",), ("-d", "0.1s"):
        text = run(*command, "-p", settle(target.pid)).stdout
        assert "lock threading.Lock" in text and f"python_locks.py:{line}" in text
    check_survives_damage("python", target.pid)


@pytest.mark.parametrize("version", ["system", "3.14t"])
def test_python_contention_is_no_deadlock(start, version):
    target = python(start, version)
    stage(target, "contend")
    for _ in range(5):
        assert judge(target)[0] != 7
