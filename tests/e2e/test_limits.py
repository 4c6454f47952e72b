"""Short of descriptors, memory or schedstat, the tool does what it can and names the cause."""

import gzip
import json
import re
import resource
import shutil

import pytest

from harness import (TOOL, Recording, build, children, functions, is_free, need, need_root, record,
                     run, tids_of)

MIB = 1 << 20


def limited(kind, amount):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (amount, amount))}


def with_files(count):
    return limited(resource.RLIMIT_NOFILE, count)


def brood(start, *arguments):
    return [int(pid) for pid in start(build("brood.c"), *arguments).greeting.split()]


def selecting(pids, how):
    return ("-s", "-p", pids[0]) if how == "tree" else ("-p", ",".join(map(str, pids)))


def assert_every_thread_has_a_whole_stack(report, pids):
    tids = sorted(tid for pid in pids for tid in tids_of(pid))
    assert sorted(thread["tid"] for thread in report["threads"]) == tids
    assert sorted({stack["tid"] for stack in report["stacks"]
                   if stack["complete"] and "live" in functions(stack)}) == tids


def warning_with(report, words):
    (warning,) = [warning for warning in report["warnings"] if words in warning]
    return warning


@pytest.mark.parametrize("command, how, shape", [
    (("record", "-d", "0.5"), "tree", (300, 2, 400)),
    (("dump",), "list", (300, 2)),
    (("record", "-d", "0.1"), "tree", (900, 1)),
])
def test_hundreds_of_processes_fit_under_the_default_limit(start, command, how, shape):
    pids = brood(start, *shape)
    result = run(*command, *selecting(pids, how), "-f", "json", **with_files(1024))
    report = json.loads(result.stdout)
    assert_every_thread_has_a_whole_stack(report, pids)
    assert {process["execs"] for process in report["processes"]} == {0}
    assert "ulimit" not in result.stdout + result.stderr


@pytest.mark.parametrize("how, limit", [("tree", 64), ("list", 32)])
def test_processes_that_do_not_fit_are_counted(start, how, limit):
    pids = brood(start, 70, 2)
    result = run("dump", *selecting(pids, how), "-f", "json", **with_files(limit))
    report = json.loads(result.stdout)
    taken = [process["pid"] for process in report["processes"]]
    assert len(taken) > 1
    assert_every_thread_has_a_whole_stack(report, taken)
    assert warning_with(report, "left out") == (
        f"{70 - len(taken)} processes were left out, as attach-prof is limited to {limit} open "
        "files: raise the limit with ulimit -n")
    assert result.stderr.count(f"cannot attach to {70 - len(taken)} processes") == (how == "list")


def test_top_counts_the_processes_that_do_not_fit(start):
    result = run("top", *selecting(brood(start, 70, 2), "tree"), "-d", "0.3", **with_files(64))
    taken = int(re.search(r"and (\d+) more processes", result.stdout)[1]) + 1
    assert f" {2 * taken} threads" in result.stdout
    assert f"{70 - taken} processes were left out" in result.stderr


def test_processes_in_another_root_fit_too(start):
    need_root()
    need("unshare")
    pids = [int(pid) for pid in start("unshare", "-m", build("brood.c"), 80, 1).greeting.split()]
    report = record(pids[0], "-s", duration="0.1", **with_files(128))
    assert_every_thread_has_a_whole_stack(report, pids)


@pytest.mark.parametrize("command", ["dump", "check"])
def test_no_limit_on_open_files_is_blamed_on_the_target(start, command):
    (pid,) = brood(start, 1, 1)
    for limit in range(8, 21):
        result = run(command, "-p", pid, status=None, **with_files(limit))
        said = result.stdout + result.stderr
        assert result.returncode in (0, 1), said
        assert not re.search("exited|stripped|not found|sudo", said), said
        is_whole = "live" in said or "attach:      yes" in said
        assert is_whole or "ulimit -n" in " ".join(said.split()), said
    assert is_whole


