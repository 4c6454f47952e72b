"""How live bytes and growth are reported, and that the advice on them fits what has been tried."""

import json
import re
import signal
import sys
import time
import xml.etree.ElementTree

import pytest

from allocation import preloading
from harness import Recording, Target, build, children, record, run, status_of, wait_until
from leaks import LEAKS, live_bytes
from profiles import MIB, SECOND, Profile, counts, go_totals, report, report_json


def squeezed(text):
    return re.sub(" +", " ", text)


def rss(pid):
    return int(status_of(pid)["VmRSS"].split()[0]) << 10


@pytest.fixture(scope="module")
def leaked(tmp_path_factory):
    """A saved recording of leaker.c, and what that says it kept."""
    path = tmp_path_factory.mktemp("leaked") / "leak.pb.gz"
    with Target(build("leaker.c", "-g"), 32, 0.5, env=preloading()) as target, \
            Recording("-p", target.pid, "-m", "leak", "-o", "-", "-o", path) as recording:
        truth = target.ask()
        recording.stop()
    return path, truth


def test_every_format_has_the_live_bytes(leaked):
    path, _ = leaked
    most = live_bytes(report_json(path), "leak_most")
    assert most > 16 * MIB
    assert go_totals(path, "inuse_space", "B")["leak_most"] == most
    folded = counts(report(path, "-f", "folded"))
    assert sum(count for stack, count in folded.items() if "leak_most" in stack) == most
    scope = json.loads(report(path, "-f", "speedscope"))
    assert {profile["unit"] for profile in scope["profiles"]} == {"bytes"}
    assert sum(sum(profile["weights"]) for profile in scope["profiles"]) == sum(folded.values())
    picture = xml.etree.ElementTree.fromstring(report(path, "-f", "svg"))
    titles = [node.text for node in picture.iter("{http://www.w3.org/2000/svg}title")]
    assert any(title.startswith("leak_most") and "MiB" in title for title in titles)
    assert '"name":"live bytes"' in report(path, "-f", "html")
    assert "live bytes" in run("diff", path, path).stdout


def test_the_summary_leads_with_the_leak(leaked):
    text = report(leaked[0])
    sites = re.findall(r"^ *[\d.]+ MiB +[\d.]+% +\S+ +(\w+) \(leaker\.c:\d+\) < run$", text, re.M)
    assert tuple(sites[:3]) == LEAKS
    assert re.search(r"^still live: 3\d MiB of the 3\.\d GiB allocated", text, re.M)
    assert len(text.splitlines()) <= 32 and "NET/s" not in text


def test_the_busiest_allocator_is_not_put_beside_the_growth(leaked):
    text = report(leaked[0], "-m", "alloc")
    assert "churn_" in text and "NET/s" not in text and "net +" not in text
    assert re.search(r"grew by 3\d MiB, but .* see -m leak", text)


def test_sites_are_told_apart_behind_a_wrapper_and_the_standard_library(tmp_path):
    profile = Profile()
    profile.process(alloc_site_samples=9000, live_samples=900)
    profile.thread("worker", 101)
    library = ["std::vector<int>::push_back(int)", "operator new(unsigned long)"]
    for callers, live, allocated in [
            (["cache_put", "xmalloc"], 60, 60), (["log_line", "xmalloc"], 10, 1000),
            (["parse", "xmalloc"], 0, 5000), (["index_add", *library], 20, 40),
            *[([f"caller_{i}", "intern"], 0.5, 0.5) for i in range(20)]]:
        profile.stack(["main", *callers], alloc=int(allocated * MIB), live=int(live * MIB))
    text = squeezed(report(profile.save(tmp_path / "p"), "-m", "leak"))
    assert (" 60 MiB 60% 100% xmalloc (app.c:10) < cache_put < main\n"
            " 20 MiB 20% 50% index_add (app.c:10) < main\n") in text
    assert " 10 MiB 10% 1.0% xmalloc (app.c:10) < log_line < main\n" in text
    assert " 10 MiB 10% 100% intern (app.c:10)\n" in text and "parse" not in text


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_what_only_starts_a_thread_is_no_caller(optimisation):
    program = build("lambda_leaker.cc", "-g", optimisation, "-fno-optimize-sibling-calls",
                    compiler="g++")
    text = run("-m", "leak", "--", program).stderr
    assert re.search(r"% +leak \(lambda_leaker\.cc:11\) < [^<\n]*operator\(\)[^<\n]*\n(?! +<)",
                     text), text


def test_a_new_thread_has_its_first_samples_even_between_rare_ticks(start):
    target = start(build("leaker.c", "-g"), 4, 0.8, env=preloading())
    with Recording("-p", target.pid, "-m", "leak", "-F", 4) as recording:
        target.ask()
        profile = recording.stop()
    assert live_bytes(profile) > 2 * MIB
    assert "(short-lived threads)" not in [thread["name"] for thread in profile["threads"]]


def test_many_sites_with_long_names_fit_one_screen(tmp_path):
    profile = Profile()
    profile.process(alloc_site_samples=9000, live_samples=900)
    profile.thread("worker", 101)
    for i in range(300):
        profile.stack([f"layer_{depth}_{'x' * 30}_{i}" for depth in range(30)], cpu=SECOND,
                      alloc=MIB << 12, live=MIB << max(12 - i, 0))
    text = report(profile.save(tmp_path / "p"), "-m", "leak")
    assert len(text.splitlines()) <= 32 and max(map(len, text.splitlines())) <= 100
    assert "more sites" in text and "layer_29_" in text


