"""How long a dump of 1,000 threads takes, beside eu-stack, and one of 10,000 goroutines."""

import statistics

from binaries import build_go
from harness import TOOL, Target, build
from incidents import settle
from measuring import call, unless_missing, verdict

THREADS = 1000
ROUNDS = 7
TARGET = 3
GOROUTINES = 10_000
GOROUTINE_SECONDS = 1


def dump_threads():
    with Target(build("crowd.c"), THREADS, 0) as target:
        rounds = [[call(*command, "-p", settle(target.pid))[1]
                   for command in ((TOOL, "dump"), ("eu-stack",))] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds))
    print(f"dump of {THREADS} threads: {ours * 1000:.0f} ms, eu-stack {theirs * 1000:.0f} ms: "
          f"{theirs / ours:.1f} times faster, at least {TARGET}:", verdict(theirs / ours >= TARGET))


def dump_goroutines():
    with Target(build_go("goroutines.go", "-ldflags=-s -w"), GOROUTINES) as target:
        seconds = statistics.median(call(TOOL, "dump", "-p", target.pid)[1] for _ in range(ROUNDS))
    print(f"dump of {GOROUTINES:,} goroutines: {seconds * 1000:.0f} ms, "
          f"under {GOROUTINE_SECONDS} s:", verdict(seconds < GOROUTINE_SECONDS))


def main():
    dump_threads()
    with unless_missing():
        dump_goroutines()


if __name__ == "__main__":
    main()
