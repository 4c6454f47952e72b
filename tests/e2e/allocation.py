"""What the tests of allocation counters share."""

import os
import subprocess

from harness import MACHINE, PRELOAD, SOURCE, Recording, build, need, record, thread_named

INCLUDE = f"-I{SOURCE}/src/preload/include"
# The two ways to reach a library's variable. The machines differ in which one is the default.
BY_CALL, BY_DESCRIPTOR = {"x86_64": ("-mtls-dialect=gnu", "-mtls-dialect=gnu2"),
                          "aarch64": ("-mtls-dialect=trad", "-mtls-dialect=desc")}[MACHINE]
IN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


def workers(backend, *flags, compiler="gcc"):
    """alloc_workers.c with a backend linked into it."""
    return build("alloc_workers.c", build(backend, "-c", *defines(flags), compiler=compiler),
                 *flags, compiler=compiler)


def defines(flags):
    return [flag for flag in flags if str(flag).startswith(("-D", "-f"))]


def library(backend, *flags, compiler="gcc"):
    return build(backend, "-shared", "-fPIC", *flags, compiler=compiler)


def loading_workers(compiler="gcc"):
    """alloc_workers.c, to be told "load PATH"."""
    return build("alloc_workers.c", "-DLOADS_BACKEND", "-ldl", compiler=compiler)


def preloading(*after, **variables):
    """An environment with libattach-prof.so preloaded."""
    return {**os.environ, "LD_PRELOAD": " ".join(map(str, (PRELOAD, *after))), **variables}


def source_of(report):
    (process,) = report["processes"]
    return process["alloc_source"]


def assert_totals(report, figures):
    assert len(figures) == 3
    for name, own in figures.items():
        assert own["total_bytes"] > 0
        assert thread_named(report, name)["alloc"]["total_bytes"] == own["total_bytes"], name


def assert_totals_by_stops(target, figures):
    """With musl, only a stop of each thread leads to its counters, and those take some ticks."""
    for duration in "0.5s", "2s", "8s":
        report = record(target.pid, duration=duration)
        if all(thread_named(report, name)["alloc"] for name in figures):
            break
    assert_totals(report, figures)


def assert_exact(target, source, *options, pid=None, amount=1000, fields=()):
    """Check to the byte what the workers allocate in a recording, and had allocated before it."""
    before = target.ask(amount)
    with Recording("-p", pid or target.pid, *options) as recording:
        after = target.ask(2 * amount)
        report = recording.stop()
    assert source_of(report) == source
    assert_totals(report, after)
    for name, own in after.items():
        alloc = thread_named(report, name)["alloc"]
        assert alloc["bytes"] == own["total_bytes"] - before[name]["total_bytes"], name
        for field in ("freed_bytes", "count"):
            expected = own[field] - before[name][field] if field in fields else None
            assert alloc[field] == expected, (name, field)
    return report, after


def peek(pid, address, size):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def poke(pid, address, data):
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), data, address)


def symbol_address(pid, library, name):
    """Where a library's exported symbol is in a process."""
    need("nm")
    with open(f"/proc/{pid}/maps") as maps:
        first = next(line.split() for line in maps if line.rstrip().endswith(library))
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", first[-1]], text=True)
    (value,) = [line.split()[0] for line in symbols.splitlines()
                if line.split()[-1].partition("@")[0] == name]
    return int(first[0].partition("-")[0], 16) + int(value, 16)
