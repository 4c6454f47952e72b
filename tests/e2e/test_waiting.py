"""From a hung process to whoever keeps it waiting, on the first screen of one command."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import (Recording, build, call_number, children, functions, need, need_root, record,
                     run, thread_named, wait_until)
from incidents import blocked_in, dump, settle
from servers import nginx, postgres
from stalled_disk import stalled_file

SAMPLES = Path(__file__).parents[1] / "samples"
SCREEN_ROWS = 32
SECOND = 10**9


def wall_screen(*target):
    lines = run(*target, "-d", "0.3s", "-m", "wall").stdout.splitlines()
    assert len(lines) <= SCREEN_ROWS and all(len(line) <= 100 for line in lines[1:]
                                             if not line[:1].isalpha())
    return "\n".join(lines)


def dump_screen(*target):
    return "\n".join(run("dump", *target).stdout.splitlines()[:SCREEN_ROWS])


def python(start, code, *arguments, prefix=()):
    return start(*prefix, sys.executable, "-uc", code, *arguments)


@pytest.fixture
def convoy(start):
    return settle(start(build("convoy.c", "-g")).pid)


def test_a_postgres_backend_behind_a_row_lock():
    with postgres() as server:
        holder, waiter, bystander = (server.connect() for _ in range(3))
        holder.ask("create table stock as select 1 n; begin; update stock set n = 2 returning n;")
        waiter.send("update stock set n = 3;")
        wait_until(lambda: b"waiting" in Path(f"/proc/{waiter.backend}/cmdline").read_bytes())
        settle(waiter.backend)

        screen = wall_screen("-p", server.pid, "-s")
        rows = [line for line in screen.splitlines() if " postgres: " in line]
        assert re.search(rf"{waiter.backend} .*UPDATE waiting .* XactLockTableWait", rows[0])
        assert re.search(rf"{holder.backend} .*idle in transaction .* secure_read", screen)
        assert re.search(rf"{bystander.backend} .* idle +\S+% .* secure_read", screen)
        assert "CheckpointerMain" in screen
        assert re.search(rf"{waiter.backend} .*XactLockTableWait",
                         run("-p", server.pid, "-s", "-d", "0.1s").stdout)
        screen = dump_screen("-p", server.pid, "-s")
        assert f"UPDATE waiting ({waiter.backend})" in screen and "heap_update" in screen


def test_nginx_with_a_hung_upstream(start):
    upstream = python(start, """if 1:
        import socket, sys
        server = socket.create_server(("127.0.0.1", 0))
        print("ready", server.getsockname()[1])
        client, _ = server.accept()
        print("asked", len(client.recv(4096)))
        sys.stdin.read()""")
    address = f"127.0.0.1:{upstream.greeting}"
    with nginx(1, f"location / {{ proxy_pass http://{address}; }}") as master:
        python(start, "import sys, urllib.request as u; print('ready'); "
               "u.build_opener(u.ProxyHandler({})).open(sys.argv[1])", master.url)
        upstream.expect("asked")
        (worker,) = map(settle, children(master.pid))

        assert re.search(rf"FOR\n.* TCP to {address}, connected to process {upstream.pid} ",
                         wall_screen("-p", master.pid, "-s"))
        assert re.search(rf"waiting for TCP \S+ -> {address} \(fd \d+\), connected to process "
                         rf"{upstream.pid} .* and \d more", dump_screen("-p", master.pid, "-s"))
        polled = {int(fd) for info in Path(f"/proc/{worker}/fdinfo").iterdir()
                  for fd in re.findall(r"tfd: +(\d+)", info.read_text())}
        listed = dump(worker)["threads"][0]["wait"]["descriptors"]
        assert len(polled) > 3 and {entry["fd"] for entry in listed} == polled
        assert listed[0]["object"].endswith(address)


def test_a_full_pipe(start):
    shell = start("sh", "-c", "seq 1000000 | sleep 1000", ready=None).pid
    writer, reader = blocked_in(shell, "write"), blocked_in(shell, "clock_nanosleep")
    culprit = rf"pipe:\[\d+\].*, read by process {reader} \(sleep\)"
    assert re.search(rf"FOR\n.* write +{culprit}", wall_screen("-p", shell, "-s"))
    assert re.search(rf"waiting for {culprit}", dump_screen("-p", writer))


def test_a_slow_fsync(start, tmp_path):
    with stalled_file(tmp_path) as file:
        pid = start(*file.prefix, "sync", file.path, ready=None).pid
        wait_until(file.is_syncing.is_set)
        assert re.search(r"FOR\n +\d+ ms +1 +fsync +\S*/journal\n", wall_screen("-p", settle(pid)))


def test_a_lock_held_across_a_sleep(convoy):
    screen = wall_screen("-p", convoy)
    holder = thread_named(dump(convoy), "refresher")["tid"]
    assert re.search(rf"FOR\n.* 12 +futex +cache_lock\n +held by refresher \({holder}\) in "
                     r"sleep < retry_backend < refresh_cache\n", screen)
    for text in screen, run("-p", convoy, "-d", "0.1s").stdout:
        assert re.search(r"12 blocked threads .* pthread_mutex_lock", text)
        assert "30 idle threads" in text


def test_top_sets_the_rows_of_the_waits_and_the_threads(convoy):
    def rows(top):
        text = run("-p", convoy, "-d", "0.1s", "-m", "wall", "--top", top).stdout
        return [len(re.findall(pattern, text)) for pattern in (r"\d +futex ", r"% .* waiting in ")]
    assert rows(100) == [2, 44]
    assert rows(1)[0] == 1


def lock_waits(report):
    return [wait for wait in report["waits"] if wait["object"] == "cache_lock"]


@pytest.mark.parametrize("how", ["asleep", "busy"])
def test_the_time_at_a_lock_and_the_stack_of_its_holder(start, how):
    pid = start(build("convoy.c", "-g"), how).pid
    futex = f"{call_number('futex')} "
    wait_until(lambda: sum(call.startswith(futex) for task in Path(f"/proc/{pid}/task").iterdir()
                           for call in [(task / "syscall").read_text()]) == 42)
    report = record(pid, "-m", "wall", duration="0.5s")
    (wait,) = lock_waits(report)
    assert (wait["pid"], wait["call"], wait["cause"]) == (pid, "futex", "held_up")
    assert wait["owner_tid"] == thread_named(report, "refresher")["tid"]
    assert wait["wall_ns"] == pytest.approx(12 * report["duration_ns"], rel=0.05)
    assert wait["owner_stacks"] and all(
        "retry_backend" in functions(stack) for stack in wait["owner_stacks"])


def test_waits_are_saved_merged_and_narrowed(convoy, tmp_path):
    files = [tmp_path / name for name in ("first.pb.gz", "second.pb.gz")]
    for file in files:
        run("-p", convoy, "-d", "0.4s", "-o", file, "-o", file.with_suffix(".json"))
    live = [json.loads(file.with_suffix(".json").read_text()) for file in files]

    def report(*arguments):
        return json.loads(run("report", *arguments, "-f", "json").stdout)
    assert report(files[0])["waits"] == live[0]["waits"]
    (merged,) = lock_waits(report(*files))
    assert merged["wall_ns"] == sum(lock_waits(each)[0]["wall_ns"] for each in live)
    (part,) = lock_waits(report(files[0], "--from", "0.1s", "--to", "0.3s"))
    assert part["wall_ns"] == pytest.approx(12 * 0.2 * SECOND, rel=0.01)
    assert part["owner_stacks"][0]["frames"] == merged["owner_stacks"][0]["frames"]
    assert not lock_waits(report(files[0], "--thread", "pool"))
    assert "held by refresher" in run("report", files[0], "-m", "wall").stdout


def test_a_saved_file_with_waits_and_goroutines_opens_whole():
    report = json.loads(run("report", SAMPLES / "waits-v1.pb.gz", "-f", "json").stdout)
    (wait,) = lock_waits(report)
    assert (wait["threads"], wait["owner_tid"]) == (12, thread_named(report, "refresher")["tid"])
    assert "retry_backend" in functions(wait["owner_stacks"][0])
    assert [process["command_line"] for process in report["processes"]] == ["./shop", "./leak"]
    leak = max(report["goroutines"], key=lambda group: group["count"])
    assert (leak["count"], leak["state"]) == (10_000, "chan send")


def test_a_file_without_waits_does_not_claim_that_there_were_none():
    old = SAMPLES / "redis-v1.pb.gz"
    assert json.loads(run("report", old, "-f", "json").stdout)["waits"] is None


def test_a_descriptor_that_is_used_again_gets_the_time_of_each_file(start, tmp_path):
    target = python(start, """if 1:
        import os, sys
        for name in sys.argv[1:]:
            os.mkfifo(name)
            fifo = os.open(name, os.O_RDWR)
            print("ready")
            os.read(fifo, 1)
            os.close(fifo)""", *(fifos := [tmp_path / name for name in "abc"]))
    with Recording("-p", settle(target.pid), "-m", "wall") as recording:
        spans = []
        for fifo in fifos[:2]:
            began = time.monotonic_ns()
            time.sleep(0.4)
            fifo.write_text("x")
            target.expect("ready")
            spans.append(time.monotonic_ns() - began)
        waits = {wait["object"]: wait["wall_ns"] for wait in recording.stop()["waits"]}
    for fifo, span in zip(fifos, spans):
        assert waits[str(fifo)] == pytest.approx(span, rel=0.5)


def test_a_poll_that_has_become_brisk_no_longer_counts_for_its_old_peer(start):
    target = start(build("brisk_poller.c"))
    with Recording("-p", settle(target.pid), "-m", "wall") as recording:
        began = time.monotonic_ns()
        time.sleep(0.2)
        target.send()
        target.expect("brisk")
        resting = time.monotonic_ns() - began
        time.sleep(0.8)
        waits = recording.stop()["waits"]
    named = sum(wait["wall_ns"] for wait in waits if (wait["object"] or "").startswith("pipe:"))
    assert 0 < named < resting + 0.4 * SECOND


def test_how_long_a_thread_has_been_blocked(start):
    if not Path("/proc/self/sched").exists():
        pytest.skip("this kernel does not tell when a thread last ran")
    began = time.monotonic_ns()
    old = settle(start(build("convoy.c", "-g")).pid)
    settled = time.monotonic_ns()
    time.sleep(1.3)
    young_began = time.monotonic_ns()
    young = settle(start(build("convoy.c", "-g")).pid)
    least = time.monotonic_ns() - settled
    report = dump(old, "-p", young)
    for thread in report["threads"]:
        waited = thread["waited_ns"]
        assert waited <= time.monotonic_ns() - (began if thread["pid"] == old else young_began)
        # The scheduler's clock stands still while a hypervisor has the core.
        assert thread["pid"] == young or waited >= least / 2
    assert re.search(r"held by refresher \(\d+\) \[over \d+ s\]", dump_screen("-p", old))


def test_the_holder_of_a_file_lock_is_who_has_it_now(start, tmp_path):
    need("flock")
    lock = tmp_path / "lock"
    start("sh", "-c", 'exec 9>"$0"; echo ready; read _', lock)  # has it open, and no more
    holder = start("sh", "-c", 'exec 9>"$0"; flock 9; echo ready; read _', lock).pid
    waiter = blocked_in(start("flock", lock, "true", ready=None).pid, "flock")
    wait = dump(waiter)["threads"][0]["wait"]
    assert wait["object"] == f"{lock} (fd 3), locked by process {holder} (sh)"
    assert wait["owner_tid"] == holder


def test_only_a_range_that_overlaps_is_in_the_way(start, tmp_path):
    code = """if 1:
        import fcntl, sys
        file = open(sys.argv[1], "a+")
        sys.argv[4:] and print("ready")
        fcntl.lockf(file, int(sys.argv[2]), 10, int(sys.argv[3]))
        print("ready")
        sys.stdin.read()"""
    shared, exclusive, file = 1, 2, tmp_path / "table"
    python(start, code, file, exclusive, 0)
    readers = [python(start, code, file, shared, first).pid for first in (11, 19)]
    python(start, code, file, exclusive, 29)
    waiter = blocked_in(python(start, code, file, exclusive, 10, "waits").pid, "fcntl")
    holders = dump(waiter)["threads"][0]["wait"]["object"].partition("locked by")[2]
    assert sorted(map(int, re.findall(r"(\d+) \(", holders))) == sorted(readers)


@pytest.mark.parametrize("prefix", [(), ("unshare", "--net")], ids=["ours", "its own network"])
def test_the_other_end_of_a_unix_socket(start, prefix):
    if prefix:
        need_root()
    target = python(start, """if 1:
        import socket, subprocess
        ours, theirs = socket.socketpair()
        peer = subprocess.Popen(["sleep", "1000"], pass_fds=[theirs.fileno()])
        theirs.close()
        print("ready", peer.pid)
        ours.recv(1)""", prefix=prefix)
    wait = dump(blocked_in(target.pid, "recvfrom"))["threads"][0]["wait"]
    assert wait["object"].endswith(f", connected to process {target.greeting} (sleep)")


def test_a_dump_says_where_and_when_and_folds_the_c_library(convoy):
    before = time.time()
    text = run("dump", "-p", convoy).stdout
    host, when = re.search(r"  on (\S+)  (\S+Z)$", text.splitlines()[0]).groups()
    assert host == subprocess.check_output(["uname", "-n"], text=True).strip()
    assert before - 1 <= float(subprocess.check_output(["date", "-d", when, "+%s"])) <= time.time()
    frames = re.search(r"waiting for cache_lock.*\n((?:    .*\n)+)", text)[1].splitlines()
    assert [line.split()[0] for line in frames] == ["pthread_mutex_lock", "serve_request"]
    assert "start_thread" in run("dump", "-p", convoy, "--native").stdout
