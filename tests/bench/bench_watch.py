"""What `watch` costs while nothing happens, and whether its memory stays flat for ten minutes."""

import contextlib
import os
import subprocess
import sys
import time

from harness import TOOL, Target, build, children, status_of, without_events
from measuring import verdict

NEVER = [word for condition in ("deadlock", "exit", "cpu>500", "process-cpu>500", "alloc>1TiB",
                                "rss>1TiB", "growth>1TiB", "blocked>1h")
         for word in ("--when", condition)]
SECONDS = 20
MINUTES = int(os.environ.get("WATCH_MINUTES", 10))


@contextlib.contextmanager
def watching(pid, *options, tool=(TOOL,)):
    """The pids of the tool and its sampler."""
    command = [*tool, "watch", "-q", "-p", pid, "-o", os.devnull, *NEVER, *options]
    with subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL) as tool:
        try:
            time.sleep(3)
            yield [tool.pid, *children(tool.pid)]
            assert tool.poll() is None
        finally:
            tool.terminate()


def cpu_seconds(pids):
    """By the clocks that clock_getcpuclockid(3) gives."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def cost(what, goal, command, *options, **how):
    with Target(*command) as target, watching(target.pid, *options, **how) as pids:
        before = cpu_seconds(pids)
        time.sleep(SECONDS)
        percent = 100 * (cpu_seconds(pids) - before) / SECONDS
    print(f"beside {what}: {percent:.2f}% of a core, under {goal}:", verdict(percent < goal))


def memory():
    with Target(build("troubled.c")) as target, watching(target.pid, "-s") as pids:
        target.ask("churn")
        readings = []
        for _ in range(MINUTES):
            time.sleep(60)
            readings.append(sum(int(status_of(pid)["VmRSS"].split()[0]) for pid in pids) / 1024)
    growth = 100 * (max(readings) / readings[0] - 1)
    print("RSS under churn, each minute:", " ".join(f"{mib:.1f}" for mib in readings),
          f"MiB: {growth:+.1f}%, at most 10:", verdict(growth <= 10))


def main():
    crowd = build("crowd.c")
    cost("one busy thread", 3, (crowd, 0, 1))
    cost("one busy thread, with -s", 3, (crowd, 0, 1), "-s")
    cost("one busy thread, at 99 Hz", 3, (crowd, 0, 1), "-F", 99)
    cost("one busy thread, by interrupts", 3, (crowd, 0, 1), tool=without_events())
    cost("one busy thread of Python", 3, (sys.executable, "-uc", "print('ready')\nwhile 1: pass"))
    cost("8 idle threads", 0.5, (crowd, 8, 0))
    cost("8 idle threads, with -s", 0.5, (crowd, 8, 0), "-s")
    cost("1,000 idle threads", 0.5, (crowd, 1000, 0))
    if MINUTES:
        memory()


if __name__ == "__main__":
    main()
