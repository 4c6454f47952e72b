"""The counters that jemalloc, .NET and HotSpot keep, against what each of them reports."""

import os
import shutil
import subprocess

import pytest

from allocation import (IN_PID_NAMESPACE, assert_exact, assert_totals, poke, preloading, source_of,
                        symbol_address, workers)
from harness import AS_NOBODY, Recording, need, need_root, record, run, thread_named
from runtimes import (DOTNET_VERSIONS, JAVA_VERSIONS, JEMALLOC_VERSIONS, dotnet_command,
                      java_command, jemalloc_library)

MANAGED = [*(("dotnet", version) for version in DOTNET_VERSIONS),
           *(("hotspot", version) for version in JAVA_VERSIONS)]
# Some hundreds of megabytes, which takes either runtime through many collections.
THROUGH_COLLECTIONS = 200000


def managed_command(runtime, version):
    if runtime == "dotnet":
        return dotnet_command("AllocWorkers.cs", version, "DOTNET_GCgen0size=400000")
    return java_command("AllocWorkers.java", version, "-Xmx64m", "-XX:-UsePerfData")


def on_jemalloc(path):
    return {**os.environ, "LD_PRELOAD": str(path)}


def stripped(path, directory):
    need("strip")
    subprocess.run(["strip", "-o", directory / path.name, path], check=True)
    return directory / path.name


@pytest.mark.parametrize("version", JEMALLOC_VERSIONS)
def test_shared_jemalloc(start, tmp_path, version):
    path = jemalloc_library(version)
    environment = {**on_jemalloc(stripped(path, tmp_path)), "LD_LIBRARY_PATH": str(path.parent)}
    # conda-forge's builds have no aligned_alloc().
    target = start(workers("alloc_malloc.c", "-Daligned_alloc=memalign"), env=environment)
    assert_exact(target, "jemalloc", fields=["freed_bytes"])


@pytest.mark.parametrize("flags", [[], ["-s"], ["-s", "-no-pie"],
                                   ["-s", "-Wl,-z,noseparate-code"]], ids=" ".join)
def test_jemalloc_linked_in(start, flags):
    archive = "-l:" + jemalloc_library(name="libjemalloc.a").name
    target = start(workers("alloc_malloc.c", archive, "-lm", "-ldl", *flags))
    assert_exact(target, "jemalloc", fields=["freed_bytes"])


def test_jemalloc_in_a_pid_namespace(start):
    need_root()
    target = start(*IN_PID_NAMESPACE, workers("alloc_malloc.c"),
                   env=on_jemalloc(jemalloc_library()))
    assert_exact(target, "jemalloc", pid=target.child(), fields=["freed_bytes"])


def test_jemalloc_that_was_upgraded_since_is_read_from_memory(start, public_dir, nobody_tool):
    program = shutil.copy(workers("alloc_malloc.c"), public_dir)
    library = shutil.copy(jemalloc_library(), public_dir)
    target = start(*AS_NOBODY, "env", f"LD_PRELOAD={library}", program)
    os.unlink(library)
    figures = target.ask(1000)
    assert_totals(record(target.pid, duration="100ms", tool=nobody_tool), figures)


def test_jemalloc_with_an_unknown_layout_is_unavailable(start, tmp_path):
    # The last entry of the cache in the initial thread data gets a key that never matches either.
    path = jemalloc_library()
    entry, state = (1).to_bytes(16, "little"), (6).to_bytes(8, "little")
    assert path.read_bytes().count(entry + state) == 1
    altered = tmp_path / path.name
    altered.write_bytes(path.read_bytes().replace(entry + state, b"\3" + entry[1:] + state))
    target = start(workers("alloc_malloc.c"), env=on_jemalloc(altered))
    assert source_of(record(target.pid, duration="100ms")) is None
    assert "unknown jemalloc" in run("-p", target.pid, "-d", "100ms").stdout


def test_the_allocator_can_be_chosen_over_the_preload_library(start):
    target = start(workers("alloc_malloc.c"), env=preloading(jemalloc_library()))
    assert source_of(record(target.pid, duration="100ms")) == "symbol"
    assert_exact(target, "jemalloc", "--alloc-source", "jemalloc", fields=["freed_bytes"])


def test_redis_as_it_is(start, tmp_path):
    need("redis-server", "redis-cli")
    socket = tmp_path / "socket"
    server = start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                   "--dir", tmp_path, ready=None)
    while "ready to accept" not in server.readline().lower():
        pass
    size = 50 << 20
    with Recording("-p", server.pid) as recording:
        subprocess.run(["redis-cli", "-s", socket, "SETRANGE", "key", str(size), "x"], check=True)
        report = recording.stop()
    assert source_of(report) == "jemalloc"
    (main,) = [thread["alloc"] for thread in report["threads"] if thread["tid"] == server.pid]
    # jemalloc's size classes are up to a quarter apart.
    assert size < main["bytes"] - main["freed_bytes"] < 1.25 * size


@pytest.mark.parametrize("runtime, version", MANAGED)
def test_managed_threads_through_collections(start, runtime, version):
    target = start(*managed_command(runtime, version))
    report, figures = assert_exact(target, runtime, amount=THROUGH_COLLECTIONS)
    for name, own in figures.items():
        alloc = thread_named(report, name)["alloc"]
        if runtime == "dotnet":
            assert alloc["uoh_bytes"] == own["uoh_bytes"]
            assert alloc["soh_bytes"] == own["total_bytes"] - own["uoh_bytes"]
    # The runtime's native threads have no such counter.
    assert None in [thread["alloc"] for thread in report["threads"]]


@pytest.mark.parametrize("runtime, version", MANAGED)
def test_managed_threads_in_a_pid_namespace(start, runtime, version):
    need_root()
    target = start(*IN_PID_NAMESPACE, *managed_command(runtime, version))
    assert_exact(target, runtime, pid=target.child())


@pytest.mark.alone
@pytest.mark.parametrize("runtime, version", [("dotnet", 8), ("dotnet", 10), ("hotspot", 17)])
def test_a_runtime_that_starts_later_replaces_the_preload_library(start, runtime, version):
    target = start("sh", "-c", 'echo ready; read line; exec "$@"', "sh",
                   *managed_command(runtime, version), env=preloading())
    with Recording("-p", target.pid) as recording:
        target.send()
        target.expect("ready")
        figures = target.ask(1000)
        report = recording.stop()
    assert source_of(report) == runtime
    assert_totals(report, figures)
    for name, own in figures.items():
        alloc = thread_named(report, name)["alloc"]
        assert (alloc["bytes"], alloc["freed_bytes"]) == (own["total_bytes"], None)


@pytest.mark.parametrize("runtime, version, library, symbol, reason", [
    ("dotnet", 9, "libcoreclr.so", "DotNetRuntimeContractDescriptor", "descriptor is damaged"),
    ("hotspot", 17, "libjvm.so", "gHotSpotVMStructEntryArrayStride", "table of fields is damaged"),
    ("hotspot", 17, "libjvm.so", "gHotSpotVMStructs", "does not describe"),
])
def test_a_damaged_layout_is_unavailable(start, runtime, version, library, symbol, reason):
    target = start(*managed_command(runtime, version))
    poke(target.pid, symbol_address(target.pid, library, symbol), b"\xff" * 8)
    report = record(target.pid, duration="100ms")
    assert source_of(report) is None
    assert report["threads"] and not any(thread["alloc"] for thread in report["threads"])
    assert reason in run("-p", target.pid, "-d", "100ms").stdout
