"""What `watch` costs while nothing happens, and whether its memory stays flat for ten minutes."""

import contextlib
import os
import subprocess
import time

from harness import TOOL, Target, build, children, status_of
from measuring import verdict

NEVER = [word for condition in ("deadlock", "exit", "cpu>500", "process-cpu>500", "alloc>1TiB",
                                "rss>1TiB", "growth>1TiB", "blocked>1h")
         for word in ("--when", condition)]
SECONDS = 20
MINUTES = int(os.environ.get("WATCH_MINUTES", 10))


@contextlib.contextmanager
def watching(pid, *options):
    """The pids of the tool and its sampler."""
    with subprocess.Popen([TOOL, "watch", "-q", "-p", str(pid), "-o", os.devnull, *NEVER, *options],
                          stderr=subprocess.DEVNULL) as tool:
        try:
            time.sleep(3)
            yield [tool.pid, *children(tool.pid)]
            assert tool.poll() is None
        finally:
            tool.terminate()


def cpu_seconds(pids):
    """By the clocks that clock_getcpuclockid(3) gives."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def cost(what, goal, idle, busy, *options):
    with Target(build("crowd.c"), idle, busy) as target, watching(target.pid, *options) as pids:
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
    cost("one busy thread", 3, 0, 1)
    cost("one busy thread, with -s", 3, 0, 1, "-s")
    cost("8 idle threads", 0.5, 8, 0)
    cost("8 idle threads, with -s", 0.5, 8, 0, "-s")
    cost("1,000 idle threads", 0.5, 1000, 0)
    if MINUTES:
        memory()


if __name__ == "__main__":
    main()
