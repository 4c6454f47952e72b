"""`heap`, against what malloc says of itself and what the targets were told to keep."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import termios
from pathlib import Path
from xml.etree import ElementTree

import pytest

import glibcs
from allocation import preloading
from harness import (AS_NOBODY, TIMEOUT, TOOL, build, call_number, children, need, run, status_of,
                     tids_of, wait_until)
from servers import loaded_redis

KIB, MIB = 1 << 10, 1 << 20
PAGE = os.sysconf("SC_PAGESIZE")
NANOSLEEPS = [str(call_number(name)) for name in ("nanosleep", "clock_nanosleep")]
TOTALS = ["system_bytes", "in_use_bytes", "free_bytes", "mapped_bytes", "mapped_count"]


def chunk(size):
    """What a block takes in an arena."""
    return max(32, (size + 8 + 15) // 16 * 16)


def mapped(size):
    """What it takes in a mapping of its own."""
    return -(-(size + 24) // PAGE) * PAGE


def tell(target, *commands):
    """Give hoarder.c commands, and return the lines with which it answers."""
    lines = []
    for command in commands:
        target.send(command)
        lines += iter(target.readline, "done")
    return lines


@pytest.fixture
def hoarder(start, tmp_path):
    def start_hoarder(*commands, program=None, **options):
        target = start(program or build("hoarder.c", "-s"), cwd=tmp_path, **options)
        tell(target, *commands)
        return target

    return start_hoarder


def heaps(*arguments, **options):
    return json.loads(run("heap", "-f", "json", "-p", *arguments, **options).stdout)["heaps"]


def heap_of(target, **options):
    (heap,) = heaps(target.pid, **options)
    return heap


def by(key, rows):
    return {row[key]: row for row in rows}


class Growth:
    """`heap -d` in the background, from its first reading until it is ended."""

    def __init__(self, directory, *arguments):
        self.path = directory / "heap.json"
        self.process = subprocess.Popen(
            [str(word) for word in (TOOL, "heap", "-v", "-d", "10m", "-o", self.path, "-p",
                                    *arguments)],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")
        assert "read the heap once" in self.process.stderr.readline()

    def wait(self):
        self.text, errors = self.process.communicate(timeout=TIMEOUT)
        assert self.process.returncode == 0, errors
        self.report = json.loads(self.path.read_text())
        return self.report["heaps"][0]

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait()

    def await_poll(self):
        """Until it has been through a whole round of looking at its processes."""
        def sleeps():
            return int(status_of(self.process.pid)["voluntary_ctxt_switches"])

        def is_asleep():
            return Path(f"/proc/{self.process.pid}/syscall").read_text().split()[0] in NANOSLEEPS

        for _ in range(2):
            before = sleeps()
            wait_until(lambda: sleeps() > before and is_asleep(), "a poll")


@pytest.fixture
def growth(tmp_path, until_the_end):
    return lambda *arguments: until_the_end(Growth(tmp_path, *arguments))


def assert_one_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 32, text
    assert all(len(line) <= 100 for line in lines if line.startswith(" ")), text


def assert_equals_malloc(target, **options):
    """Compare with mallinfo2, malloc_stats and malloc_info, and return the heap."""
    tell(target, "figures")  # the first look-up of a symbol may allocate
    totals, *rest = tell(target, "figures")
    heap, text = heap_of(target, **options), "\n".join(rest)
    assert {key: heap[key] for key in TOTALS} == json.loads(totals)
    assert (heap["allocator"], heap["unwalked_share"], heap["warnings"]) == ("glibc", 0, [])

    stats = re.findall(r"Arena \d+:\nsystem bytes *= *(\d+)\nin use bytes *= *(\d+)", text)
    assert [(arena["system_bytes"], arena["in_use_bytes"]) for arena in heap["arenas"]] == \
        [(int(system), int(in_use)) for system, in_use in stats]
    info = ElementTree.fromstring(text[:text.index("</malloc>")] + "</malloc>")
    assert [arena["system_bytes"] for arena in heap["arenas"]] == \
        [int(system.get("size")) for system in info.findall("heap/system[@type='current']")]
    return heap


@pytest.mark.parametrize("version", [*glibcs.VERSIONS, "static", "static-pie"])
def test_a_resting_heap_is_what_malloc_says(hoarder, version):
    program = build("hoarder.c", "-s", f"-{version}", "-DSTATIC") if "static" in version \
        else glibcs.build_for(version, "hoarder.c", "-s")
    target = hoarder("keep 5000 700", "keep 1000000 5", "untouched 3000000 2", "aligned 500000 3",
                     "aligned 100 50", "keep 100000 800 large", "keep 7000 300 small",
                     "mix 3000 4000 large", "shuffle 120 20000 small", "mix 400 30000",
                     program=program)
    heap = assert_equals_malloc(target)

    sizes = by("size", heap["sizes"])
    assert [sizes[chunk(size)]["count"] for size in (5000, 7000, 100000)] == [700, 300, 800]
    # From 2.43 on, aarch64's arenas grow by huge pages, which leaves room for such a block.
    unmapped = sizes.get(chunk(1000000), {"count": 0})["count"]
    assert [sizes[mapped(size)]["count"] for size in (1000000, 3000000)] == [5 - unmapped, 2]
    assert all(row["bytes"] == row["size"] * row["count"] for row in heap["sizes"])
    assert heap["sizes"] == sorted(heap["sizes"], key=lambda row: -row["bytes"])
    # An arena's own header is in use too, but is no block.
    assert 0 <= heap["live_bytes"] - sum(row["bytes"] for row in heap["sizes"]) < 8 * KIB
    assert (heap["cached_bytes"] > 0) == (version != "2.17")

    users = {thread["name"]: arena for arena in heap["arenas"] for thread in arena["threads"]}
    assert users["hoarder"]["main"]
    assert users["large"]["in_use_bytes"] > 80_000_000 > users["small"]["system_bytes"]
    assert sorted(thread["tid"] for arena in heap["arenas"] for thread in arena["threads"]) == \
        tids_of(target.pid)


@pytest.mark.parametrize("version", ["2.17", "system", "newest"])
@pytest.mark.parametrize("commands, settings", [
    ([], {}),
    (["keep 900 500", "sbrk 100000", "mix 900 2000", "sbrk 12345", "mix 900 2000"], {}),
    (["keep 900 500", "wall 300000", "mix 9000 2000", "anonymous 100000", "mix 9000 900"], {}),
    (["fragment 50000 200", "fragment 50000 200 worker", "trim"], {}),
    ([f"mix 500 500 worker{i}" for i in range(6)], {"MALLOC_ARENA_MAX": "2"}),
    (["mix 9000 900"], {"MALLOC_TOP_PAD_": "4096", "MALLOC_MMAP_THRESHOLD_": "4096"}),
    (["mix 9000 3000", "mix 9000 3000 worker", "keep 5000000 3"],
     {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_max=8000"}),
], ids=["unused", "shared sbrk", "failed sbrk", "trimmed", "shared arenas", "tuned", "huge pages"])
def test_so_is_an_unusual_one(hoarder, version, commands, settings):
    assert_equals_malloc(hoarder(*commands, program=glibcs.build_for(version, "hoarder.c", "-s"),
                                 env={**os.environ, **settings}))


@pytest.mark.parametrize("version", glibcs.VERSIONS)
def test_so_is_one_whose_glibc_was_upgraded_since(start, nobody_tool, public_dir, version):
    """Without a privilege, the library is then known only from the process's memory."""
    flags = [] if version == "system" else glibcs.sysroot_flags("2.17")
    program = shutil.copy(build("hoarder.c", *flags, "-no-pie", "-ldl"), public_dir)
    directory = glibcs.libraries(version)
    for name in [glibcs.LOADER, "libc.so.6", "libpthread.so.0", "libdl.so.2"]:
        shutil.copy(directory / name, public_dir)
    target = start(*AS_NOBODY, public_dir / glibcs.LOADER, "--library-path", public_dir,
                   program)
    (public_dir / "libc.so.6").unlink()
    tell(target, "keep 1000000 3", "mix 100000 500", "mix 900 9000", "mix 900 900 worker")
    heap = assert_equals_malloc(target, tool=nobody_tool)
    assert heap["arenas"][1]["threads"][0]["name"] == "worker"


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ["-s"]), ("g++", ["-s", "-static"]), ("clang++", ["-s", "-no-pie"]),
    ("g++", ["-fno-rtti"])])
