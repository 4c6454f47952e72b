"""--name, --unit, --cgroup and --container, and the titles and names that tell processes apart."""

import json
import os
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from cgroups import cgroup_tree, systemd_hierarchy
from harness import (AS_NOBODY, TIMEOUT, TOOL, Recording, build, children, need_root, run,
                     status_of, wait_until)
from servers import nginx

ROOM = " " * 100


@pytest.fixture
def name():
    """One that no other test's process has."""
    return "n" + secrets.token_hex(4)


@pytest.fixture
def place():
    with cgroup_tree() as place_process:
        yield place_process


@pytest.fixture
def titled(start):
    def start_titled(title="idle", comm="titled", prefix=()):
        return start(*prefix, build("titled.c"), title, comm, ROOM)
    return start_titled


def processes(*arguments, **options):
    return json.loads(run("dump", "-f", "json", *arguments, **options).stdout)["processes"]


def chosen(*arguments, **options):
    return [process["pid"] for process in processes(*arguments, **options)]


def test_each_name_of_a_process_finds_it(start, tmp_path, name):
    program = shutil.copy(build("titled.c"), tmp_path / f"{name}-file")
    pid = start(program, f"/opt/{name}-first --port 80", f"{name}-comm", ROOM).pid
    os.unlink(program)
    for glob in (f"{name}-file", f"{name}-comm", f"{name}-first --port *", f"/opt/{name}*",
                 f"{name}-[c]o?m"):
        assert chosen("--name", glob) == [pid], glob
    assert f"no process matches --name '{name}'" in run("--name", name, status=3).stderr


def test_names_that_the_kernel_cuts_stay_apart(start, titled, tmp_path, name):
    pids = []
    for ending in "ab":
        script = tmp_path / f"{name}-service-{ending}"
        script.write_text("#!/bin/sh\necho ready; read line\n")
        script.chmod(0o755)
        pids.append(start(script).pid)
    assert chosen("--name", f"{name}-service-b") == pids[1:]
    assert chosen("--name", f"{name}-service-*") == pids
    pid = titled(comm=f"{name}-only-in-the-kernel").pid
    assert chosen("--name", f"{name}-only-in-the-kernel") == [pid]


def test_titles_choose_and_are_shown(titled, name):
    titles = [f"{name}: app shop [local] UPDATE waiting", f"{name}: app shop idle",
              f"{name}: checkpointer"]
    pids = [titled(title, name).pid for title in titles]
    assert chosen("--name", f"{name}: app shop*") == pids[:2]
    assert chosen("--name", titles[0]) == pids[:1]
    assert chosen("-p", pids[2], "--name", f"{name}*idle", "--name", name) == [pids[2], *pids[:2]]
    for command in (["-d", "0.1s"], ["top", "-d", "0.1s"], ["check"], ["heap"],
                    ["-d", "0.1s", "-m", "wall", "-f", "html"]):
        output = run(*command, "--name", name).stdout
        assert all(title.split()[-1] in output for title in titles), command
    for command, key in (("dump", "processes"), ("check", "processes"), ("heap", "heaps")):
        report = json.loads(run(command, "--name", name, "-f", "json").stdout)
        assert {process["command_line"] for process in report[key]} == set(titles)


def test_neither_the_tool_nor_its_wrappers_match(titled, name):
    script = f'"$0" "$@" | (cat; :) # {name}'
    wrapped = ("timeout", TIMEOUT, "sh", "-c", script, TOOL)
    result = run("dump", "--name", f"*{name}*", tool=wrapped)
    assert "no process matches" in result.stderr and not result.stdout
    pid = titled(f"server {name}").pid
    assert chosen("--name", f"*{name}*", tool=wrapped) == [pid]


def test_the_tool_does_not_match_by_its_own_name(tmp_path, name):
    run("--name", name, tool=[shutil.copy(TOOL, tmp_path / name)], status=3)


def test_a_zombie_does_not_match(titled, name):
    pid = titled(comm=name).pid
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: status_of(pid)["State"][0] == "Z")
    assert "no process matches" in run("dump", "--name", name, status=3).stderr


