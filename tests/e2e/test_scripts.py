"""What scripts build on: --fail-on, and the examples in contrib/ and docs/incidents.md."""

import json
import os
import re
import shutil
import subprocess

import pytest

from binaries import build_go, build_rust
from cgroups import cgroup_tree
from harness import BUILD, SOURCE, TIMEOUT, TOOL, build, need, run
from incidents import dump, locks, settle
from runtimes import dotnet_command, java_command

BUNDLE = SOURCE / "contrib" / "attach-prof-bundle"
UNIT = SOURCE / "contrib" / "systemd" / "dump-on-hang.conf"
WATCH_UNIT = UNIT.with_name("attach-prof-watch@.service")


def judge(pid, *conditions, status, command=("-d", "0.3s")):
    arguments = [word for condition in conditions for word in ("--fail-on", condition)]
    return run(*command, "-p", pid, *arguments, status=status).stderr


def shell(script, directory, **variables):
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}",
                   **{name: str(value) for name, value in variables.items()}}
    return subprocess.run(["sh", "-ec", script], cwd=directory, env=environment, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT)


@pytest.mark.parametrize("command", [("dump",), ("-d", "0.1s")])
def test_deadlock(start, command):
    assert "holds: flush" in judge(locks(start, "pair"), "deadlock", status=7, command=command)
    judge(locks(start, "held"), "deadlock", status=0, command=command)


@pytest.mark.alone
@pytest.mark.parametrize("scenario", [("condition", 4), ("contention", 12), ("timed",)], ids=str)
def test_healthy_waits_pass(start, scenario):
    pid = start(build("locks.c"), *scenario).pid
    for _ in range(5):
        judge(pid, "deadlock", status=0, command=("dump",))


RELOCK = "import threading; l = threading.Lock(); l.acquire(); print('ready'); l.acquire()"


@pytest.mark.parametrize("command, reason", [
    (lambda: (build("locks.c", compiler="musl-gcc"), "pair"), "who holds that cannot be read"),
    (lambda: (build_rust("embrace.rs"),), "who holds that cannot be read"),
    (lambda: ("/usr/bin/python3", "-uc", RELOCK), "who holds that cannot be read"),
    (lambda: (build_go("gopher.go"),), "Go's own locks"),
    (lambda: java_command("Hot.java", 17, "-XX:-UsePerfData", "-XX:+UseZGC"), "Java's own locks"),
    (lambda: dotnet_command("Hot.cs", 8), ".NET's own locks"),
], ids=["musl", "rust", "python", "go", "java", "dotnet"])
def test_locks_that_cannot_be_read_do_not_pass_for_free(start, tmp_path, command, reason):
    pid = start(*command()).pid
    if "own locks" not in reason:
        settle(pid)
    saved = tmp_path / "dump.pb.gz"
    result = run("dump", "-p", pid, "--fail-on", "deadlock", "-o", saved, status=8)
    assert reason in result.stderr and "a deadlock is not ruled out" in result.stdout
    assert reason in run("report", saved, "--fail-on", "deadlock", status=8).stderr


def test_each_of_several_processes_gets_its_own_doubt(start):
    commands = [("/usr/bin/python3", "-uc", RELOCK), (build("locks.c"), "held")] * 2
    pids = [settle(start(*command).pid) for command in commands]
    processes = dump(",".join(map(str, pids)))["processes"]
    assert [f"({pid})" in (process["locks_unchecked"] or "")
            for pid, process in zip(pids, processes)] == [True, False] * 2


@pytest.mark.alone
def test_rates(start):
    pid = start(build("two_loads.c")).pid
    assert "cruncher" in judge(pid, "cpu>2", status=7)
    assert "allocator" in judge(pid, "alloc > 10MiB/s", status=7)
    judge(pid, "cpu>150%", "alloc>0.9G", "alloc>900000kB", "deadlock", status=0)


def test_what_cannot_be_judged(start):
    assert "LD_PRELOAD" in judge(locks(start, "held"), "alloc>1", "deadlock", status=8)
    judge(start(build("two_loads.c")).pid, "cpu>2", "alloc>1", status=8, command=("dump",))
    judge(locks(start, "pair"), "alloc>1", "deadlock", "alloc>2", status=7)


def test_outputs_are_written_and_an_empty_one_hides_nothing(start, tmp_path):
    outputs = ("-d", "0.1s", "-o", tmp_path / "a.json", "-o", tmp_path / "a.svg")
    judge(locks(start, "pair"), "deadlock", status=7, command=outputs)
    assert json.loads((tmp_path / "a.json").read_text())["deadlocks"]


def test_a_command_that_ends_has_no_deadlock():
    run("--fail-on", "deadlock", "--", "sleep", "0.1")
    run("--fail-on", "alloc>1", "--", "sh", "-c", "sleep 0.1; exit 42", status=42)


@pytest.mark.parametrize("condition", ["cpu", "cpu>", "cpu>-1", "cpu>9x", "cpu<9", "alloc>1X",
                                       "alloc>MiB", "alloc>1iB", "deadlocks"])
def test_a_bad_condition_starts_nothing(tmp_path, condition):
    result = run("--fail-on", condition, "--", "touch", tmp_path / "started", status=2)
    assert f"invalid --fail-on '{condition}'" in result.stderr
    assert not (tmp_path / "started").exists()


