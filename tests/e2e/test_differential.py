"""Real programs, stopped at random moments, look the same to us as to eu-stack and LLVM.

DIFFERENTIAL_MOMENTS sets how often each program is stopped.
"""

import collections
import contextlib
import json
import os
import random
import re
import signal
import time
from pathlib import Path

import pytest

from binaries import build_rust, output_of, physical, rustc
from harness import (EMULATED, MACHINE, TARGETS, Target, build, built, children, functions,
                     is_stopped, need, record, stacks_of, wait_until)
from incidents import dump
from servers import loaded_redis, nginx

MOMENTS = int(os.environ.get("DIFFERENTIAL_MOMENTS", 10 if EMULATED else 40))
PYTHON_WORK = """
import json, re, zlib
print("ready", flush=True)
while True:
    text = json.dumps([{"key": str(i), "value": i ** 9} for i in range(300)])
    sorted(re.findall(r"\\d+", zlib.decompress(zlib.compress(text.encode())).decode()), key=int)
"""
HTTP_LOAD = """
import socket, sys
print("ready", flush=True)
while True:
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as connection:
        connection.sendall(b"GET / HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n" * 500
                           + b"GET / HTTP/1.0\\r\\n\\r\\n")
        while connection.recv(1 << 20):
            pass
"""


def packed_rust(source):
    """A program whose inlined calls are in a .dwp package beside it."""
    def make(directory):
        directory.mkdir()
        output_of(rustc(), "-O", "-g", "-Csplit-debuginfo=packed", TARGETS / source, "-o", "app",
                  cwd=directory)
    return built("packed", (rustc(), (TARGETS / source).read_bytes()), make) / "app"


@contextlib.contextmanager
def running(name):
    """The pid of the program, hard at work."""
    if name == "nginx":
        with nginx(1) as master, Target("/usr/bin/python3", "-c", HTTP_LOAD,
                                        re.search(r":(\d+)", master.url)[1]):
            yield wait_until(lambda: children(master.pid))[0]
        return
    with {"redis": loaded_redis,
          "python": lambda: Target("/usr/bin/python3", "-c", PYTHON_WORK),
          "c++": lambda: Target(build("ledger.cc", "-g", compiler="g++")),
          "rust": lambda: Target(build_rust("orchard.rs")),
          "split rust": lambda: Target(packed_rust("orchard.rs"))}[name]() as target:
        yield target.pid


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(pid))
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def past_the_call(pid, address):
    """aarch64's kernel takes a stopped thread back to its svc. We show where it was waiting."""
    if MACHINE != "aarch64":
        return address
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return address + 4 * (os.pread(memory.fileno(), 4, address) == b"\x01\x00\x00\xd4")


def eu_stack(pid):
    """For each thread, its return addresses in the process."""
    stacks = {}
    for line in output_of("eu-stack", "-q", "-n", 0, "-p", pid).splitlines():
        if line.startswith("TID"):
            addresses = stacks.setdefault(int(line[4:-1]), [])
        elif line.startswith("#"):
            address = int(line.split()[1], 16)
            addresses.append(address if addresses else past_the_call(pid, address))
    return stacks


def biases(pid):
    """For each file, what the loader added to its addresses."""
    found = {}
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, *_, path = line.split(maxsplit=5)
        if path not in found and (path == "[vdso]" or os.path.isfile(path)):
            is_fixed = path != "[vdso]" and Path(path).open("rb").read(17)[16:] == b"\x02"
            found[path] = 0 if is_fixed else int(span.split("-")[0], 16)
    return found


def calls_by_address(stack):
    """(module, address to look up, its frames) for each physical frame."""
    frames, is_return = [], False
    for frame in stack["frames"]:
        frames.append(frame)
        if not frame["inlined"]:
            yield frame["module"], int(frame["address"], 16) - is_return, frames
            frames, is_return = [], True


def is_landing_an_exception(stack):
    """libgcc overwrites its own return address then, so no tool finds the callers."""
    return not stack["complete"] and any(name in ("_Unwind_RaiseException", "_Unwind_Resume")
                                         for name in functions(stack)[:2])


def is_beyond_eu_stack(stack):
    """On aarch64 the PLT and the vDSO have no CFI, and eu-stack goes astray there."""
    frame = stack["frames"][0]
    return MACHINE == "aarch64" and stack["complete"] and (
        frame["module"] == "[vdso]" or str(frame["function"]).endswith("@plt"))


def symbol_addresses(module):
    """For each demangled name in the module's tables, the ranges that it covers."""
    ranges = collections.defaultdict(list)
    for table in ["--dynamic"], []:
        for line in output_of("nm", "--quiet", "-S", "--defined-only", *table, module).splitlines():
            if len(fields := line.split()) == 4:
                start = int(fields[0], 16)
                ranges[fields[3].split("@")[0]].append(range(start, start + int(fields[1], 16)))
    return ranges


def identifiers(name):
    """What all demanglers agree on: the words of a name, without hashes and clone suffixes."""
    name = re.sub(r"(::h[0-9a-f]{16})?( \(\..*\)|\.(cold|part|isra|constprop|llvm).*)?$", "", name)
    return set(re.findall(r"[A-Za-z_]\w+", re.sub(r"\$\w+?\$", " ", name)))


