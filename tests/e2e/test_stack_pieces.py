"""A stack that is in several pieces is followed from each to the next."""

import pytest

from binaries import record_until
from harness import build, functions, need, record
from incidents import dump, settle

SWITCHES = ["rbp", "rbx", "slot", "bare"]


def own_functions(stack):
    """Those below the leaf."""
    return [name for name in functions(stack) if name.startswith(("in_", "by_", "main"))][1:]


def chain(switch, pieces, calls):
    piece = [*["in_call"] * calls, "in_piece", f"by_{switch}", "in_grow"]
    return [*piece * pieces, "in_sink", "main"]


def is_whole(stack, *shape):
    return stack["complete"] and own_functions(stack) == chain(*shape)


def dumped(target):
    (stack,) = dump(settle(target.pid))["stacks"]
    return stack


@pytest.mark.parametrize("switch", SWITCHES)
@pytest.mark.parametrize("leaf, pieces, calls", [
    ("pause", 1, 0),  # no frame has saved the register, so it takes a stop
    ("epoll", 3, 2),  # a stop would disturb the call
    ("pause", 6, 900), ("pause", 14, 1)])
def test_a_dump_follows_each_switch(start, switch, leaf, pieces, calls):
    stack = dumped(start(build("pieces.c"), switch, leaf, pieces, calls))
    assert is_whole(stack, switch, pieces, calls), (
        stack["incomplete_reason"], len(stack["frames"]))


def test_a_dump_follows_a_running_thread(start):
    (stack,) = dump(start(build("pieces.c"), "rbx", "spin", 3, 50).pid)["stacks"]
    assert is_whole(stack, "rbx", 3, 50), stack["incomplete_reason"]


@pytest.mark.machine("x86_64")
def test_split_stacks_of_gcc(start):
    need("ld.gold")
    stack = dumped(start(build("pieces.c", "-fsplit-stack", "-fuse-ld=gold"), "none", "pause", 0,
                         3000))
    assert stack["complete"] and functions(stack).count("__morestack") > 3
    # A function that asks for a new piece is on both.
    assert 3000 <= functions(stack).count("in_call") <= 3000 + functions(stack).count("__morestack")


@pytest.mark.parametrize("shape, reason", [
    (("rbp", "epoll", 1, 0), "a frame needs a register that is unknown without a stop"),
    (("rbx", "pause", 20, 1), "the callers are on another stack")])
def test_a_piece_that_is_out_of_reach_gives_its_reason(start, shape, reason):
    stack = dumped(start(build("pieces.c"), *shape))
    assert (stack["complete"], stack["incomplete_reason"]) == (False, reason)
    found = own_functions(stack)
    assert len(found) >= 2 and found == chain(shape[0], *shape[2:])[:len(found)]


@pytest.mark.alone
@pytest.mark.parametrize("shape", [("rbp", "pause", 1, 0), ("slot", "epoll", 3, 40)], ids=str)
def test_a_wait_is_recorded_whole(start, shape):
    stacks = record(settle(start(build("pieces.c"), *shape).pid), "-m", "wall",
                    duration="0.5s")["stacks"]
    whole = [stack for stack in stacks if is_whole(stack, shape[0], *shape[2:])]
    assert sum(s["wall_ns"] for s in whole) > 0.8 * sum(s["wall_ns"] for s in stacks)


@pytest.mark.alone
def test_a_thread_that_keeps_making_new_pieces_is_mostly_whole(start):
    def in_leaf(stack):
        return functions(stack)[0] == "in_spin"

    target = start(build("pieces.c"), "rbx", "roam", 2, 3)
    stacks = list(filter(in_leaf, record_until(target.pid, in_leaf, "-F", 500,
                                               duration="1s")["stacks"]))
    whole = [stack for stack in stacks if stack["complete"]]
    for stack in whole:
        found, expected = own_functions(stack), chain("rbx", 2, 3)[:-1]
        assert found[:len(expected)] == expected
        assert set(found[len(expected):]) <= {"in_sink", "main"}
    assert sum(s["cpu_ns"] or 0 for s in whole) > 0.8 * sum(s["cpu_ns"] or 0 for s in stacks)
