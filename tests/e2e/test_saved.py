"""The saved format is what docs/recording.proto says, and files without annotations still serve."""

import collections
import gzip
import re
import subprocess

from binaries import build_id, split_debug
from harness import SOURCE, build, need, run
from incidents import locks, settle
from profiles import Profile, field, message, report_json, shop

PROTO = SOURCE / "docs" / "recording.proto"


def protoc(direction, data):
    need("protoc")
    return subprocess.run(["protoc", f"-I{PROTO.parent}", f"--{direction}=attach_prof.Profile",
                           PROTO], input=data, stdout=subprocess.PIPE, check=True).stdout


def as_text(path):
    return protoc("decode", gzip.decompress(path.read_bytes())).decode()


def decode(path):
    """The file as protoc reads it: each message maps its fields' names to lists of values."""
    open_messages = [collections.defaultdict(list)]
    for line in map(str.strip, as_text(path).splitlines()):
        assert not line[0].isdigit(), f"a field that is not described: {line}"
        if line == "}":
            open_messages.pop()
        elif line.endswith(" {"):
            inner = collections.defaultdict(list)
            open_messages[-1][line[:-2]].append(inner)
            open_messages.append(inner)
        else:
            name, value = line.split(": ", 1)
            open_messages[-1][name].append(int(value) if value.isdigit() else value.strip('"'))
    return open_messages[0]


def without_annotations(path, copy):
    """The file as the first release would have saved it."""
    text = re.sub(r"^( *)\w+_annotation \{\n.*?^\1\}\n", "", as_text(path), flags=re.M | re.S)
    assert "kind:" not in text
    copy.write_bytes(protoc("encode", text.encode()))
    return copy


def test_protoc_reads_the_first_release_s_file():
    path = SOURCE / "tests/samples/redis-v1.pb.gz"
    profile, ours = decode(path), report_json(path)
    (recording,) = profile["recording"]
    assert recording["version"] == [1]
    assert recording["process"][0]["name"] == ["redis-server"]
    assert recording["header"][0]["duration_ns"] == profile["duration_nanos"] == [
        ours["duration_ns"]]
    assert [thread["tid"][0] for thread in recording["thread"]] == [
        thread["tid"] for thread in ours["threads"]]
    assert len(recording["stack"]) == len(profile["sample"]) == len(ours["stacks"])


def test_protoc_reads_a_recording_with_its_findings(start, tmp_path):
    pid = locks(start, "pair")
    run("-p", pid, "-d", "0.1s", "-F", 50, "-o", tmp_path / "saved.pb.gz")
    (recording,) = decode(tmp_path / "saved.pb.gz")["recording"]
    (header,), (process,), (deadlock,) = (recording[name]
                                          for name in ("header", "process", "deadlock"))
    assert (header["frequency_hz"], header["ended_by"]) == ([50], ["duration"])
    assert process["pid"] == [pid]
    assert [recording["thread"][i]["state"] for i in deadlock["thread"]] == [["sleeping"]] * 2

    finding, *parts = deadlock["description_annotation"][0]["link"]
    assert (finding["kind"], finding["pid"]) == (["deadlock"], [pid])
    assert [part["kind"][0] for part in parts] == ["thread", "mutex"] * 2
    names = [part["subject"][0] for part in parts]
    assert dict(zip(names[::2], names[1::2])) == {"flush": "cache_lock", "evict": "log_lock"}
    assert all(name in deadlock["description"][0] for name in names)


def test_a_merge_with_an_older_file_says_each_thing_once(start, tmp_path):
    new = tmp_path / "new.pb.gz"
    run("-p", settle(start(build("locks.c", "-static", "-s"), "pair").pid), "-d", "0.1s", "-o", new)
    old = without_annotations(new, tmp_path / "old.pb")

    def said(*files):
        """Only an annotation has a finding's kind."""
        data = report_json(*files)
        return data | {"findings": [finding["text"] for finding in data["findings"]]}

    alone = said(new)
    assert alone["warnings"] and alone["deadlocks"]
    assert said(old) == alone
    assert said(old, new) == said(new, old) == said(new, new)
    assert len(said(old, new)["deadlocks"]) == 1


def test_an_older_file_s_stacks_merge_with_equal_ones(tmp_path):
    reason = "a return address is damaged"
    profile = Profile()
    profile.process()
    profile.thread("app", 100)
    profile.stack(["work"], cpu=5, cut=reason)
    old = profile.save(tmp_path / "old.pb")
    profile.stacks[0] += field(202, message(message("stack_damaged")))
    (stack,) = report_json(old, profile.save(tmp_path / "new.pb"))["stacks"]
    assert (stack["incomplete_reason"], stack["cpu_ns"]) == (reason, 10)


def test_symbols_found_later_drop_an_older_file_s_advice(start, tmp_path):
    whole = build("inlined.c", "-g")
    target = start(split_debug(whole, tmp_path / "app", tmp_path / "symbols/app.debug"))
    run("-p", target.pid, "-d", "0.2s", "-o", tmp_path / "new.pb.gz")
    old = without_annotations(tmp_path / "new.pb.gz", tmp_path / "old.pb")
    advice = f"app is stripped (build id {build_id(whole)[:8]})"
    assert advice in str(report_json(old)["warnings"])
    assert advice not in str(report_json(old, "--debug-dir", tmp_path / "symbols")["warnings"])


def test_a_finding_of_a_later_release_is_shown_by_its_sentence(tmp_path):
    profile = shop()
    profile.extra = field(10, "the moon is full") + field(11, message(message("full_moon")))
    assert "the moon is full" in report_json(profile.save(tmp_path / "later.pb"))["warnings"]
