"""What --probe costs: for a malloc and its free, and for SQLite with and without a budget."""

import os
import statistics
import time

from harness import Recording, Target, build, need

ROUNDS = 15
SECONDS = 4
TURNS = 5
INSERTS = ("create table t(a, b); create index i on t(b); "
           "with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000) "
           "insert into t select i, hex(randomblob(20)) from n; drop table t; select 0;")


def cpu_seconds(pid):
    return time.clock_gettime((~pid << 3) | 2)


def bench_pair():
    with Target(build("probed.c")) as target:
        print(f"malloc and free, plain: {min(target.ask('pairs') for _ in range(ROUNDS))} ns")
        for mode in ("alloc", "leak"):
            with Recording("-p", target.pid, "-m", mode, "--probe", "-d", 60) as recording:
                costs = [target.ask("pairs") for _ in range(ROUNDS)]
                (process,) = recording.stop()["processes"]
            print(f"  -m {mode} --probe: {statistics.mean(costs):.0f} ns, "
                  f"reported as {process['probe_cost_ns'] / ROUNDS / 20000:.0f} ns")


def work(target, seconds):
    """The CPU time of each batch of inserts that it does in that time."""
    costs, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        before = cpu_seconds(target.pid)
        target.ask(INSERTS)
        costs.append(cpu_seconds(target.pid) - before)
    return costs


def probe_sqlite(percent):
    """The CPU time against that without probes, the seconds lost, those reported, and those run."""
    with Target("sqlite3", "-batch", ready=None) as target:
        target.ask(INSERTS)
        before = work(target, SECONDS / 4)
        with Recording("-p", target.pid, "-m", "leak", "--probe", "-d", SECONDS,
                       "--max-overhead", percent) as recording:
            costs = work(target, SECONDS)
            report = recording.wait()
        after = work(target, SECONDS / 4)
    (process,) = report["processes"]
    cpu, plain_cpu = sum(costs), len(costs) * statistics.median(before + after)
    return (cpu / plain_cpu, cpu - plain_cpu, process["probe_cost_ns"] / 1e9,
            report["duration_ns"] / 1e9)


def bench_sqlite(percent):
    need("sqlite3")
    turns = [probe_sqlite(percent) for _ in range(TURNS)]
    ratio, lost, reported, seconds = map(statistics.median, zip(*turns))
    print(f"SQLite, -d {SECONDS} --max-overhead {percent}: {ratio:.2f} times the CPU; "
          f"lost {100 * lost / SECONDS:.0f}% of the duration, "
          f"reported as {100 * reported / SECONDS:.0f}%; ended after {seconds:.1f} s")


if __name__ == "__main__":
    if os.geteuid() == 0:
        bench_pair()
        bench_sqlite(25)
        bench_sqlite(100)  # more than one thread can spend
    else:
        print("--probe needs root")
