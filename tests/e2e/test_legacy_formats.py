"""Profiles that we do not read: each is named, with a command that is then run."""

import os
import shlex
import subprocess

import pytest

from harness import TARGETS, build, built, need, run
from profiles import report


def library(name):
    path = subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
    if not os.path.isabs(path):
        pytest.skip(f"{name} is not installed")
    return path


def converted(path, format_name, program):
    """The folded stacks of what the command in our error makes of the file."""
    complaint, _, command = run("report", path, status=1).stderr.partition("convert it with: ")
    assert format_name in complaint
    need(command.split()[0])
    result = command.split()[-1]
    command = command.replace("FILE", shlex.quote(str(path)))
    subprocess.run(command.replace("PROGRAM", shlex.quote(str(program))), shell=True, check=True,
                   cwd=path.parent)
    return report(path.parent / result, "-f", "folded")


@pytest.mark.parametrize("name, setting, format_name, function", [
    ("libprofiler.so.0", {"CPUPROFILE": "made"}, "CPU profile from gperftools", "burn"),
    ("libtcmalloc.so.4", {"HEAPPROFILE": "made"}, "heap profile from gperftools", "hoard"),
    ("libjemalloc.so.2", {"MALLOC_CONF": "prof:true,prof_final:true,prof_prefix:made"},
     "heap profile from jemalloc", "hoard")])
def test_the_profiles_of_allocators(tmp_path, name, setting, format_name, function):
    program = build("burn_and_hoard.c", "-g")
    subprocess.run([program], env={"LD_PRELOAD": library(name), **setting}, cwd=tmp_path,
                   check=True)
    assert function in converted(max(tmp_path.glob("made*")), format_name, program)


def test_gos_text_forms(tmp_path):
    need("go")
    source = TARGETS / "text_profiler.go"
    program = built("text_profiler", source.read_bytes(),
                    lambda path: subprocess.run(["go", "build", "-o", path, source], check=True))
    subprocess.run([program], cwd=tmp_path, check=True)
    for name, words in [("heap", "heap"), ("goroutine", "goroutine"), ("block", "blocking")]:
        assert "main.main" in converted(tmp_path / name, f"{words} profile in Go's text", program)
    assert "without debug=" in run("report", tmp_path / "threadcreate", status=1).stderr


@pytest.mark.parametrize("text, format_name", [
    ("--- heapz 1 ---\nformat = java\nresolution = bytes\n  4096 2 @ 0x3\n 0x3 hoard (A.java:7)\n",
     "Java heap profile"),
    ("--- contentionz 1 ---\nformat = java\nresolution = microseconds\n  90 2 @ 0x3\n"
     " 0x3 hoard (A.java:7)\n", "contention profile"),
    ("heap profile: 1: 4096 [ 1: 4096] @ growthz\n 1: 4096 [ 1: 4096] @ 0x4000\n", "heap growth")])
def test_rarer_forms(tmp_path, text, format_name):
    (tmp_path / "made").write_text(text)
    assert converted(tmp_path / "made", format_name, build("burn_and_hoard.c", "-g"))
