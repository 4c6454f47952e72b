"""JIT code is walked, and named from the perf map that its runtime writes."""

import os
import re
import shutil
from pathlib import Path

import pytest

from binaries import all_functions, in_container, output_of, record_until
from harness import TARGETS, Recording, build, functions, need, need_root, record
from incidents import check
from runtimes import dotnet_command, java_command, java_home

NO_INLINING = "-XX:CompileCommand=dontinline,Hot::hot*"


@pytest.fixture
def start_jit(start):
    """Start a runtime, and remove what it leaves in /tmp."""
    pids = []

    def start_runtime(*command, **options):
        target = start(*command, **options)
        pids.append(target.pid)
        return target

    yield start_runtime
    for pid in pids:
        for name in f"perf-{pid}.map", f"perfinfo-{pid}.map", f".java_pid{pid}":
            Path("/tmp", name).unlink(missing_ok=True)


def node(*options):
    need("node")
    return ["node", *options, TARGETS / "hot.js"]


def is_hot(stack):
    return re.search(r"hotInner.*\n.*hotOuter", "\n".join(map(str, functions(stack)[:2])))


def in_jit_code(stack):
    return (stack["frames"][0]["module"] or "").startswith("[jit")


def check_hot(report):
    hot = [stack for stack in report["stacks"] if "hotInner" in str(functions(stack)[:1])]
    assert hot and all(is_hot(stack) and stack["complete"] for stack in hot)
    assert not [line for line in report["warnings"] if "JIT" in line]


def check_advice(pid, advice):
    report = record_until(pid, in_jit_code)
    assert all(functions(stack)[0] is None for stack in filter(in_jit_code, report["stacks"]))
    assert {stack["frames"][0]["language"] for stack in report["stacks"]
            if in_jit_code(stack)} == {None}
    assert any(advice in line for line in report["warnings"]), report["warnings"]


def test_node(start_jit, tmp_path):
    target = start_jit(*node("--perf-basic-prof"), cwd=tmp_path)
    check_hot(record_until(target.pid, is_hot))


@pytest.mark.alone
def test_a_map_in_a_container_outlives_it(start):
    need_root()
    script = (TARGETS / "hot.js").read_text()
    need("node")
    target = start(*in_container("mount -t tmpfs none /tmp; cd /tmp",
                                 "node", "--perf-basic-prof", "-e", script))
    pid = target.child()
    check_hot(record_until(pid, is_hot))
    with Recording("-p", pid) as recording:
        record_until(pid, is_hot, duration="0.3s")
        target.close()
        assert any("hotInner" in name for name in all_functions(recording.wait()))


def test_node_without_a_map_of_its_own(start_jit):
    target = start_jit(*node())
    check_advice(target.pid, "--perf-basic-prof")

    stale = Path(f"/tmp/perf-{target.pid}.map")
    stale.write_text("0 7fffffffffff an earlier process's\n")
    os.utime(stale, (0, 0))
    check_advice(target.pid, "older than the process")


@pytest.mark.parametrize("name", ["node", "nodejs"])
class TestAProgramThatIsOnlyCalledNode:
    def test_it_has_no_jit_code(self, start, tmp_path, name):
        target = start(shutil.copy(build("phases.c"), tmp_path / name))
        assert check(target.pid)["jit"] is None

    def test_its_own_jit_code_gets_no_advice_for_v8(self, start, tmp_path, name):
        target = start(shutil.copy(build("homemade_jit.c"), tmp_path / name))
        check_advice(target.pid, "have the runtime write a perf map")
        jit = check(target.pid)["jit"]
        assert jit["runtime"] is None and "--perf-basic-prof" not in jit["fix"]


def test_node_is_recognised_under_another_name(start_jit, tmp_path):
    program, script = node()
    target = start_jit(shutil.copy(shutil.which(program), tmp_path / "server"), script)
    assert check(target.pid)["jit"]["runtime"] == "node"
    check_advice(target.pid, "--perf-basic-prof")


def test_dotnet(start_jit):
    target = start_jit(*dotnet_command("Hot.cs", 8, "DOTNET_PerfMapEnabled=3"))
    check_hot(record_until(target.pid, is_hot))


def test_dotnet_without_a_map(start_jit):
    check_advice(start_jit(*dotnet_command("Hot.cs", 8)).pid, "DOTNET_PerfMapEnabled=1")


@pytest.mark.alone
@pytest.mark.parametrize("frame_pointer", ["+", "-"])
def test_java(start_jit, frame_pointer):
    target = start_jit(*java_command("Hot.java", 17, f"-XX:{frame_pointer}PreserveFramePointer",
                                     "-Xbatch", "-XX:TieredStopAtLevel=1", NO_INLINING))
    check_advice(target.pid, f"jcmd {target.pid} Compiler.perfmap")
    output_of(str(java_home(17) / "bin/jcmd"), target.pid, "Compiler.perfmap")
    check_hot(record_until(target.pid, is_hot))
    idle = [stack for stack in record(target.pid, duration="0.2s")["stacks"] if not stack["cpu_ns"]]
    assert sum(stack["complete"] for stack in idle) >= 0.8 * len(idle) > 0