def test_objects_are_counted_by_type(start, growth, compiler, flags):
    target = start(build("menagerie.cc", *flags, compiler=compiler))
    types = by("name", heap_of(target)["types"])
    assert {name: row["count"] for name, row in types.items()} == {
        "zoo::Lion": 10000, "zoo::Otter": 3000, "zoo::Cage<zoo::Lion>": 200, "zoo::Whale": 3,
        "(anonymous namespace)::Stray": 70, "zoo::Ant[]": 40, "zoo::Keeper [make_shared]": 40}
    assert types["zoo::Lion"]["bytes"] == pytest.approx(10000 * chunk(104), rel=0.001)

    watch = growth(target.pid)
    tell(target, "")
    assert [(row["name"], row["growth_count"]) for row in watch.stop()["types"][:3]] == \
        [("zoo::Otter", 20000), ("zoo::Lion", 100), ("zoo::Whale", 0)]
    assert re.search(r"\+20,000 .* 23,000 +zoo::Otter\n", watch.text)


def test_what_grew_comes_first_and_leads_to_the_next_step(hoarder, growth):
    target = hoarder("keep 5000 9000", *(f"mix 900 2000 idler{i}" for i in range(12)),
                     "keep 1 1 leaker")
    watch = growth(target.pid)
    tell(target, "keep 1000 7000 leaker", "keep 200 10000 leaker", "keep 1000000")
    heap = watch.stop()

    grown = [(chunk(1000), 7000), (chunk(200), 10000), (mapped(1000000), 1)]
    assert [(row["size"], row["growth_count"]) for row in heap["sizes"][:3]] == grown
    assert heap["growth_bytes"] == sum(size * count for size, count in grown)
    assert heap["growth_bytes"] == sum(row["growth_bytes"] for row in heap["sizes"])
    assert (heap["growth"]["trend"], watch.report["ended_by"]) == ("growing", "signal")
    (arena,) = [arena for arena in heap["arenas"] if arena["growth_bytes"]]
    assert "leaker" in by("name", arena["threads"])

    assert_one_screen(watch.text)
    assert "Live blocks grew by 9.7 MiB" in watch.text
    assert re.search(r"THREADS\n.*leaker", watch.text)
    assert re.search(r"OVERHEAD\n +\+6.7 MiB +\+7,000 .* 1,008 B\n", watch.text)
    assert f"-p {target.pid} -d 30s -m leak --probe" in watch.text


