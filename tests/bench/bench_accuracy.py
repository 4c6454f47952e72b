"""How well the shares agree with perf's on Redis, and with targets that time themselves."""

import bisect
import collections
import functools
import os
import re
import subprocess
import tempfile

from harness import TOOL, Recording, Target, build, record, shares, without_events
from measuring import verdict
from servers import loaded_redis

HZ = 999
SECONDS = 10
WORK_MS = 5000


@functools.cache
def function_starts(path):
    """Every function has an FDE, also those that have lost their names to `strip`."""
    text = subprocess.run(["readelf", "--debug-dump=frames,no-follow-links", path],
                          capture_output=True, text=True).stdout
    return sorted(int(start, 16) for start in re.findall(r"FDE .* pc=([0-9a-f]+)\.\.", text))


def function_at(path, address):
    return path.rpartition("/")[2], bisect.bisect_right(function_starts(path), address)


def perf_shares(pid):
    """Self time by function, with kernel time counted to the function that made the call."""
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", str(HZ), "-g",
                        "-o", "perf.data", "-p", str(pid), "--", "sleep", str(SECONDS)],
                       cwd=directory, check=True)
        text = subprocess.run(["perf", "script", "-F", "ip,dso", "--no-inline", "-i", "perf.data"],
                              cwd=directory, capture_output=True, text=True, check=True).stdout
    weights = collections.Counter()
    for sample in text.split("\n\n"):
        frames = [(path, int(address, 16))
                  for address, path in re.findall(r"([0-9a-f]+) \((.*)\)", sample)]
        user = [frame for frame in frames if frame[1] < 1 << 47]
        if user:
            weights[function_at(*user[0])] += 1
    return weights


def our_shares(pid, tool):
    weights = collections.Counter()
    for stack in record(pid, "-F", HZ, duration=SECONDS, tool=tool)["stacks"]:
        frame = stack["frames"][0]
        weights[function_at(frame["module"] or "", int(frame["address"], 16))] += stack["cpu_ns"]
    return weights


def overlap(first, second):
    totals = sum(first.values()), sum(second.values())
    return 100 * sum(min(first[key] / totals[0], second[key] / totals[1]) for key in first)


def redis():
    for load, pipeline, floor in (("pipelined", 16, 90), ("50 plain clients", 1, 85)):
        with loaded_redis(pipeline) as server:
            before = perf_shares(server.pid)
            ours = our_shares(server.pid, [TOOL])
            between = perf_shares(server.pid)
            interrupts = our_shares(server.pid, without_events())
            after = perf_shares(server.pid)
        # One run against one, as perf is compared with itself.
        found = (overlap(ours, before) + overlap(ours, between)) / 2
        itself = (overlap(before, between) + overlap(between, after)) / 2
        print(f"Redis, {load}: {found:.1f}% overlap with perf, within 2 points of its "
              f"{itself:.1f}% with itself:", verdict(found >= itself - 2))
        found = overlap(interrupts, between + after)
        print(f"  by interrupts: {found:.1f}%, at least {floor}%:", verdict(found >= floor))


def compare(title, limit, program, *arguments):
    """Shares of the CPU time in the functions that a target tallies, with and without events."""
    for tool in [TOOL], without_events():
        with Target(build(program), *arguments) as target, \
                Recording("-p", target.pid, "-F", HZ, tool=tool) as recording:
            tallies = target.ask(WORK_MS)
            found = shares(recording.stop()["stacks"])
        # The time in a burst's sleep is partly that of switching, which the two count apart.
        if tallies.pop("rest", None):
            found = {name: 100 * found[name] / sum(map(found.get, tallies)) for name in tallies}
        total = sum(tally["cpu_ns"] for tally in tallies.values())
        own = {name: 100 * tally["cpu_ns"] / total for name, tally in tallies.items()}
        error = max(abs(found[name] - own[name]) for name in own)
        figures = "/".join(f"{found[name]:.1f}" for name in own) + " for a true " + "/".join(
            f"{share:.1f}" for share in own.values())
        if tool == [TOOL]:
            print(f"{title}: {figures}, within {limit} points:", verdict(error <= limit))
        else:
            print(f"  by interrupts: {figures}")


def main():
    redis()
    for burst_us in 20, 200, 2000:
        compare(f"{burst_us} us bursts", 3, "bursts.c", burst_us, burst_us, 1)
    compare("2000 us bursts, 4 threads for each core", 3, "bursts.c", 2000, 2000,
            4 * len(os.sched_getaffinity(0)))
    for call in "poll", "select", "ready":
        compare(f"a loop that is half {call}", 3, "poller.c", call)
    compare("a lasting thread, and threads of 2 ms", 7, "mayflies.c")


if __name__ == "__main__":
    main()
