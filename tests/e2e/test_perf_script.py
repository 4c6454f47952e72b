"""The output of `perf script`: real ones against `perf report`, and made-up ones."""

import collections
import gzip
import json
import re
import shlex
import subprocess

import pytest

from harness import SOURCE, build, functions, need, need_events, run
from profiles import MS, SECOND, counts, report, report_json

SHOP = SOURCE / "tests/samples/shop.perf"
PARSE = "(anonymous namespace)::parse(char const*, void (*)(int))"
SHOP_STACKS = {
    f"shop (pid 4121);main;{PARSE};scan": 5000,
    "shop (pid 4121);main;read;xfs_read_[k];read_zero_[k]": 3000,
    "[process] (pid 4200);[truncated];[unknown];libuv.so.1;JS:*hot (a b) /x/y.js:1": 1500,
    "shop (pid 4121);[truncated];render": 500}
RECORDINGS = {"flat": ["-e", "cpu-clock"], "chains": ["-e", "cpu-clock", "-g"],
              "dwarf": ["-e", "cpu-clock", "--call-graph", "dwarf"],
              "two": ["-e", "page-faults/period=1/,cpu-clock", "-g", "--sample-cpu"]}


def perf(*arguments):
    return subprocess.run(["perf", *arguments], capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    need("perf")
    need_events()
    directory = tmp_path_factory.mktemp("perf")
    program = build("odd_names.cc", "-g", "-fno-omit-frame-pointer", compiler="g++")
    for name, options in RECORDINGS.items():
        perf("record", "--no-buildid", "--no-bpf-event", "-F", "499", *options, "-o",
             directory / name, program)
    return directory


def perfs_own(path, key):
    """The periods of each thread or function, by perf report."""
    table = perf("report", "-i", path, "--stdio", "--no-children", "--no-inline", "-g", "none",
                 "-t", "|", "-F", f"period,{key}")
    totals = collections.Counter()
    for period, name in re.findall(r"^ *(\d+) *\|(.*?) *$", table, re.M):
        totals[re.sub(r"^(\[.\] | *)", "", name)] += int(period)
    return totals


@pytest.mark.parametrize("recording, options", [
    ("flat", []), ("flat", ["-F", "+pid,+misc", "--ns"]), ("flat", ["-F", "-time"]), ("chains", []),
    ("chains", ["--header", "--show-task-events", "--show-mmap-events"]),
    ("chains", ["-F", "comm,tid,period,event,ip,sym"])])
def test_we_see_the_periods_that_perf_reports(data, recording, options):
    ours = report_json("-", input=perf("script", "-i", data / recording, *options))
    assert {f"{thread['tid']}:{thread['name']}": thread["cpu_ns"] for thread in ours["threads"]
            if thread["name"] != "odd_names"}.items() <= perfs_own(data / recording, "pid").items()
    assert {"pool 1 12", "a/b [3] 4.5: x"} <= {thread["name"] for thread in ours["threads"]}
    leaves = collections.Counter()
    for stack in ours["stacks"]:
        leaves[(functions(stack) or [None])[0]] += stack["cpu_ns"]
    theirs = perfs_own(data / recording, "sym")
    assert sum(leaves.values()) == sum(theirs.values())
    (name,) = [name for name in theirs if "Mill" in name]
    assert leaves[name] == theirs[name]
    assert {stack["wall_ns"] for stack in ours["stacks"]} == {None}
    verdicts = {stack["complete"] for stack in ours["stacks"]}
    assert verdicts == {False} if recording == "flat" else True not in verdicts


def test_inlined_calls_and_lines_from_dwarf(data):
    text = perf("script", "-i", data / "dwarf", "-F", "+srcline")
    source = (SOURCE / "tests/targets/odd_names.cc").read_text().splitlines()
    heaviest = max(report_json("-", input=text)["stacks"], key=lambda stack: stack["cpu_ns"])
    # Which of the first two perf names and marks as inlined depends on its addr2line.
    assert [source[frame["line"] - 1].strip() for frame in heaviest["frames"][1:3]] == [
        "grind(load.first);", "Mill()({ROUNDS, 0}, nullptr);"]
    assert functions(heaviest)[2] == "work"


def test_one_event_is_shown_and_the_other_named(data):
    text = perf("script", "-i", data / "two")
    assert re.search("CPU time: .*only the event cpu-clock.*another: page-faults",
                     report("-", input=text), re.S)
    assert "only the event cpu-clock" in run("report", "-", "-f", "folded", input=text).stderr
    faults = report_json("-", "--event", "page-faults", input=text)
    assert faults["quality"]["samples"] == text.count(" page-faults/period=1/:")
    assert {stack["cpu_ns"] for stack in faults["stacks"]} == {None}
    assert "it has cpu-clock" in run("report", "-", "--event", "x", input=text, status=6).stderr
    assert "--event applies" in run("report", "-", "--event", "x", input="a 1", status=2).stderr


def test_perfs_own_file_gets_a_command_that_works(data):
    command = run("report", data / "chains", status=1).stderr.partition("convert it with: ")[2]
    subprocess.run(command.replace("FILE", shlex.quote(str(data / "chains"))), shell=True, cwd=data,
                   check=True)
    assert report(data / "profile.perf").count("pool 1 12") == 1


@pytest.mark.parametrize("save", [
    str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode()),
    lambda text: text.expandtabs().encode(), lambda text: re.sub(" +\n", "\n", text).encode(),
    lambda text: ("Warning:\nProcessed 9 events and lost 1 chunks!\n\n" + text).encode()],
    ids=["plain", "windows", "utf-16", "gzip", "spaces", "trimmed", "warnings"])
