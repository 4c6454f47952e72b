"""Snapshots that were saved are walked after their process has gone."""

import json

from binaries import build_go
from harness import BUILD, build, run, wait_until

REPLAY = BUILD / "tests" / "replay" / "replay"

# The target's own functions in each thread's stack, innermost first.
SHAPES = {
    "plain": ["in_spin", "in_plain"],
    "condition": ["in_condition"],
    "altstack": ["in_spin", "in_handler", "in_raise", "in_altstack"],
    "callback": ["in_spin", "in_compare", "in_callback"],
}


def replay(*arguments):
    return [json.loads(line) for line in run(*arguments, tool=(REPLAY,)).stdout.splitlines()]


def names(walk):
    return [frame["function"] for frame in walk["frames"]]


def save_shapes(start, path):
    """On crowded cores, a busy thread can go without a turn for all of one short recording."""
    target = start(build("shapes.c"), *SHAPES)

    def has_every_thread():
        replay("save", target.pid, path)
        return {walk["thread"] for walk in replay("walk", path)} >= SHAPES.keys()

    wait_until(has_every_thread, "a snapshot of each thread")
    target.close()


def test_saved_snapshots_give_whole_stacks(start, tmp_path):
    save_shapes(start, tmp_path / "saved")
    walks = replay("walk", tmp_path / "saved")
    for thread, chain in SHAPES.items():
        found = {(walk["end"], *(name for name in names(walk) if name.startswith("in_")))
                 for walk in walks if walk["thread"] == thread}
        assert found == {("complete", *chain)}
    plain = next(walk for walk in walks if walk["thread"] == "plain")
    pointers = [frame["sp"] for frame in plain["frames"]]
    assert pointers == sorted(set(pointers))


def test_a_shorter_copy_gives_the_start_of_the_stack_and_says_so(start, tmp_path):
    save_shapes(start, tmp_path / "saved")
    whole = replay("walk", tmp_path / "saved")
    cuts = 0
    for size in range(0, 1024, 40):
        for short, full in zip(replay("walk", tmp_path / "saved", size), whole, strict=True):
            assert short["frames"] == full["frames"][:len(short["frames"])]
            assert (short["end"] == "complete") == (short["frames"] == full["frames"])
            cuts += short["end"] != "complete"
    assert cuts > len(whole)


def test_extras_lead_from_go_s_runtime_back_to_the_goroutine(start, tmp_path):
    target = start(build_go("collector.go"))

    def in_the_collector():
        replay("save", target.pid, tmp_path / "saved")
        return [walk for walk in replay("walk", tmp_path / "saved")
                if "runtime.gcBgMarkWorker.func2" in names(walk) and walk["end"] == "complete"]

    for walk in wait_until(in_the_collector):
        assert "runtime.gcBgMarkWorker" in names(walk) and names(walk)[-1] == "runtime.goexit"
    assert any(walk["extras"] for walk in wait_until(in_the_collector))