def test_with_the_preload_library_the_next_step_takes_no_probes(hoarder, growth):
    target = hoarder("keep 100", env=preloading())
    watch = growth(target.pid)
    tell(target, "keep 1000 7000")
    watch.stop()
    assert watch.text.endswith(f": attach-prof -p {target.pid} -d 30s -m leak\n")


def test_the_help_has_only_the_formats_that_a_command_writes():
    for command, formats in [("heap", "text, json"), ("diff", "text, json, svg")]:
        assert re.search(rf"--format NAME +{formats}\n", run(command, "-h").stdout)


def test_fragmentation_is_not_called_a_leak(hoarder, growth):
    target = hoarder("keep 1")
    watch = growth(target.pid)
    tell(target, "fragment 50000 600")
    heap = watch.stop()
    assert heap["growth"]["trend"] == "fragmenting"
    assert heap["growth"]["free_bytes"] > 29_000_000 and heap["growth_bytes"] < 200_000
    assert "fragmentation" in watch.text and "--probe" not in watch.text
    assert "free space that malloc has not given back" in heap_of(target)["summary"]
    tell(target, "trim")
    assert "given back" not in heap_of(target)["summary"]


def test_growth_outside_the_heap_is_placed(hoarder, growth, tmp_path):
    target = hoarder("keep 100 1 diver", "keep 1000000")
    watch = growth(target.pid)
    tell(target, f"anonymous {9 * MIB}", f"file {7 * MIB}", f"stack {5 * MIB} 1 diver",
         f"shared {3 * MIB}", f"stack {MIB}")
    heap = watch.stop()

    assert (heap["growth"]["trend"], heap["growth_bytes"]) == ("steady", 0)
    assert {kind: round(size / MIB) for kind, size in heap["growth"]["rss_by_kind"].items()} == \
        {"heap": 0, "anonymous": 9, "files": 7, "stacks": 6, "shared": 3}
    assert sum(heap["rss_by_kind"].values()) == heap["rss_bytes"]
    regions = heap["regions"][:5]
    assert [round(region["growth_bytes"] / MIB) for region in regions] == [9, 7, 5, 3, 1]
    assert regions[1]["name"] == str(tmp_path / "hoard")
    assert regions[2]["name"] == f"stack of thread {tids_of(target.pid)[1]} (diver)"
    assert "Outside malloc's heap, RSS in anonymous mappings grew by 9.0 MiB" in watch.text
    assert "(diver)" in watch.text and "--probe" not in watch.text