@pytest.mark.parametrize("who", ["tool", "sampler"])
def test_losing_all_descriptors_is_no_exit(start, who, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # the leak check itself opens files
    pids = brood(start, 3, 2, 5)
    with Recording("-s", "-p", pids[0]) as recording:
        tool = recording.process.pid
        resource.prlimit(tool if who == "tool" else children(tool)[0], resource.RLIMIT_NOFILE,
                         (2, 2))
        report = recording.wait(status=1)
    assert "ulimit -n" in warning_with(report, "sampling broke off: out of descriptors")
    assert len(report["threads"]) == 6
    assert "exited" not in {thread["state"] for thread in report["threads"]}
    assert {process["execs"] for process in report["processes"]} == {0}


class TestMemoryLimits:
    # AddressSanitizer maps terabytes, and cannot start under any such limit.
    __test__ = b"__asan_report_load8" not in TOOL.read_bytes()

    @pytest.mark.parametrize("kind, mib, option", [
        (resource.RLIMIT_AS, 26, "-v"), (resource.RLIMIT_AS, 40, "-v"),
        (resource.RLIMIT_DATA, 18, "-d"), (resource.RLIMIT_DATA, 30, "-d")])
    def test_what_was_gathered_is_written(self, start, tmp_path, kind, mib, option):
        pid = start(build("wanderer.c"), 5000).pid
        names = ["a.pb.gz", "a.folded", "a.svg", "a.html"]
        result = run("-p", pid, "-F", 999, "-m", "wall", *(f"-o{name}" for name in names),
                     status=1, cwd=tmp_path, **limited(kind, mib * MIB))
        assert "sampling broke off: out of memory" in result.stderr
        assert f"ulimit {option}" in result.stderr
        assert b"out of memory" in gzip.decompress((tmp_path / "a.pb.gz").read_bytes())
        assert ";main;" + "wander;" * 5000 in (tmp_path / "a.folded").read_text()
        assert sorted(path.name for path in tmp_path.iterdir()) == sorted(names)
        assert is_free(pid)

    def test_the_sampler_outlives_more_threads_than_it_has_room_for(self, start):
        pid = start(build("crowd.c"), 4000, 0).pid
        for mib in (8, 10, 12):
            result = run("-p", pid, "-d", "0.1", status=1,
                         **limited(resource.RLIMIT_DATA, mib * MIB))
            assert "sampling broke off: out of memory" in result.stderr
            assert "idle" in result.stdout
        assert is_free(pid)

    def test_no_limit_causes_a_crash(self, start):
        """The stack is 6 MiB deep, and so each process in turn is the one that lacks room."""
        pid = start(build("diver.c"), 1500).pid
        statuses = []
        for mib in (2, 6, 8, 10, 12, 14, 16, 20, 24, 64):
            result = run("dump", "-p", pid, status=None,
                         **limited(resource.RLIMIT_DATA, mib * MIB))
            statuses.append(result.returncode)
            assert result.returncode == 0 or "data is limited to" in result.stderr, result.stderr
        assert statuses[0] == 1 and statuses[-1] == 0 and set(statuses) == {0, 1}
        assert is_free(pid)


def behind(setup):
    """For `tool=`: the tool, after a shell with its pid has changed its own mounts."""
    need_root()
    need("unshare")
    return ("unshare", "-m", "sh", "-ec", f'{setup}; exec "$@"', "sh", TOOL)


def own_proc_without(name, directory):
    """Shell commands that leave in /proc/self a link to each of its entries but one."""
    real = directory / "real"
    real.mkdir()
    return (f"mount --bind /proc/$$ {real}; mount -t tmpfs none /proc/$$; "
            f"ln -s {real}/* /proc/$$; rm /proc/$$/{name}")


@pytest.mark.parametrize("files", [
    {"memory.max": 100 * MIB, "memory.current": 99 * MIB, "memory.swap.max": 0,
     "memory.swap.current": 0, "memory.stat": "anon {used}\nfile 1\nshmem 0"},
    {"memory.limit_in_bytes": 100 * MIB, "memory.usage_in_bytes": 99 * MIB,
     "memory.memsw.limit_in_bytes": 100 * MIB, "memory.memsw.usage_in_bytes": 99 * MIB,
     "memory.stat": "rss 0\ntotal_rss {used}\ntotal_shmem 0"},
], ids=["v2", "v1"])
def test_a_cgroup_that_is_nearly_full_ends_the_recording(start, tmp_path, files):
    """The group is a directory of plain files, which the tool's mountinfo says is one."""
    def fill(used):
        for name, text in files.items():
            (group / "new").write_text(f"{text}\n".format(used=used))
            shutil.move(group / "new", group / name)

    group = tmp_path / "group"
    group.mkdir()
    fill(10 * MIB)  # the rest is cache
    (tmp_path / "cgroup").write_text("0::/\n")
    (tmp_path / "mountinfo").write_text(f"1 1 0:1 / {group} rw - cgroup2 none rw\n")
    tool = behind("; ".join(f"mount --bind {tmp_path / name} /proc/$$/{name}"
                            for name in ("cgroup", "mountinfo")))
    (pid,) = brood(start, 1, 1)
    record(pid, duration="0.1", tool=tool)
    with Recording("-p", pid, tool=tool) as recording:
        fill(98 * MIB)
        report = recording.wait(status=1)
    assert f"{group} is close to its limit of 100 MiB" in warning_with(report, "out of memory")
    assert_every_thread_has_a_whole_stack(report, [pid])


@pytest.mark.parametrize("fault, fix", [("missing", "CONFIG_SCHED_INFO"), ("zeros", "nodelayacct")])
def test_every_command_gives_the_same_answer_without_schedstat(start, tmp_path, fault, fix):
    (pid,) = brood(start, 1, 1)
    (tmp_path / "zeros").write_text("0 0 0\n")
    tool = behind(own_proc_without("schedstat", tmp_path) if fault == "missing"
                  else f"mount --bind {tmp_path}/zeros /proc/$$/schedstat")
    checked = run("check", "-p", pid, "-f", "json", status=1, tool=tool)
    attach = json.loads(checked.stdout)["processes"][0]["attach"]
    assert not attach["possible"] and "schedstat" in attach["cause"] and fix in attach["fix"]
    for command in ("record", "dump", "top"):
        assert run(command, "-p", pid, status=1, tool=tool).stderr == checked.stderr
