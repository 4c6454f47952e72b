"""libattach-prof.so: it counts exactly, samples fairly, and leaves programs as they were."""

import json
import os
import socket
import subprocess
import sys

import pytest

from allocation import (INCLUDE, assert_exact, assert_totals_by_stops, library, loading_workers,
                        preloading, workers)
from harness import (PRELOAD, SOURCE, TIMEOUT, Recording, build, functions, need, run, shares,
                     wait_until)
from preload_builds import Shared, rebuilt
from runtimes import jemalloc_library

ALL = ("freed_bytes", "count")
ROUND_BYTES = 40000000
SMALL, LARGE = (200, 200, 200), (1000000, 1000000, 1000000)


def assert_fair(report, rounds=None):
    stacks = [stack for stack in report["stacks"] if stack["alloc_bytes"]]
    share = shares(stacks, "alloc_bytes")
    for site in (70, 20, 10):
        assert share[f"site_{site}"] == pytest.approx(site, abs=5)
    assert "only_burns" not in share
    # A tool that is starved for half a second lets the ring overflow, and then has to say so.
    if rounds and not any("allocation-site sample" in line or "were not sampled" in line
                          for line in report["warnings"]):
        total = sum(stack["alloc_bytes"] for stack in stacks)
        assert total == pytest.approx(rounds * ROUND_BYTES, rel=0.15)
    in_rounds = [stack for stack in stacks if "run_rounds" in functions(stack)]
    assert in_rounds
    return in_rounds


def beneath(allocator):
    return [jemalloc_library()] if allocator == "jemalloc" else []


def sites(how, sizes=SMALL, rounds=0, flags=()):
    return build("alloc_sites.c", *flags), how, *sizes, rounds


def sample(target, rounds=100, pid=None):
    with Recording("-p", pid or target.pid, "-m", "alloc") as recording:
        target.ask(rounds)
        return recording.stop()


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
@pytest.mark.parametrize("backend, compiler", [("alloc_malloc.c", "gcc"), ("alloc_new.cc", "g++")])
def test_every_way_to_allocate_is_counted_once(start, allocator, backend, compiler):
    program = build("alloc_workers.c", library(backend, compiler=compiler))
    target = start(program, env=preloading(*beneath(allocator), IGNORE_JEMALLOC="1"))
    assert_exact(target, "symbol", fields=ALL)


def test_a_cxx_plugin_of_a_c_program(start):
    target = start(loading_workers(), env=preloading())
    target.ask(f"load {library('alloc_new.cc', '-ftls-model=initial-exec', compiler='g++')}")
    assert_exact(target, "symbol", fields=ALL)


@pytest.mark.alone
def test_built_for_musl(start):
    target = start(workers("alloc_malloc.c", compiler="musl-gcc"),
                   env={**os.environ, "LD_PRELOAD": str(rebuilt(compiler="musl-gcc"))})
    figures = target.ask(200)
    assert_totals_by_stops(target, figures)


@pytest.mark.alone
@pytest.mark.parametrize("sizes", [SMALL, LARGE, (100, 20000, 2000000), (2000000, 50000, 100)],
                         ids=str)
def test_sites_get_their_true_shares(start, sizes):
    stacks = assert_fair(sample(start(*sites("main", sizes), env=preloading())), rounds=100)
    for stack in stacks:
        assert stack["complete"] and stack["samples"] == 0
        assert functions(stack)[0].startswith("site_") and functions(stack)[-1] == "_start"


@pytest.mark.alone
@pytest.mark.parametrize("flags", [[], ["-O0"], ["-fno-asynchronous-unwind-tables"]], ids=" ".join)
def test_sites_in_a_thread(start, flags):
    stacks = assert_fair(sample(start(*sites("thread", flags=flags), env=preloading())))
    assert all(stack["complete"] and "run_thread" in functions(stack) for stack in stacks)


@pytest.mark.alone
@pytest.mark.machine("aarch64")
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_sites_with_signed_return_addresses_whoever_built_the_library(start, compiler):
    """The two put a frame record at opposite ends of its frame."""
    signed = "-mbranch-protection=standard"
    preload = rebuilt(signed, compiler=compiler)
    target = start(*sites("thread", LARGE, flags=[signed]),
                   env={**os.environ, "LD_PRELOAD": str(preload)})
    stacks = assert_fair(sample(target))
    assert all(stack["complete"] and "run_thread" in functions(stack) for stack in stacks)


@pytest.mark.machine("aarch64")
@pytest.mark.parametrize("size", [1, 1000000])
def test_a_threads_stack_is_found_below_its_variables(start, size):
    program = sites("sandboxed-thread", LARGE, flags=[f"-DVARIABLES_BYTES={size}"])
    report = sample(start(*program, env=preloading()), rounds=3)
    stacks = [stack for stack in report["stacks"]
              if stack["alloc_bytes"] and "site_70" in functions(stack)]
    assert stacks and all(stack["complete"] for stack in stacks)


@pytest.mark.alone
@pytest.mark.parametrize("how", ["coroutine", "sandboxed-coroutine"])
def test_sites_on_a_stack_of_unknown_size(start, how):
    # Each sample is charged for a large copy, so there are only some 600 a second.
    assert_fair(sample(start(*sites(how), env=preloading()), rounds=1000))


