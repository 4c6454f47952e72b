"""Time in a profile: --from and --to, bursts and stalls, traces, and the headline of a merge."""

import collections
import json
import random
import re
import sys
from datetime import datetime, timezone

import pytest

from harness import SOURCE, Recording, build, run, shares, stacks_of, thread_named
from profiles import (MIB, MS, REST, SECOND, SERVE, Profile, counts, field, report, report_json,
                      shop, spiky)

REHASH = (["main", "rehash"], 150, "running")
LOCKED = (["main", "look_up", "pthread_mutex_lock"], 150, "sleeping")


@pytest.fixture
def spike(tmp_path):
    return spiky().save(tmp_path / "spike.pb")


def utc(ns):
    time = datetime.fromtimestamp(ns // SECOND, timezone.utc)
    return f"{time:%FT%T}.{ns % SECOND:09}Z"


def episodes(data):
    return [finding for finding in data["findings"] if finding["kind"] in ("burst", "stall")]


def played(tmp_path, steps):
    profile = Profile(seconds=sum(step[1] for step in steps) // 1000 + 1)
    profile.process()
    profile.thread("server", 101)
    profile.play(steps)
    return profile.save(tmp_path / "played.pb")


@pytest.mark.parametrize("start, end", [
    ("6s", "6150ms"), ("2023-11-14T22:13:26Z", "2023-11-14 22:13:26.15"), ("22:13:26", "6.15")])
def test_a_part_has_only_what_ran_then(spike, start, end):
    part = ("--from", start, "--to", end)
    assert counts(report(spike, *part, "-f", "folded")) == {"main;rehash": 150_000}
    data = report_json(spike, *part)
    assert (data["start_time"], data["duration_ns"]) == ("2023-11-14T22:13:26Z", 150 * MS)
    assert "100% CPU" in report(spike, *part)


def test_a_wait_counts_by_its_part_and_a_saved_part_can_be_narrowed_again(spike, tmp_path):
    late = tmp_path / "late.pb.gz"
    report(spike, "--from", "5s", "-o", late)
    assert counts(report(late, "--to", "1.1s", "-m", "wall", "-f", "folded")) == {
        "main;serve": 200_000, "main;rest;nanosleep": 800_000, "main;rehash": 100_000,
        "main;take;___pthread_cond_wait": 1_100_000}


def test_what_was_measured_over_the_whole_is_unknown_in_a_part(tmp_path):
    profile = spiky()
    profile.processes[0].update(rss_start=MIB, rss_end=9 * MIB, throttled_ns=SECOND)
    profile.threads[0].update(minor_faults=1000, run_delay_ns=SECOND)
    data = report_json(profile.save(tmp_path / "p"), "--from", "1s")
    (process,), thread = data["processes"], thread_named(data, "server")
    assert process["rss_bytes"] == {"start": None, "end": 9 * MIB}
    assert {process["throttled_ns"], thread["minor_faults"], thread["run_delay_ns"]} == {None}


def test_diff_compares_a_part_with_the_time_before_it_or_with_that_of_another_file(spike, tmp_path):
    def changes(*arguments):
        data = json.loads(run("diff", *arguments, "-f", "json").stdout)
        return {entry["function"]: entry["self_ppm"]["change"] for entry in data["functions"]}

    steady = played(tmp_path, [SERVE, REST] * 200)
    for files in ([spike], [steady, spike]):
        found = changes(*files, "--from", "6s", "--to", "6.15s")
        assert (found["rehash"], found["serve"]) == (1_000_000, -1_000_000)


@pytest.mark.parametrize("arguments, status, cause", [
    (("report", "--from", "11s"), 6, "nothing was recorded in that time"),
    (("report", "--to", "2020-01-01T00:00:00Z"), 6, "from 2023-11-14T22:13:20.000Z"),
    (("report", "--from", "3s", "--to", "2s"), 2, "--from is later than --to"),
    (("report", "--from", "yesterday"), 2, "invalid --from"),
    (("diff", "--from", "0"), 6, "nothing before --from"),
    (("diff", "--to", "2s"), 2, "two files")])
def test_a_part_that_is_not_there(spike, arguments, status, cause):
    assert cause in run(*arguments, spike, status=status).stderr


def test_a_file_without_times_says_so_and_takes_them_from_a_merge(spike):
    old = SOURCE / "tests/samples/redis-v1.pb.gz"
    assert report_json(old)["time_resolution_ns"] is None
    assert "have no times" in run("report", old, "-f", "trace", status=6).stderr
    for files in ([old], [old, spike]):
        assert "have no times" in run("report", *files, "--from", "1s", status=1).stderr


def test_a_merge_skips_the_time_between_its_recordings(spike, tmp_path):
    later = spiky(start=1_700_000_000 + 3 * 3600).save(tmp_path / "later.pb")
    assert re.search(r" 20\.0 s .* 21% CPU", report(later, spike))
    for start, end in (("16s", "16.15s"), ("01:13:26", "01:13:26.15")):
        folded = report(later, spike, "--from", start, "--to", end, "-f", "folded")
        assert counts(folded) == {"main;rehash": 150_000}


@pytest.mark.parametrize("delay, figures", [(10, "100% CPU  RSS 240 MiB"),
                                            (0, "200% CPU  RSS 480 MiB")])
def test_the_headline_adds_up_only_what_was_there_together(tmp_path, delay, figures):
    other = shop(start=1_700_000_000 + delay)
    other.processes[0]["pid"] = 200
    assert figures in report(shop().save(tmp_path / "a"), other.save(tmp_path / "b"))


def test_commands_in_turn_use_at_most_one_core():
    loop = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"
    summary = run("-s", "--", "sh", "-c", "; ".join([f"sh -c '{loop}'"] * 6)).stderr
    assert 0 < float(re.search(r" ([\d.]+)% CPU", summary)[1]) <= 110


@pytest.mark.alone
@pytest.mark.parametrize("separator, together", [(";", 1), ("&", 3)])
def test_only_commands_that_run_together_add_up_their_memory(tmp_path, separator, together):
    """Each holds 100 MiB, beside which the interpreter is small."""
    script = 'import os, time; held = b"x" * (100 << 20); time.sleep(0.6); os._exit(0)'
    hold = f"{sys.executable} -c '{script}'"
    saved = tmp_path / "saved.pb.gz"
    run("-s", "-o", saved, "--", "sh", "-c", f"{hold} {separator} " * 3 + "wait")
    assert int(re.search(r"RSS (\d+) MiB", report(saved))[1]) // 100 == together


@pytest.mark.parametrize("trouble, line", [
    (REHASH, "BURST  150 ms, from 3.00s to 3.15s: server (tid 101) ran in rehash"),
    (LOCKED, "STALL  150 ms, from 3.00s to 3.15s: server (tid 101) waited in "
             "pthread_mutex_lock < look_up")])
@pytest.mark.parametrize("times, tail", [(1, ""), (3, "; 2 more like it")])
def test_what_stands_out_is_named(tmp_path, trouble, line, times, tail):
    calm = [REST, SERVE] * 60 if trouble is LOCKED else [SERVE, REST] * 60
    path = played(tmp_path, (calm + [trouble]) * times + calm[::-1])
    assert " ".join((line + tail).split()) in " ".join(report(path).split())
    (finding,) = episodes(report_json(path))
    assert (finding["tid"], finding["from_ns"], finding["to_ns"]) == (101, 3000 * MS, 3150 * MS)


def test_a_busy_thread_s_interruption_is_a_burst(tmp_path):
    choose = random.Random(1).choice
    work = [(["main", choose(["parse", "render", "send"])], 10, "running") for _ in range(500)]
    (finding,) = episodes(report_json(played(tmp_path, work + [REHASH] + work)))
    assert "ran in rehash" in finding["text"]


STEADY = {
    "a server": [SERVE, REST] * 200,
    "frames of a video": [REHASH, REST] * 50,
    "phases": [(["main", name], time, "running")
               for name, time in (("load", 3000), ("sort", 500), ("save", 3000))],
    "out of work": [SERVE, REST] * 150 + [(["main", "take", "epoll_wait"], 2000, "sleeping")],
    "naps between phases": [(["main", "load"], 3000, "running"),
                            *([(REST[0], 10, "sleeping")] * 19 + [SERVE]) * 10,
                            (["main", "save"], 3000, "running")],
    "another mix": [step for weights in ([1, 0], [1, 3], [1, 0], [1, 0]) for step in random.Random(
        1).choices([SERVE, (["main", "sort"], 10, "running")], weights, k=300)],
    **{f"chance {seed}": random.Random(seed).choices(
        [SERVE, (["main", "parse"], 10, "running"), (REST[0], 10, "sleeping")], [5, 1, 4], k=6000)
       for seed in range(10)},
}


@pytest.mark.parametrize("name", STEADY)
def test_a_steady_program_gets_no_such_line(tmp_path, name):
    assert not episodes(report_json(played(tmp_path, STEADY[name])))


@pytest.mark.parametrize("language, count", [("native", 1), ("java", 0)])
def test_a_call_that_a_jit_compiler_inlines_before_and_after_is_no_burst(tmp_path, language, count):
    profile, outer = Profile(), (["main", "outer"], 3000, "running")
    profile.process()
    profile.thread("server", 101)
    profile.play([outer, (["main", "outer", "inner"], 150, "running"), outer])
    profile.locations = [location + field(8, language) for location in profile.locations]
    assert len(episodes(report_json(profile.save(tmp_path / "p")))) == count


def test_a_lowered_rate_makes_no_bursts_of_chance(tmp_path):
    profile, choose = Profile(seconds=60), random.Random(1).randrange
    profile.process()
    profile.thread("server", 101)
    for number in range(3):
        profile.stack(["main", f"step_{number}"], cpu=20 * SECOND)
    for start in range(0, 60 * SECOND, 100 * MS):
        profile.sample(start, 100 * MS, cpu=100 * MS, stack=choose(3))
    assert not episodes(report_json(profile.save(tmp_path / "p")))


def test_speedscope_is_in_order_of_time(spike):
    data = json.loads(report(spike, "-f", "speedscope"))
    (server,) = data["profiles"]
    names = [data["shared"]["frames"][sample[-1]]["name"] for sample in server["samples"]]
    assert list(zip(names, server["weights"])) == [
        ("serve", 1200 * MS), ("rehash", 150 * MS), ("serve", 770 * MS)]


def slices(trace):
    """For each thread's name, its (path, from, to) in microseconds. They must nest."""
    names, found = {}, collections.defaultdict(list)
    begun, latest = collections.defaultdict(list), collections.Counter()
    for event in json.loads(trace)["traceEvents"]:
        thread = event["pid"], event["tid"]
        if event["name"] == "thread_name":
            names[thread] = event["args"]["name"]
        if event["ph"] not in "BE":
            continue
        assert event["ts"] >= latest[thread]
        latest[thread] = event["ts"]
        if event["ph"] == "B":
            begun[thread].append(event)
        else:
            path = ";".join(outer["name"] for outer in begun[thread])
            assert begun[thread][-1]["name"] == event["name"]
            found[names[thread]].append((path, begun[thread].pop()["ts"], event["ts"]))
    assert not any(begun.values())
    return found


def test_a_trace_has_a_slice_for_each_call(spike):
    found = slices(report(spike, "-f", "trace"))
    assert {("main", 0, 10_000_000), ("main;rehash", 6_000_000, 6_150_000),
            ("main;rest;nanosleep;[sleeping]", 10_000, 50_000)} <= set(found["server"])
    assert ("main;take", 0, 10_000_000) in found["waiter"]


def test_a_trace_bridges_a_few_ticks_without_a_sample_and_no_more(tmp_path):
    profile = Profile()
    profile.process()
    profile.thread("server", 101)
    for name, start in (("a", 0), ("b", 50), ("c", 1000)):
        profile.stack(["main", name], cpu=10 * MS)
        profile.sample(start * MS, 10 * MS, cpu=10 * MS)
    assert slices(report(profile.save(tmp_path / "p"), "-f", "trace"))["server"] == [
        ("main;a", 0, 10_000), ("main;b", 50_000, 60_000), ("main", 0, 60_000),
        ("main;c", 1_000_000, 1_010_000), ("main", 1_000_000, 1_010_000)]


@pytest.mark.alone
@pytest.mark.parametrize("trouble, function, weight", [("burst", "rehash_table", "cpu_ns"),
                                                       ("stall", "look_up", "wall_ns")])
def test_real_trouble_is_found_when_the_target_says_it_was(start, tmp_path, trouble, function,
                                                           weight):
    target, saved = start(build("troubled.c")), tmp_path / "saved.pb.gz"
    with Recording("-p", target.pid, "-o", saved, "-o", "-") as recording:
        target.ask("calm 1000")
        truth = target.ask(f"{trouble} 300")
        target.ask("calm 700")
        data = recording.stop()
    assert data["time_resolution_ns"] == 10 * MS
    (finding,) = episodes(data)
    assert (finding["kind"], finding["tid"]) == (trouble, thread_named(data, "server")["tid"])
    assert function in finding["text"]

    trace = report(saved, "-f", "trace")
    start_time = json.loads(trace)["traceEvents"][0]["args"]["start_time"]
    start_ns = datetime.strptime(start_time, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() * SECOND
    _, *longest = max((entry for entry in slices(trace)["server"] if entry[0].endswith(function)),
                      key=lambda entry: entry[2] - entry[1])
    expected = pytest.approx([truth["began"] - start_ns, truth["ended"] - start_ns], abs=50 * MS)
    assert [finding["from_ns"], finding["to_ns"]] == expected
    assert [1000 * time for time in longest] == expected

    def share(*part):
        return shares(stacks_of(report_json(saved, *part), "server"), weight)[function]

    assert share("--from", utc(truth["began"]), "--to", utc(truth["ended"])) > 80
    assert share("--to", utc(truth["began"] - 50 * MS)) < 5
