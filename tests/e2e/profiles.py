"""Saved profiles made up from the layout in docs/formats.md, so that a test knows their content."""

import json
import random
import re
import struct
import subprocess

from harness import need, run

SECOND = 1_000_000_000
MS = 1_000_000
MIB = 1 << 20
HOSTILE = ["</script><script>alert(1)</script>", "]]><!--<script>", "a&b <i>\"'", "\x1b[2Jclear",
           "line\nbreak;semi", "\udcff\udcfe bytes", "\u009b31m \u202eflip", "%s%n", "#hash"]
PROCESS = ("host name pid ns_pid start_ticks execs observed_ns cpu_ns unseen_children_cpu_ns "
           "rss_start rss_end throttled_ns alloc_source alloc_unavailable alloc_site_samples "
           "locks_checked locks_unchecked managed_heap heap_start heap_end site_source "
           "live_samples probed_calls probe_cost_ns sites_unavailable first_seen_ns last_seen_ns "
           "is_chosen has_exited rss_peak exit_lag_ns command_line").split()
THREAD = ("process tid ns_tid name state cpu_ns unplaced_cpu_ns run_delay_ns minor_faults "
          "last_stack call object owner_tid kernel_function bytes freed_bytes count total_bytes "
          "soh_bytes uoh_bytes bucket_ns system_ns major_faults runtime_name holds_gil "
          "blocked_ns").split()


class Plain(int):
    """An index, address or flag: a number that is not zigzag-coded."""


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + varint(value >> 7)


def field(number, value):
    if value is None:
        return b""
    if isinstance(value, int):
        coded = value if isinstance(value, Plain) else value << 1 ^ value >> 63
        return varint(number << 3) + varint(coded)
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def packed(number, values):
    return field(number, b"".join(map(varint, values)))


