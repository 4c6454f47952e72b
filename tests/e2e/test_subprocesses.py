"""-s follows descendants through fork and exec; without it, busy children get a note."""

import json
import os
import signal
import sys

import pytest

from harness import (TOOL, Recording, build, children, need, need_root, record, run, shares,
                     wait_until)
from servers import nginx

pytestmark = pytest.mark.alone


def stacks_in(report, pids):
    return [stack for stack in report["stacks"] if stack["pid"] in pids]


def test_a_child_that_is_born_later_is_followed(start):
    target = start(build("phases.c"))
    with Recording("-s", "-p", target.pid) as recording:
        child = target.ask("fork")
        report = recording.stop()
    assert [process["pid"] for process in report["processes"]] == [target.pid, child]
    assert shares(stacks_in(report, {child}))["in_child"] > 90


def test_grandchildren_are_followed_and_strangers_are_not(start):
    start(build("split.c"), 1, 0)
    target = start("sh", "-c", f"sh -c '{build('periodic.c')} 1000; :'; :")
    report = record(target.pid, "-s", duration="0.3")
    assert sorted(process["name"] for process in report["processes"]) == ["periodic", "sh", "sh"]
    assert shares(report["stacks"])["main"] > 90


def test_an_idle_parent_with_busy_children_gets_a_note(start):
    parent = start("sh", "-c", f"{build('periodic.c')} 1000; :")
    assert "add -s" in run("-p", parent.pid, "-d", "0.3").stdout
    assert "add -s" not in run("-p", parent.child(), "-d", "0.3").stdout


def cpu_ticks(pids):
    fields = (open(f"/proc/{pid}/stat").read().split() for pid in pids)
    return sum(int(field[13]) + int(field[14]) for field in fields)


def test_nginx_workers_are_followed_through_a_reload(start):
    need("wrk")
    with nginx(workers=2) as master:
        def busy_workers(others_than):
            workers = set(children(master.pid)) - others_than
            return len(workers) == 2 and cpu_ticks(workers) > 40 and workers

        start("wrk", "-t1", "-c16", "-d120s", master.url, ready=None)
        with Recording("-s", "-p", master.pid, "-F", 500) as recording:
            old = wait_until(lambda: busy_workers(set()))
            os.kill(master.pid, signal.SIGHUP)
            new = wait_until(lambda: busy_workers(old))
            report = recording.stop()
    assert {process["pid"] for process in report["processes"]} == {master.pid} | old | new
    for workers in (old, new):
        assert shares(stacks_in(report, workers))["ngx_process_events_and_timers"] > 90
    assert sum(module["path"].endswith("/nginx") for module in report["modules"]) == 1


def test_the_compilers_of_a_parallel_make_are_profiled(tmp_path):
    need("make", "gcc")
    body = "".join(f"int f{i}(int x) {{ while (x % {i + 2}) x = x * 3 + {i}; return x; }}\n"
                   for i in range(400))
    for name in "abcd":
        (tmp_path / f"{name}.c").write_text(body)
    run("-s", "-o", "out.json", "--", "make", "-j2", "CC=gcc", "CFLAGS=-O2", "a.o", "b.o", "c.o",
        "d.o", cwd=tmp_path, env={**os.environ, "MAKEFLAGS": ""})
    report = json.loads((tmp_path / "out.json").read_text())
    compilers = {process["pid"] for process in report["processes"] if process["name"] == "cc1"}
    assert len(compilers) == 4
    assert shares(stacks_in(report, compilers))["main"] > 80


def test_cpu_time_of_children_too_brief_to_be_seen_is_reported(tmp_path):
    script = "for i in $(seq 1500); do /bin/true; done; times"
    result = run("-s", "-o", "out.json", "--", "bash", "-c", script, cwd=tmp_path)
    report = json.loads((tmp_path / "out.json").read_text())
    children_ns = sum(float(time.split("m")[1][:-1]) * 1e9 for time in result.stdout.split()[2:])
    shell = report["processes"][0]
    seen_ns = sum(process["cpu_ns"] or 0 for process in report["processes"][1:])
    assert shell["unseen_children_cpu_ns"] > children_ns / 3
    assert shell["unseen_children_cpu_ns"] + seen_ns == pytest.approx(children_ns, rel=0.1)
    assert "short-lived" in result.stderr


REUSER = """
import contextlib, os, pathlib, subprocess, sys, time

def open_files(pid):
    for link in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            yield os.readlink(link)

def spawn_as(pid, command):
    with open("/proc/sys/kernel/ns_last_pid", "w") as last:
        last.write(str(pid - 1))
    assert subprocess.Popen(command, shell=True).pid == pid

pids, go = os.pipe(), os.pipe()
if not (root := os.fork()):
    zombies = [os.fork() or os._exit(0) for _ in range(2)]
    os.waitid(os.P_PID, zombies[0], os.WEXITED | os.WNOWAIT)
    os.waitid(os.P_PID, zombies[1], os.WEXITED | os.WNOWAIT)
    os.write(pids[1], b"%d" % zombies[0])
    os.read(go[0], 1)
    os.wait(), os.wait()
    spawn_as(zombies[1], "exec tail -f /dev/null")
    os.write(pids[1], b"done")
    time.sleep(60)
pid = int(os.read(pids[0], 9))
tool = subprocess.Popen([sys.argv[1], "-vsp", str(root), "-d", "30s", "-f", "json"],
                        stderr=subprocess.PIPE, text=True)
next(line for line in tool.stderr if "sampling" in line)
time.sleep(0.1)  # start times are kept to 10 ms
os.write(go[1], b"!")
os.read(pids[0], 9)
# Real pids take long to come round, so the tool must see this one before the next is given out.
while tool.poll() is None and f"/proc/{pid + 1}" not in open_files(tool.pid):
    time.sleep(0.01)
spawn_as(pid, "sleep 60; true")
time.sleep(0.3)
tool.terminate()
tool.communicate()
"""


def test_a_pid_that_is_used_again_does_not_decide_who_is_a_descendant():
    """The pids of two children that could not be followed go to a child and to a stranger."""
    need_root()
    result = run("-fp", "--mount-proc", sys.executable, "-c", REUSER, TOOL, tool=["unshare"])
    _, *followed = json.loads(result.stdout)["processes"]
    assert [process["name"] for process in followed] == ["tail"]
