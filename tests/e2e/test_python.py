"""Python's frames, against what sys._current_frames() says, and how a language's are shown."""

import json
import re
import shutil
import subprocess

import pytest

from binaries import in_container, output_of
from harness import (TARGETS, TOOL, Recording, Target, build, call_number, functions, need,
                     need_events, need_root, record, run, wait_until, without_events)
from incidents import check
from languages import (busiest_stacks, check_split, check_survives_damage, dump, frames_in,
                       names_in, stack_of)
from runtimes import PYTHON_VERSIONS, installed, python_program

LONG_NAME = "a thread with a name beyond fifteen bytes"
WORKER = "the one that does the work"


def blocked_command(*program):
    library = build("order_pair.c", "-shared", "-fPIC")
    return [*program, "-B", TARGETS / "python_threads.py", library]


def busy_command(version, work):
    return [python_program(version), "-B", TARGETS / "python_split.py", work]


def settled(target, pid=None):
    """Wait until the main thread, too, is blocked."""
    def is_reading():
        with open(f"/proc/{pid or target.pid}/syscall") as call:
            return call.read().startswith(f"{call_number('read')} 0x0 ")

    wait_until(is_reading)
    return target


@pytest.fixture(scope="module")
def blocked():
    with Target(*blocked_command(python_program("system"))) as target:
        yield settled(target)


def check_stacks(report, target):
    for name, truth in json.loads(target.greeting).items():
        stack = stack_of(report, name)
        assert [[frame["function"], frame["file"], frame["line"]]
                for frame in frames_in("python", stack)] == truth
        assert stack["complete"]
    order = [name for name in functions(stack_of(report, "callback"))
             if name in ("compare", "order_pair", "sort_in_c")]
    assert order == ["compare", "order_pair", "sort_in_c"]


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_blocked_threads(start, version):
    target = settled(start(*blocked_command(python_program(version))))
    report = dump(target.pid)
    check_stacks(report, target)
    holders = [thread["runtime_name"] for thread in report["threads"] if thread["holds_gil"]]
    assert holders == ([] if version.endswith("t") else ["MainThread"])
    (runtime,) = check(target.pid)["runtimes"]
    assert runtime["frames"] and version.rstrip("t") in ("system", runtime["version"])


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_in_a_shared_library_the_host_keeps_its_frames(start, version):
    prefix = installed(f"python-{version}")
    host = build("python_host.c", "-no-pie", "-fno-pic", f"-L{prefix}/lib", f"-lpython{version}",
                 f"-Wl,-rpath,{prefix}/lib")
    target = settled(start(*blocked_command("env", f"PYTHONHOME={prefix}", host)))
    check_stacks(dump(target.pid), target)
    folded = run("dump", "-p", target.pid, "-f", "folded", status=None).stdout
    assert ";main;host_scripts;<module> (python_threads.py);hold_the_gil;" in folded


def test_a_stripped_release_that_marks_nothing_on_the_stack(start, tmp_path):
    need("strip")
    output_of("strip", "-o", tmp_path / "python", python_program("3.9"))
    target = settled(start(*blocked_command("env", f"PYTHONHOME={installed('python-3.9')}",
                                            tmp_path / "python")))
    check_stacks(dump(target.pid), target)


def test_a_thread_in_a_second_interpreter(start):
    inner = "import os\ndef inner(): print('ready', flush=True); os.read(0, 1)\ninner()"
    target = settled(start(python_program("3.14"), "-c", "from concurrent import interpreters\n"
                           f"interpreters.create().exec({inner!r})"))
    (stack,) = dump(target.pid)["stacks"]
    assert names_in("python", stack) == ["inner", "<module>", None]


def test_a_stack_too_deep_to_copy_is_not_shown_as_whole(start):
    target = settled(start(python_program("system"), "-c", """
import os, sys
sys.setrecursionlimit(10**6)
def dive(depth): dive(depth - 1) if depth else print("ready", flush=True) or os.read(0, 1)
dive(20000)"""))
    (stack,) = dump(target.pid)["stacks"]
    *inner, outermost = names_in("python", stack)
    assert set(inner) == {"dive"} and len(inner) > 4000 and outermost is None


def test_in_a_container(start):
    need_root()
    target = start(*in_container("true", *blocked_command(python_program("system"))))
    check_stacks(dump(settled(target, target.child()).child()), target)


def test_blocked_threads_need_no_stop(blocked):
    need_events()
    check_stacks(dump(blocked.pid, "--no-stop"), blocked)