def is_same_function(ours, theirs, address, symbols):
    # Both names may be right: for aliases we choose the public one and LLVM any, or DWARF's.
    if any(address in span for span in symbols.get(ours, [])):
        return True
    # For an inlined call in glibc we give the name in the source, and LLVM its assembler label.
    if theirs.startswith("__GI_") and theirs.endswith(ours.lstrip("_")):
        return True
    # LLVM prints return types and spells some template arguments out, so it may say more.
    base = re.sub(r"[<(].*", "", ours) or ours
    return bool(identifiers(base)) and identifiers(base) <= identifiers(theirs) or (
        theirs.startswith("operator") and theirs in ours)


def name_differences(module, calls):
    answers = output_of("llvm-symbolizer", "--output-style=JSON", f"--obj={module}",
                        input="".join(f"{address:#x}\n" for address in calls))
    symbols = symbol_addresses(module)
    for (address, frames), answer in zip(calls.items(), answers.splitlines(), strict=True):
        theirs = json.loads(answer)["Symbol"]
        # Reports fold a glibc function that is inlined into itself under its internal name.
        if (len(frames), len(theirs)) == (1, 2) and re.fullmatch(
                rf"_\w*{re.escape(str(frames[0]['function']).lstrip('_'))}",
                theirs[0]["FunctionName"]):
            del theirs[0]
        where = f"{module}+{address:#x}"
        lines = [[(Path(file or "").name, line or 0) if line else None for file, line in side]
                 for side in ([(frame["file"], frame["line"]) for frame in frames],
                              [(frame["FileName"], frame["Line"]) for frame in theirs])]
        if lines[0] != lines[1]:
            yield where, *lines
        for frame, other in zip(frames, theirs):
            ours, name = frame["function"], other["FunctionName"]
            # LLVM names no PLT entries, and lets symbols without a size cover what follows them.
            if ours is None:
                if name and (other["Line"] or any(address in span for span in symbols[name])):
                    yield where, None, name
            elif not ours.endswith("@plt") and not is_same_function(ours, name, address, symbols):
                yield where, ours, name


def compare_with_eu_stack(name):
    """Returns the frames that were seen, by module and address."""
    need("eu-stack")
    chance = random.Random(name)
    calls = collections.defaultdict(dict)
    with running(name) as pid:
        moments = 0
        while moments < MOMENTS:
            time.sleep(chance.uniform(0.001, 0.01))
            with stopped(pid):
                report = dump(pid)
                if any(is_landing_an_exception(stack) or is_beyond_eu_stack(stack)
                       for stack in report["stacks"]):
                    continue
                moments += 1
                expected, bias = eu_stack(pid), biases(pid)
            assert {stack["tid"] for stack in report["stacks"]} == set(expected)
            for stack in report["stacks"]:
                assert stack["complete"], stack
                stack["frames"] = [frame for frame in stack["frames"] if frame["address"]]
                assert [bias[frame["module"]] + int(frame["address"], 16)
                        for frame in physical(stack)] == expected[stack["tid"]]
                for module, address, frames in calls_by_address(stack):
                    calls[module][address] = frames

    calls.pop("[vdso]", None)
    assert sum(map(len, calls.values())) >= 8, "it was always stopped in the same place"
    return calls


@pytest.mark.machine("aarch64")
def test_the_same_stacks_in_redis():
    """For a guest, where LLVM is too slow."""
    compare_with_eu_stack("redis")


@pytest.mark.machine("aarch64")
@pytest.mark.alone
def test_the_stacks_of_a_running_redis_are_whole():
    """For a guest, where thousands of samples take too long."""
    stacks = []

    def samples_in(name):
        return sum(stack["samples"] for stack in stacks if name in functions(stack))

    def has_enough():
        stacks.extend(stacks_of(record(pid, "-F", 500), "redis-server"))
        return samples_in("setCommand") and sum(stack["samples"] for stack in stacks) >= 300

    with running("redis") as pid:
        wait_until(has_enough, "300 samples, and one in setCommand")
    assert samples_in("_start") == samples_in("aeMain")
    cut = [stack for stack in stacks if not stack["complete"]]
    assert sum(stack["samples"] for stack in cut) <= samples_in("_start") / 200, cut


@pytest.mark.parametrize("name", ["redis", "nginx", "python", "c++", "rust", "split rust"])
def test_the_same_stacks_and_names(name):
    need("llvm-symbolizer")
    calls = compare_with_eu_stack(name)
    assert not [found for module in calls for found in name_differences(module, calls[module])]


@pytest.mark.alone
@pytest.mark.parametrize("name", ["redis", "nginx", "python", "c++", "rust"])
def test_stacks_of_running_programs_are_complete(name):
    """At least 99.9%. 3,000 samples show that if none is cut; otherwise it takes many more."""
    samples, cut = 0, []
    with running(name) as pid:
        while samples < (30_000 if cut else 3000):
            report = record(pid, "-F", 5000, duration="0.7s")
            samples += report["quality"]["samples"]
            cut += [stack for stack in report["stacks"] if not stack["complete"]]
    assert sum(stack["samples"] for stack in cut) <= samples / 1000, [
        (stack["incomplete_reason"], functions(stack)) for stack in cut]
