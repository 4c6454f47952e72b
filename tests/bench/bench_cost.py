"""What sampling costs the target and the machine, beside a bare stop, perf, eu-stack and gdb."""

import json
import statistics
import subprocess
import tempfile

from harness import TOOL, Target, build, status_of, tids_of, without_events
from measuring import call, verdict
from servers import loaded_redis, nginx

HZ = 99
SECONDS = 1
ROUNDS = 20
HIGH_HZ = 5000


def peak_mib(*arguments):
    """The largest resident size of the tool or its sampler, as GNU time reports it."""
    result = subprocess.run(["/usr/bin/time", "-f", "%M", TOOL, *map(str, arguments)],
                            capture_output=True, check=True)
    return int(result.stderr.split()[-1]) / 1024


def watch_tools():
    """The tools take turns. For each, what the target saw in each round."""
    with Target(build("stopwatch.c")) as target, tempfile.TemporaryDirectory() as directory:
        pid = target.pid
        tools = {
            "nothing": ["sleep", SECONDS],
            "attach-prof": [TOOL, "-p", pid, "-d", SECONDS],
            "interrupts": [*without_events(), "-p", pid, "-d", SECONDS],
            "bare stop": [build("bare_stop.c"), target.greeting, HZ, SECONDS],
            "perf": ["perf", "record", "-F", HZ, "--call-graph", "dwarf", "-N", "-p", pid,
                     "-o", f"{directory}/perf.data", "--", "sleep", SECONDS],
            "eu-stack": ["eu-stack", "-p", pid],
            "gdb": ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", "-p", pid],
        }
        rounds = {name: [] for name in tools}
        for _ in range(ROUNDS):
            for name, command in tools.items():
                target.ask()
                call(*command)
                rounds[name].append(target.ask())
    return rounds


def percent(seen, *kinds):
    return 100 * sum(sum(seen[kind]) for kind in kinds) / seen["elapsed_ns"]


def work_lost(rounds, undisturbed):
    """The time in stops, or the excess of all gaps over an undisturbed round's if that is more."""
    def all_gaps(seen):
        return percent(seen, "stops_ns", "other_gaps_ns")

    return max(statistics.median(percent(seen, "stops_ns") for seen in rounds),
               statistics.median(all_gaps(seen) - all_gaps(other)
                                 for seen, other in zip(rounds, undisturbed)))


def pauses():
    rounds = watch_tools()
    undisturbed = rounds.pop("nothing")
    loss = {name: work_lost(rounds[name], undisturbed)
            for name in ("attach-prof", "interrupts", "bare stop", "perf")}
    # perf interrupts without stopping, so its pauses cannot be told from the timer's one by one.
    del rounds["perf"]
    median = {name: statistics.median(gap for seen in found for gap in seen["stops_ns"]) / 1000
              for name, found in rounds.items()}
    for name, pause in {**median, "perf": loss["perf"] / 100 / HZ * 1e6}.items():
        work = f"{loss[name]:5.2f}% of work lost at {HZ} Hz" if name in loss else ""
        print(f"  {name:12} {'median' if name in median else 'mean':6} pause {pause:9,.0f} us",
              work)
    for name, limit in ("attach-prof", 2), ("interrupts", 1.25):
        print(f"{name}: work lost {loss[name]:.2f}%, at most 1%:", verdict(loss[name] <= 1))
        ratio = median[name] / median["bare stop"]
        print(f"{name}: pause {ratio:.2f} times a bare stop, at most {limit}:",
              verdict(ratio <= limit))
    ours = median["attach-prof"]
    print(f"pause: 1/{median['gdb'] / ours:,.0f} of gdb's, under 1/1,000:",
          verdict(ours * 1000 < median["gdb"]))