def test_a_new_line_on_the_same_native_stack_is_noticed(start):
    script = ("import os\ndef first(): os.read(0, 1)\ndef second(): os.read(0, 1)\n"
              "print('ready', flush=True)\nfor _ in range(9): first()\n"
              "while True: second()")
    target = start(python_program("system"), "-c", script)
    with subprocess.Popen([TOOL, "top", "-p", str(target.pid)], stdout=subprocess.PIPE,
                          text=True) as top:
        try:
            assert any("read < first" in line for line in top.stdout)
            target.send("12345678")
            assert any("read < second" in line for line in top.stdout)
        finally:
            top.terminate()


@pytest.mark.alone
@pytest.mark.parametrize("version, by_interrupts", [
    ("system", False), ("system", True), ("3.8", False), ("3.14", False)])
def test_shares(start, version, by_interrupts):
    target = start(*busy_command(version, 25))
    tool = without_events() if by_interrupts else (TOOL,)
    report = check_split("python", target.pid, target.ask, tool=tool)
    assert all(names_in("python", stack).count("split") in (0, 26)
               for stack in busiest_stacks(report))


@pytest.mark.parametrize("version", ["system", "3.8", "3.13"])
def test_short_lived_code_never_gets_the_name_of_the_next(start, version):
    target = start(*busy_command(version, "churn"))
    pairs = []

    def has_enough():
        for stack in record(target.pid, "-F", 1000, duration="0.3s")["stacks"]:
            frames = frames_in("python", stack)
            pairs.extend((inner["function"], outer) for inner, outer in zip(frames, frames[1:])
                         if (inner["function"] or "").startswith("witness"))
        return len(pairs) > 50

    wait_until(has_enough)
    for witness, brief in pairs:
        assert brief["function"][-1] == witness[-1] and brief["file"] == f"{brief['function']}.py"
        assert brief["line"] in (None, int(witness[-1]) + 1)


def test_without_a_stop_a_running_thread_owns_up(start, tmp_path):
    need_events()
    target = start(*busy_command("system", 3))
    result = run("-p", target.pid, "-d", "0.5s", "--no-stop", "-o", tmp_path / "report.json",
                 "-o", tmp_path / "stacks.folded")
    assert "[unknown python frames]" in result.stdout and "--no-stop" in result.stdout
    assert "_PyEval_EvalFrameDefault" in (tmp_path / "stacks.folded").read_text()
    stacks = busiest_stacks(json.loads((tmp_path / "report.json").read_text()))
    assert {name for stack in stacks for name in names_in("python", stack)} == {None}
    assert "only of blocked threads" in " ".join(
        run("check", "-p", target.pid, "--no-stop").stdout.split())


def test_a_running_thread_is_chosen_by_its_whole_name(start):
    target = start(*busy_command("system", 3))

    def chosen():
        report = dump(target.pid, "--thread", "*does the work")
        assert [thread["runtime_name"] for thread in report["threads"]] == [WORKER]
        return "split" in names_in("python", stack_of(report, WORKER))

    wait_until(chosen)
    wait_until(lambda: any("spin" in functions(stack) for stack in record(
        target.pid, "--thread", WORKER, duration="0.3s")["stacks"]))


def test_threads_that_take_turns_never_hold_the_gil_together(start):
    script = ("import threading\ndef spin():\n while True: pass\n"
              "for _ in range(4): threading.Thread(target=spin).start()\n"
              "print('ready', flush=True)")
    target = start(python_program("system"), "-c", script)
    holders = []

    def has_seen_several():
        threads = record(target.pid, duration="0.1s")["threads"]
        holders.append(sum(thread["holds_gil"] is True for thread in threads))
        return holders.count(1) >= 5

    wait_until(has_seen_several)
    assert max(holders) == 1


def test_a_resting_thread_gets_a_name_that_it_is_given_later(start):
    script = """
import _thread, os, sys
ident = _thread.start_new_thread(os.read, (os.pipe()[0], 1))
print("ready", flush=True)
input()
import threading
threading._active[ident] = threading.Thread(name="named late")
print("named", flush=True)
input()"""
    target = start(python_program("system"), "-S", "-c", script)
    with Recording("-p", target.pid) as recording:
        target.send()
        target.expect("named")
        record(target.pid, duration="1.2s")  # longer than a name is ever taken on trust
        assert "named late" in [thread["runtime_name"] for thread in recording.stop()["threads"]]


def test_a_command_gets_its_frames_once_it_has_started():
    script = "import time\ndef nap(): time.sleep(0.5)\nnap()"

    def attempt():
        """On a busy machine it may have ended before it was read."""
        result = run("-m", "wall", "-f", "folded", "--", python_program("system"), "-c", script)
        return re.search(r"^<module> \(<string>\);nap;", result.stdout, re.MULTILINE) and result

    assert "only native frames" not in wait_until(attempt).stderr


