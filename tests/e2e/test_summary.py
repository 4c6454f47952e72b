"""What the text summary says, on profiles whose content is known."""

import re

import pytest

from profiles import (MIB, SECOND, Plain, Profile, field, message, packed, report, report_json,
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
    assert " 60% 60% scan app.c:10\n 40% 40% render app.c:10\n" in text
    assert "4 samples, all stacks complete" in text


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
    assert "more busy threads" in text and "<..>(..)" in text
    assert ("46 more processes" in text) == (processes == 50)
