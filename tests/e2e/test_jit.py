"""The code of a JIT compiler that we cannot read is walked, and named from its perf map."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from binaries import all_functions, in_container, record_until
from harness import (TARGETS, Recording, build, functions, need, need_events, need_root, run,
                     wait_until)
from incidents import check
from languages import dump, names_in
from runtimes import python_program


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
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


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


def test_with_a_map(start_jit):
    pid = start_jit(build("homemade_jit.c"), "map").pid
    check_hot(record_until(pid, is_hot))
    assert check(pid)["jit"]["map"] == f"/tmp/perf-{pid}.map"


def test_code_between_the_segments_of_a_binary_is_not_taken_for_its_own(start_jit):
    """With 64 KiB alignment, as on aarch64, the kernel puts small mappings there by itself."""
    program = build("homemade_jit.c", "-DIN_GAP", "-Wl,-z,max-page-size=0x100000,-z,separate-code")
    check_hot(record_until(start_jit(program, "map").pid, is_hot))


@pytest.mark.alone
def test_a_map_in_a_container_outlives_it(start):
    need_root()
    program = build("homemade_jit.c")
    target = start(*in_container(f"cd {program.parent}; mount -t tmpfs none /tmp",
                                 f"./{program.name}", "map"))
    pid = target.child()
    check_hot(record_until(pid, is_hot))
    with Recording("-p", pid) as recording:
        record_until(pid, is_hot, duration="0.3s")
        target.close()
        assert "hotInner" in all_functions(recording.wait())


def test_without_a_map_of_its_own(start_jit):
    target = start_jit(build("homemade_jit.c"))
    check_advice(target.pid, "have the runtime write a perf map")

    stale = Path(f"/tmp/perf-{target.pid}.map")
    stale.write_text("0 7fffffffffff an earlier process's\n")
    os.utime(stale, (0, 0))
    check_advice(target.pid, "older than the process")


def test_unnamed_code_is_one_row_and_not_one_for_each_address(start, tmp_path):
    target = start(build("homemade_jit.c"))

    def has_met_several_addresses():
        run("-p", target.pid, "-d", "0.3s", "-F", 1000, "-o", tmp_path / "all.json",
            "-o", tmp_path / "stacks.folded")
        stacks = json.loads((tmp_path / "all.json").read_text())["stacks"]
        return len({stack["frames"][0]["address"] for stack in stacks}) > 1

    wait_until(has_met_several_addresses)
    (line,) = (tmp_path / "stacks.folded").read_text().splitlines()
    assert re.search(rf";\[jit:{target.pid}\]\+0x\w+000 \d+$", line)


@pytest.mark.parametrize("name", ["node", "nodejs"])
class TestAProgramThatIsOnlyCalledNode:
    def test_it_has_no_jit_code(self, start, tmp_path, name):
        target = start(shutil.copy(build("phases.c"), tmp_path / name))
        process = check(target.pid)
        assert process["jit"] is None and process["runtimes"] == []

    def test_its_own_jit_code_gets_no_advice_for_v8(self, start, tmp_path, name):
        target = start(shutil.copy(build("homemade_jit.c"), tmp_path / name))
        jit = check(target.pid)["jit"]
        assert jit["runtime"] is None and "--perf-basic-prof" not in jit["fix"]


def test_node_is_recognised_under_another_name_and_needs_no_map(start, tmp_path):
    need("node")
    target = start(shutil.copy(shutil.which("node"), tmp_path / "server"), TARGETS / "hot.js")
    assert check(target.pid)["jit"] == {"runtime": "node", "map": None, "fix": None}


def test_python_s_own_stubs_show_only_where_its_frames_are_unknown(start_jit):
    script = "def spin():\n print('ready', flush=True)\n while True: pass\nspin()"
    target = start_jit(python_program("3.12"), "-X", "perf", "-c", script)
    wait_until(lambda: names_in("python", dump(target.pid)["stacks"][0]) == ["spin", "<module>"])

    def folded(*options):
        return run("-p", target.pid, "-d", "0.3s", "-f", "folded", *options).stdout

    wait_until(lambda: re.search(r"^<module> \(<string>\);spin ", folded(), re.MULTILINE))
    need_events()
    unstopped = folded("--no-stop")
    assert "py::spin:<string>" in unstopped and "unknown" not in unstopped
