"""The known symbol, wherever it lives and however it is reached."""

import json
import signal
import subprocess

import pytest

from allocation import (BY_CALL, BY_DESCRIPTOR, INCLUDE, IN_PID_NAMESPACE, assert_exact,
                        assert_totals, assert_totals_by_stops, library, loading_workers, preloading,
                        source_of, workers)
from harness import (SOURCE, TOOL, Recording, build, need, need_root, record, run, thread_named,
                     wait_until)

ALL = ("freed_bytes", "count")
MODELS = {
    "general": [BY_CALL],
    "local": [BY_CALL, "-DLINKAGE=static"],
    "protected": ["-fvisibility=protected"],
    "initial": ["-ftls-model=initial-exec"],
    "local-initial": ["-ftls-model=initial-exec", "-DLINKAGE=static"],
    "descriptor": [BY_DESCRIPTOR],
    "local-descriptor": [BY_DESCRIPTOR, "-DLINKAGE=static"],
}
# Too large for the spare static storage, which glibc would otherwise use for a descriptor.
LARGE_DESCRIPTOR = [BY_DESCRIPTOR, "-DFIELDS=1000"]


def look(target, *options):
    return record(target.pid, *options, duration="100ms")


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-static"], ["-static-pie"],
                                   ["-rdynamic", "-s"], ["-DLINKAGE=static"], ["-DFIELDS=5"]],
                         ids=" ".join)
def test_in_the_executable(start, flags):
    report, _ = assert_exact(start(workers("alloc_own.c", *flags)), "symbol", fields=ALL)
    assert thread_named(report, "idle")["alloc"]["total_bytes"] == 0


@pytest.mark.parametrize("model", MODELS)
def test_in_a_linked_library(start, model):
    target = start(build("alloc_workers.c", library("alloc_own.c", *MODELS[model])))
    assert_exact(target, "symbol", fields=ALL)


@pytest.mark.alone
@pytest.mark.parametrize("flags", [*MODELS.values(), LARGE_DESCRIPTOR], ids=" ".join)
def test_in_a_library_that_is_opened_later(start, flags):
    target = start(loading_workers())
    with Recording("-p", target.pid) as recording:
        target.ask(f"load {library('alloc_own.c', *flags)}")
        figures = target.ask(1000)
        report = recording.stop()
    assert_totals(report, figures)
    assert thread_named(report, "worker-2")["alloc"]["bytes"] == figures["worker-2"]["total_bytes"]
    assert thread_named(report, "idle")["alloc"]["total_bytes"] == 0


@pytest.mark.machine("aarch64")
@pytest.mark.parametrize("flags", [MODELS["descriptor"], LARGE_DESCRIPTOR], ids=["fixed", "moving"])
def test_a_descriptor_in_a_low_heap_is_not_taken_for_a_distance(start, flags):
    """Both are small positive numbers, in a program with a fixed address."""
    target = start(build("alloc_workers.c", "-DLOADS_BACKEND", "-ldl", "-no-pie"))
    target.ask(f"load {library('alloc_own.c', *flags)}")
    assert_exact(target, "symbol", fields=ALL)


def test_the_storage_of_a_closed_library_is_not_taken_for_its_successors(start):
    target = start(loading_workers())
    target.ask(f"load {library('alloc_own.c', '-DNAME=something_else')}")
    target.ask(1000)
    target.ask(f"load {library('alloc_own.c')}")
    assert thread_named(look(target), "worker-1")["alloc"]["total_bytes"] == 0


@pytest.mark.alone
@pytest.mark.parametrize("place", ["static", "dynamic", "general", "descriptor"])
def test_with_musl(start, place):
    if place in MODELS:
        target = start(loading_workers("musl-gcc"))
        target.ask(f"load {library('alloc_own.c', *MODELS[place], compiler='musl-gcc')}")
    else:
        flags = ["-static"] if place == "static" else []
        target = start(workers("alloc_own.c", *flags, compiler="musl-gcc"))
    figures = target.ask(1000)
    assert_totals_by_stops(target, figures)


def test_in_a_pid_namespace(start):
    need_root()
    target = start(*IN_PID_NAMESPACE, workers("alloc_own.c"))
    assert_exact(target, "symbol", pid=target.child(), fields=ALL)


def test_the_size_of_a_chosen_symbol_says_which_fields_it_has(start):
    target = start(workers("alloc_own.c", "-DNAME=my_bytes", "-DFIELDS=1"))
    assert_exact(target, "symbol", "--alloc-symbol", "my_bytes")