def test_a_leak_is_measured_while_threads_churn(hoarder, growth):
    target = hoarder("keep 9000 2000", "keep 9000 2000 busy", "churn 512 1 busy",
                     "churn 4096 1 busier")
    for _ in range(10):
        heap = heap_of(target)
        missed = heap["unwalked_bytes"]
        assert heap["in_use_bytes"] + heap["free_bytes"] + missed == heap["system_bytes"]
        assert heap["unwalked_share"] < 0.02
        assert any("could not be walked" in text for text in heap["warnings"]) == bool(missed)
        assert abs(4000 - by("size", heap["sizes"])[chunk(9000)]["count"]) <= missed // 9000 + 4

    trends = [heaps(target.pid, "-d", "10ms")[0]["growth"]["trend"] for _ in range(8)]
    assert trends.count("growing") + trends.count("shrinking") <= 1

    watch = growth(target.pid)
    tell(target, "keep 9000 3000")
    heap = watch.stop()
    assert (heap["sizes"][0]["size"], heap["growth"]["trend"]) == (chunk(9000), "growing")
    assert heap["growth_bytes"] == pytest.approx(3000 * chunk(9000), rel=0.05)


@pytest.mark.parametrize("version", ["2.34", "system", "2.41"])
def test_long_lists_of_small_freed_blocks_take_few_reads(hoarder, tmp_path, version):
    need("strace")
    target = hoarder("shuffle 100 200000 worker", "shuffle 100 200000",
                     program=glibcs.build_for(version, "hoarder.c", "-s"))
    assert_equals_malloc(target)

    def heap_in_few_reads():
        # LeakSanitizer cannot work under a tracer.
        heap = heap_of(target, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"},
                       tool=["strace", "-o", tmp_path / "calls", "-e", "process_vm_readv", TOOL])
        assert len((tmp_path / "calls").read_text().splitlines()) < 2000
        return heap

    heap_in_few_reads()
    # These blocks still look freed.
    totals = json.loads(tell(target, "untouched 50 100", "figures")[0])
    heap = heap_in_few_reads()
    assert heap["free_bytes"] == pytest.approx(totals["free_bytes"], rel=0.001)
    assert "may be off" in heap["warnings"][0]
    tell(target, "untouched 50 9000")
    assert_equals_malloc(target)


def test_a_damaged_part_is_passed_and_owned_up_to(hoarder):
    heap = heap_of(hoarder("keep 3000 100", "overflow 1000 4000", "keep 5000 100"))
    assert heap["unwalked_bytes"] == pytest.approx(2_000_000, rel=0.01)
    assert heap["unwalked_share"] == pytest.approx(2_000_000 / heap["system_bytes"], rel=0.01)
    assert re.match(r"4\d\.\d% of the heap \(1.9 MiB\) could not be walked", heap["warnings"][0])
    sizes = by("size", heap["sizes"])
    assert sizes[chunk(5000)]["count"] == 100 and sizes[chunk(3000)]["count"] >= 99


def test_data_that_looks_like_a_mapped_block_is_none(hoarder):
    heap = assert_equals_malloc(hoarder("keep 1000000 2", "decoy 300000", "keep 1000000 2"))
    assert [(row["size"], row["count"]) for row in heap["sizes"] if row["size"] >= 4096] == \
        [(mapped(1000000), 4)]


