"""JavaScript's frames, read from node's memory and compared with what V8 itself says."""

import collections
import functools
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from binaries import in_container, record_until
from harness import (TARGETS, Recording, Target, build, functions, need, need_events, need_root,
                     record, run, wait_until)
from languages import (busiest_stacks, check_coverage, check_split, check_survives_damage, dump,
                       frames_in, names_in)
from runtimes import NODE_VERSIONS, node_program

JS = "javascript"
KNOWN_RELEASES = {"18", "20", "22", "24"}
PLACES = ["interpreted", "baseline", "turbofan", "deoptimized", "names", "scripts", "wasm", "addon"]


@functools.cache
def release_of(program):
    return re.match(r"v(\d+)", subprocess.check_output([program, "--version"], text=True))[1]


def node(version):
    program = node_program(version)
    if release_of(program) not in KNOWN_RELEASES:
        pytest.skip(f"the frames of node {release_of(program)} cannot be read")
    return program


def addon():
    return build("node_addon.c", "-shared", "-fPIC")


def threads_command(program, *places):
    return [program, "--allow-natives-syntax", TARGETS / "node_threads.js", addon(), *places]


def wait_until_blocked(pid, threads):
    """Each has said where it is just before it blocks, and may yet wait for a lock on the way."""
    def is_there(stack):
        names = " ".join(map(str, functions(stack)))
        return "FutexEmulation::Wait" in names or "uv_fs_read" in names

    def attempt():
        report = dump(pid)
        return report if sum(map(is_there, report["stacks"])) == len(threads) else None

    return wait_until(attempt, "all threads to block")


Blocked = collections.namedtuple("Blocked", "pid threads report")


@pytest.fixture(scope="module", params=NODE_VERSIONS)
def blocked(request):
    program = node(request.param)
    maglev = ["maglev"] if release_of(program) == "24" else []
    with Target(*threads_command(program, *PLACES, *maglev)) as target:
        threads = json.loads(target.greeting)
        yield Blocked(target.pid, threads, wait_until_blocked(target.pid, threads))


def stack_at(blocked, place, report=None):
    tid = blocked.threads[place]["tid"]
    (stack,) = [stack for stack in (report or blocked.report)["stacks"] if stack["tid"] == tid]
    return stack


def calls_of(stack):
    """As the target prints them, which leaves out the main thread's call of fs.readSync."""
    calls = [[frame["function"], frame["file"], frame["line"]] for frame in frames_in(JS, stack)]
    return calls[1:] if calls and calls[0][0] == "readSync" else calls


def test_blocked_stacks_are_those_that_v8_gives(blocked):
    for place, thread in blocked.threads.items():
        stack = stack_at(blocked, place)
        assert calls_of(stack) == thread["frames"], place
        assert stack["complete"], place
    assert {"größe", "合計", "shop.till.settle"} <= set(names_in(JS, stack_at(blocked, "names")))


def test_inlined_functions_are_marked(blocked):
    for place in blocked.threads:
        inlined = [frame["function"] for frame in frames_in(JS, stack_at(blocked, place))
                   if frame["inlined"]]
        is_optimized = place in ("maglev", "turbofan", "deoptimized")
        assert inlined == (["inner", "middle"] if is_optimized else []), place


def test_an_addon_is_between_its_caller_and_its_callback(blocked):
    expected = ["park", "fromAddon", "addon_inner", "addon_relay", "addon"]
    assert [name for name in functions(stack_at(blocked, "addon")) if name in expected] == expected


def test_a_stack_is_shown_from_its_javascript_on(blocked):
    def folded(*options):
        output = run("-p", blocked.pid, "-d", "0.1s", "-m", "wall", "-f", "folded", *options).stdout
        return [line for line in output.splitlines() if "readInput" in line or "fromAddon" in line]

    shown = folded()
    assert len(shown) >= 2
    for line in shown:
        assert not re.search(r"v8::|node::|Builtins_|napi_|uv_run|uv__|_start|start_", line), line
    assert re.search(r"readSync[^;]*;uv_fs_read;", "\n".join(shown))
    assert re.search(r"addon[^;]*;addon_relay;addon_inner;fromAddon", "\n".join(shown))


@pytest.mark.parametrize("blocked", [22], indirect=True)
def test_without_stops_a_blocked_stack_is_right_or_says_that_it_is_cut(blocked):
    report = dump(blocked.pid, "--no-stop")
    for place, thread in blocked.threads.items():
        stack = stack_at(blocked, place, report)
        calls = calls_of(stack)
        assert calls == thread["frames"][:None if stack["complete"] else len(calls)], place


@pytest.mark.parametrize("blocked", [24], indirect=True)
def test_damaged_memory_does_no_harm(blocked):
    check_survives_damage(JS, blocked.pid)


def check_turbofan_thread(pid, threads):
    stacks = wait_until_blocked(pid, threads)["stacks"]
    (stack,) = [stack for stack in stacks if "park" in functions(stack)]
    assert calls_of(stack) == threads["turbofan"]["frames"] and stack["complete"]


def test_in_a_container(start):
    need_root()
    target = start(*in_container("", *threads_command(node(22), "turbofan")))
    check_turbofan_thread(target.child(), json.loads(target.greeting))