def without_stops():
    """At 99 Hz both lose less than the rounds differ by, so this takes a much higher rate."""
    with Target(build("stopwatch.c")) as target, tempfile.TemporaryDirectory() as directory:
        pid, ours, theirs = target.pid, f"{directory}/ours.json", f"{directory}/perf.data"
        tools = {
            "nothing": ["sleep", SECONDS],
            "--no-stop": [TOOL, "--no-stop", "-p", pid, "-F", HIGH_HZ, "-d", SECONDS, "-o", ours],
            "perf": ["perf", "record", "-e", "task-clock", "-F", HIGH_HZ, "--call-graph", "dwarf",
                     "-N", "-p", pid, "-o", theirs, "--", "sleep", SECONDS],
        }
        lost_ns, samples = {name: [] for name in tools}, {name: [] for name in tools}
        for _ in range(ROUNDS):
            for name, command in tools.items():
                target.ask()
                call(*command)
                seen = target.ask()
                lost_ns[name].append((sum(seen["stops_ns"] + seen["other_gaps_ns"]),
                                      seen["elapsed_ns"]))
            with open(ours) as report:
                samples["--no-stop"].append(sum(s["samples"] for s in json.load(report)["stacks"]))
            samples["perf"].append(subprocess.run(
                ["perf", "script", "-F", "tid", "-i", theirs], capture_output=True,
                check=True).stdout.count(b"\n"))
    usual = statistics.median(lost / elapsed for lost, elapsed in lost_ns.pop("nothing"))
    each = {name: statistics.median((lost - usual * elapsed) / count / 1000
                                    for (lost, elapsed), count in zip(rounds, samples[name]))
            for name, rounds in lost_ns.items()}
    print(f"work lost for each sample at {HIGH_HZ} Hz: {each['--no-stop']:.1f} us with --no-stop, "
          f"at most perf's {each['perf']:.1f}:", verdict(each["--no-stop"] <= each["perf"]))


def idle_switches(pid):
    statuses = (status_of(pid, tid) for tid in tids_of(pid))
    return sum(int(s["voluntary_ctxt_switches"]) for s in statuses if s["Name"] == "idle")


def idle_threads():
    seconds = {}
    for idle in (0, 1000):
        with Target(build("crowd.c"), idle, 1) as target:
            before = idle_switches(target.pid)
            seconds[idle] = statistics.median(call(TOOL, "-p", target.pid, "-d", 10)[0]
                                              for _ in range(3))
            woken = idle_switches(target.pid) - before
    ratio = seconds[1000] / seconds[0]
    print(f"stops of 1,000 sleeping threads: {woken}, at most one each:", verdict(woken <= 1000))
    print(f"CPU time in 10 s: {seconds[0]:.2f} s with 1 busy thread, {seconds[1000]:.2f} s with "
          f"1,000 idle ones too; {ratio:.1f} times, at most 4:", verdict(ratio <= 4))


def redis():
    with loaded_redis() as server:
        wall = statistics.median(call(TOOL, "-p", server.pid, "-d", 1)[1] for _ in range(5))
        short, long = (peak_mib("-p", server.pid, "-d", seconds) for seconds in (10, 100))
    print(f"-d 1s on Redis returns in {wall:.3f} s, at most 1.15:", verdict(wall <= 1.15))
    print(f"peak memory on Redis: {short:.1f} MiB in 10 s, at most 32:", verdict(short <= 32))
    print(f"peak memory on Redis: {long:.1f} MiB in 100 s, within 10% of that:",
          verdict(long <= 1.1 * short))


def workers():
    peak = {}
    for count in (1, 50):
        with nginx(count) as master:
            peak[count] = peak_mib("-s", "-p", master.pid, "-d", 2)
    print(f"peak memory: {peak[1]:.1f} MiB with 1 nginx worker, {peak[50]:.1f} MiB with 50; "
          "less than twice:", verdict(peak[50] < 2 * peak[1]))


def main():
    pauses()
    without_stops()
    idle_threads()
    redis()
    workers()


if __name__ == "__main__":
    main()
