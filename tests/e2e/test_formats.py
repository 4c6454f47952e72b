"""Each format, judged by its own reader; and report and diff."""

import collections
import gzip
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import SOURCE, TARGETS, Target, build, functions, need, run, shares
from profiles import (HOSTILE, SECOND, Profile, counts, field, go_totals, hostile, message,
                      report, report_json, shop)

EXTENSIONS = ["txt", "json", "folded", "svg", "html", "speedscope.json", "pb.gz"]
WITH_TIMES = [*EXTENSIONS, "trace.json"]
SCHEMA = Path.home() / ".cache/attach-prof/speedscope/file-format-schema.json"
FOLDED = "main;caf\u00e9 \U0001f600 3\nmain;operator new(unsigned long) 1.5\nmain;step 2 4\n"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A directory with one real recording in every format."""
    directory = tmp_path_factory.mktemp("recorded")
    with Target(build("split.c", "-g"), 2, 0) as target:
        run("-p", target.pid, "-d", "1s", *(f"-olive.{name}" for name in WITH_TIMES), cwd=directory)
    return directory


def our_totals(path, weight):
    totals = collections.Counter()
    for stack in report_json(path)["stacks"]:
        for name in {frame["function"] for frame in stack["frames"]} - {None}:
            totals[name] += stack[weight]
    return +totals


def test_a_saved_file_gives_what_the_recording_gave(recorded):
    report("live.pb.gz", *(f"-oagain.{name}" for name in WITH_TIMES), cwd=recorded)
    for name in WITH_TIMES:
        assert (recorded / f"again.{name}").read_bytes() == (recorded / f"live.{name}").read_bytes()


@pytest.mark.parametrize("column", ["cpu", "wall"])
def test_go_sees_our_totals(recorded, column):
    ours = our_totals(recorded / "live.pb.gz", f"{column}_ns")
    assert ours["sixty"]
    assert ours.items() <= go_totals(recorded / "live.pb.gz", column, "ns").items()


def first_mapping(path):
    need("go")
    raw = subprocess.check_output(["go", "tool", "pprof", "-raw", "-symbolize=none", path],
                                  text=True)
    return raw.partition("\nMappings\n")[2].split()[2]


def test_the_program_is_the_first_mapping(recorded, tmp_path):
    assert first_mapping(recorded / "live.pb.gz") == str(build("split.c", "-g"))
    # A library, JIT code and a helper come first, and the kernel has cut the program's name.
    profile = Profile()
    profile.modules = [message(path) for path in [
        "/lib/libc.so.6", "/tmp/perf-100.map", "/opt/helper", "/opt/a-rather-long-named-server"]]
    profile.process("a-rather-long-n")
    profile.thread("worker", 101)
    profile.stack(["start_thread", "work"], cpu=SECOND)
    report(profile.save(tmp_path / "p"), "-o", tmp_path / "p.pb.gz")
    assert first_mapping(tmp_path / "p.pb.gz") == "/opt/a-rather-long-named-server"
    del profile.modules[1:]
    report(profile.save(tmp_path / "p"), "-o", tmp_path / "p.pb.gz")
    assert first_mapping(tmp_path / "p.pb.gz") == "a-rather-long-n"


def test_a_program_that_has_renamed_itself_is_still_first(tmp_path):
    with Target(build("titled.c"), "a new title", "renamed") as target:
        run("dump", "-p", target.pid, "-o", tmp_path / "p.pb.gz")
    assert first_mapping(tmp_path / "p.pb.gz") == str(build("titled.c"))


def test_we_see_gos_totals_and_keep_its_units_apart(tmp_path):
    need("go")
    subprocess.run(["go", "run", TARGETS / "self_profiler.go"], cwd=tmp_path, check=True)
    cpu, heap, goroutine = (tmp_path / f"{name}.pb.gz" for name in ("cpu", "heap", "goroutine"))
    assert our_totals(cpu, "cpu_ns") == go_totals(cpu, "cpu", "ns")
    assert our_totals(heap, "alloc_bytes") == go_totals(heap, "alloc_space", "B")
    assert our_totals(heap, "live_bytes") == go_totals(heap, "inuse_space", "B")
    assert "main.work" in report(cpu) and "main.work" in report(heap)
    assert "goroutine/count" in report(goroutine)
    for other in (heap, goroutine):
        assert "different units" in run("report", cpu, other, status=1).stderr


def test_the_kept_sample_of_version_1_still_reads():
    data = report_json(SOURCE / "tests/samples/redis-v1.pb.gz")
    stack = data["stacks"][0]
    assert {data["threads"][0]["system_ns"], data["quality"]["disturbed_calls"],
            stack["system_ns"], stack["frames"][0]["language"]} == {None}
    (process,) = data["processes"]
    assert (process["host"], process["name"]) == ("cache-1", "redis-server")
    assert process["alloc_source"] == "jemalloc" and data["threads"][0]["alloc"]["bytes"] > 0
    assert shares(data["stacks"])["aeMain"] > 95
    assert counts(report(SOURCE / "tests/samples/redis-v1.pb.gz", "-f", "folded")) == counts(
        (SOURCE / "tests/samples/redis-v1.folded").read_text())


def test_unknown_fields_are_skipped_and_newer_versions_refused(tmp_path):
    extended = shop()
    extended.extra = field(77, "from the future")
    assert report(extended.save(tmp_path / "a")) == report(shop().save(tmp_path / "b"))
    assert "version is 2" in run("report", shop(version=2).save(tmp_path / "c"), status=1).stderr


def test_speedscope_has_each_threads_stacks(tmp_path):
    data = json.loads(report(shop().save(tmp_path / "p"), "-f", "speedscope"))
    burner, leaker = data["profiles"]
    assert (burner["name"], leaker["name"]) == ("burner (tid 101)", "leaker (tid 102)")
    assert (burner["unit"], burner["weights"]) == ("nanoseconds", [6 * SECOND, 2 * SECOND])
    assert [data["shared"]["frames"][i]["name"] for i in burner["samples"][0]] == [
        "main", "serve", "parse", "scan"]


def test_speedscope_is_valid_by_its_schema(recorded):
    if not SCHEMA.exists():
        pytest.skip("speedscope's schema is missing: run .ci/install-speedscope")
    jsonschema = pytest.importorskip("jsonschema")
    for text in ((recorded / "live.speedscope.json").read_text(),
                 report("-", "-f", "speedscope", input=FOLDED)):
        jsonschema.validate(json.loads(text), json.loads(SCHEMA.read_text()))


def test_folded_options(tmp_path):
    path = shop().save(tmp_path / "p")

    def folded(*options):
        return counts(report(path, "-f", "folded", *options))

    assert folded() == {"main;serve;parse;scan": 6e6, "main;serve;render": 2e6,
                        "main;cache;render": 2e6}
    assert folded("--no-inline")["main;serve;parse"] == 6e6
    assert folded("-t", "-m", "alloc")["leaker (tid 102);main;cache;render"] == 300 << 20
    assert list(folded("-m", "wall", "--thread", "w*").values()) == [10e6]
    assert any(stack.endswith("parse (app.c:11);scan (app.c:10)") for stack in folded("--lines"))


def test_unnamed_and_cut_stacks_show_as_such(tmp_path):
    profile = Profile()
    profile.process()
    profile.thread("main", 100)
    profile.stack(["main", (0x510, 0x500)], cpu=1000)
    profile.stack(["main", (0x520, 0x500)], cpu=2000)
    profile.stack([(0x777, 0), "deep"], cpu=4000, cut="no CFI")
    assert counts(report(profile.save(tmp_path / "p"), "-f", "folded")) == {
        "main;app+0x500": 3, "[truncated];app+0x777;deep": 4}
    assert "33% of stacks truncated (no CFI)" in report(tmp_path / "p")


@pytest.mark.parametrize("content", [
    FOLDED.encode(), FOLDED.replace("\n", "\r\n").encode("utf-8-sig"), FOLDED.encode("utf-16"),
    ("\ufeff" + FOLDED).encode("utf-16-be"), FOLDED.replace("\n", "\r").encode(),
    f"# note\n\n{FOLDED}".rstrip().replace(" 3", "\t 3 ").encode(),
    (FOLDED.replace(" 4", " 1") + "main;step 2 3e0\n").encode(), gzip.compress(FOLDED.encode())],
    ids=["plain", "windows", "utf-16", "utf-16-be", "cr", "untidy", "repeated", "gzip"])
def test_folded_files_as_people_save_them(content):
    assert report("-f", "folded", input=content, encoding=None).decode() == FOLDED


@pytest.mark.parametrize("stacks", [
    [["main", "step 1"], ["main", "step 2"]], [["step 1"]], [["main", " 7"]],
    [["a 1e3"], ["b 0.5"]], [[" "]], [[" lead", "trail "]], [["\ufeff"]], [["#1"]],
    [["heap profile: 1: 2 [3: 4] @ heap/2"]],
    [["app 12 1.000000: cycles: 4005d0 main (/opt/app)"]], [["a", "n" * (2 << 20)]]],
    ids=lambda stacks: ascii(stacks)[:30])
def test_a_folded_file_that_we_wrote_reads_back(tmp_path, stacks):
    profile = Profile()
    profile.process()
    profile.thread("main", 100)
    for number, stack in enumerate(stacks, 1):
        profile.stack(stack, cpu=number * 1000)
    written = report(profile.save(tmp_path / "p"), "-f", "folded")
    assert report("-", "-f", "folded", input=written) == written
    again = report_json("-", input=written)["stacks"]
    assert [(stack["samples"], len(stack["frames"])) for stack in again] == [
        (number, len(stack)) for number, stack in enumerate(stacks, 1)]
    if re.fullmatch(r"step \d", stacks[0][-1]):
        assert [functions(stack)[::-1] for stack in again] == stacks


@pytest.mark.parametrize("content, words", [
    (lambda: b"", "empty"), (lambda: b"a 1\nb\n", "line 2"), (lambda: b"a 1\n\nb -1", "line 3"),
    (lambda: b"a nan", "line 1"), (lambda: b"a 1\n7", "no stack"), (lambda: b"a 1\nb\0 1", "NUL"),
    (lambda: b"a;b 1 2\nc 3 4\n", "differential"), (lambda: b'{\n"a": 1}', "cannot be read back"),
    (lambda: gzip.compress(b"a 1\n" * 99)[:-9], "cut short"), (lambda: b"\x32\0\x12\x09", "byte 4"),
    (lambda: b"f;" * 1_000_000 + b"f 1", "limit of 1,000,000 frames")])
def test_a_damaged_file_is_named_with_the_place(tmp_path, content, words):
    (tmp_path / "bad").write_bytes(content())
    message = run("report", "bad", cwd=tmp_path, status=1).stderr
    assert "cannot read bad: " in message and words in message


def test_the_largest_file_and_a_very_deep_stack(tmp_path):
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate((1 << 30) + 1)
    assert "limit of 1.0 GiB" in run("report", tmp_path / "huge", status=1).stderr
    deep = "f;" * 99_999 + "f 1\n"
    report("-", *(f"-odeep.{name}" for name in EXTENSIONS), input=deep, cwd=tmp_path)
    assert report(tmp_path / "deep.pb.gz", "-f", "folded") == deep


def test_hostile_names_stay_text(tmp_path):
    path = hostile().save(tmp_path / "p")
    outputs = {name: report(path, "-t", "-f", name, "--title", HOSTILE[3])
               for name in ("text", "json", "folded", "svg", "html", "speedscope", "trace")}
    outputs["diff"] = run("diff", path, shop().save(tmp_path / "q")).stdout
    for name, text in outputs.items():
        assert not re.search("[\x00-\x09\x0b-\x1f\x80-\x9f\u202e]", text), name
    titles = [node.text for node in ElementTree.fromstring(outputs["svg"]).findall(".//{*}title")]
    assert all(any(title.startswith(name) for title in titles) for name in HOSTILE[:3])
    assert [thread["name"] for thread in json.loads(outputs["json"])["threads"]][:5] == HOSTILE[:5]
    assert [stack.count(";") for stack in counts(outputs["folded"])] == [3] * len(HOSTILE)
    report(path, "-o", "%h.txt", cwd=tmp_path)
    assert len(list(tmp_path.glob("*.txt"))) == 1


def test_merge_keeps_hosts_apart_and_adds_up_one_process(tmp_path):
    first, elsewhere, later = shop(), shop(), shop(start=1_700_000_060)
    elsewhere.processes[0]["host"] = "web-2"
    paths = [profile.save(tmp_path / str(i)) for i, profile in enumerate([later, first, elsewhere])]
    data = report_json(*paths)
    assert (data["duration_ns"], data["start_time"]) == (20 * SECOND, "2023-11-14T22:13:20Z")
    assert [(p["host"], p["observed_ns"]) for p in data["processes"]] == [
        ("web-1", 20 * SECOND), ("web-2", 10 * SECOND)]
    assert len(data["modules"]) == 1 and data["ended_by"] is None
    folded = counts(report(*paths, "-f", "folded"))
    assert folded["shop (pid 100 on web-1);main;cache;render"] == 4e6
    assert folded["shop (pid 100 on web-2);main;cache;render"] == 2e6
    assert "150% CPU" in report(*paths)  # 30 s of CPU time in 20 s
    assert "different units" in run("report", paths[0], "-", input=FOLDED, status=1).stderr


def test_debug_dir_names_what_the_recording_could_not(tmp_path, start):
    need("strip")
    program = build("split.c", "-g")
    subprocess.run(["strip", "-o", tmp_path / "bare", program], check=True)
    saved = tmp_path / "p.pb.gz"
    run("-p", start(tmp_path / "bare", 1, 0).pid, "-d", "0.5s", "-o", saved)
    data = report_json(saved)
    assert "sixty" not in shares(data["stacks"])
    (build_id,) = [m["build_id"] for m in data["modules"] if m["path"].endswith("/bare")]
    folder = tmp_path / "debug" / ".build-id" / build_id[:2]
    folder.mkdir(parents=True)
    shutil.copy(program, folder / f"{build_id[2:]}.debug")
    assert "sixty" in shares(report_json(saved, "--debug-dir", tmp_path / "debug")["stacks"])


def test_diff_compares_shares(tmp_path):
    (tmp_path / "a").write_text("main;same 20\nmain;gone 30\nmain;grew 50\n")
    (tmp_path / "b").write_text("main;same 200\nmain;grew 700\nmain;new 100\n")
    text = run("diff", "a", "b", "-o", "d.json", "-o", "d.svg", cwd=tmp_path).stdout
    changes = [(entry["function"], entry["self_ppm"]["change"])
               for entry in json.loads((tmp_path / "d.json").read_text())["functions"]]
    assert changes == [("gone", -300_000), ("grew", 200_000), ("new", 100_000), ("main", 0),
                       ("same", 0)]
    assert re.search(r"\+20.0 +50.0% +70.0% .* grew", text) and "same" not in text

    boxes = ElementTree.parse(tmp_path / "d.svg").findall(".//{*}g[@data-box]")
    fills = {box[0].text.split()[0]: bytes.fromhex(box[1].get("fill")[1:]) for box in boxes}
    assert {name: (red > blue) - (red < blue) for name, (red, _, blue) in fills.items()} == {
        "all": 0, "main": 0, "same": 0, "gone": -1, "grew": 1, "new": 1}
    assert "no function's share" in run("diff", "a", "a", cwd=tmp_path).stdout
    run("diff", "a", cwd=tmp_path, status=2)
    run("diff", "a", "b", "-f", "html", cwd=tmp_path, status=2)