def test_a_stripped_node(start, tmp_path):
    """As distributions ship it: only its exports have names."""
    need("strip")
    program = node(20)
    library = next(program.parents[1].glob("lib/libnode.so.*"))
    subprocess.run(["strip", library, "-o", tmp_path / library.name], check=True)
    target = start("env", f"LD_PRELOAD={tmp_path / library.name}",
                   f"LD_LIBRARY_PATH={library.parent}", *threads_command(program, "turbofan"))
    assert str(library) not in Path(f"/proc/{target.pid}/maps").read_text()
    check_turbofan_thread(target.pid, json.loads(target.greeting))


def test_an_unknown_release_gives_native_frames_and_a_note(start):
    need("nm")
    program = node(24)
    target = start(*threads_command(program, "interpreted"))
    library = next(program.parents[1].glob("lib/libnode.so.*"))
    symbols = subprocess.check_output(["nm", "-D", library], text=True)
    offset = re.search(r"(\w+) D _ZN2v88internal7Version6major_E", symbols)[1]
    base = re.search(r"^(\w+)-.*libnode", Path(f"/proc/{target.pid}/maps").read_text(), re.M)[1]
    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(base, 16) + int(offset, 16))
        memory.write((99).to_bytes(4, "little"))
    report = wait_until_blocked(target.pid, json.loads(target.greeting))
    assert not any(frames_in(JS, stack) for stack in report["stacks"])
    assert any("V8 99.6" in line for line in report["warnings"]), report["warnings"]


@pytest.mark.alone
@pytest.mark.parametrize("version", NODE_VERSIONS)
def test_shares(start, version):
    target = start(node(version), TARGETS / "node_split.js")
    check_split(JS, target.pid, target.ask)


def check_callers(stacks):
    """In node_calls.js, a function's name says which one calls it."""
    for stack in stacks:
        names = names_in(JS, stack)
        for name, caller in zip(names, names[1:]):
            if name and caller and name.partition("_")[0] == "run":
                assert caller == (name.rpartition("_")[0] or "drive"), functions(stack)
        if "run_addon_back" in names and stack["complete"]:
            assert "addon_inner" in functions(stack)


@pytest.mark.alone
@pytest.mark.parametrize("version", ["system", 22, 24])
def test_stacks_are_whole_from_any_instruction(start, version):
    target = start(node(version), TARGETS / "node_calls.js", addon())

    def sample():
        stacks = busiest_stacks(record(target.pid, "-F", 1000, duration="1.5s"))
        check_callers(stacks)
        return stacks

    check_coverage(JS, sample)


def test_without_stops_running_code_is_named(start):
    need_events()
    target = start(node(24), TARGETS / "node_calls.js", addon())
    report = record_until(target.pid, lambda stack: "run" in functions(stack) and stack["complete"],
                          "--no-stop", "-F", 1000, duration="0.5s")
    check_callers(report["stacks"])


def check_churned(stack):
    """Returns the numbers of the short-lived scripts that it has frames of."""
    found = collections.defaultdict(set)
    for frame in frames_in(JS, stack):
        if match := re.fullmatch(r"(inner|closure|outer|lane)_(\d+)", frame["function"] or ""):
            kind, number = match[1], int(match[2])
            found["lanes"].add(number % 7)
            if kind != "lane":
                found["scripts"].add(number)
                first_line = number + 1 if number % 3 else 3
                assert frame["file"] == (f"churn_{number}" if number % 3 else None)
                assert frame["line"] in (None, first_line + {"outer": 0, "inner": 1,
                                                             "closure": 4}[kind])
    assert len(found["lanes"]) <= 1 and len(found["scripts"]) <= 1, functions(stack)
    kinds = " ".join(name.partition("_")[0] if name else "?" for name in names_in(JS, stack))
    assert not re.search(r"inner (?!closure|\?)|closure (?!outer|\?)|outer (?!lane|\?)", kinds)
    return found["scripts"]


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


@pytest.mark.parametrize("version, compacts", [("system", True), (22, True), (24, False)])
def test_no_name_is_wrong_while_objects_move_and_die(start, version, compacts):
    options = ["--compact-on-every-full-gc", "--max-semi-space-size=1"] if compacts else []
    target = start(node(version), "--expose-gc", *options, TARGETS / "node_churn.js")
    scripts = set()

    def let_it_run():
        """For as long as it takes the collector to free many scripts."""
        before = cpu_ns(target.pid)
        wait_until(lambda: cpu_ns(target.pid) > before + 80e6)

    def has_seen_many():
        with Recording("-p", target.pid, "-F", 1000) as recording:
            # Which scripts are new can only be estimated until the tool has had its first look.
            let_it_run()
            for _ in range(4):
                # Snapshots pile up meanwhile, and are stale by the time that they are read.
                recording.process.send_signal(signal.SIGSTOP)
                let_it_run()
                recording.process.send_signal(signal.SIGCONT)
                let_it_run()
            report = recording.stop()
        for stack in report["stacks"]:
            scripts.update(check_churned(stack))
        return len(scripts) >= 20

    wait_until(has_seen_many, "many scripts to be named")


def test_node_that_starts_under_the_tool(tmp_path):
    script = tmp_path / "brief.mjs"
    script.write_text("""
        function settle() {
            while (process.cpuUsage().user < 600000) for (let i = 0; i < 1e5; i++) Math.random();
        }
        settle();
    """)
    report = json.loads(run("-f", "json", "--", node("system"), script).stdout)
    assert ("settle", script.as_uri(), 2) in {
        (frame["function"], frame["file"], frame["line"])
        for stack in report["stacks"] for frame in stack["frames"]}