def test_an_option_without_a_match_is_a_warning_beside_another(titled, name):
    result = run("dump", "-p", titled().pid, "--unit", name)
    assert f"warning: no process matches --unit '{name}'" in result.stderr


def test_a_command_line_that_hangs_does_not_hang_the_search(titled, tmp_path, name):
    """For the tool alone, a FIFO stands in for the file of a process that holds its mmap_lock."""
    need_root()
    stuck, wanted = titled().pid, titled(name).pid
    os.mkfifo(tmp_path / "fifo")
    script = f'mount --bind {tmp_path}/fifo /proc/{stuck}/cmdline && exec "$0" "$@"'
    result = run("dump", "--name", name, tool=("unshare", "--mount", "sh", "-c", script, TOOL))
    assert f"command line of {stuck} (titled) hangs" in result.stderr
    assert str(wanted) in result.stdout


def test_many_refusals_take_few_lines(start, titled, nobody_tool, public_dir, name):
    for _ in range(8):
        titled(comm=name)
    errors = run("dump", "--name", name, tool=nobody_tool, status=4).stderr
    assert errors.count("cannot attach") == 4 and "4 more of the matching" in errors
    own = start(*AS_NOBODY, shutil.copy(build("titled.c"), public_dir), "idle", name).pid
    assert chosen("--name", name, tool=nobody_tool) == [own]


def test_units(titled, place, name):
    main, helper, instance, of_user, contained, scoped = (titled().pid for _ in range(6))
    place(main, f"{name}.service")
    place(helper, f"{name}.service/helpers")
    place(instance, f"{name}.slice/{name}@15-main.service")
    place(of_user, f"user@1000.service/app.slice/{name}.service")
    place(contained, f"machine.scope/system.slice/{name}.service")
    place(scoped, f"user@1000.service/{name}.scope")
    for unit, pids in ((f"{name}.service", [main, helper]), (name, [main, helper, instance]),
                       (f"{name}@15-main", [instance]), (f"{name}@", [instance]),
                       (f"{name}.slice", [instance]), (f"{name}.scope", [scoped])):
        assert sorted(chosen("--unit", unit)) == sorted(pids), unit
    run("dump", "--unit", name[:-1], status=3)


def test_cgroups(titled, place):
    upper, lower, beside = (titled().pid for _ in range(3))
    directory = place(upper, "app")
    place(lower, "app/a:b")
    place(beside, "apple")
    path = f"/{directory.relative_to(systemd_hierarchy())}"
    (line,) = [line for line in Path(f"/proc/{upper}/cgroup").read_text().splitlines()
               if line.endswith(path)]
    for spelling in (directory, f"{directory}/", path, path[1:], line, "."):
        assert chosen("--cgroup", spelling, cwd=directory) == [upper, lower], spelling
    assert chosen("--cgroup", f"{path}/a:b") == [lower]
    run("dump", "--cgroup", f"{path}/none", status=3)


def test_containers(titled, place):
    prefix = secrets.token_hex(7)
    first, second = (prefix + digit * 50 for digit in "ab")
    docker, podman, monitor = (titled(comm=comm).pid for comm in ("web", "db", "conmon"))
    place(docker, f"docker/{first}")
    place(podman, f"libpod-{second}.scope/container")
    place(monitor, f"libpod-conmon-{second}.scope")
    assert chosen("--container", f"containerd://{first}") == [docker]
    assert chosen("--container", second[:15].upper()) == [podman]
    errors = run("dump", "--container", prefix, status=2).stderr
    assert f"{prefix}a (web), {prefix}b (db)" in errors
    run("dump", "--container", f"{prefix}c", status=3)
    assert "docker inspect" in run("dump", "--container", "web", status=2).stderr


