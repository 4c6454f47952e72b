"""The goroutines in a dump, against what runtime.Stack says of them."""

import collections
import json
import os
import re
import time

import pytest

from binaries import build_go
from harness import build, functions, is_free, need, need_root, record, run, wait_until
from profiles import Plain, Profile, field, message, packed, report, report_json

STRIPPED = ("-ldflags=-s -w",)
LEAKS = 10_000
SCREEN_LINES = 24
# The goroutine that answers is running meanwhile, and reads its input the rest of the time.
ASKER = "main.main"
# These pass through other system calls first, or wait for a collection.
LAST_TO_WAIT = ("IO wait", "syscall.Read", "main.startWaiters.func4")


@pytest.fixture
def gophers(start):
    """Start goroutines.go with that many leaks, and wait for its goroutines to come to rest."""
    def start_target(leaks, *flags, version="system", launcher=()):
        target = start(*launcher, build_go("goroutines.go", *(flags or STRIPPED), version=version),
                       leaks)
        settled(target, lambda truth: all(mark in str(truth) for mark in LAST_TO_WAIT))
        return target

    return start_target


def place(function, file, line):
    return function.replace("runtime.gopanic", "panic"), os.path.basename(file), int(line)


def by_the_runtime(target, line=""):
    """The count for each (state, frames, place of the go statement), by runtime.Stack."""
    truth = collections.Counter()
    for text in target.ask(line).split("\n\n"):
        state = re.match(r"goroutine \d+ \[([^],]*)", text)[1]
        calls = re.findall(r"^(\S+)\(.*\)\n\t(.*):(\d+)", text, re.M)
        creator = re.search(r"^created by main.*\n\t.*:(\d+)", text, re.M)
        if not any(name == ASKER for name, _, _ in calls):
            truth[state, tuple(place(*call) for call in calls), creator and int(creator[1])] += 1
    return truth


def settled(target, is_complete=bool):
    def at_rest():
        truth = by_the_runtime(target)
        busy = any(state in ("running", "runnable") for state, _, _ in truth)
        return not busy and is_complete(truth) and truth

    return wait_until(at_rest, "the goroutines to wait")


def by_the_text(text):
    """The same, from the text of a dump."""
    found = collections.Counter()
    for count, state, lines in re.findall(r"^([\d,]+) goroutines?: ([^,\n]*).*\n((?:    .*\n)*)",
                                          text, re.M):
        calls = []
        for line in lines.splitlines():
            if repeats := re.match(r"    \[the same call (\d+) more", line):
                calls += calls[-1:] * int(repeats[1])
            elif call := re.match(r"    (\S+) +(\S+):(\d+) \(", line):
                calls.append(place(*call.groups()))
        creator = re.search(r"created by main\S+ +\S+:(\d+)", lines)
        calls = tuple(call for call in calls if call[0] != "runtime.cgocallback")
        if not any(name == ASKER for name, _, _ in calls) and not state.startswith("runn"):
            found[state, calls, creator and int(creator[1])] += int(count.replace(",", ""))
    return found


def dump(pid, *options, **settings):
    return json.loads(run("dump", "-p", pid, "-f", "json", *options, **settings).stdout)


def complaints(dumped):
    kinds = {finding["kind"] for finding in dumped["findings"]}
    return kinds & {"goroutines_left_out", "goroutines_unreadable"}


def groups_in(dumped, function):
    return [group for group in dumped["goroutines"] if function in functions(group)]


def test_a_leak_is_answered_by_the_first_screen(gophers):
    target = gophers(LEAKS)
    text = run("dump", "-p", target.pid).stdout
    screen = "\n".join(text.splitlines()[:SCREEN_LINES])
    assert re.search(r"^10,000 goroutines: chan send.*\n +main.fetch +goroutines.go:\d+ .*\n"
                     r" +created by main.handleRequest +goroutines.go:\d+", screen, re.M), screen
    assert re.search(r"^10,0\d\d goroutines, \d+ of them the runtime's own", screen, re.M)
    assert "runtime.gopark" not in text
    assert is_free(target.pid)


@pytest.mark.parametrize("version, flags", [
    ("system", STRIPPED), ("1.26", STRIPPED), ("1.26", ("-buildmode=pie",)), ("1.27", STRIPPED)])
def test_states_stacks_and_counts_are_those_of_the_runtime(gophers, version, flags):
    target = gophers(100, *flags, version=version)
    truth = by_the_runtime(target)
    assert len(truth) == 10
    text = run("dump", "-p", target.pid).stdout
    assert by_the_text(text) == truth

    groups = dump(target.pid)["goroutines"]
    assert sum(group["count"] for group in groups if not group["system"]) == truth.total() + 1
    assert "GC sweep wait" in [group["state"] for group in groups if group["system"]]
    (leak,) = [group for group in groups if group["count"] == 100]
    assert (leak["pid"], leak["state"], leak["complete"]) == (target.pid, "chan send", True)
    assert functions(leak)[0] == "runtime.gopark" and functions(leak)[-1] == "runtime.goexit"
    assert leak["created_by"]["function"] == "main.handleRequest"


def test_goroutines_in_c_and_called_back_from_it(start):
    """As a PIE from C's linker, the program has no section for Go's table of functions."""
    need("gcc")
    target = start(build_go("goroutines_cgo.go", *STRIPPED, "-buildmode=pie"))
    truth = settled(target)
    found = by_the_text(run("dump", "-p", target.pid).stdout)
    # Go takes the one on C's own thread for the runtime's, and leaves it out.
    assert len(truth) >= 2 and truth <= found
    called_back = groups_in(dump(target.pid), "main.calledBack")
    assert [(group["complete"], group["system"]) for group in called_back] == [(True, False)] * 2


