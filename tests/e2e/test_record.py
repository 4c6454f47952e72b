"""Recording a process by pid: what ends up in the profile, and how a recording ends."""

import json
import os
import pty
import select
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (TIMEOUT, TOOL, Recording, build, functions, record, run, shares, stacks_of,
                     status_of, thread_named, tids_of, wait_until, without_events)
from servers import loaded_redis


@pytest.mark.alone
def test_shares_and_cpu_time_match_the_threads_own(start):
    target = start(build("split.c"), 2, 4000)
    with Recording("-p", target.pid, "-F", 3000) as recording:
        clocks = target.ask()
        report = recording.stop()
    for name, spent_ns in clocks.items():
        stacks = stacks_of(report, name)
        found = shares(stacks)
        assert [found["sixty"], found["thirty"], found["ten"]] == pytest.approx([60, 30, 10], abs=3)
        thread = thread_named(report, name)
        assert thread["cpu_ns"] == pytest.approx(spent_ns, rel=0.03)
        assert sum(s["cpu_ns"] for s in stacks) + thread["unplaced_cpu_ns"] == thread["cpu_ns"]
        assert all(stack["complete"] for stack in stacks)


@pytest.mark.alone
def test_wall_time_covers_running_and_blocked_threads_alike(start):
    report = record(start(build("split.c"), 1, 0).pid, "-m", "wall", duration="0.5s")
    for name in ("split", "worker-0"):
        wall_ns = sum(stack["wall_ns"] for stack in stacks_of(report, name))
        assert wall_ns == pytest.approx(report["duration_ns"], rel=0.02)
    (blocked,) = stacks_of(report, "split")
    assert "main" in functions(blocked) and blocked["cpu_ns"] == 0
    assert thread_named(report, "split")["state"] == "sleeping"
    assert thread_named(report, "worker-0")["state"] == "running"
    assert report["ended_by"] == "duration"


@pytest.mark.alone
def test_a_thread_that_comes_and_goes_keeps_its_samples(start):
    target = start(build("phases.c"))
    with Recording("-p", target.pid) as recording:
        target.ask("thread")
        report = recording.stop()
    assert shares(stacks_of(report, "latecomer"))["in_new_thread"] > 90
    latecomer = thread_named(report, "latecomer")
    assert latecomer["state"] == "exited"
    assert 200e6 < latecomer["cpu_ns"] < 310e6


@pytest.mark.alone
def test_names_follow_an_exec(start):
    # Without PIE both programs have the same addresses, so stale mappings would give wrong names.
    target = start(build("phases.c", "-no-pie"))
    with Recording("-p", target.pid, "-F", 500) as recording:
        target.ask("thread")
        target.send(f"exec {build('split.c', '-no-pie')} 1 300")
        target.expect("ready")
        target.ask()
        report = recording.stop()
    assert shares(stacks_of(report, "latecomer"))["in_new_thread"] > 90
    assert shares(stacks_of(report, "worker-0"))["worker"] > 99
    assert [process["name"] for process in report["processes"]] == ["split"]


@pytest.mark.alone
def test_one_of_many_idle_threads_is_noticed_when_it_wakes(start):
    target = start(build("crowd.c"), 500, 1)
    with Recording("-p", target.pid) as recording:
        tid, spent_ns = target.ask()
        report = recording.stop()
    (thread,) = [thread for thread in report["threads"] if thread["tid"] == tid]
    assert thread["cpu_ns"] == pytest.approx(spent_ns, rel=0.03)
    assert shares([stack for stack in report["stacks"] if stack["tid"] == tid])["late_work"] > 90


@pytest.mark.alone
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_recording_and_keeps_it(start, how):
    target = start(build("split.c"), 1, 100)
    with Recording("-p", target.pid) as recording:
        target.ask()
        report = recording.stop(how)
    assert report["ended_by"] == "signal"
    assert shares(report["stacks"])["worker"] > 90


@pytest.mark.alone
def test_the_targets_exit_ends_the_recording_and_keeps_it(start):
    target = start(build("split.c"), 1, 200)
    with Recording("-p", target.pid, "-d", "1h") as recording:
        target.ask()
        target.send()
        report = recording.wait()
    assert report["ended_by"] == "target_exit"
    assert shares(report["stacks"])["worker"] > 90
    assert {thread["state"] for thread in report["threads"]} == {"exited"}
    (end,) = [finding for finding in report["findings"] if finding["kind"] == "exited"]
    assert end["pid"] == target.pid and 0 < end["from_ns"] <= report["duration_ns"]


def test_a_dump_is_not_told_to_take_more_samples(start):
    report = json.loads(run("dump", "-p", start(build("split.c"), 1, 0).pid, "-f", "json").stdout)
    assert "few_samples" not in [finding["kind"] for finding in report["findings"]]


