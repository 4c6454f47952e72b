"""-m leak with libattach-prof.so: it finds what is kept, and never blames what was freed."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time

import pytest

import glibcs
from allocation import library, preloading
from harness import (PRELOAD, TOOL, Recording, build, functions, is_stopped, need, record, run,
                     shares, status_of, wait_until)
from leaks import assert_leaks, live_bytes
from preload_builds import MUSL_FLAGS, ReleasedReader, Shared, rebuilt, released, with_parts
from runtimes import jemalloc_library

MIB = 1 << 20


def fates(version="system"):
    return glibcs.build_for(version, "block_fates.c")


def following(pid, *options):
    return Recording("-p", pid, "-m", "leak", *options)


def play(target, *scenes, pid=None):
    """The report of a recording of some scenes, and what the last of them says it kept."""
    with following(pid or target.pid) as recording:
        kept = [target.ask(scene) for scene in scenes][-1]
        return recording.stop(), kept


def sites_named(report, prefix, weight):
    return {name for stack in report["stacks"] if stack[weight]
            for name in functions(stack) if name and name.startswith(prefix)}


def assert_kept(report, kept):
    """To the byte, since the blocks are large and few."""
    assert kept and sites_named(report, "frees_", "alloc_bytes")
    assert not sites_named(report, "frees_", "live_bytes")
    for name, size in kept.items():
        assert live_bytes(report, name) == size, name


def run_json(tmp_path, *arguments, **options):
    result = run("-o", tmp_path / "out.json", *arguments, **options)
    return json.loads((tmp_path / "out.json").read_text()), result


def rss(pid):
    return int(status_of(pid)["VmRSS"].split()[0]) << 10


@pytest.mark.alone
def test_leaks_get_their_shares_beside_busy_threads(start):
    target = start(build("leaker.c"), 32, 0.5, env=preloading())
    assert_leaks(*play(target, ""))


@pytest.mark.alone
@pytest.mark.parametrize("wrapper", ["xmalloc", "new"])
def test_leaks_get_their_shares_behind_a_wrapper_that_busy_code_uses_too(start, wrapper):
    target = start(build("wrapped_leaker.cc", compiler="g++"), 16, wrapper, env=preloading())
    assert_leaks(*play(target, ""))


@pytest.mark.parametrize("gibibytes", [1, 1000])
def test_a_leak_of_any_size_fits_the_table(gibibytes):
    program = with_parts("long_leak.c", "blocks.c", "buffers.c", "survival.c", "thinning.c")
    result = json.loads(subprocess.check_output([program, str(gibibytes)]))
    assert result["found"] == pytest.approx(result["truth"], abs=sum(result["truth"]) * 0.04)
    assert result["unfollowed"] < sum(result["truth"]) / 200


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_blocks_are_followed_to_every_kind_of_end(start, allocator):
    beneath = [jemalloc_library()] if allocator == "jemalloc" else []
    assert_kept(*play(start(fates(), env=preloading(*beneath)), "fates"))
    operators = build("block_operators.cc", compiler="g++")
    assert_kept(*play(start(operators, env=preloading(*beneath)), ""))


def test_blocks_are_followed_on_musl(start):
    preload = rebuilt(compiler="musl-gcc")
    target = start(build("block_fates.c", *MUSL_FLAGS, compiler="musl-gcc"),
                   env={**os.environ, "LD_PRELOAD": str(preload)})
    report, kept = play(target, "fates")
    assert sites_named(report, "frees_", "alloc_bytes")
    assert not sites_named(report, "frees_", "live_bytes")
    # musl has no unwind tables, so a stack may end in its calloc() or realloc().
    assert live_bytes(report) == pytest.approx(sum(kept.values()), rel=0.01)


@pytest.mark.alone
def test_addresses_that_pass_between_threads_are_not_mixed_up(start):
    report, kept = play(start(fates(), env=preloading()), "trade")
    assert sites_named(report, "frees_", "alloc_bytes")
    assert not sites_named(report, "frees_", "live_bytes")
    assert live_bytes(report, "keeps_among_traders") == pytest.approx(
        kept["keeps_among_traders"], rel=0.2)


def test_a_block_that_was_freed_unseen_goes_when_its_address_comes_back(start):
    report, _ = play(start(fates(), env=preloading()), "unseen")
    assert sites_named(report, "frees_", "alloc_bytes") == {"frees_unseen"}
    assert not sites_named(report, "frees_", "live_bytes")


def test_each_tool_gets_the_blocks_of_its_own_time(start):
    target = start(fates(), env=preloading())
    target.ask("fates")
    with following(target.pid) as first, Recording("-p", target.pid, "-m", "alloc"):
        held = target.ask("hold")
        report, kept = play(target, "fates")
        assert_kept(report, kept)
        assert not live_bytes(report, "keeps_until_released")
        later = target.ask("fates")
        assert_kept(first.stop(), {**held, **{name: kept[name] + later[name] for name in kept}})


def test_a_tool_too_many_is_told_so(start):
    target = start(fates(), env=preloading())
    with contextlib.ExitStack() as stack:
        recordings = [stack.enter_context(following(target.pid, "-F", 10)) for _ in range(8)]
        wait_until(lambda: len(Shared(target.pid).heartbeats()) == 8, "all the leases")
        (process,) = record(target.pid, "-m", "leak", duration="50ms")["processes"]
        assert "8 other recordings" in process["sites_unavailable"]
        kept = target.ask("fates")
        for recording in recordings:
            assert_kept(recording.stop(), kept)


def test_the_table_is_emptied_when_the_last_tool_has_gone(start):
    target = start(fates(), env=preloading())
    shared = Shared(target.pid)
    play(target, "hold")
    assert shared.followed_blocks() and not shared.heartbeats()
    target.ask("fates")
    assert not shared.followed_blocks()


def test_a_killed_tool_spoils_nothing_and_leaves_no_cost(start):
    preload = rebuilt("-DSITE_FOLLOW_NS=SITE_LEASE_NS")
    target = start(fates(), env={**os.environ, "LD_PRELOAD": str(preload)})
    shared = Shared(target.pid)
    with following(target.pid):
        target.ask("hold")
    report, kept = play(target, "fates")
    assert_kept(report, kept)
    assert not live_bytes(report, "keeps_until_released")
    assert shared.followed_blocks() and shared.heartbeats()

    def is_idle():
        target.ask("churn")
        return not shared.followed_blocks() and not shared.heartbeats()

    wait_until(is_idle, "the lease to lapse")


def test_frees_are_seen_while_the_tool_is_held_up(start):
    target = start(fates(), env=preloading())
    shared = Shared(target.pid)

    def samples_are_taken():
        before = shared.samples()
        target.ask("churn")
        return shared.samples() != before

    with following(target.pid) as recording:
        kept = target.ask("fates")
        target.ask("hold")
        recording.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: is_stopped(recording.process.pid))
        # A round may go without a sample before that, too.
        wait_until(lambda: time.monotonic_ns() - max(shared.heartbeats()) > 1e9
                   and not samples_are_taken(), "the lease to lapse")
        target.ask("release")
        recording.process.send_signal(signal.SIGCONT)
        report = recording.stop()
    assert_kept(report, {**kept, "keeps_until_released": 0})
    assert any("held up" in warning for warning in report["warnings"])


def test_a_full_table_is_owned_up_to_and_is_no_leak(start):
    target = start(fates(), env=preloading())
    Shared(target.pid).fill_table()
    report, _ = play(target, "fates")
    assert sites_named(report, "frees_", "alloc_bytes") and not live_bytes(report)
    assert any("could not be followed" in warning for warning in report["warnings"])


def test_a_forked_child_frees_its_own_copies(start):
    target = start(fates(), env=preloading())
    with following(target.pid) as parent:
        held = target.ask("hold")
        target.ask("fork")
        report, kept = play(target, "release", "fates", pid=target.child())
        assert_kept(report, kept)
        report = parent.stop()
    assert live_bytes(report, "keeps_until_released") == held["keeps_until_released"]
    assert sites_named(report, "keeps_", "alloc_bytes") == {"keeps_until_released"}


def test_a_command_is_judged_after_its_exit_handlers_and_destructors(tmp_path):
    program = build("block_fates.c", "-Wl,--no-as-needed", library("late_freer.c"), "-ldl")
    report, result = run_json(tmp_path, "-m", "leak", "--", program, "fates hold atexit library")
    assert_kept(report, {**json.loads(result.stdout), "keeps_until_released": 0})
    assert "frees_in_destructor" in sites_named(report, "frees_", "alloc_bytes")


@pytest.mark.parametrize("release", ["this", "0.1"])
def test_the_librarys_buffers_are_not_growth(start, release):
    preload = released() if release == "0.1" else PRELOAD
    target = start(fates(), env={**os.environ, "LD_PRELOAD": str(preload)})
    target.ask("churn")
    with following(target.pid) as recording:
        before = rss(target.pid)
        wait_until(lambda: target.ask("churn") == {} and rss(target.pid) > before + MIB * 3 // 4,
                   "the buffers to fill")
        change = recording.stop()["processes"][0]["rss_bytes"]
    assert abs(change["end"] - change["start"]) < MIB / 4


@pytest.mark.alone
def test_the_released_library_gives_what_it_gave(start):
    target = start(build("alloc_sites.c"), "main", 200, 200, 200, 0,
                   env={**os.environ, "LD_PRELOAD": str(released())})
    with following(target.pid) as recording:
        target.ask(50)
        report = recording.stop()
    found = shares(report["stacks"], "alloc_bytes")
    assert [found[f"site_{share}"] for share in (70, 20, 10)] == pytest.approx([70, 20, 10], abs=5)
    assert report["threads"][0]["alloc"]["bytes"] == pytest.approx(50 * 40000000, rel=0.01)
    assert {stack["live_bytes"] for stack in report["stacks"]} == {None}
    assert "too old" in report["processes"][0]["sites_unavailable"]
    assert "too old" in run("-p", target.pid, "-d", "50ms", "-m", "leak").stdout


def test_a_reader_of_the_released_layout_gets_samples_beside_one_of_today(start):
    target = start(fates(), env=preloading())
    with following(target.pid) as recording:
        reader = ReleasedReader(target.pid)
        kept = target.ask("hold")
        samples = reader.samples()
        assert live_bytes(recording.stop(), "keeps_until_released") == sum(kept.values())
    assert {tid for tid, _ in samples} == {target.pid}
    assert sum(weight for _, weight in samples if weight > 65536) == sum(kept.values())


def test_the_library_asks_for_nothing_newer_than_the_oldest_glibc():
    need("objdump")
    text = subprocess.check_output(["objdump", "-p", PRELOAD], text=True)
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", text)) <= 28
    assert "GLIBC_ABI" not in text and "GLIBC_PRIVATE" not in text


@pytest.mark.parametrize("version", [name for name in glibcs.VERSIONS if name != "system"])
def test_one_build_works_on_every_glibc(start, tmp_path, version):
    target = start(fates(version), env=preloading())
    report, kept = play(target, "fates")
    assert_kept(report, kept)
    assert all(stack["complete"] for stack in report["stacks"] if stack["live_bytes"])
    assert report["threads"][0]["alloc"]["bytes"] > sum(kept.values())

    report, result = run_json(tmp_path, "-m", "leak", "--", fates(version), "fates hold atexit")
    assert_kept(report, {**json.loads(result.stdout), "keeps_until_released": 0})


@pytest.mark.parametrize("compiler, sanitizer, flags", [
    ("g++", "address", []), ("g++", "address", ["-DOWN_OPTIONS"]), ("g++", "leak", []),
    ("g++", "thread", []), ("g++", "thread", ["-static-libtsan"]),
    ("clang++", "address", []), ("clang++", "leak", []), ("clang++", "thread", []),
], ids=lambda value: "".join(value))
def test_the_library_steps_aside_for_a_sanitizer(start, compiler, sanitizer, flags):
    program = build("sanitized.cc", f"-fsanitize={sanitizer}", *flags, compiler=compiler)
    # Runtimes of this age cannot cope with the address randomization of every kernel.
    fixed = ["setarch", "-R"]
    assert run("-m", "leak", "--", program, input="", tool=(*fixed, TOOL)).stdout == "ready\n"
    if "-DOWN_OPTIONS" in flags:
        return

    target = start(*fixed, program, "leak", env=preloading(), stderr=subprocess.PIPE)
    report = record(target.pid, "-m", "leak", duration="50ms")
    assert "with a sanitizer" in report["processes"][0]["sites_unavailable"]
    assert {thread["alloc"] for thread in report["threads"]} == {None}
    _, errors = target.process.communicate()
    if sanitizer == "thread":
        assert (target.process.returncode, errors) == (0, b"")
    else:
        assert b"Direct leak of 1234 byte" in errors and PRELOAD.name.encode() not in errors


def test_an_allocator_that_comes_first_is_no_absence_of_leaks(start):
    target = start(fates(), env={**os.environ, "LD_PRELOAD": f"{jemalloc_library()} {PRELOAD}"})
    (process,) = play(target, "fates")[0]["processes"]
    assert "first in LD_PRELOAD" in process["sites_unavailable"]
    assert process["alloc_source"] == "jemalloc"


def test_a_program_with_its_own_malloc_runs_and_is_refused():
    result = run("-m", "leak", "--", build("own_malloc.c", "-fno-builtin", "-rdynamic", "-ldl"))
    assert result.stdout == "freed\n" and "its own malloc" in result.stderr
