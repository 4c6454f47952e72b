"""Every shape of stack, from every toolchain, is walked to its outermost frame."""

import os
import re

import pytest

from binaries import (build_go, build_rust, all_functions, line_of, physical, record_until)
from harness import (EMULATED, MACHINE, Recording, Target, build, functions, need, record, run,
                     stacks_of, wait_until, without_events)
from incidents import dump, settle
from runtimes import GO_VERSIONS

# The target's own functions in each thread's stack, innermost first, without their prefix.
SHAPES = {
    "plain": ["spin", "plain"],
    "epoll": ["poll", "epoll"],
    "condition": ["condition"],
    "signal": ["spin", "handler", "raise", "signal"],
    "altstack": ["spin", "handler", "raise", "altstack"],
    "plt": ["plt"],
    "vdso": ["vdso"],
    "alloca": ["spin", "realigned", "alloca"],
    "noreturn": ["spin", "never", "noreturn"],
    "deep": ["spin", *["recurse"] * 5000, "deep"],
    "callback": ["spin", "compare", "callback"],
    "coroutine": ["spin", "body"],
}
# As a clock sees them: in the kernel, or before the first stop has found them on a core.
CUT_WITHOUT_A_STOP = {
    "deep": "the stack goes on beyond what the kernel copies without a stop",
    "altstack": "the callers are on another stack",
}
FRAME_POINTERS = "-fno-omit-frame-pointer"
GO_STRIP = "-ldflags=-s -w"
HARDENED = {"x86_64": "-fcf-protection", "aarch64": "-mbranch-protection=standard"}[MACHINE]
# libgcc's choice of atomics does not link with musl.
MUSL = {"x86_64": "musl-gcc", "aarch64": "musl-gcc -mno-outline-atomics"}[MACHINE]
TOOLCHAINS = [
    "gcc",
    f"gcc {FRAME_POINTERS} -fstack-clash-protection {HARDENED}",
    "gcc -no-pie -fno-pie -fuse-ld=gold",
    "gcc -static",
    f"gcc -static-pie {FRAME_POINTERS}",
    "gcc -flto -g",
    "gcc -O0",
    "gcc -g -fno-asynchronous-unwind-tables",
    "gcc -fno-asynchronous-unwind-tables",
    "clang -fuse-ld=lld",
    f"clang -fuse-ld=lld -flto -g {FRAME_POINTERS}",
    MUSL,
    f"{MUSL} -static {FRAME_POINTERS}",
]


def own_functions(stack):
    return [name[3:] for name in functions(stack) if name and name.startswith("in_")]


def check_shapes(target, shapes, **options):
    unseen = {*shapes, "main"}

    def all_were_seen_whole():
        report = record(target.pid, duration="0.3s", **options)
        names = {thread["tid"]: thread["name"] for thread in report["threads"]}
        for stack in report["stacks"]:
            name, found = names[stack["tid"]], own_functions(stack)
            chain = shapes.get(name, ["main"])
            if stack["complete"]:
                assert (name, stack["incomplete_reason"], found) == (name, None, chain)
                unseen.discard(name)
            else:
                assert stack["incomplete_reason"] == CUT_WITHOUT_A_STOP.get(name), name
                assert found == chain[:len(found)]
        return not unseen

    wait_until(all_were_seen_whole, "a whole stack of each shape")


@pytest.mark.alone
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_every_shape_is_walked_whole(start, toolchain):
    compiler, *flags = toolchain.split()
    if "-fuse-ld=lld" in flags and not EMULATED:
        need("ld.lld")
    program = build("shapes.c", *flags, compiler=compiler)
    shapes = {name: chain for name, chain in SHAPES.items()
              if name != "coroutine" or compiler != "musl-gcc"}
    if not EMULATED:
        check_shapes(start(program, *shapes), shapes)
        return
    # An emulator is too slow to stop a thread in the moment that it has a core among many.
    for name in "deep", "altstack":
        with Target(program, name) as target:
            check_shapes(target, {name: shapes.pop(name)}, tool=without_events())
    check_shapes(start("nice", "-n", 19, program, *shapes), shapes)


@pytest.mark.parametrize("toolchain", [
    "gcc", "clang -fuse-ld=lld",
    pytest.param(f"gcc {HARDENED} -Wl,-z,ibtplt", marks=pytest.mark.machine("x86_64"))])
def test_a_plt_entry_is_named_for_its_target(start, toolchain):
    compiler, *flags = toolchain.split()
    target = start(build("shapes.c", *flags, compiler=compiler), "plt_loop")
    report = record_until(target.pid, lambda stack: functions(stack)[:2] == [
        "getppid@plt", "in_plt_loop"])
    assert all(stack["complete"] for stack in report["stacks"])


