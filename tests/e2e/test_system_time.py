"""The reports tell user from system time, where that is sure and matters."""

import re

import pytest

from harness import build, run, thread_named
from profiles import SECOND, Profile, field, report, report_json

MS = SECOND // 1000


def squeezed(text):
    return re.sub(" +", " ", text)


@pytest.mark.alone
def test_a_storm_of_page_faults_does_not_read_as_slow_code(start, tmp_path):
    target = start(build("faulter.c"))
    before = target.ask()
    text = run("-p", target.pid, "-d", "0.7s", "-o", tmp_path / "saved.pb.gz").stdout
    own = {name: count - before[name] for name, count in target.ask().items()}
    own_cpu_ns = own["user_ns"] + own["system_ns"]

    data = report_json(tmp_path / "saved.pb.gz")
    faulter, cruncher = thread_named(data, "faulter"), thread_named(data, "cruncher")
    assert faulter["system_ns"] / faulter["cpu_ns"] == pytest.approx(
        own["system_ns"] / own_cpu_ns, abs=0.15)
    assert faulter["minor_faults"] / faulter["cpu_ns"] == pytest.approx(
        own["faults"] / own_cpu_ns, rel=0.3)
    assert cruncher["system_ns"] < 0.1 * cruncher["cpu_ns"] and cruncher["major_faults"] == 0
    assert re.search(r"CPU \(\d+% user, \d+% system\)", text)
    assert re.search(r"SLOWED .* page faults a second: \d+% of the CPU time of faulter", text)
    assert " SYSTEM " in run("top", "-p", target.pid, "-d", "0.5s").stdout


def worker(cpu=8 * SECOND, seconds=10, **figures):
    profile = Profile(seconds=seconds)
    profile.process()
    profile.thread("worker", 101, **figures)
    profile.stack(["main", "work"], cpu=cpu)
    return profile


def test_system_time_stands_beside_the_cpu_time(tmp_path):
    profile = worker(system_ns=6 * SECOND, minor_faults=1000)
    profile.thread("brief", 102, cpu_ns=100 * MS, system_ns=100 * MS, minor_faults=0)
    path = profile.save(tmp_path / "p")
    text = squeezed(report(path))
    assert " 81% CPU (20% user, 61% system)\n" in text and "SLOWED" not in text
    assert " 101 worker 80% 60% 100 work (100%)\n 102 brief 1.0% - 0 " in text
    assert ">SYSTEM</th>" in report(path, "-f", "html")


@pytest.mark.parametrize("profile", [
    worker(minor_faults=9_000_000), worker(system_ns=SECOND, minor_faults=9_000_000),
    worker(cpu=150 * MS, seconds=1, system_ns=150 * MS, minor_faults=90_000)
], ids=["unknown", "small", "a few ticks"])
def test_nothing_is_said_of_system_time_that_is(profile, tmp_path):
    assert not re.search("system|kernel|slowed", report(profile.save(tmp_path / "p")), re.I)


def test_a_storm_is_put_down_to_one_thread_only_if_it_is_that_thread_s(tmp_path):
    figures = dict(system_ns=6 * SECOND, minor_faults=3_000_000, major_faults=10)
    profile = worker(**figures)
    assert report_json(profile.save(tmp_path / "p"))["warnings"] == [
        "300,001 page faults a second: 75% of the CPU time of worker (tid 101) is in the kernel"]
    profile.thread("other", 102, cpu_ns=8 * SECOND, **figures)
    assert report_json(profile.save(tmp_path / "p"))["warnings"] == [
        "600,002 page faults a second: 75% of the CPU time is in the kernel"]


def test_a_function_s_kernel_share_is_shown_where_it_is_known(tmp_path):
    profile = worker(cpu=SECOND)
    profile.stack(["main", "touch"], cpu=4 * SECOND, system=3 * SECOND, samples=400)
    profile.stack(["main", "crunch"], cpu=3 * SECOND, system=0, samples=300)
    profile.stack(["main", "rare"], cpu=2 * SECOND, system=2 * SECOND, samples=2)
    path = profile.save(tmp_path / "p")
    assert ("WHERE IN KERNEL\n 40% 40% touch app.c:10 75%\n 30% 30% crunch app.c:10 0%\n"
            " 20% 20% rare app.c:10 -\n 10% 10% work app.c:10 -\n") in squeezed(report(path))
    assert "IN KERNEL" not in report(path, "-m", "wall")
    assert [stack["system_ns"] for stack in report_json(path)["stacks"]] == [
        None, 3 * SECOND, 0, 2 * SECOND]


def test_a_merge_adds_system_time_only_where_both_know_it(tmp_path):
    profile = worker(system_ns=6 * SECOND, major_faults=5)
    profile.header += field(11, 2)
    new, old = profile.save(tmp_path / "new"), worker().save(tmp_path / "old")
    both = report_json(new, new)
    assert (both["threads"][0]["system_ns"], both["threads"][0]["major_faults"],
            both["quality"]["disturbed_calls"]) == (12 * SECOND, 10, 4)
    for files in (new, old), (old, new):
        assert report_json(*files)["threads"][0]["system_ns"] is None