def test_text_as_people_save_it(save):
    folded = report("-", "-f", "folded", input=save(SHOP.read_text()), encoding=None)
    assert counts(folded.decode()) == SHOP_STACKS


def test_threads_modules_and_times_are_kept():
    data = report_json(SHOP)
    assert [(thread["pid"], thread["tid"], thread["name"]) for thread in data["threads"]] == [
        (4121, 4125, "pool 1 12"), (4121, 4121, "shop"), (4200, 4201, "a/b [3] 4.5: x")]
    assert (data["start_time"], data["processes"][0]["host"]) == ("2026-03-01T04:12:09Z", "web-1")
    assert [(frame["module"], frame["file"], frame["line"], frame["inlined"])
            for frame in data["stacks"][1]["frames"]] == [
        ("/opt/my shop (v2)/shop", *place)
        for place in [("json.c", 12, True), ("json.c", 210, False), (None, None, False)]]
    assert [stack["complete"] for stack in data["stacks"]] == [None, None, False, False]
    assert "perf lost 9 samples" in data["warnings"]

    def weights(*options):
        return sorted(counts(report(SHOP, "-f", "folded", *options)).values())

    assert weights("--thread", "pool*") == [3000] and weights("--thread", "4121") == [500, 5000]
    assert weights("--from", "0.9s", "--to", "1.6s") == [1500, 5000]
    assert weights("--from", "2026-03-01T04:12:10.2Z") == [500, 1500]
    events = json.loads(report(SHOP, "-f", "trace"))["traceEvents"]
    assert [event["ts"] for event in events if event["name"] == "scan"][0] == 1e6


def test_cycles_never_pass_for_time_or_for_another_event(tmp_path):
    text = report(SHOP, "-o", "cycles.pb.gz", "-o", "cycles.svg", cwd=tmp_path)
    assert "10,000 cycles:P" in text and "only 4 samples" in text
    assert not re.search("CPU|idle|complete", text)
    assert "scan (5,000 cycles:P, 50.00%)" in (tmp_path / "cycles.svg").read_text()
    assert report(tmp_path / "cycles.pb.gz") == text
    report(SHOP, "--event", "page-faults", "-o", "faults.pb.gz", cwd=tmp_path)
    both = ["cycles.pb.gz", "faults.pb.gz"]
    assert "different units" in run("report", *both, cwd=tmp_path, status=1).stderr
    assert "compared with shares of page-faults" in run("diff", *both, cwd=tmp_path).stdout
    for condition in ("cpu>1", "deadlock", "exit", "blocked>1s", "rss>1K"):
        run("report", SHOP, "--fail-on", condition, status=8)