def test_the_vdso_is_read_from_memory(start):
    target = start(build("shapes.c"), "vdso")
    report = record_until(target.pid, lambda stack: stack["frames"][0]["module"] == "[vdso]")
    assert [module["found_in"] for module in report["modules"]
            if module["path"] == "[vdso]"] == ["memory"]


@pytest.mark.parametrize("shape", ["smashed", "misled"])
def test_a_damaged_stack_ends_at_the_damage(start, shape):
    target = start(build("shapes.c"), shape)
    for stack in stacks_of(record(target.pid, duration="0.2s"), shape):
        assert functions(stack) == ["in_spin", "in_vandal"]
        assert not stack["complete"] and "address" in stack["incomplete_reason"]
    folded = run("-p", target.pid, "-d", "0.2s", "-m", "wall", "-f", "folded").stdout
    assert re.search(r"^\[truncated\];in_vandal;in_spin \d+$", folded, re.MULTILINE)


def test_stale_frames_never_stand_in_for_an_unknown_frame_pointer(start):
    target = start(build("shapes.c", FRAME_POINTERS), "unknowable")
    for stack in stacks_of(record(target.pid, duration="0.2s"), "unknowable"):
        assert own_functions(stack) == ["variable", "unknowable"][:1 + stack["complete"]]
        assert stack["complete"] or "register" in stack["incomplete_reason"]


@pytest.mark.parametrize("toolchain", ["gcc", f"clang {HARDENED}", "gcc -static"])
def test_the_caller_of_a_blocked_leaf_is_exact_or_unknown(start, toolchain):
    compiler, *flags = toolchain.split()
    target = start(build("leaves.c", "-g", *flags, compiler=compiler))
    report = dump(settle(target.pid))
    for thread in "once", "tail", "mixed", "polls", "waits":
        caller = "once" if thread == "tail" else thread
        (stack,) = stacks_of(report, thread)
        # The code cannot tell its two calls apart, and a stop would disturb the one that it is in.
        if MACHINE == "aarch64" and thread == "polls":
            assert functions(stack) == ["syscall"] and "register" in stack["incomplete_reason"]
            continue
        assert stack["complete"]
        assert functions(stack)[:3] == ["syscall", f"in_{caller}", f"run_{thread}"]
        assert stack["frames"][1]["line"] == line_of("leaves.c", caller)
    assert report["quality"]["stops"] <= 1


def is_whole_dive(stack, depth):
    chain = ["at_the_bottom", *["dive"] * depth, "at_the_surface"]
    return stack["complete"] and [name for name in functions(stack) if name in chain] == chain


@pytest.mark.alone
class TestABlockedThreadIsReadAgainForMoreOfItsStack:
    """Where a stack's end is unknown, the first copy is 1 MiB, and later ones follow the walks."""

    def assert_waits_in_a_whole_stack(self, report, depth):
        stacks = [stack for stack in report["stacks"] if "at_the_bottom" in functions(stack)]
        whole_ns = sum(stack["wall_ns"] for stack in stacks if is_whole_dive(stack, depth))
        assert whole_ns > 0.8 * sum(stack["wall_ns"] for stack in stacks), [
            (len(stack["frames"]), stack["incomplete_reason"]) for stack in stacks]

    def test_in_a_dump(self, start):
        (stack,) = dump(settle(start(build("diver.c"), 500).pid))["stacks"]
        assert is_whole_dive(stack, 500), (len(stack["frames"]), stack["incomplete_reason"])

    def test_in_a_recording(self, start):
        pid = settle(start(build("diver.c"), 500).pid)
        self.assert_waits_in_a_whole_stack(record(pid, "-m", "wall"), 500)

    def test_after_shallow_samples(self, start):
        target = start(build("diver.c"), 50, "later")
        with Recording("-p", target.pid, "-m", "wall", "-d", "1.5s") as recording:
            target.send()
            self.assert_waits_in_a_whole_stack(recording.wait(), 50)


@pytest.mark.parametrize("version, flags", [
    ("system", []), ("system", ["-buildmode=pie", GO_STRIP]),
    *((version, [GO_STRIP]) for version in GO_VERSIONS)], ids=str)