@pytest.mark.parametrize("options, reason", [
    ([], "LD_PRELOAD=libattach-prof.so"),
    (["--alloc-symbol", "missing"], "no thread-local variable is called missing"),
    (["--alloc-symbol", "workers"], "workers is not thread-local"),
    (["--alloc-symbol", "after"], "after has 5 bytes"),
    (["--alloc-source", "hotspot"], "no hotspot counters"),
])
def test_without_counters_the_answer_is_a_reason_and_not_zero(start, options, reason):
    target = start(workers("alloc_own.c", "-DNAME=my_bytes"))
    report = look(target, *options)
    assert source_of(report) is None
    assert [thread["alloc"] for thread in report["threads"]] == [None] * 5
    assert reason in run("-p", target.pid, "-d", "100ms", "-m", "alloc", *options).stdout


@pytest.mark.alone
def test_a_thread_that_exits_keeps_its_figures_and_not_its_heirs(start):
    target = start(workers("alloc_own.c"))
    before = target.ask(1000)
    with Recording("-p", target.pid) as recording:
        # It runs just before it exits, so that it is still due to be read afterwards.
        target.ask(0)
        after = target.ask("replace")
        report = recording.stop()
    gone, heir = (thread_named(report, name)["alloc"] for name in ("worker-1", "heir"))
    assert (gone["total_bytes"], gone["bytes"]) == (before["worker-1"]["total_bytes"], 0)
    assert heir["bytes"] == heir["total_bytes"] == after["heir"]["total_bytes"]


@pytest.mark.alone
@pytest.mark.parametrize("aslr", [True, False], ids=["aslr", "no-aslr"])
def test_an_exec_of_the_same_program_is_noticed(start, aslr):
    need("setarch")
    wrapper = [] if aslr else ["setarch", "-R"]
    if subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("address space randomization cannot be turned off here")
    target = start(*wrapper, build("reborn.c", INCLUDE))
    with Recording("-p", target.pid) as recording:
        before = target.ask(1_000_000)
        target.send("exec")
        addresses = target.expect("ready")
        # More than before, so that the counter's going back does not give the exec away.
        after = target.ask(1_000_001)
        report = recording.stop()
    assert aslr or addresses == target.greeting
    assert sum(thread["alloc"]["bytes"] for thread in report["threads"]) == before + after
    assert [process["execs"] for process in report["processes"]] == [1]


def test_a_programs_own_symbol_wins_over_the_preload_library(start):
    target = start(workers("alloc_own.c", "-rdynamic"), env=preloading())
    assert_exact(target, "symbol", fields=ALL)


def test_a_librarys_own_symbol_wins_over_the_preload_library(start):
    own = library("alloc_own.c", *MODELS["protected"])
    assert_exact(start(build("alloc_workers.c", own), env=preloading()), "symbol", fields=ALL)


def test_in_a_library_that_only_defines_it(start):
    definition = library("alloc_own.c", "-DONLY_DEFINES")
    target = start(workers("alloc_own.c", "-DLINKAGE=extern", definition))
    assert_exact(target, "symbol", fields=ALL)


@pytest.mark.alone
def test_a_command_is_counted_from_its_start(start, tmp_path):
    program = build("alloc_workers.c", library("alloc_own.c"))
    tool = start(TOOL, "-q", "-o", tmp_path / "out.json", "--", program)
    figures = tool.ask(1000)
    tool.process.send_signal(signal.SIGINT)
    wait_until((tmp_path / "out.json").exists, "the report")
    report = json.loads((tmp_path / "out.json").read_text())
    for name, own in figures.items():
        assert thread_named(report, name)["alloc"]["bytes"] == own["total_bytes"]


@pytest.mark.parametrize("example, compiler", [
    ("counters.c", "gcc"), ("counters.cc", "g++"), ("counters.rs", "rustc")])
def test_the_examples_publish_counters_even_when_stripped(start, tmp_path, example, compiler):
    need(compiler, "strip")
    export = "-Wl,--export-dynamic-symbol=attach_prof_counters"
    flags = ["-O", "-C", f"link-arg={export}"] if compiler == "rustc" else ["-O2", INCLUDE, export]
    program = tmp_path / "example"
    subprocess.run([compiler, SOURCE / "contrib/counters" / example, *flags, "-o", program],
                   check=True)
    subprocess.run(["strip", program], check=True)
    target = start(program)
    with Recording("-p", target.pid) as recording:
        target.send()
        target.expect("done")
        alloc = thread_named(recording.stop(), "example")["alloc"]
    assert (alloc["bytes"], alloc["freed_bytes"], alloc["count"]) == (1000000, 1000000, 1000)