def test_times_since_boot_count_from_the_start():
    text = "".join(f"app     7   {50 + i / 100:.6f}:   10000000 cpu-clock: \n"
                   f"\t            1000 {'early' if i <= 100 else 'late'} (/opt/app)\n\n"
                   for i in range(1, 151))
    data = report_json("-", input=text)
    assert (data["start_time"], data["duration_ns"], data["frequency_hz"]) == (None, 1500 * MS, 100)
    assert data["threads"][0]["cpu_ns"] == 1.5 * SECOND and data["processes"] == []
    assert counts(report("-", "-f", "folded", "--from", "0.8s", input=text)) == {
        "early": 200_000, "late": 500_000}
    assert re.search(r"\+100.0 .* late", run("diff", "-", "--from", "1s", input=text).stdout)
    assert "time of day" in run("report", "-", "--from", "04:12", input=text, status=1).stderr
    assert "leave out -m" in run("report", "-", "-m", "wall", "-f", "svg", input=text,
                                 status=6).stderr


@pytest.mark.parametrize("text, stacks", [
    ("node-v011 31912 cpu-clock: \n\t     c6d78125f71 Stub:Entry (/tmp/perf-31912.map)\n"
     "\t          ae5f31 node::Start(int, char**) (/tmp/node)\n\n" * 2,
     {"node::Start(int, char**);Stub:Entry": 2}),
    ("swapper     0 [000] 1.000001: cycles: \n\tffffffff8103ce3b halt ([kernel.kallsyms])\n\n"
     ":-1    -1 [001] 1.000002: cycles: \n\t          400100 [unknown] ()\n\n",
     {"halt_[k]": 1, "[unknown]": 1}),
    ("              dd   991 [001]     9.000001: raw_syscalls:sys_exit: NR 0 = 1\n" * 3,
     {"[truncated];[no stack]": 3}),
    ("              dd   991 [001]     9.000001: syscalls:write: buf: a\n\tb\n\nc 1\n" * 2,
     {"[truncated];[no stack]": 2}),
    ("dd   991     9.000001:          2 cycles: \n\n", {"[truncated];[no stack]": 2}),
    ("\n\t            1000 inner\n\t            2000 outer\n\n\n\t            2000 outer\n\n",
     {"outer;inner": 1, "outer": 1}),
    ("app   991     9.000001:          2 cycles: \n" +
     "\t            1000 f (/opt/app)\n" * 127 + "\n",
     {"[truncated]" + ";f" * 127: 2})],
    ids=["no times", "no periods", "tracepoint", "lines in arguments", "empty chain",
         "bare chains", "perf's limit"])
def test_other_layouts(text, stacks):
    assert counts(report("-", "-f", "folded", input=text)) == stacks


def test_a_file_that_is_cut_off_says_so():
    text = SHOP.read_text()
    data = report_json("-", input=text[:text.index("libc.so")])
    (stack,) = data["stacks"]
    assert functions(stack) == ["read_zero", "xfs_read"] and stack["complete"] is False
    assert "file_cut_short" in [finding["kind"] for finding in data["findings"]]


@pytest.mark.parametrize("old, new, words", [
    ("\t            1300 render", "\tno render", "line 31: \"no render"),
    ("shop  4121/4121  [000]   101.000000:", "garbage", "line 16: \"garbage"),
    ("       5000 cycles", " cycles", "line 16: only some samples")])
def test_a_damaged_line_is_named(old, new, words):
    assert words in run("report", "-", input=SHOP.read_text().replace(old, new), status=1).stderr


def test_events_that_are_not_told_apart_are_refused():
    text = "# event : name = a\n# event : name = b\napp   991     9.000001: \n\t     1000 f\n\n"
    assert "several events" in run("report", "-", input=text, status=1).stderr
