"""What the tests of Python, Java, .NET and node ask of a report alike."""

import collections
import json
import os

import pytest

from harness import build, record, run, shares

MOST_RECORDINGS = 6


def frames_in(language, stack):
    """The frames of a JSON stack that are in the language, innermost first."""
    return [frame for frame in stack["frames"] if frame["language"] == language]


def names_in(language, stack):
    return [frame["function"] for frame in frames_in(language, stack)]


def busiest_stacks(report):
    """The stacks with CPU time of the thread that has the most."""
    tid = max(report["threads"], key=lambda thread: thread["cpu_ns"] or 0)["tid"]
    return [stack for stack in report["stacks"] if stack["tid"] == tid and stack["cpu_ns"]]


def coverage(language, stacks):
    """By CPU time, the percentages of the stacks that are whole and of the frames with a name."""
    def total(count):
        return sum(stack["cpu_ns"] * count(stack) for stack in stacks)

    return (100 * total(lambda stack: stack["complete"]) / total(lambda stack: 1),
            100 * total(lambda stack: sum(map(bool, names_in(language, stack))))
            / total(lambda stack: len(names_in(language, stack))))


def check_coverage(language, sample):
    """
    At least 99.5% of the stacks that sample() gives are whole, and 99% of their frames named.
    One short recording may miss that by chance, so further ones are added to it if it does.
    """
    stacks = []
    for _ in range(MOST_RECORDINGS):
        stacks += sample()
        whole, named = coverage(language, stacks)
        if whole >= 99.5 and named >= 99:
            return
    pytest.fail(f"{whole:.2f}% whole, {named:.2f}% named")


def check_split(language, pid, spent, *arguments, **options):
    """
    Likewise, and the busiest thread's shares are within 3 points of those by spent(), which gives
    each function's time so far. Returns the last report.
    """
    stacks, truth = [], collections.Counter()
    for _ in range(MOST_RECORDINGS):
        truth.subtract(spent())
        report = record(pid, "-F", 1000, *arguments, duration="2s", **options)
        truth.update(spent())
        # Python's frames are unknown in the kernel, where a busy host can put any share of time.
        stacks += [stack for stack in busiest_stacks(report)
                   if language != "python" or stack["system_ns"] != stack["cpu_ns"]]
        found, (whole, named) = shares(stacks), coverage(language, stacks)
        errors = {name: found[name] - 100 * time / truth.total() for name, time in truth.items()}
        if max(map(abs, errors.values())) <= 3 and whole >= 99.5 and named >= 99:
            return report
    pytest.fail(f"off by {errors}; {whole:.2f}% whole, {named:.2f}% named")


def dump(pid, *arguments, **options):
    """The JSON report of a dump, in which the runtime's locks may hide a deadlock."""
    result = run("dump", "-p", pid, "-f", "json", *arguments, status=None, **options)
    assert result.returncode in (0, 8), result.stderr
    return json.loads(result.stdout)


def stack_of(report, runtime_name):
    """The stack of the thread that its runtime calls so, in a dump."""
    (tid,) = [thread["tid"] for thread in report["threads"]
              if thread["runtime_name"] == runtime_name]
    (stack,) = [stack for stack in report["stacks"] if stack["tid"] == tid]
    return stack


def check_survives_damage(language, pid):
    """
    The tool ends well however the process's memory reads, and the damage does reach the reader.
    DAMAGE_ROUNDS asks for a longer run.
    """
    shim = build("damaged_reads.c", "-shared", "-fPIC")

    def names(seed, spared, spacing):
        environment = {**os.environ, "LD_PRELOAD": str(shim),
                       "DAMAGE": f"{seed} {spared} {spacing}",
                       "ASAN_OPTIONS": "verify_asan_link_order=0"}
        return {name for stack in dump(pid, env=environment)["stacks"]
                for name in names_in(language, stack)}

    sound = names(0, 10**9, 8)
    damaged = [names(seed, 40 * (seed % 3) ** 5, 256 << 2 * (seed % 4))
               for seed in range(1, int(os.environ.get("DAMAGE_ROUNDS", 12)) + 1)]
    assert sound and any(damaged) and any(found != sound for found in damaged)
