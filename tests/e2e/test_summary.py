"""What the text summary says, on profiles whose content is known."""

import json
import re

import pytest

from harness import run
from profiles import (MIB, MS, SECOND, Plain, Profile, field, message, packed, report, report_json,
                      shop)


@pytest.fixture
def summary(tmp_path):
    """The summary of a profile, with each run of spaces as one."""
    return lambda profile, *arguments: re.sub(
        " +", " ", report(profile.save(tmp_path / "p"), *arguments))


def test_figures_of_the_process_its_threads_and_functions(summary):
    text = summary(shop())
    assert text.startswith("shop (pid 100) 10.0 s 3 threads 100% CPU RSS 240 MiB (+140 MiB)\n"
                           "allocating 40 MiB/s, net +14 MiB/s (jemalloc)\n")
    assert (" 101 burner 80% 10 MiB 0 scan (75%)\n"
            " 102 leaker 20% 30 MiB +14 MiB render (100%)\n"
            " 103 waiter 0% 0 0 waiting in pthread_cond_wait < take\n") in text
    assert (" 60% 60% scan app.c:10 parse < serve\n"
            " 40% 40% render app.c:10 serve (50%), cache (50%)\n") in text
    assert "990 of 991 samples on a core, all stacks complete" in text and "note" not in text


def test_alloc_mode_sorts_by_allocation(summary):
    text = summary(shop(), "-m", "alloc")
    assert text.index("leaker 20% 300 MiB") < text.index("burner 80% 100 MiB")
    assert " 100% 100% render" in text and "scan" not in text


def test_without_sites_bytes_are_per_thread_and_in_no_function(summary):
    profile = Profile()
    profile.process(alloc_source="jemalloc")
    profile.thread("worker", 101, bytes=50 * MIB, total_bytes=50 * MIB)
    profile.stack(["main", "work"], cpu=SECOND)
    text = summary(profile, "-m", "alloc")
    assert "worker 10% 50 MiB 5.0 MiB" in text and "LD_PRELOAD=libattach-prof.so" in text
    assert "SELF" not in text and "NET/s" not in text


def test_without_counters_page_faults_are_shown_as_such(summary):
    profile = Profile()
    profile.process(alloc_unavailable="preload the library")
    profile.thread("grower", 101, minor_faults=25_000)
    text = summary(profile)
    assert "preload" not in text and "ALLOC/s" not in text
    assert "allocation unavailable: preload the library" in summary(profile, "-m", "alloc")
    assert "PAGE FAULTS/s" in text and "grower 0% 2,500" in text


def test_findings_agree_in_text_json_and_html(tmp_path):
    profile = Profile()
    profile.process(cpu_ns=10 * SECOND, unseen_children_cpu_ns=10 * SECOND,
                    throttled_ns=3 * SECOND)
    profile.thread("slow", 101, cpu_ns=2 * SECOND, unplaced_cpu_ns=2 * SECOND,
                   run_delay_ns=4 * SECOND)
    profile.stack(["main"], cpu=2 * SECOND)
    profile.extra = field(9, message(Plain(0), "slow waits for itself") + packed(100, [0]))
    path = profile.save(tmp_path / "p")
    data, text, page = report_json(path), report(path), report(path, "-f", "html")

    expected = ["throttled for 3.0 s in 10.0 s", "waited 4.0 s for a core, 50%",
                "2.0 s of CPU time (50%) could not be placed",
                "6.0 s of CPU time (60%) went to threads", "10.0 s of CPU time (50%) went to child"]
    assert len(data["warnings"]) == len(expected)
    for words, warning in zip(expected, data["warnings"]):
        assert words in warning and warning in text and warning in page
    assert "DEADLOCK  slow waits for itself" in text and "slow waits for itself" in page
    assert data["deadlocks"][0]["tids"] == [101]
    assert "went to threads" not in report(shop().save(path), "--thread", "waiter")