@pytest.mark.alone
def test_sites_of_threads_too_short_to_be_seen(start):
    target = start(*sites("churn", LARGE), env=preloading())
    with Recording("-p", target.pid, "-F", 1) as recording:
        target.ask(50)
        report = recording.stop()
    assert_fair(report, rounds=50)
    assert "(short-lived threads)" in [thread["name"] for thread in report["threads"]]


@pytest.mark.alone
def test_samples_that_cannot_be_read_are_owned_up_to(start):
    target = start(*sites("main"), env=preloading())
    with Recording("-p", target.pid) as recording:
        # As if the target had gone around the ring many times while the tool was held up.
        Shared(target.pid).set_word("ring.heads.sequence", 1000000)
        target.ask(100)
        report = recording.stop()
    assert_fair(report)
    assert any("could not be read in time" in warning for warning in report["warnings"])


@pytest.mark.alone
def test_sites_on_top_of_jemalloc(start):
    assert_fair(sample(start(*sites("main"), env=preloading(jemalloc_library()))))


@pytest.mark.alone
def test_sites_of_a_daemon_that_forked_and_closed_its_descriptors(start):
    target = start(*sites("daemon"), env=preloading())
    assert_fair(sample(target, pid=target.child()))


@pytest.mark.alone
def test_two_tools_both_get_the_sites(start):
    target = start(*sites("main"), env=preloading())
    with Recording("-p", target.pid) as first:
        assert_fair(sample(target))
        assert_fair(first.stop())


@pytest.mark.alone
@pytest.mark.parametrize("how", ["main", "thread"])
def test_a_short_command_loses_no_sample(tmp_path, how):
    run("-m", "alloc", "-o", tmp_path / "out.json", "--", *sites(how, LARGE, rounds=2))
    report = json.loads((tmp_path / "out.json").read_text())
    assert_fair(report, rounds=2)
    if how == "main":
        assert report["threads"][0]["alloc"]["bytes"] == pytest.approx(2 * ROUND_BYTES, rel=0.01)


@pytest.mark.alone
def test_sampling_ends_by_itself_when_the_tool_is_killed(start):
    target = start(*sites("main"), env=preloading())
    shared = Shared(target.pid)

    def samples_taken_in_a_round():
        before = shared.samples()
        target.ask(1)
        return shared.samples() != before

    assert not samples_taken_in_a_round()
    with Recording("-p", target.pid):
        assert samples_taken_in_a_round()
    wait_until(lambda: not samples_taken_in_a_round(), "the lease to expire")


def test_counters_alone_are_never_spread_over_stacks(start):
    target = start(*sites("main"), env={**os.environ, "LD_PRELOAD": str(jemalloc_library())})
    report = sample(target, rounds=20)
    assert report["threads"][0]["alloc"]["bytes"] >= 20 * ROUND_BYTES
    assert {stack["alloc_bytes"] for stack in report["stacks"]} == {None}
    assert "libattach-prof.so" in run("-p", target.pid, "-d", "100ms", "-m", "alloc").stdout


def under_the_tool(*command, **options):
    """The output of a command whose sites, and whose children's, are being sampled."""
    return run("-m", "alloc", "-s", "--", *command, **options).stdout


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_fork_exec_dlopen_thread_exit_and_before_main(allocator):
    program = build("alloc_lifecycle.c", INCLUDE, "-ldl")
    # Preloaded by env, so that a tool built with sanitizers does not get a second allocator.
    settings = [f"LD_PRELOAD={PRELOAD} {path}" for path in beneath(allocator)]
    assert under_the_tool("env", *settings, program) == "survived\n"


def test_python_runs_unchanged():
    script = ("import hashlib, json, multiprocessing, sqlite3\n"
              "with multiprocessing.Pool(2) as pool:\n"
              "    texts = pool.map(json.dumps, [list(range(n * 999)) for n in range(20)])\n"
              "print(hashlib.sha1(''.join(texts).encode()).hexdigest())")
    command = [sys.executable, "-c", script]
    assert under_the_tool(*command) == subprocess.check_output(command, text=True)


def test_git_runs_unchanged(tmp_path):
    need("git")
    script = (f"git init -q . && git --work-tree='{SOURCE}/src' add . && git write-tree && "
              "git gc -q && git fsck 2>&1")
    for name in ("plain", "sampled"):
        (tmp_path / name).mkdir()
    plain = subprocess.check_output(["sh", "-c", script], cwd=tmp_path / "plain", text=True)
    assert under_the_tool("sh", "-c", script, cwd=tmp_path / "sampled") == plain


@pytest.mark.alone
def test_nginx_runs_unchanged(start, public_dir):
    need("nginx")
    address = str(public_dir / "socket")
    temporary = "".join(f"{kind}_temp_path {public_dir};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (public_dir / "nginx.conf").write_text(
        f"daemon off; pid {public_dir}/pid; events {{}} http {{ access_log off; {temporary}"
        f"server {{ listen unix:{address}; return 200 hello; }} }}")
    server = start("nginx", "-p", public_dir, "-c", "nginx.conf", "-e", "stderr", ready=None,
                   env=preloading())

    def fetch():
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT)
            if connection.connect_ex(address):
                return None
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return connection.makefile("rb").read()

    wait_until(fetch, "nginx")
    with Recording("-p", server.child()) as recording:
        assert all(fetch().endswith(b"\r\n\r\nhello") for _ in range(300))
        report = recording.stop()
    assert report["threads"][0]["alloc"]["count"] >= 300
    assert any(stack["alloc_bytes"] for stack in report["stacks"])
