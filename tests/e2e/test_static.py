"""The static binary needs nothing but /proc, and Ansible takes it to a fleet."""

import json
import os
import shutil
import subprocess

import pytest

from harness import BUILD, SOURCE, build, need, need_root, record, run, shares

STATIC = BUILD / "attach-prof-static"


def test_it_is_under_3_mb():
    assert STATIC.stat().st_size < 3_000_000


@pytest.mark.alone
def test_it_profiles_from_an_empty_chroot(start, tmp_path):
    need_root()
    shutil.copy(STATIC, tmp_path / "attach-prof")
    (tmp_path / "proc").mkdir()
    jailed = ("unshare", "--mount", "sh", "-c",
              'mount --rbind /proc "$0/proc" && exec chroot "$0" /attach-prof "$@"', tmp_path)
    report = record(start(build("split.c"), 1, 0).pid, tool=jailed, duration="0.5")
    assert shares(report["stacks"])["sixty"] > 30
    assert all(stack["complete"] for stack in report["stacks"])
    assert {module["found_in"] for module in report["modules"]} == {"target_root", "memory"}

    refusal = run("-m", "alloc", "--", "/attach-prof", "--version", tool=jailed, status=1)
    assert "libattach-prof.so: it is not in /, /../lib or /" in refusal.stderr
    assert refusal.stdout == ""


def test_a_fleet_is_merged_and_failed_hosts_are_reported(start, tmp_path):
    need("ansible-playbook", "pidof")
    names = [f"fleet{os.getpid()}{letter}" for letter in "abc"]
    pids = [start(shutil.copy(build("split.c"), tmp_path / name), 1, 0).pid for name in names[:2]]
    (tmp_path / "scratch").mkdir()
    (tmp_path / "inventory").write_text(f"""
        [fleet]
        one service={names[0]}
        two service={names[1]}
        stopped service={names[2]}
        refused service={names[0]} options=--no-such-option
        unreachable service={names[0]} ansible_remote_tmp=/proc/nowhere ansible_pipelining=false
        [fleet:vars]
        ansible_connection=local
        ansible_python_interpreter=/usr/bin/python3
        ansible_pipelining=true
        """.replace("        ", ""))
    played = subprocess.run(
        ["ansible-playbook", "-i", "inventory", SOURCE / "contrib/ansible/profile.yml", "-e",
         f"binary={STATIC} seconds=2 results=results remote_dir={tmp_path}/scratch"],
        cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True,
        env={**os.environ, "HOME": str(tmp_path), "PWD": str(tmp_path), "LC_ALL": "C.UTF-8"})
    assert played.returncode == 0, played.stdout + played.stderr

    results = tmp_path / "results"
    merged = json.loads(run("report", "-f", "json", results / "merged.pb.gz").stdout)
    assert sorted(process["pid"] for process in merged["processes"]) == sorted(pids)
    assert "sixty" in (results / "report.html").read_text()
    failed = (results / "failed.txt").read_text()
    assert f"stopped: {names[2]} is not running" in failed
    assert "refused: attach-prof: unknown option" in failed
    assert "unreachable: " in failed and "one: " not in failed
    assert list((tmp_path / "scratch").iterdir()) == []