def test_native_shows_the_runtimes_goroutines_and_frames(gophers):
    text = run("dump", "-p", gophers(1).pid, "--native").stdout
    assert "1 goroutine of the runtime: GC sweep wait" in text and "runtime.chansend1" in text


def test_running_and_deep_ones_are_counted_and_not_passed_off_as_whole(gophers):
    target = gophers(0)
    target.ask("dive")
    settled(target)
    (deep,) = [group for group in groups_in(dump(target.pid), "main.descend")
               if len(group["frames"]) > 1000]
    assert not deep["complete"] and "beyond what was copied" in deep["incomplete_reason"]

    target = gophers(0)
    target.ask("spin")
    running = wait_until(lambda: [
        group for group in dump(target.pid)["goroutines"] if group["state"] == "running" and
        group["created_by"]["function"] == "main.main"], "the spinner to be found running")[0]
    assert (running["count"], running["complete"], running["frames"]) == (1, False, [])


def test_stacks_that_change_and_move_are_never_mixed_up(gophers):
    target = gophers(0, version="1.26")
    target.ask("churn")
    seen = 0
    for _ in range(15):
        dumped = dump(target.pid)
        assert not complaints(dumped)
        for group in dumped["goroutines"]:
            names = functions(group)
            assert group["complete"] or not names, group
            if "main.pause" in names:
                assert sorted(map(names.count, ("main.left", "main.right"))) == [0, 201]
                seen += 1
    assert seen


def test_a_wait_is_known_from_the_first_collection_during_it(gophers):
    def waited_ns(pid):
        return groups_in(dump(pid), "main.fetch")[0]["waited_ns"]

    began = time.monotonic_ns()
    target = gophers(1)
    target.ask("collect")
    assert 0 < waited_ns(target.pid) <= time.monotonic_ns() - began

    need_root()
    target = gophers(1, launcher=("unshare", "--time", "--monotonic=-1", "--fork"))
    target.ask("collect")
    assert waited_ns(target.child()) is None


def test_they_are_saved_and_a_later_dump_replaces_them(gophers, tmp_path):
    target = gophers(100)
    first, second = tmp_path / "1.pb.gz", tmp_path / "2.pb.gz"
    run("dump", "-p", target.pid, "-o", first, "-o", tmp_path / "1.json")
    run("dump", "-p", target.pid, "-o", second)
    assert report_json(first)["goroutines"] == json.loads(
        (tmp_path / "1.json").read_text())["goroutines"]
    later = groups_in(report_json(second), "main.fetch")
    assert later and groups_in(report_json(second, first), "main.fetch") == later
    assert not report_json(first, "--thread", target.pid)["goroutines"]
    assert not record(target.pid, "-m", "wall", duration="0.1s")["goroutines"]


def test_a_capture_has_those_of_its_trigger(gophers, tmp_path):
    target, saved = gophers(100), tmp_path / "capture.pb.gz"
    run("watch", "-p", target.pid, "--when", "rss>1K", "--after", "0.1s", "-m", "wall", "-o", saved,
        status=7)
    text = report(saved)
    assert "100 goroutines: chan send" in text and "runtime.gopark" not in text
    late = report_json(saved)["duration_ns"] - 20_000_000
    assert not report_json(saved, "--from", f"{late // 1_000_000}ms")["goroutines"]


def made_up_capture(path, *groups):
    """A file with these (process, count, state, creator, location)."""
    profile = Profile()
    profile.process()
    profile.thread("app", 100)
    profile.stack(["main"], cpu=1)
    profile.trigger("exit", 0, 100)
    for process, count, state, creator, location in groups:
        profile.extra += field(40, message(Plain(process), count, state, None, None, None,
                                           Plain(creator)) + packed(100, [location]))
    return profile.save(path)


def test_the_text_has_the_largest_groups_and_counts_the_rest(tmp_path):
    text = report(made_up_capture(tmp_path / "a.pb",
                                  *((0, count, "\x1b[2J", 0, 0) for count in range(1, 24))))
    assert list(map(int, re.findall(r"^(\d+) goroutines:", text, re.M))) == list(range(23, 3, -1))
    assert "\n276 goroutines\n" in text and "and 6 more goroutines in 3 groups" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("group", [(1, 1, "", 0, 0), (0, 0, "", 0, 0), (0, 1, "", 1, 0),
                                   (0, 1, "", 0, 1)])
def test_a_file_with_impossible_goroutines_is_refused(tmp_path, group):
    path = made_up_capture(tmp_path / "a.pb", group)
    assert "out of range" in run("report", path, status=1).stderr


def test_a_dump_says_why_it_cannot_list_them(start, tmp_path):
    why = "this build of Go does not describe their records"
    program = build_go("goroutines.go", *STRIPPED)
    disguised = tmp_path / "disguised"
    disguised.write_bytes(program.read_bytes().replace(b"atomicstatus", b"somethingnew"))
    disguised.chmod(0o755)
    target = start(disguised, 1)
    assert (f"note: the goroutines of process {target.pid} are not listed: {why}"
            in run("dump", "-p", target.pid).stdout)


def test_damaged_memory_is_survived_and_owned_up_to(gophers):
    target = gophers(300)
    environment = {**os.environ, "LD_PRELOAD": str(build("damaged_reads.c", "-shared", "-fPIC")),
                   "ASAN_OPTIONS": "verify_asan_link_order=0"}
    kinds = set()
    for seed in range(1, 11):
        dumped = dump(target.pid, env={**environment, "DAMAGE": f"{seed} {seed % 2 * 500} 512"})
        kinds |= complaints(dumped)
    assert kinds