def test_interrupts_warn_of_bursts_that_perf_events_would_measure_well(start):
    target = start(build("bursts.c"), 200, 200, 1)
    report = record(target.pid, duration="0.5", tool=without_events())
    assert "short_bursts" in [finding["kind"] for finding in report["findings"]]


def test_several_pids_of_which_one_is_missing(start):
    first, second = (start(build("split.c"), 1, 0).pid for _ in range(2))
    result = run("-p", f"{first} {2**31 - 1}", "-p", f"{second},{first}", "-d", "0.2", "-f", "json")
    assert [process["pid"] for process in json.loads(result.stdout)["processes"]] == [first, second]
    assert "warning: no such process" in result.stderr


def test_a_thread_id_means_its_process(start):
    pid = start(build("split.c"), 1, 0).pid
    (tid,) = set(tids_of(pid)) - {pid}
    result = run("-p", tid, "-d", "0.1", "-f", "json")
    assert json.loads(result.stdout)["processes"][0]["pid"] == pid
    assert f"thread of process {pid}" in result.stderr


def test_thread_filters_keep_only_their_threads(start):
    pid = start(build("split.c"), 3, 0).pid
    report = record(pid, "--thread", "work*[01]", "--thread", pid, duration="0.2")
    assert sorted(t["name"] for t in report["threads"]) == ["split", "worker-0", "worker-1"]
    assert "no thread matches" in run("-p", pid, "-d", "0.1", "--thread", "x", status=6).stderr


@pytest.mark.alone
def test_a_thread_is_filtered_by_its_last_name(start):
    target = start(build("phases.c"))
    with Recording("-p", target.pid, "--thread", "late*") as recording:
        target.ask("thread")
        assert [thread["name"] for thread in recording.stop()["threads"]] == ["latecomer"]


@pytest.mark.alone
def test_a_name_that_looks_like_more_fields_does_not_shift_them(start, tmp_path):
    name = ") R 1 (\n) Z 2"
    (tmp_path / name).symlink_to(build("periodic.c"))
    report = record(start(tmp_path / name, 1000).pid, duration="0.2")
    assert thread_named(report, name)["state"] == "running"
    assert shares(report["stacks"])["main"] > 99


def test_progress_shows_on_a_terminal_only(start):
    pid = start(build("split.c"), 1, 0).pid
    child, terminal = pty.fork()
    if not child:
        os.execv(TOOL, [TOOL, "-p", str(pid)])
    shown = b""
    while b"Ctrl-C" not in shown:
        assert select.select([terminal], [], [], TIMEOUT)[0]
        shown += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    while b"worker-0" not in shown:
        shown += os.read(terminal, 4096)
    assert os.waitpid(child, 0)[1] == 0
    os.close(terminal)
    assert run("-p", pid, "-d", "0.3").stderr == ""


@pytest.mark.alone
def test_redis_stacks_are_complete_and_named(tmp_path):
    with loaded_redis() as server:
        result = run("-p", server.pid, "-d", "2s", "-F", 1000, "-o", tmp_path / "redis.json",
                     "-o", tmp_path / "redis.svg")
    report = json.loads((tmp_path / "redis.json").read_text())
    assert report["quality"]["incomplete_stacks"] <= report["quality"]["samples"] * 0.005
    found = shares(stacks_of(report, "redis-server"))
    assert found["aeMain"] > 99 and found["setCommand"] > 5
    assert "processCommand" in (tmp_path / "redis.svg").read_text()
    assert len(result.stdout.splitlines()) <= 40


@pytest.mark.parametrize("arguments, complaint", [
    ([], "nothing to profile"),
    (["-p", ""], "no pid"),
    (["-p", "12x"], "invalid --pid '12x'"),
    (["-p", "0"], "invalid --pid"),
    (["-p", "99999999999"], "invalid --pid"),
    (["-p"], "--pid needs a value"),
    (["-p", "PID", "34"], "unexpected argument '34'"),
    (["-p", "PID", "-d", "0"], "invalid --duration"),
    (["-p", "PID", "-d", "-1s"], "invalid --duration"),
    (["-p", "PID", "-d", "ten"], "invalid --duration"),
    (["-p", "PID", "-F", "10001"], "invalid --frequency"),
    (["-p", "PID", "-m", "heap"], "invalid --mode"),
    (["-p", "PID", "-f", "xml"], "invalid --format"),
    (["-p", "PID", "--max-overhead", "0"], "invalid --max-overhead"),
    (["-p", "PID", "--alloc-source", "tcmalloc"], "invalid --alloc-source"),
    (["-p", "PID", "--debug-dir", "/no/such/directory"], "invalid --debug-dir"),
    (["-p", "PID", "--colour"], "unknown option --colour"),
    (["-p", "PID", "--lines=yes"], "--lines takes no value"),
    (["dump", "-p", "PID", "-F", "10"], "does not apply to dump"),
    (["dmup", "-p", "PID"], "unexpected argument 'dmup'"),
])
def test_a_bad_argument_is_a_usage_error(start, arguments, complaint):
    pid = start(build("phases.c")).pid
    result = run(*[pid if word == "PID" else word for word in arguments], status=2)
    assert complaint in result.stderr and result.stdout == ""


