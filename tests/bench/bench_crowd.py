"""How long a recording and a dump of 200 busy threads take, against those of 200 idle ones."""

import json
import statistics
import tempfile

from harness import TOOL, Target, build, without_events
from measuring import call, verdict

THREADS = 200
ROUNDS = 5
GOAL = 2  # times as long as the recording of idle threads


def measure(tool, arguments, idle, busy):
    """The medians of the seconds taken, and of the number of threads that have no stack."""
    rounds = []
    with Target(build("crowd.c"), idle, busy) as target, tempfile.NamedTemporaryFile() as file:
        for _ in range(ROUNDS):
            _, seconds = call(*tool, *arguments, "-p", target.pid, "-f", "json", "-o", file.name)
            with open(file.name) as saved:
                stacks = json.load(saved)["stacks"]
            rounds.append((seconds, THREADS + 1 - len({stack["tid"] for stack in stacks})))
    return map(statistics.median, zip(*rounds))


def main():
    recording = ("-d", "1s")
    for method, tool in ("with perf events", (TOOL,)), ("by interrupts", without_events()):
        quiet, _ = measure(tool, recording, THREADS, 0)
        print(f"{method}: -d 1s on {THREADS} idle threads takes {quiet:.2f} s")
        for arguments in recording, ("dump",):
            seconds, missing = measure(tool, arguments, 0, THREADS)
            print(f"  {' '.join(arguments)} on busy ones: {seconds:.2f} s, {missing} without a "
                  f"stack; {seconds / quiet:.2f} times as long, at most {GOAL}:",
                  verdict(seconds / quiet <= GOAL))


if __name__ == "__main__":
    main()