@pytest.mark.parametrize("processes, threads", [(1, 5000), (50, 1), (50, 100)])
def test_one_screen_however_many_threads(tmp_path, processes, threads):
    profile = Profile()
    for pid in range(1, processes + 1):
        profile.process("worker", pid)
        for i in range(threads):
            profile.thread(f"t{i}", 10_000 * pid + i)
            name = f"ns::step_{pid}_{i % 40}<{'std::vector<int>, ' * 20}>(int)"
            profile.stack(["main", name], cpu=SECOND * (i % 50 == 0), wall=SECOND)
    text = report(profile.save(tmp_path / "p"))
    assert len(text.splitlines()) <= 32 and max(map(len, text.splitlines())) <= 100
    assert "more busy threads" in text and "ns::step_1_0<..>(..)" in text
    assert ("46 more processes" in text) == (processes == 50)


def findings(kind, *arguments):
    return [each for each in report_json(*arguments)["findings"] if each["kind"] == kind]


def server(running_ms, **process):
    """It sleeps 387 times, and runs for that long in the very same place."""
    profile = Profile()
    profile.process(**process)
    profile.thread("server", 101)
    profile.play([(["main", "poll"], running_ms, "running")] +
                 [(["main", "poll"], 20, "sleeping")] * 387)
    return profile


@pytest.mark.parametrize("samples, effect", [(3, "mean little"), (25, "may be 20 points off"),
                                             (95, "may be 10 points off"), (96, None)])
def test_too_few_samples_on_a_core_are_warned_of(tmp_path, samples, effect):
    path = server(10 * samples).save(tmp_path / "p")
    text = report(path)
    assert f"{samples} of {samples + 387} samples on a core" in text
    assert (f"FUNCTION (only {samples} samples)" in text) == bool(effect)
    assert (f"poll (~100% of {samples} samples)" in text) == (samples in (25, 95))  # 3 are idle
    assert len(findings("few_samples", path)) == bool(effect)
    for output in text, report(path, "-f", "html"), report(path, "-f", "svg"):
        assert (f"shares from only {samples} samples {effect}" in output) == bool(effect)
    assert not findings("few_samples", path, "-m", "wall")


def test_by_wall_time_a_rest_is_well_known_from_one_sample(tmp_path):
    def doubts(*steps):
        profile = Profile()
        profile.process()
        profile.thread("worker", 101)
        profile.play(steps)
        return findings("few_samples", profile.save(tmp_path / "p"), "-m", "wall")

    work = (["main", "work"], 30, "running")
    assert not doubts((["main", "read"], 30, "sleeping"))
    assert not doubts(work, (["main", "read"], 1000, "sleeping"))
    assert doubts(work, (["main", "read"], 20, "sleeping"))


def test_few_blocks_and_foreign_counts_are_warned_of_only_if_they_are_known(tmp_path):
    for blocks in 7, 500, None:
        profile = Profile()
        profile.process(alloc_site_samples=blocks, live_samples=blocks)
        profile.thread("worker", 101)
        profile.stack(["main", "grow"], alloc=MIB, live=MIB, samples=0)
        for mode in "alloc", "leak":
            arguments = profile.save(tmp_path / "p"), "-m", mode
            assert ("only 7 sampled blocks)" in report(*arguments)) == (blocks == 7)
            assert len(findings("few_samples", *arguments)) == (blocks == 7)
    for count, is_few in (2, True), (200, False), (0.5, False):
        (tmp_path / "f").write_text(f"a;b {count}\na;c 1\n")
        assert len(findings("few_samples", tmp_path / "f")) == is_few


def test_only_the_end_of_a_process_that_was_attached_to_is_news(tmp_path):
    profile = Profile()
    for pid, (chosen, exited) in enumerate([(1, 0), (1, 1), (0, 1), (2, 1)], 1):
        profile.process("shop", pid, is_chosen=chosen, has_exited=exited, first_seen_ns=0,
                        last_seen_ns=3500 * MS if exited else 10 * SECOND)
        profile.thread("worker", pid)
        profile.play([(["main", "read"], 3500, "sleeping")])
    path = profile.save(tmp_path / "p")
    (found,) = findings("exited", path)
    assert (found["pid"], found["from_ns"]) == (2, 3500 * MS)
    assert found["text"] == ("shop (pid 2) ended 3.50s into the recording, at "
                             "2023-11-14T22:13:23.500Z")
    assert report(path).splitlines()[2] == f"EXITED  {found['text']}"
    assert f"<b>Exited</b> {found['text']}" in report(path, "-f", "html")
    assert not findings("exited", path, "--to", "3s")


