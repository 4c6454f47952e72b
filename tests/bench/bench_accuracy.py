"""How well the shares agree with perf's on Redis, and with the truth in bursts of work."""

import bisect
import collections
import functools
import re
import subprocess
import tempfile

from harness import Target, build, record, shares, stacks_of
from measuring import verdict
from servers import loaded_redis

HZ = 999
SECONDS = 10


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


def our_shares(pid):
    weights = collections.Counter()
    for stack in record(pid, "-F", HZ, duration=SECONDS)["stacks"]:
        frame = stack["frames"][0]
        weights[function_at(frame["module"] or "", int(frame["address"], 16))] += stack["cpu_ns"]
    return weights


def overlap(first, second):
    totals = sum(first.values()), sum(second.values())
    return 100 * sum(min(first[key] / totals[0], second[key] / totals[1]) for key in first)


def redis():
    for load, pipeline, target in (("pipelined", 16, 90), ("50 plain clients", 1, 85)):
        with loaded_redis(pipeline) as server:
            before, ours, after = (measure(server.pid)
                                   for measure in (perf_shares, our_shares, perf_shares))
        found = overlap(ours, before + after)
        print(f"Redis, {load}: {found:.1f}% overlap with perf (perf with itself "
              f"{overlap(before, after):.1f}%), at least {target}%:",
              verdict(found >= target))


def bursts():
    for burst_us in (20, 200, 2000):
        with Target(build("bursts.c"), burst_us, burst_us, 1) as target:
            found = shares(stacks_of(record(target.pid, "-F", HZ, duration=SECONDS), "bursts"))
        print(f"{burst_us} us bursts, truly 30/40/30: "
              + "/".join(f"{found[name]:.0f}" for name in ("first", "second", "third"))
              + f", and {found['rest']:.0f}% in going to sleep")


def main():
    redis()
    bursts()


if __name__ == "__main__":
    main()
