"""Installed in any of the ways that it ships, it does its main job with the source gone."""

import json
import os
import shutil
import subprocess

import pytest

from harness import BUILD, MACHINE, SOURCE, STATIC, build, need, need_root, run, shares

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}


def shell(script, directory):
    subprocess.run(["sh", "-ec", script], cwd=directory, env=ENVIRONMENT, check=True)


def assert_works(tool, directory):
    run("-m", "alloc", "-o", directory / "out.json", "--", build("phases.c"), input="thread\n",
        tool=tool)
    report = json.loads((directory / "out.json").read_text())
    assert shares(report["stacks"])["in_new_thread"] > 90
    assert report["processes"][0]["alloc_source"] == "symbol"


@pytest.mark.parametrize("fetch", [
    f"mkdir source; tar -C source --strip-components=1 -xf {BUILD}/attach-prof-*.tar.gz; cd source",
    f"git clone -q file://{SOURCE} source; cd source; autoreconf -i",
], ids=["tarball", "clone"])
def test_installed_into_a_prefix(fetch, tmp_path):
    prefix = tmp_path / "prefix"
    shell(f"{fetch}; ./configure -q --prefix={prefix} --libdir={prefix}/lib64 CFLAGS=-O0;"
          "make -s -j$(nproc) install", tmp_path)
    shutil.rmtree(tmp_path / "source")
    assert_works([prefix / "bin" / "attach-prof"], tmp_path)
    assert (prefix / "include/attach-prof/counters.h").exists()
    assert (prefix / "share/man/man1/attach-prof.1").exists()


def test_configure_names_a_missing_package(tmp_path):
    result = subprocess.run([SOURCE / "configure", "ac_cv_header_elfutils_libdw_h=no"],
                            cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0 and "install libdw-dev" in result.stderr


def test_the_debian_package_passes_lintian():
    need("lintian")
    (package,) = BUILD.glob("attach-prof_*.deb")
    subprocess.run(["lintian", "--allow-root", "--fail-on", "error", package], check=True)


def test_the_debian_package_installs_and_runs(start, tmp_path):
    need_root()
    (package,) = BUILD.glob("attach-prof_*.deb")
    # Install over overlays in a mount namespace, which leaves this machine as it is.
    script = """mount -t tmpfs tmpfs "$0"
        for top in usr etc var; do
            mkdir "$0/$top" "$0/$top.work"
            mount -t overlay -o "lowerdir=/$top,upperdir=$0/$top,workdir=$0/$top.work" none /$top
        done
        dpkg -i "$1" >&2
        test -f /usr/share/bash-completion/completions/attach-prof
        test -f /usr/share/zsh/vendor-completions/_attach-prof
        echo ready; read -r line"""
    (tmp_path / "layers").mkdir()
    holder = start("unshare", "--mount", "sh", "-ec", script, tmp_path / "layers", package)
    assert_works(["nsenter", "--mount", "-t", holder.pid, "/usr/bin/attach-prof"], tmp_path)


def posing_as(machine, directory):
    """The inventory's setting for a host whose uname gives that machine."""
    directory /= machine
    directory.mkdir()
    (directory / "uname").write_text(f"#!/bin/sh\necho {machine}\n")
    (directory / "python").write_text(
        f'#!/bin/sh\nPATH={directory}:$PATH exec /usr/bin/python3 "$@"\n')
    for script in directory.iterdir():
        script.chmod(0o755)
    return f"ansible_python_interpreter={directory}/python"


def test_a_fleet_is_merged_and_failed_hosts_are_reported(start, tmp_path):
    need("ansible-playbook")
    names = [f"fleet{os.getpid()}{letter}" for letter in "abc"]
    pids = [start(shutil.copy(build("split.c"), tmp_path / name), 1, 0).pid for name in names[:2]]
    (tmp_path / "scratch").mkdir()
    binary = shutil.copy(STATIC, tmp_path)
    # A script stands in for the other machine's binary, with its number where ELF has that.
    other, number = ("aarch64", b"\xb7\0") if MACHINE == "x86_64" else ("x86_64", b"\x3e\0")
    with open(f"{binary}-{other}", "wb") as script:
        script.write(b"#!/bin/sh\n".ljust(18, b"#") + number)
        script.write(b"\necho the other one >&2; exit 1\n")
    (tmp_path / "inventory").write_text(f"""
        [fleet]
        one service={names[0]}
        two service={names[1]}
        stopped service={names[2]}
        refused service={names[0]} options=--no-such-option
        unreachable service={names[0]} ansible_remote_tmp=/proc/nowhere ansible_pipelining=false
        other service={names[0]} {posing_as(other, tmp_path)}
        unbuilt service={names[0]} {posing_as("riscv64", tmp_path)}
        [fleet:vars]
        ansible_connection=local
        ansible_python_interpreter=/usr/bin/python3
        ansible_pipelining=true
        """.replace("        ", ""))
    played = subprocess.run(
        ["ansible-playbook", "-i", "inventory", SOURCE / "contrib/ansible/profile.yml", "-e",
         f"binary={binary} seconds=2 results=results remote_dir={tmp_path}/scratch"],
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
    assert "other: the other one" in failed
    assert f"unbuilt: {binary}-riscv64 has not been built: run contrib/setup static" in failed
    assert "unreachable: " in failed and "one: " not in failed
    assert list((tmp_path / "scratch").iterdir()) == []