def functions(*stacks):
    """A profile of stacks like "main;parse 2", in seconds; "?" begins a truncated one."""
    profile = Profile()
    profile.process()
    profile.thread("worker", 101)
    for stack in stacks:
        frames, _, seconds = stack.rpartition(" ")
        profile.stack(frames.lstrip("?").split(";"), cpu=int(float(seconds) * SECOND),
                      cut="damaged" if stack.startswith("?") else None)
    return profile


@pytest.mark.parametrize("stacks, callers", [
    (["main;a;b;c;d;hot 5"], "d < c < b"),
    (["main;a;hot 6", "main;b;hot 3.5", "main;c;hot 0.5"], "a (60%), b (35%)"),
    (["main;a;copy;hot 7", "main;b;copy;hot 3"], "copy < a (70%)"),
    (["main;a;hot 0.06", "main;b;hot 0.03", "main;other 9"], "a, .."),
    (["main;a;std::copy<int>(int*);__libc_foo;hot 5"], "a"),
    (["main;a;hot;hot;hot 3", "main;a;hot 2"], "a"),
    (["main;a;b;hot;b;hot;b;hot 5"], "b < a"),
    (["?hot;hot 6", "main;a;hot 4"], "[truncated] (60%), a (40%)"),
    (["?a;hot 5"], "a")])
def test_the_callers_of_a_hot_function(summary, stacks, callers):
    assert f" hot app.c:10 {callers}\n" in summary(functions(*stacks))


def test_a_caller_with_a_name_goes_before_one_without(summary):
    profile = functions()
    profile.stack(["main", "serve", (0x40, 0x20), "hot"], cpu=SECOND)
    assert " hot app.c:10 serve\n" in summary(profile)


def test_long_names_keep_their_ends_and_stay_apart(summary):
    scope = "warehouse::logistics::planning::" * 3
    pair = f"std::pair<{scope}Key, {scope}Value>"
    text = summary(functions(f"main;{scope}Depot::plan(int);{scope}Route::sort<{pair}, long>() 6",
                             f"main;{scope}Depot::plan(int);{scope}Route::sort<{pair}, char>() 4"))
    assert re.search(r"60% \.\.\S*Route::sort.*long.* \.\.\S*Depot::plan", text)
    assert re.search(r"40% \.\.\S*Route::sort.*char", text)


def test_diff_takes_an_idle_side_but_not_one_that_was_not_measured(tmp_path):
    server(0).save(tmp_path / "idle")
    server(30).save(tmp_path / "busy")
    for files, side, sign in (("idle", "busy"), "before", 1), (("busy", "idle"), "after", -1):
        text = run("diff", *files, "-o", "d.json", "-o", "d.svg", cwd=tmp_path).stdout
        data, picture = (tmp_path / "d.json").read_text(), (tmp_path / "d.svg").read_text()
        data = json.loads(data)
        assert (data[side]["total"], data[side]["samples"]) == (0, 0)
        assert data["functions"][0]["self_ppm"]["change"] == sign * 1_000_000
        assert {finding["kind"] for finding in data["findings"]} == {"idle", "few_samples"}
        for output in text, picture:
            assert f"{side}: no sample has any CPU time" in output and "only 3 samples" in output
        shares = ("0.00", "100.00")[::sign]
        assert "poll ({}% before, {}% after)".format(*shares) in picture
    run("diff", "idle", "idle", cwd=tmp_path, status=6)
    unseen = server(0)
    unseen.threads[0].update(cpu_ns=SECOND, unplaced_cpu_ns=SECOND)
    run("diff", unseen.save(tmp_path / "unseen"), "busy", cwd=tmp_path, status=6)


@pytest.mark.parametrize("top", [1, 3, 25])
def test_top_sets_the_rows_of_functions_sites_and_changes(tmp_path, top):
    profile = functions()
    for i in range(1, 41):
        profile.stack(["main", f"work_{i}"], cpu=i * SECOND, alloc=i * MIB, live=i * MIB)
    path = profile.save(tmp_path / "p")
    for command in (["report", path], ["report", path, "-m", "leak"],
                    ["diff", server(0).save(tmp_path / "idle"), path]):
        rows = re.findall(r"% +work_(\d+)\b(?! \(\S*%)", run(*command, "--top", top).stdout)
        assert rows == [str(40 - i) for i in range(top)]
