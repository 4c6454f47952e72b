"""Allocation counters in thread-local storage, on each release of glibc, stripped."""

from pathlib import Path

import pytest

import glibcs
from allocation import BY_CALL, BY_DESCRIPTOR, assert_totals, library
from harness import TARGETS, record, thread_named

every_version = pytest.mark.parametrize("version", glibcs.VERSIONS)

MODELS = {
    "general": [BY_CALL],
    "local": [BY_CALL, "-DLINKAGE=static"],
    "initial": ["-ftls-model=initial-exec"],
    "descriptor": [BY_DESCRIPTOR],
    # Too large for the spare static storage, which glibc would otherwise use for a descriptor.
    "large descriptor": [BY_DESCRIPTOR, "-DFIELDS=1000"],
}


def backend(version, *flags):
    oldest = [] if version == "system" else glibcs.sysroot_flags("2.17")
    return library("alloc_own.c", *oldest, *flags)


def workers(version, *flags):
    return glibcs.build_for(version, "alloc_workers.c", *flags, stripped=True)


def look(*targets):
    """One short recording of them all, as a report for each."""
    others = [word for target in targets[1:] for word in ("-p", target.pid)]
    report = record(targets[0].pid, *others, duration="100ms")
    return [{"threads": [thread for thread in report["threads"] if thread["pid"] == target.pid]}
            for target in targets]


@every_version
def test_in_the_program_and_in_libraries_of_each_model(start, version):
    targets = [start(workers(version, TARGETS / "alloc_own.c")),
               start(workers(version, backend(version)))]
    for flags in MODELS.values():
        targets.append(start(workers(version, "-DLOADS_BACKEND")))
        targets[-1].ask(f"load {backend(version, *flags)}")
    figures = [target.ask(1000) for target in targets]
    for report, own in zip(look(*targets), figures):
        assert_totals(report, own)


@every_version
def test_the_storage_of_a_closed_library_is_not_taken_for_its_successors(start, version):
    target = start(workers(version, "-DLOADS_BACKEND"))
    target.ask(f"load {backend(version, '-DNAME=something_else')}")
    target.ask(1000)
    target.ask(f"load {backend(version)}")
    assert thread_named(look(target)[0], "worker-1")["alloc"]["total_bytes"] == 0


@pytest.mark.machine("x86_64")
def test_in_a_library_between_the_loaders_code_and_data(start):
    """An older loader is linked with 2 MiB between them, which the kernel gives to others."""
    target = start(workers("2.28", "-DLOADS_BACKEND"))
    target.ask("fill")
    target.ask(f"load {backend('2.28')}")
    maps = Path(f"/proc/{target.pid}/maps").read_text()
    assert maps.index("/ld-linux") < maps.index("/alloc_own") < maps.rindex("/ld-linux")
    figures = target.ask(1000)
    assert_totals(look(target)[0], figures)
