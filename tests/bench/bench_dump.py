"""How long a dump of 1,000 threads takes, beside eu-stack."""

import statistics

from harness import TOOL, Target, build
from incidents import settle
from measuring import call, verdict

THREADS = 1000
ROUNDS = 7
TARGET = 3


def main():
    with Target(build("crowd.c"), THREADS, 0) as target:
        rounds = [[call(*command, "-p", settle(target.pid))[1]
                   for command in ((TOOL, "dump"), ("eu-stack",))] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds))
    print(f"dump of {THREADS} threads: {ours * 1000:.0f} ms, eu-stack {theirs * 1000:.0f} ms: "
          f"{theirs / ours:.1f} times faster, at least {TARGET}:", verdict(theirs / ours >= TARGET))


if __name__ == "__main__":
    main()