def pages_of(pid):
    """The pagemap of anonymous memory. Unlike RSS, it shows a read of an untouched page."""
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        spans = [[int(part, 16) // PAGE for part in line.split()[0].split("-")]
                 for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                 if " rw-p 00000000 00:00 0 " in line]
        # The highest byte of an entry says whether it is present, and whether it is shared.
        return [os.pread(pagemap.fileno(), 8 * (end - first), 8 * first)[7::8]
                for first, end in spans]


def test_no_page_is_brought_in_or_unshared_and_no_thread_woken(hoarder):
    target = hoarder("untouched 100000 300", "untouched 9000000 3", "mix 500 9000",
                     "fragment 50000 100", "trim", "fork", "untouched 100000 300 worker")
    pids = [target.pid, target.child()]

    def traces():
        return [(pages_of(pid), status_of(pid)["RssAnon"],
                 [status_of(pid, tid)["voluntary_ctxt_switches"] for tid in tids_of(pid)])
                for pid in pids]

    wait_until(lambda: all(Path(f"/proc/{pid}/task/{tid}/syscall").read_text()[0].isdigit()
                           for pid in pids for tid in tids_of(pid)), "rest")
    before = traces()
    found = by("pid", heaps(target.pid, "-s", "-d", "10ms"))
    assert traces() == before
    assert [by("size", found[pid]["sizes"])[chunk(100000)]["count"] for pid in pids] == [300, 600]
    assert all(heap["growth"]["rss_by_kind"]["anonymous"] == 0 for heap in found.values())


def test_it_takes_no_privilege_and_refuses_like_the_others(start, hoarder, nobody_tool, public_dir):
    own = start(*AS_NOBODY, shutil.copy(build("hoarder.c", "-s"), public_dir))
    tell(own, "keep 5000 70 worker")
    heap = heap_of(own, tool=nobody_tool)
    assert by("size", heap["sizes"])[chunk(5000)]["count"] == 70
    assert [arena["threads"][0]["name"] for arena in heap["arenas"]] == ["hoarder", "worker"]

    foreign = hoarder()
    refusal = run("heap", "-p", foreign.pid, tool=nobody_tool, status=4)
    assert refusal.stderr == run("dump", "-p", foreign.pid, tool=nobody_tool, status=4).stderr
    both = run("heap", "-p", f"{foreign.pid},{own.pid}", tool=nobody_tool)
    assert "warning: " in both.stderr and f"(pid {own.pid})" in both.stdout


def test_statuses_and_outputs_are_those_of_other_commands(hoarder, tmp_path):
    target = hoarder("keep 100 1 worker")
    run("heap", "-p", 2**22 + 1, status=3)
    assert "text, json" in run("heap", "-p", target.pid, "-f", "svg", status=2).stderr
    run("heap", "-p", target.pid, "-o", tmp_path / "missing" / "heap.json", status=1)

    result = run("heap", "-p", f"{target.pid},{tids_of(target.pid)[1]}", "-o", tmp_path / "%p.json")
    assert "is a thread of process" in result.stderr
    assert f"attach-prof heap -p {target.pid} -d 30s" in result.stdout
    (heap,) = json.loads((tmp_path / f"{target.pid}.json").read_text())["heaps"]
    assert "growth_bytes" not in heap and "growth_bytes" not in heap["sizes"][0]

    timed = json.loads(run("heap", "-p", target.pid, "-d", "50ms", "-f", "json").stdout)
    assert timed["ended_by"] == "duration" and timed["duration_ns"] >= 50_000_000


def test_names_cannot_reach_the_terminal(hoarder):
    target = hoarder("keep 100 1 a\x1b[2Jb")
    text = run("heap", "-p", target.pid).stdout
    assert "a\\x1b[2Jb" in text and "\x1b" not in text


def test_children_are_ranked_by_growth(hoarder, growth):
    target = hoarder("keep 5000 4000", "fork")
    watch = growth(target.pid, "-s")
    tell(target, "keep 3000 2000", "fork")
    child = target.child()
    watch.await_poll()
    tell(target, "keep 3000 500")
    watch.stop()

    assert [(heap["pid"], heap["growth_bytes"]) for heap in watch.report["heaps"]] == \
        [(child, 2000 * chunk(3000)), (children(child)[0], 500 * chunk(3000)), (target.pid, 0)]
    assert "was born meanwhile" in watch.report["heaps"][1]["warnings"][0]
    assert_one_screen(watch.text)
    assert re.search(rf"HEAP\n +{child} +hoarder .* growing\n", watch.text)


def test_an_exit_ends_the_wait_and_leaves_the_totals(hoarder, growth):
    target = hoarder("keep 5000 100")
    watch = growth(target.pid)
    tell(target, "keep 1000000 20")
    watch.await_poll()
    target.process.kill()
    heap = watch.wait()
    assert (watch.report["ended_by"], heap["exited"]) == ("target_exit", True)
    assert heap["growth"]["total_bytes"] == 20 * mapped(1000000)
    assert heap["growth_bytes"] is heap["sizes"][0]["growth_bytes"] is None
    assert "the process exited after" in watch.text


def test_after_an_exec_the_new_program_is_shown(hoarder, growth):
    target = hoarder("keep 5000 100")
    watch = growth(target.pid)
    target.send("exec")
    target.expect("ready")
    watch.await_poll()
    tell(target, "keep 3000 900")
    heap = watch.stop()
    assert (heap["execs"], heap["growth_bytes"] // chunk(3000)) == (1, 900)
    assert chunk(5000) not in by("size", heap["sizes"])
    assert "called exec" in watch.text


def test_progress_is_shown_on_a_terminal_and_the_text_fits_it(hoarder):
    target = hoarder("keep 100 100 worker")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen(["setsid", "-c", TOOL, "heap", "-p", str(target.pid), "-d", "1m"],
                          stdin=theirs, stdout=theirs, stderr=theirs,
                          env={**os.environ, "NO_COLOR": "1"}) as tool, \
            open(ours, "r+b", buffering=0) as terminal:
        os.close(theirs)
        shown = b""
        while b"(Ctrl-C ends it)" not in shown:
            shown += terminal.read(4096)
        tell(target, "keep 1000 9000 worker")
        terminal.write(b"\x03")
        while b"--probe" not in shown:
            shown += terminal.read(4096)
        assert tool.wait(TIMEOUT) == 0
    assert max(map(len, shown.rpartition(b"\033[K")[2].splitlines())) <= 80


def assert_only_totals(heap, allocator):
    assert heap["allocator"] == allocator and len(heap["warnings"]) == 1
    for key in ["in_use_bytes", "free_bytes", "mapped_bytes", "sizes", "types", "arenas"]:
        assert heap[key] is None, key
    assert heap["rss_by_kind"]["heap"] is None and heap["rss_by_kind"]["anonymous"] > 0


@pytest.mark.parametrize("allocator, flags, compiler", [
    ("jemalloc", ["-ljemalloc"], "gcc"),
    ("tcmalloc", ["-l:libtcmalloc_minimal.so.4"], "gcc"),
    ("musl", [], "musl-gcc"),
    (None, ["-static", "-s"], "musl-gcc"),
])
def test_of_another_allocator_only_totals_are_given(hoarder, growth, allocator, flags, compiler):
    target = hoarder("keep 100", program=build("hoarder.c", *flags, compiler=compiler))
    watch = growth(target.pid)
    tell(target, "keep 4000 8000")
    heap = watch.stop()
    assert_only_totals(heap, allocator)
    assert heap["growth_bytes"] is None
    assert heap["growth"]["rss_by_kind"]["anonymous"] == pytest.approx(32 * MIB, rel=0.2)
    if allocator == "tcmalloc":
        assert heap["growth"]["total_bytes"] == pytest.approx(32 * MIB, rel=0.2)
    else:
        assert heap["system_bytes"] is None
    assert "known only for glibc" in watch.text
    assert ("-m leak --probe" in watch.text) == bool(allocator)


def test_redis_is_known_to_use_jemalloc():
    with loaded_redis() as server:
        assert_only_totals(heap_of(server), "jemalloc")


def test_a_managed_heap_is_said_to_be_unknown(start, growth):
    target = start(sys.executable, "-uc", """if True:
        print("ready"); input()
        small, large = [(i, i) for i in range(300_000)], [bytes(9000) for _ in range(900)]
        print("done"); input()""")
    watch = growth(target.pid)
    tell(target, "")
    heap = watch.stop()
    assert heap["runtimes"] == ["Python"] and "Python keeps small objects" in heap["warnings"][0]
    assert heap["sizes"][0]["growth_count"] == pytest.approx(900, abs=9)
    assert heap["growth"]["rss_by_kind"]["anonymous"] > 20 * MIB

    need("node")
    heap = heap_of(start("node", "-e", "console.log('ready'); process.stdin.resume()"))
    assert heap["warnings"][0].startswith("node keeps its objects in a heap of its own")


def test_top_sets_the_rows(hoarder):
    sizes = [4096 * pages for pages in range(1, 16)]
    pid = hoarder(*(f"keep {size} 20" for size in sizes)).pid
    for rows in (1, 12):
        text = run("heap", "-p", pid, "--top", rows).stdout
        assert re.findall(r" 20  ([\d,]+) B$", text, re.MULTILINE) == \
            [f"{chunk(size):,}" for size in sizes[::-1][:rows]]
        assert "all others" in text