def test_an_unwritable_output_is_refused_before_any_stop(start):
    pid = start(build("periodic.c"), 1000).pid
    stops = status_of(pid)["voluntary_ctxt_switches"]
    assert "/no/such/out.svg" in run("-p", pid, "-o", "/no/such/out.svg", status=1).stderr
    assert status_of(pid)["voluntary_ctxt_switches"] == stops


def test_help_and_version():
    assert "--duration" in run("--help").stdout
    assert run("--version").stdout.startswith("attach-prof ")


class TestCommand:
    @pytest.mark.alone
    def test_it_is_profiled_and_keeps_its_streams(self, tmp_path):
        result = run("-o", tmp_path / "out.json", "--", build("phases.c"), input="thread\n")
        report = json.loads((tmp_path / "out.json").read_text())
        assert result.stdout == "ready\n0\n"
        assert "in_new_thread" in result.stderr and "EXITED" not in result.stderr
        assert report["ended_by"] == "target_exit"
        assert shares(report["stacks"])["in_new_thread"] > 90

    @pytest.mark.parametrize("command, status", [
        (["true"], 0), (["sh", "-c", "exit 42"], 42), (["sh", "-c", "kill -TERM $$"], 143),
        (["/no/such/program"], 127), (["/dev/null"], 126),
    ])
    def test_the_status_is_its_own(self, command, status):
        assert run("--", *command, status=None).returncode == status

    def test_it_is_not_started_beside_a_pid(self, start, tmp_path):
        run("-p", start(build("phases.c")).pid, "--", "touch", tmp_path / "started", status=2)
        assert not (tmp_path / "started").exists()

    def test_it_runs_on_untraced_after_the_duration(self, start, tmp_path):
        output = tmp_path / "out.json"
        tool = start(TOOL, "-q", "-d", "0.2", "-o", output, "--", build("phases.c"))
        wait_until(output.exists, "the output")
        report = json.loads(output.read_text())
        assert report["ended_by"] == "duration"
        assert status_of(report["processes"][0]["pid"])["TracerPid"] == "0"
        tool.ask("thread")
        tool.process.stdin.close()
        assert tool.process.wait(TIMEOUT) == 0

    @pytest.mark.parametrize("command", [
        # No shell in between: it would clear the mask, and block every signal while it forks.
        ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"],
        ["cat", "/proc/self/limits"],
        ["grep", "-E", "^Cpus_allowed", "/proc/self/status"],
        ["cut", "-d", " ", "-f", "18,19,40,41", "/proc/self/stat"],  # priorities and policy
        ["ls", "/proc/self/fd"],
    ], ids=["signals", "limits", "cores", "scheduling", "descriptors"])
    def test_it_inherits_what_it_would_without_the_tool(self, command):
        caller = ("prlimit", "--nofile=777:", "nice", "-n", "3",
                  "env", "--ignore-signal=HUP,INT", "--block-signal=USR1,TERM")
        expected = subprocess.check_output([*caller, *command], text=True)
        assert run("--", *command, tool=(*caller, TOOL)).stdout == expected

    def test_a_signal_to_the_tool_alone_reaches_it(self, start, tmp_path):
        output = tmp_path / "out.json"
        tool = start(TOOL, "-q", "-o", output, "--", build("split.c"), 1, 100)
        tool.ask()
        tool.process.terminate()
        assert tool.process.wait(TIMEOUT) == 128 + signal.SIGTERM
        assert json.loads(output.read_text())["ended_by"] == "signal"

    def test_the_tracer_is_the_ancestor_of_its_orphans(self, start):
        # What Yama's scope 1 asks for.
        tool = start(TOOL, "-s", "-q", "--", "sh", "-c", "(sleep 60 & echo ready $!); read line")
        sampler = tool.child()
        wait_until(lambda: status_of(tool.greeting)["PPid"] == str(sampler), "the adoption")
        assert Path(f"/proc/{sampler}/exe").resolve() == TOOL
        assert os.getpgid(sampler) != os.getpgid(tool.pid) == os.getpgid(int(tool.greeting))