def test_an_unknown_release_gives_native_frames_and_says_so(start, tmp_path):
    need("nm", "readelf")
    program = shutil.copy(python_program("system").resolve(), tmp_path / "python")
    (address,) = re.findall(r"^(\w+) . Py_Version$", output_of("nm", "-D", program), re.MULTILINE)
    segments = re.findall(r"LOAD +(\w+) (\w+)", output_of("readelf", "-lW", program))
    offset, base = max([int(number, 16) for number in segment] for segment in segments
                       if int(segment[1], 16) <= int(address, 16))
    with open(program, "r+b") as file:
        file.seek(int(address, 16) - base + offset + 2)
        file.write(bytes([40]))
    target = start(program, "-c", "print('ready', flush=True); input()")
    report = dump(target.pid)
    (stack,) = report["stacks"]
    assert "_PyEval_EvalFrameDefault" in functions(stack) and not frames_in("python", stack)
    assert any("Python shows only native frames" in line and "3.40" in line
               for line in report["warnings"])
    (runtime,) = check(target.pid)["runtimes"]
    assert runtime["frames"] is None and "3.40" in runtime["cause"]


@pytest.mark.parametrize("version", ["system", "3.14t"])
def test_damaged_memory(start, version):
    check_survives_damage("python", start(*blocked_command(python_program(version))).pid)


class TestWhatIsShown:
    CALLBACK = re.compile(r"^Thread._bootstrap;Thread._bootstrap_inner;Thread.run;sort_in_c;"
                          r".*;order_pair;.*;compare;(__GI___libc_)?read", re.MULTILINE)

    @pytest.fixture(scope="class")
    def saved(self, blocked, tmp_path_factory):
        path = tmp_path_factory.mktemp("python") / "saved.pb.gz"
        run("-p", blocked.pid, "-d", "0.1s", "-o", path)
        return path

    def test_a_saved_profile_keeps_everything(self, blocked, saved):
        report = json.loads(run("report", saved, saved, "-f", "json").stdout)
        check_stacks(report, blocked)
        assert sum(thread["holds_gil"] for thread in report["threads"]) == 1
        assert "_PyEval_EvalFrameDefault" in functions(stack_of(report, "callback"))

    @pytest.mark.parametrize("format", ["text", "folded", "svg", "html", "speedscope"])
    def test_the_interpreter_shows_only_when_asked_for(self, saved, format):
        def written(*options):
            return run("report", saved, "-m", "wall", "-f", format, *options).stdout

        assert "Ledger.settle" in written() and "_Py_read" not in written()
        assert "_Py_read" in written("--native")

    def test_a_stack_begins_with_the_program_s_own_code(self, saved):
        assert self.CALLBACK.search(run("report", saved, "-m", "wall", "-f", "folded").stdout)

    def test_dump(self, blocked):
        text = run("dump", "-p", blocked.pid, status=None).stdout
        assert re.search(rf"\n\nMainThread \({blocked.pid}\) sleeping in read, holds the GIL", text)
        assert text.count(", holds the GIL") == 1 and f"\n{LONG_NAME} (" in text
        assert re.search(r"Ledger.settle +python_threads.py:\d+\n", text)
        assert "_PyEval" not in text and "python3.11 is stripped" not in text
        assert "_PyEval" in run("dump", "-p", blocked.pid, "--native", status=None).stdout

    def test_a_language_has_its_own_colour(self, saved):
        svg = run("report", saved, "-m", "wall", "-f", "svg").stdout
        hues = {name: int(hue) for name, hue in re.findall(r"<title>(\S+) .*?hsl\((\d+)", svg)}
        python = [hues[name] for name in ("compare", "sort_in_c", "Thread.run")]
        assert max(python) - min(python) < 20 < abs(hues["order_pair"] - python[0]) - 40

    def test_namesakes_stay_apart(self, start, tmp_path):
        def saved_with(*files):
            script = "import os; call = lambda: print('ready', flush=True) or os.read(0, 1)\n"
            for file in files:
                script += (f"s = {{'call': call}}; exec(compile('def get(): call()', {file!r}, "
                           "'exec'), s); call = s['get']\n")
            target = settled(start(python_program("system"), "-c", script + "call()"))
            run("-p", target.pid, "-d", "0.1s", "-o", tmp_path / f"{len(files)}.pb.gz")
            return tmp_path / f"{len(files)}.pb.gz"

        several = saved_with("/app/db/base.py", "/app/cache/base.py", "/app/views.py")
        assert ";get (views.py);get (cache/base.py);get (db/base.py);" in run(
            "report", several, "-m", "wall", "-f", "folded").stdout
        one = saved_with("/old/views.py")
        assert ";get;" in run("report", one, "-m", "wall", "-f", "folded").stdout
        changes = run("diff", one, several, "-m", "wall", "-f", "json").stdout
        assert '"get (views.py)"' in changes and '"get"' not in changes
