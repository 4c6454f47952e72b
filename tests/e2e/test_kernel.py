"""Kernel frames of blocked threads, and what the reports make of kernel frames."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import (AS_NOBODY, Recording, build, functions, is_stopped, record, run, stacks_of,
                     wait_until)
from incidents import dump, locks, settle
from profiles import SECOND, Profile, counts, report, report_json


@pytest.fixture
def kernel_stacks():
    try:
        Path("/proc/self/stack").read_text()
    except OSError as error:
        pytest.skip(f"needs kernel stacks: {error}")


def by_the_kernel(pid, tid):
    """The functions and offsets in a thread's stack file."""
    text = Path(f"/proc/{pid}/task/{tid}/stack").read_text()
    return re.findall(r"\] (\w+)\S*\+(0x\w+)/", text)


def in_kernel(stack):
    return [(frame["function"], frame["address"]) for frame in stack["frames"]
            if frame["language"] == "kernel"]


def user_functions(stack):
    return functions(stack)[len(in_kernel(stack)):]


def test_a_dump_adds_the_kernel_s_own_account_and_changes_nothing_else(kernel_stacks, start):
    pid = locks(start, "pair")
    plain, full = dump(pid), dump(pid, "--kernel")
    for before, after in zip(plain["stacks"], full["stacks"], strict=True):
        assert in_kernel(after) == by_the_kernel(pid, after["tid"]) != []
        assert after["frames"][0]["module"] == "[kernel]"
        assert user_functions(after) == functions(before)
        assert {frame["language"] for frame in before["frames"]} == {"native"}
    assert full["deadlocks"] == plain["deadlocks"] != []
    assert [thread["wait"] for thread in full["threads"]] == [
        thread["wait"] for thread in plain["threads"]]
    assert full["warnings"] == plain["warnings"]


def test_waits_read_the_same_and_the_frames_are_saved(kernel_stacks, start, tmp_path):
    pid = settle(start(build("shapes.c"), "epoll", "condition").pid)
    saved = tmp_path / "saved.pb.gz"
    live = record(pid, "--kernel", "-o", saved, "-o", "-", duration="0.05s")
    assert report_json(saved) == report_json(saved, "--debug-dir", tmp_path) == live
    assert "0xffff" not in str(live) and all(map(in_kernel, live["stacks"]))
    # Only the names of its functions tell a condition variable from a semaphore or a mutex.
    assert any("condition variable" in str(thread["wait"]) for thread in live["threads"])
    assert "waiting in pthread_cond_wait < in_condition\n" in report(saved)
    assert "epoll_wait < in_poll\n" in run("top", "-p", pid, "-d", "0.05s", "--kernel").stdout


@pytest.mark.alone
def test_a_thread_that_moves_only_within_the_kernel_is_in_a_new_place(kernel_stacks, start):
    pid = settle(start(build("shapes.c")).pid)
    reading = by_the_kernel(pid, pid)
    with Recording("-p", pid, "--kernel", "-F", 1000, "-d", "0.3s") as recording:
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(pid))
        stopped = by_the_kernel(settle(pid), pid)
        stacks = recording.wait()["stacks"]
    places = {tuple(in_kernel(stack)): user_functions(stack) for stack in stacks}
    assert reading != stopped and places[tuple(reading)] == places[tuple(stopped)]


def test_a_stack_that_took_a_stop_is_not_lost_to_the_next_reading(kernel_stacks, start):
    pid = settle(start(build("shapes.c", "-fno-omit-frame-pointer"), "dozing").pid)
    data = record(pid, "--kernel", duration="0.3s")
    (stack,) = stacks_of(data, "dozing")
    assert stack["complete"] and "in_dozing" in functions(stack) and in_kernel(stack)
    assert data["quality"]["stops"] == 1


def test_without_the_privilege_a_note_gives_cause_and_fix(start, nobody_tool, public_dir):
    pid = settle(start(*AS_NOBODY, shutil.copy(build("shapes.c"), public_dir)).pid)
    data = dump(pid, "--kernel", tool=nobody_tool)
    (stack,) = data["stacks"]
    assert stack["complete"] and not in_kernel(stack)
    (note,) = [note for note in data["warnings"] if "blocked threads" in note]
    assert "CAP_SYS_ADMIN" in note and "run as root" in note


def reader(*kernel_paths):
    """A thread that spends 6 s in a call, spread over these kernel stacks, and 4 s at work."""
    profile = Profile()
    profile.process()
    profile.thread("reader", 101)
    profile.stack(["main", "work"], cpu=4 * SECOND)
    for path in kernel_paths:
        profile.stack(["main", "take", "futex_wait", *path], cpu=SECOND // 100,
                      wall=6 * SECOND // len(kernel_paths))
    return profile


SPREAD = (["entry_[k]", "futex_wait_[k]"], ["entry_[k]", "other_[k]"])


def test_a_wait_is_one_place_whatever_the_kernel_does_in_it(tmp_path):
    text = report(reader(*SPREAD).save(tmp_path / "p"), "-m", "wall")
    assert "waiting in futex_wait < take (60%)\n" in text
    assert re.search(r"30% +30% +futex_wait +\[kernel\] +take\n", text)


def test_folded_stacks_mark_kernel_frames_and_read_back_as_such(tmp_path):
    folded = report(reader(*SPREAD).save(tmp_path / "p"), "-m", "wall", "-f", "folded")
    assert counts(folded)["main;take;futex_wait;entry_[k];futex_wait_[k]"] == 3_000_000
    assert report("-", "-f", "folded", input=folded) == folded
    frames = report_json("-", input=folded)["stacks"][0]["frames"]
    assert [(frame["function"], frame["module"], frame["language"]) for frame in frames[:3]] == [
        ("futex_wait", "[kernel]", "kernel"), ("entry", "[kernel]", "kernel"),
        ("futex_wait", None, None)]


def test_a_flame_graph_gives_kernel_frames_a_hue_of_their_own(tmp_path):
    path = reader(*SPREAD).save(tmp_path / "p")
    for mode in "cpu", "wall":
        boxes = re.findall(r'<title>(\w+) .*?fill="hsl\((\d+),', report(path, "-m", mode, "-fsvg"))
        assert sorted(name for name, hue in boxes if int(hue) >= 245) == [
            "entry", "futex_wait", "other"]


def test_diff_compares_kernel_frames_only_if_both_sides_have_them(tmp_path):
    plain, spread, single = (reader(*paths).save(tmp_path / str(number)) for number, paths
                             in enumerate([[[]], SPREAD, SPREAD[:1]]))
    assert "no function's share" in run("diff", plain, spread, "-m", "wall").stdout
    assert re.search(r"\+30\.0 .* futex_wait_\[k\]\n",
                     run("diff", spread, single, "-m", "wall").stdout)
