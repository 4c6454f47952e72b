"""Small files that stand for vast profiles: a result or a refusal, in little time and memory."""

import gzip
import re
import resource

import pytest

from harness import TOOL, run
from profiles import (MIB, SECOND, Plain, Profile, counts, field, message, packed, report,
                      report_json, varint)

FORMATS = ["text", "json", "folded", "svg", "html", "pprof", "speedscope"]
LARGEST = (1 << 63) - 1


def limited(*arguments, status):
    """The sanitizers need time, and address space beyond any such limit."""
    is_sanitized = b"__asan_init" in TOOL.read_bytes()

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30) if is_sanitized else (4, 4))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100 * MIB, 100 * MIB))
        if not is_sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (300 * MIB, 300 * MIB))

    return run(*arguments, "-q", status=status, preexec_fn=limit).stderr


def foreign(path, names, locations, samples, value=1, unit=("samples", "count")):
    """Another tool's pprof. A location lists functions, and a sample locations, each from 1 on."""
    path.write_bytes(gzip.compress(b"".join([
        field(1, message(Plain(1), Plain(2))), *(field(6, text) for text in ["", *unit, *names]),
        *(field(5, message(Plain(i + 1), Plain(i + 3))) for i in range(len(names))),
        *(field(4, field(1, Plain(i)) + b"".join(field(4, message(Plain(one))) for one in calls))
          for i, calls in enumerate(locations, 1)),
        *(field(2, packed(1, sample) + packed(2, [value])) for sample in samples)])))
    return path


def one_thread():
    profile = Profile()
    profile.process()
    profile.thread("main", 100)
    return profile


@pytest.mark.parametrize("name", ["n" * 100_000, "a b " * 25_000], ids=["word", "words"])
def test_a_long_name_in_a_deep_stack(tmp_path, name):
    path = foreign(tmp_path / "p", [name], [[1]], [[1] * 50_000])
    for kind in FORMATS:
        is_refused = kind in ("json", "folded")
        errors = limited("report", path, "-f", kind, "-o", tmp_path / kind, status=int(is_refused))
        assert ("long names to 4.7 GiB" in errors) == is_refused
    assert "names are cut at" in (tmp_path / "svg").read_text()
    assert name.encode() in gzip.decompress((tmp_path / "pprof").read_bytes())
    limited("diff", path, path, "-o", tmp_path / "diff.svg", status=0)


def test_names_that_differ_beyond_the_cut_stay_apart(tmp_path):
    path = foreign(tmp_path / "p", ["n" * 200_000 + end for end in "ab"], [[1], [2]], [[1], [2]])
    assert [len(name) for name in counts(report(path, "-f", "folded"))] == [128 << 10] * 2


@pytest.mark.parametrize("start, byte, mebibytes, words", [
    (b"", b"\n", 960, "zcat"), (b"", b"n", 960, "zcat"), (b"", b"\n", 48, "no stacks"),
    (b"", b"n", 48, "bytes in one name"),
    (varint(7001 << 3 | 2) + varint(961 * MIB) + varint(6 << 3 | 2) + varint(960 * MIB), b"n", 960,
     "zcat")], ids=["newlines", "name", "fewer newlines", "shorter name", "name in a recording"])
def test_gzip_that_holds_one_thing(tmp_path, start, byte, mebibytes, words):
    end = b" 1\n" if byte == b"n" else b""
    (tmp_path / "p").write_bytes(gzip.compress(start) + gzip.compress(byte * (8 * MIB)) *
                                 (mebibytes // 8) + gzip.compress(end))
    assert words in limited("report", tmp_path / "p", status=1)


def test_a_recording_opens_however_well_it_compresses(tmp_path):
    profile = one_thread()
    profile.stack(["main"], cpu=SECOND)
    profile.extra = field(77, bytes(MIB)) * 66
    (tmp_path / "p.pb.gz").write_bytes(gzip.compress(profile.save(tmp_path / "p").read_bytes(), 4))
    assert report(tmp_path / "p.pb.gz", "-f", "folded") == "main 1000000\n"


def test_the_deepest_recorded_stack_opens_with_its_inlined_calls(tmp_path):
    profile = one_thread()
    profile.stack(["descend>>step>>visit"] * 65_536, cpu=SECOND)
    assert report(profile.save(tmp_path / "p"), "-f", "folded").count(";") == 3 * 65_536 - 1


def test_one_name_in_many_locations(tmp_path):
    path = foreign(tmp_path / "p", ["n" * 500_000], [[1]] * 10_000,
                   [[i + 1] for i in range(10_000)])
    assert "repeats long names" in limited("report", path, "-o", tmp_path / "p.pb.gz", status=1)


def test_many_inlined_calls_in_many_stacks(tmp_path):
    path = foreign(tmp_path / "p", ["f"], [[1] * 1000] + [[1]] * 900,
                   [[i + 2] + [1] * 99 for i in range(900)])
    assert re.search("more than [0-9,]+ frames", limited("report", path, "-f", "svg", status=1))


@pytest.mark.parametrize("frames, words", [(["a", "b"] * 30_000, "frames"),
                                           (["n" * 500_000], "long names")], ids=["deep", "long"])
def test_one_stack_for_many_threads(tmp_path, frames, words):
    profile = one_thread()
    profile.stack(frames, cpu=SECOND)
    for tid in range(10_000):
        profile.thread("idle", 200 + tid, last_stack=Plain(0))
    assert words in limited("report", profile.save(tmp_path / "p"), status=1)


def test_deep_stacks_at_many_times(tmp_path):
    profile = one_thread()
    for name in "ab":
        profile.stack([name] * 60_000, cpu=SECOND)
    for number in range(5000):
        profile.sample(number * 400_000, 400_000, cpu=400_000, stack=number % 2)
    path = profile.save(tmp_path / "p")
    for kind in ("trace", "speedscope"):
        assert "--from" in limited("report", path, "-f", kind, "-o", tmp_path / kind, status=1)
        limited("report", path, "--to", "1ms", "-f", kind, "-o", tmp_path / kind, status=0)
    limited("report", path, "-o", tmp_path / "p.html", status=0)


def test_long_names_in_the_dump_of_a_capture(tmp_path):
    profile = one_thread()
    profile.stack(["a" * 100_000, "b" * 100_000] * 30_000, cpu=SECOND)
    profile.trigger("exit", 0, 100)
    path = profile.save(tmp_path / "p")
    assert "long names" in limited("report", path, "-o", tmp_path / "p.txt", status=1)
    limited("report", path, "-o", tmp_path / "p.html", status=0)
    assert "stack is left out" in (tmp_path / "p.html").read_text()


def test_sums_that_overflow_are_refused_or_noted(tmp_path):
    def cpu(name, samples, value):
        return foreign(tmp_path / name, ["f", "g"], [[1], [2]], samples, value,
                       ("cpu", "nanoseconds"))

    def kinds(*arguments, **options):
        return [finding["kind"] for finding in report_json(*arguments, **options)["findings"]]

    for samples in ([[1], [1]], [[1], [2]]):
        assert "63 bits" in run("report", cpu("over", samples, LARGEST - 1), status=1).stderr
    half = cpu("half", [[1]], 1 << 62)
    assert "sums_overflowed" not in kinds(half) and "sums_overflowed" in kinds(half, half)
    assert "63 bits" in run("report", half, half, "-f", "folded").stderr
    assert "sums_overflowed" in kinds("-", input="a 9e18\nb 9e18\n")
    profile = one_thread()
    profile.stack(["main"], cpu=LARGEST)
    assert "63 bits" in report(profile.save(tmp_path / "saved"))