def test_a_saved_profile(start, tmp_path):
    saved = tmp_path / "saved.pb.gz"
    run("-p", locks(start, "pair"), "-d", "0.1s", "-o", saved)
    run("report", saved, "--fail-on", "deadlock", status=7)
    run("report", saved, "--fail-on", "cpu>50")
    (tmp_path / "foreign.folded").write_text("main 1\n")
    run("report", tmp_path / "foreign.folded", "--fail-on", "deadlock", status=8)


@pytest.mark.parametrize("is_busy", [True, False])
def test_the_bundle(start, tmp_path, is_busy):
    pid = start(build("two_loads.c")).pid if is_busy else locks(start, "pair")
    result = shell(f"'{BUNDLE}' -d 0.3s -o 'a %p' {pid}", tmp_path)
    assert (result.returncode, result.stdout) == (0, "a %p\n"), result.stderr
    bundle = tmp_path / "a %p"
    assert {path.name for path in bundle.iterdir()} == {
        "check.txt", "dump.txt", "dump.json", "dump-after.txt", "summary.txt", "profile.pb.gz",
        "profile.html", "wall.svg", "heap.txt", "log.txt", *(["cpu.svg"] if is_busy else [])}
    assert ("DEADLOCK" in (bundle / "dump.txt").read_text()) != is_busy
    assert bundle.stat().st_mode & 0o077 == 0


def test_the_bundle_passes_on_a_refusal(start, tmp_path):
    pid = start(build("guarded.c"), "traced-main").greeting.split()[0]
    result = shell(f"'{BUNDLE}' {pid}", tmp_path)
    assert result.returncode == 5 and "is traced by" in result.stderr


def test_the_bundle_finds_the_tool_in_a_build_tree(tmp_path):
    (tmp_path / "contrib").mkdir()
    bundle = shutil.copy(BUNDLE, tmp_path / "contrib")
    (tmp_path / "bin").mkdir()
    for program in ("realpath", "dirname", "uname", "date"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    options = {"tool": [bundle], "env": {"PATH": tmp_path / "bin"}}
    assert "set ATTACH_PROF" in run(2**31 - 1, status=127, **options).stderr
    (tmp_path / "build").symlink_to(BUILD)
    assert "no such process" in run(2**31 - 1, status=3, **options).stderr


def test_the_systemd_example_saves_a_dump(start, tmp_path):
    (command,) = re.findall(r"^ExecStop=-\+(.*)", UNIT.read_text(), re.MULTILINE)
    command = command.replace("%N", "app").replace("%%", "%").replace("/var/log", ".")
    result = shell(command, tmp_path, MAINPID=locks(start, "pair"))
    assert result.returncode == 0, result.stderr
    (saved,) = tmp_path.glob("attach-prof-app-*.txt")
    assert "DEADLOCK" in saved.read_text()


def test_systemd_accepts_the_example(tmp_path):
    need("systemd-analyze")
    unit = tmp_path / "app.service"
    unit.write_text(f"[Service]\nExecStart={shutil.which('true')}\n"
                    + UNIT.read_text().replace("+attach-prof", f"+{TOOL}"))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0 and "app.service" not in result.stderr


def test_the_watch_unit_captures_a_deadlock(start, tmp_path):
    """With systemd's own substitutions, and an end."""
    unit, name = WATCH_UNIT.read_text(), f"app-{os.getpid()}"
    (options,) = re.findall(r'^Environment="OPTIONS=(.*)"', unit, re.MULTILINE)
    (command,) = re.findall(r"^ExecStart=(.*)", unit, re.MULTILINE)
    for old, new in (("%i", name), ("%%", "%"), ("/var/log/attach-prof", ".")):
        command = command.replace(old, new)
    with cgroup_tree() as place:
        place(locks(start, "pair"), f"{name}.service")
        result = shell(command, tmp_path, OPTIONS=f"{options} -d 1s")
    assert f"SuccessExitStatus={result.returncode}" in unit, result.stderr
    (text,), (saved,) = tmp_path.glob("app-*.txt"), tmp_path.glob("app-*.pb.gz")
    assert "DEADLOCK" in text.read_text()
    run("report", saved, "--fail-on", "deadlock", status=7)


def test_systemd_accepts_the_watch_unit(tmp_path):
    need("systemd-analyze")
    unit = tmp_path / WATCH_UNIT.name
    unit.write_text(WATCH_UNIT.read_text().replace("=attach-prof watch -", f"={TOOL} watch -"))
    result = subprocess.run(["systemd-analyze", "verify", "--man=no", unit],
                            capture_output=True, text=True)
    assert result.returncode == 0 and "attach-prof" not in result.stderr


@pytest.mark.alone
def test_every_command_in_the_guide(start, tmp_path):
    """With shorter durations, and a stand-in for the service."""
    guide = (SOURCE / "docs" / "incidents.md").read_text()
    commands = re.findall(r"^    \$ (.*)", guide, re.MULTILINE)
    assert len(commands) > 10
    (tmp_path / "contrib").symlink_to(SOURCE / "contrib")
    (tmp_path / "debug").mkdir()
    (tmp_path / "server").symlink_to(build("allocating_server.c"))
    pid = start(build("two_loads.c")).pid
    for command in commands:
        result = shell(re.sub(r"-d \w+", "-d 0.3s", command), tmp_path, PID=pid)
        status = 4 if "--probe" in command and os.geteuid() != 0 else 0
        has_condition = re.search("--fail-on|--when", command)
        assert result.returncode in ((0, 7) if has_condition else (status,)), (
            command, result.stderr)