def test_go_has_whole_stacks_lines_and_inlined_calls(start, version, flags):
    target = start(build_go("gopher.go", *flags, version=version))
    chain = ["main.mix", "main.(*Miner).dig", *["main.descend"] * 20]
    report = record_until(target.pid, lambda stack: functions(stack)[:22] == chain
                          and stack["complete"], duration="0.3s")
    for stack in report["stacks"]:
        assert None not in functions(stack) or stack["frames"][0]["module"] == "[vdso]"
        if functions(stack)[:22] == chain:
            assert functions(stack)[-1] == "runtime.goexit"
            assert [(frame["line"], frame["inlined"]) for frame in stack["frames"][:2]] == [
                (line_of("gopher.go", chain[0]), True), (line_of("gopher.go", chain[1]), False)]
    assert any(stack["complete"] and "runtime.sysmon" in functions(stack)
               for stack in report["stacks"])


@pytest.mark.parametrize("version", GO_VERSIONS)
def test_go_is_followed_back_from_the_vdso(start, version):
    target = start(build_go("clockwatcher.go", version=version))
    record_until(target.pid, lambda stack: stack["frames"][0]["module"] == "[vdso]"
                 and "main.watch" in functions(stack) and stack["complete"], duration="0.3s")


@pytest.mark.alone
@pytest.mark.parametrize("version", GO_VERSIONS)
def test_go_s_runtime_is_followed_back_to_the_goroutine_that_it_works_for(start, version):
    # With more, its threads sometimes wake each other in bursts that are too short to stop.
    target = start(build_go("collector.go", GO_STRIP, version=version),
                   env={**os.environ, "GOMAXPROCS": "1"})
    stacks = record(target.pid, "-F", 1000, duration="2s")["stacks"]
    whole = [stack for stack in stacks if stack["complete"]]
    # A sample in the kernel has no stop, and so only the stack that the thread is on.
    own_code = [stack for stack in stacks if not stack["system_ns"]]
    for some, weight, least in (own_code, "samples", 0.97), (stacks, "cpu_ns", 0.8):
        assert sum(s[weight] or 0 for s in some if s["complete"]) > least * sum(
            s[weight] or 0 for s in some)

    chains = [" < ".join(map(str, functions(stack))) for stack in whole]
    marking = [chain for chain in chains if "runtime.gcBgMarkWorker.func2" in chain]
    assert marking and all("runtime.systemstack < runtime.gcBgMarkWorker <" in c for c in marking)
    climbing = [chain for chain in chains if "main.climb" in chain]
    assert any("runtime.copystack < runtime.newstack < runtime.morestack < main.climb" in chain
               for chain in climbing)
    for chain in climbing:
        assert re.search(r"(main.climb < )+main.expedition < [\w.]+ < runtime.goexit$", chain)


def test_go_is_followed_back_from_c(start):
    target = start(build_go("bilingual.go"))

    def ends_in(*names):
        return lambda stack: stack["complete"] and [
            name for name in functions(stack) if name in names] == list(names)

    report = record_until(target.pid,
                          ends_in("in_c", "runtime.cgocall", "main.work", "runtime.goexit"))
    languages = {frame["function"]: frame["language"]
                 for stack in report["stacks"] for frame in stack["frames"]}
    assert (languages["in_c"], languages["main.work"]) == ("native", "go")
    record_until(target.pid, ends_in("runtime.cgocall", "main.nap", "runtime.goexit"))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names_read_as_in_the_source(start, compiler):
    target = start(build("ledger.cc", "-g", compiler=compiler))
    report = record_until(target.pid, lambda stack: any(
        re.fullmatch(r"shop::Ledger<std::.*>::settle\(int\)", name or "")
        for name in functions(stack)))
    names = all_functions(report)
    assert any(name.startswith("shop::audit<shop::Ledger<") for name in names)
    assert not [name for name in names if name.startswith("_Z")]


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_have_no_hash(start, flags):
    target = start(build_rust("orchard.rs", *flags))
    report = wait_until(lambda: (found := record(target.pid, duration="0.2s"))["quality"]["samples"]
                        and found)
    assert report["stacks"]
    for stack in report["stacks"]:
        assert stack["complete"]
        assert "orchard::main" in [frame["function"] for frame in physical(stack)]
    names = all_functions(report)
    assert any(name.startswith("orchard::trees::tend") for name in names)
    assert any(re.fullmatch(r"<orchard::trees::Row<.*> as orchard::trees::Harvest>::harvest", name)
               for name in names)
    assert not [name for name in names if re.search(r"^_R|^_ZN|h[0-9a-f]{16}|\$LT\$", name)]


def test_a_constructor_is_walked_to_the_loader_s_entry_point(start):
    library = build("plugin.c", "-shared", "-fPIC", "-DCONSTRUCTOR")
    target = start("env", f"LD_PRELOAD={library}", "true")
    report = record_until(target.pid, lambda stack: functions(stack)[0] == "plugin_private")
    assert all(stack["complete"] for stack in report["stacks"])