def test_a_process_that_keeps_nothing_differs_from_one_that_was_not_sampled(tmp_path):
    profile = Profile()
    for pid, name, samples in [(100, "leaky", 900), (200, "clean", 0), (300, "unread", None)]:
        profile.process(name, pid, alloc_site_samples=samples, live_samples=samples)
        profile.thread(name, pid)
        profile.stack(["main"], cpu=SECOND, alloc=samples or None, live=samples or None)
    text = squeezed(report(profile.save(tmp_path / "p"), "-m", "leak"))
    live = dict(re.findall(r"^ \d00 (\w+) 1 10% (\S+)", text, re.M))
    assert live == {"leaky": "900", "clean": "0", "unread": "-"}, text


def test_a_plain_recording_shows_the_growth_of_the_heap_and_no_advice(start, tmp_path):
    target = start(build("leaker.c", "-g"), 32, 0)
    with Recording("-p", target.pid, "-o", "-", "-o", tmp_path / "p.pb.gz") as recording:
        target.ask()
        heap = recording.stop()["processes"][0]["heap_bytes"]
    assert 32 * MIB <= heap["end"] - heap["start"] < 40 * MIB
    text = report(tmp_path / "p.pb.gz")
    assert re.search(r"RSS .*heap \+3\d MiB\)$", text.splitlines()[0])
    assert "LD_PRELOAD" not in text and "allocation" not in text
    for mode in ("alloc", "leak"):
        advice = report(tmp_path / "p.pb.gz", "-m", mode)
        assert "--probe" in advice and f"-m {mode} -- COMMAND" in advice


def test_a_recording_that_can_show_no_leak_says_so_while_it_runs(start):
    plain = start(build("leaker.c", "-g"), 32, 0)
    preloaded = start(build("leaker.c", "-g"), 32, 0, env=preloading())
    with Recording("-p", preloaded.pid, "-m", "leak") as useful, \
            Recording("-p", plain.pid, "-m", "leak", "-d", 20) as vain:
        assert b"will show no leak" in vain.process.stderr.readline()
        useful.process.terminate()
        assert b"no leak" not in useful.process.communicate()[1]


def test_the_python_frames_that_blocks_lack_are_not_blamed_on_stops():
    program = "kept = [bytes(9000) for _ in range(3000)]"
    text = run("-m", "alloc", "--", sys.executable, "-c", program).stderr
    assert re.search(r"python frames of \d+% of the .*bytes.* has only its native ones", text)


@pytest.mark.parametrize("mode", ["alloc", "leak"])
def test_a_launcher_s_sites_do_not_pass_for_those_of_its_program(mode):
    text = run("-m", mode, "--", build("launcher.c"), build("leaker.c"), 16, 0.3, input="\n").stderr
    assert "are from before it called exec" in text and text.count("LD_PRELOAD was cleared") == 1


@pytest.mark.parametrize("mode", ["alloc", "leak"])
@pytest.mark.parametrize("launcher, flags, reason", [
    ([], ["-static"], "linked statically"),
    (["env", "-i"], [], "LD_PRELOAD was cleared"),
    (["sh", "-c", '"$@"; :', "sh"], [], "add -s"),
])
def test_a_command_is_never_told_to_be_run_as_a_command(mode, launcher, flags, reason):
    text = run("-m", mode, "--", *launcher, build("leaker.c", *flags), 16, 0.3, input="\n").stderr
    assert reason in text and "-- COMMAND" not in text and "LD_PRELOAD=" not in text


def test_nor_is_one_that_ends_before_it_is_read():
    for _ in range(20):
        text = run("-m", "alloc", "--", build("leaker.c", "-static"), 0, 0, input="").stderr
        assert "as root, try --probe" in text and "-- COMMAND" not in text


def test_pages_that_our_reads_map_in_are_not_growth(start):
    target = start(build("forked_idlers.c"), "libstdc++.so.6", "libdw.so.1", "libjansson.so.4")
    idlers = children(target.pid)
    wait_until(lambda: all(status_of(pid)["State"][0] == "S" for pid in idlers))
    before = {pid: rss(pid) for pid in idlers}
    processes = record(target.pid, "-s", duration="0.5s")["processes"]
    for process in processes[1:]:
        assert process["rss_bytes"]["end"] - process["rss_bytes"]["start"] <= 0
        assert process["rss_bytes"]["end"] == pytest.approx(before[process["pid"]], abs=64 << 10)
    assert len(processes) == 4


def test_the_preload_librarys_ring_is_not_growth(start):
    target = start(build("alloc_pairs.c"), env=preloading())
    target.ask()
    with Recording("-p", target.pid, "-m", "alloc") as recording:
        before = rss(target.pid)
        wait_until(lambda: target.ask() and rss(target.pid) > before + 512 * 1024, "the ring")
        change = recording.stop()["processes"][0]["rss_bytes"]
    assert abs(change["end"] - change["start"]) < 300 * 1024


@pytest.mark.alone
def test_nor_is_the_ring_that_filled_while_the_tool_stalled(start):
    target = start(build("alloc_pairs.c"), env=preloading())
    target.ask()
    with Recording("-p", target.pid, "-m", "alloc", "-d", "0.4") as recording:
        recording.process.send_signal(signal.SIGSTOP)
        before, over = rss(target.pid), time.monotonic() + 0.6
        wait_until(lambda: target.ask() and rss(target.pid) > before + 512 * 1024, "the ring")
        wait_until(lambda: time.monotonic() > over, "the sampler's last reading")
        change = recording.stop(signal.SIGCONT)["processes"][0]["rss_bytes"]
    assert abs(change["end"] - change["start"]) < 300 * 1024


def test_options_that_would_be_ignored_are_refused():
    for arguments, words in [(["-p", 1, "--probe"], "--probe goes with"),
                             (["top", "-p", 1, "-m", "leak"], "takes a recording"),
                             (["dump", "-p", 1, "-m", "leak"], "takes a recording")]:
        assert words in run(*arguments, status=2).stderr
