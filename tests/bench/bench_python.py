"""How long a Python thread with 30 frames stands still for a sample, beside py-spy."""

import statistics

from harness import TOOL, Target, build, without_events
from measuring import call, unless_missing, verdict
from runtimes import installed, python_program

ROUNDS, SECONDS = 10, 1
GOAL = 1 / 5
# Each frame is of another function, which is the dearest case for attach-prof.
SCRIPT = """
import ctypes, sys
step_0 = ctypes.PyDLL(sys.argv[1]).watch_in_this_thread
for n in range(1, 30):
    exec(f"def step_{n}(): step_{n - 1}()")
step_29()
"""


def main():
    spy = installed("py-spy") / "bin" / "py-spy"
    with Target(python_program("system"), "-c", SCRIPT,
                build("stopwatch.c", "-shared", "-fPIC")) as target:
        ours = ["-p", target.pid, "-d", SECONDS, "-F", 100]
        theirs = [spy, "record", "-p", target.pid, "-d", SECONDS, "-f", "raw", "-o", "/dev/null"]
        commands = {"py-spy": theirs, "py-spy --native": [*theirs, "--native"],
                    "attach-prof with perf events": [TOOL, *ours],
                    "attach-prof by interrupts": [*without_events(), *ours]}
        stops_ns = {title: [] for title in commands}
        for _ in range(ROUNDS):
            for title, command in commands.items():
                target.ask()
                call(*command)
                stops_ns[title] += target.ask()["stops_ns"]
    for title, stops in stops_ns.items():
        ratio = statistics.median(stops) / statistics.median(stops_ns["py-spy"])
        print(f"{title:30} median pause {statistics.median(stops) / 1000:4.0f} us" + (
            "" if "py-spy" in title
            else f", {ratio:.2f} of py-spy's (goal {GOAL}: {verdict(ratio <= GOAL)})"))


if __name__ == "__main__":
    with unless_missing():
        main()