class Profile:
    def __init__(self, start=1_700_000_000, seconds=10, version=1):
        self.version, self.header = version, message(start * SECOND, seconds * SECOND, 99)
        self.start, self.duration = start * SECOND, seconds * SECOND
        self.processes, self.threads, self.stacks, self.extra = [], [], [], b""
        self.frames, self.locations, self.known = [], [], {}
        self.modules = [message("/opt/app", "ab12")]
        self.is_timed = False

    def process(self, name="app", pid=100, host="web-1", **fields):
        self.processes.append(
            dict(name=name, pid=pid, host=host, observed_ns=self.duration, **fields))

    def thread(self, name, tid, timeline=None, **fields):
        """Add a thread to the latest process."""
        self.threads.append(dict(process=Plain(len(self.processes) - 1), name=name, tid=tid,
                                 state="sleeping", cpu_ns=0, timeline=timeline) | fields)

    def locate(self, frame):
        """A name, "outer>>inlined", "in_kernel_[k]", or an unnamed (address, function start)."""
        if frame not in self.known:
            self.known[frame] = len(self.locations)
            named = isinstance(frame, str)
            if named and frame.endswith("_[k]"):
                self.locations.append(
                    message(*map(Plain, [1, 1, 0, 8, 0, len(self.frames), 1]), "kernel"))
                self.frames.append(message(frame.removesuffix("_[k]")))
                self.modules[1:] = [message("[kernel]")]
                return self.known[frame]
            names = (frame.split(">>")[::-1] if named else [])
            address, start = (0x1000 + len(self.locations), 0) if named else frame
            self.locations.append(message(*map(
                Plain, [0, 1, 0, address, start, len(self.frames), len(names)])))
            self.frames += [message(name, "src/app.c", 10 + i, Plain(i + 1 < len(names)))
                            for i, name in enumerate(names)]
        return self.known[frame]

    def stack(self, frames, cpu=0, wall=None, alloc=None, cut=None, system=None, samples=None,
              live=None):
        """Add a stack, outermost first, to the latest thread. It has the samples of 99 Hz."""
        samples = max(cpu * 99 // SECOND, 1) if samples is None else samples
        self.threads[-1]["last_stack"] = Plain(len(self.stacks))
        self.threads[-1]["cpu_ns"] += cpu
        (bits,) = struct.unpack("Q", struct.pack("d", samples))
        self.stacks.append(
            message(Plain(len(self.threads) - 1), cut, Plain(bits), cpu, wall or cpu, alloc,
                    system, live) +
            packed(100, [self.locate(frame) for frame in frames][::-1]))

    def sample(self, start, length, cpu=0, wall=None, alloc=None, state=None, stack=-1, count=1):
        """Say when some of the weight of a stack, the latest by default, was taken."""
        self.header += b"" if self.is_timed else field(13, 10 * MS)
        self.is_timed = True
        self.extra += field(12, message(
            Plain(stack % len(self.stacks)), start, length,
            state or ("running" if cpu or alloc else "sleeping"), count, cpu,
            length if wall is None else wall, alloc))

    def play(self, steps):
        """Give the latest thread stacks and samples from (frames, milliseconds, state) in turn."""
        totals, now, samples = {}, 0, []
        for frames, milliseconds, state in steps:
            for length in [10] * (milliseconds // 10) if state == "running" else [milliseconds]:
                cpu = length * MS * (state == "running")
                sums = totals.setdefault(tuple(frames), [len(self.stacks) + len(totals), 0, 0, 0])
                sums[1:] = sums[1] + cpu, sums[2] + length * MS, sums[3] + 1
                samples.append((now, length * MS, cpu, state, sums[0]))
                now += length * MS
        for frames, (_, cpu, wall, count) in totals.items():
            self.stack(frames, cpu=cpu, wall=wall, samples=count)
        for start, length, cpu, state, stack in samples:
            self.sample(start, length, cpu=cpu, state=state, stack=stack)

    def trigger(self, condition, offset, pid, tid=None, amount=None):
        self.header += b"".join(field(number, value) for number, value in enumerate(
            [condition, self.start + offset, pid, tid, amount], 15))

    def save(self, path):
        threads = [message(*map(thread.get, THREAD)) + b"".join(
            packed(100 + i, [2 * amount] * 128)
            for i, amount in enumerate(thread["timeline"] or []))
            for thread in self.threads]
        tables = [[Plain(self.version)], [self.header],
                  [message(*map(process.get, PROCESS)) for process in self.processes], threads,
                  self.modules, self.frames, self.locations, self.stacks]
        recording = b"".join(field(number, entry) for number, table in enumerate(tables, 1)
                             for entry in table)
        path.write_bytes(field(6, "") + field(7001, recording + self.extra))
        return path


def shop(**options):
    """Three threads: one burns and churns memory, one leaks, one waits."""
    profile = Profile(**options)
    profile.process("shop", rss_start=100 * MIB, rss_end=240 * MIB, alloc_source="jemalloc")
    profile.thread("burner", 101, bytes=100 * MIB, freed_bytes=100 * MIB, total_bytes=100 * MIB,
                   bucket_ns=80_000_000, timeline=[60_000_000, MIB])
    profile.stack(["main", "serve", "parse>>scan"], cpu=6 * SECOND)
    profile.stack(["main", "serve", "render"], cpu=2 * SECOND, alloc=100 * MIB)
    profile.thread("leaker", 102, bytes=300 * MIB, freed_bytes=160 * MIB, total_bytes=900 * MIB)
    profile.stack(["main", "cache", "render"], cpu=2 * SECOND, alloc=300 * MIB)
    profile.thread("waiter", 103, bytes=0, freed_bytes=0, total_bytes=0)
    profile.stack(["main", "take", "___pthread_cond_wait", "__futex_wait"], wall=10 * SECOND)
    return profile


SERVE = (["main", "serve"], 10, "running")
REST = (["main", "rest", "nanosleep"], 40, "sleeping")


def spiky(**options):
    """A server at 20% that runs rehash from 6.00 to 6.15 s, beside a thread that only waits."""
    profile = Profile(**options)
    profile.process("shop", first_seen_ns=0, last_seen_ns=profile.duration)
    profile.thread("server", 101)
    profile.play([SERVE, REST] * 120 + [(["main", "rehash"], 150, "running")] + [REST, SERVE] * 77)
    profile.thread("waiter", 102)
    profile.play([(["main", "take", "___pthread_cond_wait"], 10_000, "sleeping")])
    return profile


def hostile():
    profile = Profile()
    for number, name in enumerate(HOSTILE):
        profile.process(name, number + 1, host=name, alloc_unavailable=name)
        profile.thread(name, number + 1, bucket_ns=80_000_000, timeline=[1000])
        profile.stack([name, name], cpu=SECOND)
        profile.sample(0, SECOND, cpu=SECOND)
        profile.extra += field(10, name)
    return profile


def folded_stacks(count):
    """That many distinct stacks, about 20 frames deep, as the text of a folded file."""
    generator = random.Random(count)
    return "".join(
        ";".join(f"module::step_{depth}_{generator.randrange(1 + depth // 2)}"
                 for depth in range(generator.randrange(12, 28))) +
        f";leaf_{number % (count // 10)};tip_{number % 10 + number // (count // 10) * 10}"
        f" {generator.randrange(1, 100)}\n" for number in range(count))


def report(*arguments, **options):
    return run("report", *arguments, **options).stdout


def report_json(*arguments, **options):
    return json.loads(report("-f", "json", *arguments, **options))


def counts(folded):
    return {stack: float(count) for stack, _, count in
            (line.rpartition(" ") for line in folded.splitlines())}


def go_totals(path, column, unit):
    """The cumulative value of each function, by go tool pprof."""
    need("go")
    table = subprocess.check_output(
        ["go", "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none", f"-unit={unit}",
         f"-sample_index={column}", path], text=True)
    rows = re.findall(r"^ *\S+ +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \([a-z-]*inline\))?$", table,
                      re.M)
    return {name: int(value) for value, name in rows if int(value)}