def test_a_reload_of_a_unit_is_no_exit(place, tmp_path, name):
    with nginx(workers=2) as master:
        old = wait_until(lambda: len(pids := children(master.pid)) == 2 and pids)
        for pid in (master.pid, *old):
            place(pid, f"{name}.service")
        command = [TOOL, "watch", "-s", "--unit", name, "--when", "exit", "--after", "0", "-o",
                   tmp_path / "capture.json"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as watch:
            assert b"watching" in watch.stderr.readline()
            os.kill(master.pid, signal.SIGHUP)
            wait_until(lambda: not set(old) & set(children(master.pid)), "the reload")
            os.kill(master.pid, signal.SIGTERM)
            assert watch.wait(TIMEOUT) == 7
    capture = json.loads((tmp_path / "capture.json").read_text())
    assert capture["trigger"]["pid"] == master.pid
    assert capture["processes"][0]["command_line"].startswith("nginx: master process")
    assert any((process["command_line"] or "").startswith("nginx: worker process")
               for process in capture["processes"])


def test_the_last_title_is_saved(titled, tmp_path):
    target = titled("before")
    with Recording("-p", target.pid, "-o", "-", "-o", tmp_path / "a.pb.gz") as recording:
        target.send("after \x1b[2J")
        target.expect("ready")
        assert recording.stop()["processes"][0]["command_line"] == "after \x1b[2J"
    saved = json.loads(run("report", tmp_path / "a.pb.gz", "-f", "json").stdout)
    assert saved["processes"][0]["command_line"] == "after \x1b[2J"
    assert "after \\x1b[2J" in run("check", "-p", target.pid).stdout


def test_the_command_line_outlasts_exec_and_exit(start):
    target = start("sh", "-c", f"echo ready; read line; exec {build('titled.c')} second")
    command = [TOOL, "top", "-f", "json", "-p", str(target.pid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as top:
        lines = (json.loads(line)["processes"] for line in top.stdout)
        target.send()
        next(seen for seen in lines if seen[0]["command_line"] == "second")
        target.process.kill()
        assert {process["command_line"] for seen in lines for process in seen} <= {"second"}
    report = json.loads(run("-f", "json", "--", "sleep", "0.3").stdout)
    assert report["processes"][0]["command_line"] == "sleep 0.3"


def test_a_long_command_line_is_bounded(start):
    pid = start("sh", "-c", "echo ready; read line", "x" * 100_000).pid
    (process,) = processes("-p", pid)
    assert len(process["command_line"]) == 4099 and process["command_line"].endswith("x...")
    assert len(run("check", "-p", pid).stdout.splitlines()[0]) < 80


def test_nameless_frames_pair_up_whichever_link_started_the_program(start, tmp_path):
    program = shutil.copy(build("split.c", "-s"), tmp_path / "real")
    (tmp_path / "link").symlink_to(program)
    files = [tmp_path / f"{name}.pb.gz" for name in ("real", "link")]
    for file in files:
        run("dump", "-p", start(tmp_path / file.name[:4], 1, 0).pid, "-o", file)
    rows = json.loads(run("diff", *files, "-f", "json").stdout)["functions"]
    names = [row["function"] for row in rows]
    assert {name.partition("+")[0] for name in names if "+0x" in name} - {"libc.so.6"} == {"link"}


def test_a_program_goes_by_the_link_that_started_it(start, tmp_path):
    program = shutil.copy(build("titled.c"), tmp_path / "check-rdb")
    (tmp_path / "server").symlink_to(program)
    for command in (tmp_path / "server", "./server"):
        pid = start(command, "a title", "other", ROOM, cwd=tmp_path).pid
        text = run("check", "-p", pid).stdout
        assert "\n server " in text and "check-rdb" not in text
    assert "server" in run("dump", "-p", pid, "-o", tmp_path / "a.pb.gz").stdout
    assert "check-rdb" not in run("report", tmp_path / "a.pb.gz", "-f", "html").stdout
    assert str(program) in run("report", tmp_path / "a.pb.gz", "-f", "json").stdout
    report = json.loads(run("check", "-p", pid, "-f", "json").stdout)
    assert report["processes"][0]["modules"][0]["path"] == str(program)

    (tmp_path / "script").write_text(f"#!{program}\n")
    (tmp_path / "script").chmod(0o755)
    assert "\n check-rdb " in run("check", "-p", start(tmp_path / "script").pid).stdout
