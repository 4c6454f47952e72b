"""What sampling costs the target and the machine, beside a bare stop, perf, eu-stack and gdb."""

import statistics
import subprocess
import tempfile

from harness import TOOL, Target, build, status_of, tids_of
from measuring import call, verdict
from servers import loaded_redis, nginx

HZ = 99
SECONDS = 3
ROUNDS = 6


def peak_mib(*arguments):
    """The largest resident size of the tool or its sampler, as GNU time reports it."""
    result = subprocess.run(["/usr/bin/time", "-f", "%M", TOOL, *map(str, arguments)],
                            capture_output=True, check=True)
    return int(result.stderr.split()[-1]) / 1024


def pauses():
    """The tools take turns. A tool's N stops are the N longest gaps in the target's clock."""
    with Target(build("stopwatch.c")) as target, tempfile.TemporaryDirectory() as directory:
        pid, stops = target.pid, HZ * SECONDS
        tools = {
            "nothing": (0, ["sleep", SECONDS]),
            "attach-prof": (stops, [TOOL, "-p", pid, "-d", SECONDS]),
            "bare stop": (stops, [build("bare_stop.c"), target.greeting, HZ, SECONDS]),
            "perf": (stops, ["perf", "record", "-F", HZ, "--call-graph", "dwarf", "-N", "-p", pid,
                             "-o", f"{directory}/perf.data", "--", "sleep", SECONDS]),
            "eu-stack": (1, ["eu-stack", "-p", pid]),
            "gdb": (1, ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", "-p", pid]),
        }
        rounds = {name: [] for name in tools}
        for _ in range(ROUNDS):
            for name, (count, command) in tools.items():
                target.ask()
                call(*command)
                seen = target.ask()
                rounds[name].append((100 * sum(seen["gaps_ns"]) / seen["elapsed_ns"],
                                     sorted(seen["gaps_ns"], reverse=True)[:count]))

    # Whatever else the machine does only adds gaps, so each tool is judged by its quietest round.
    lost, gaps = ({name: min(found)[field] for name, found in rounds.items()} for field in (0, 1))
    median = {name: statistics.median(found) / 1000 for name, found in gaps.items() if found}
    # The idle baseline has gaps of its own, so the loss is never taken as less than the stops.
    loss = {name: max(lost[name] - lost["nothing"], 100 * sum(gaps[name]) / SECONDS / 1e9)
            for name in tools}
    for name in median:
        work = f"{loss[name]:5.2f}% of work lost at {HZ} Hz" if tools[name][0] > 1 else ""
        print(f"  {name:12} median pause {median[name]:9,.0f} us  {work}")
    ours = median["attach-prof"]
    print(f"work lost: {loss['attach-prof']:.2f}%, at most 1.5%:",
          verdict(loss["attach-prof"] <= 1.5))
    print(f"pause: {ours / median['bare stop']:.2f} times a bare stop, at most 1.25:",
          verdict(ours <= 1.25 * median["bare stop"]))
    print(f"pause: 1/{median['gdb'] / ours:,.0f} of gdb's, under 1/1,000:",
          verdict(ours * 1000 < median["gdb"]))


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
    idle_threads()
    redis()
    workers()


if __name__ == "__main__":
    main()
