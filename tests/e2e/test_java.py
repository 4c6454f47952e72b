"""Java frames, against jstack and against targets whose calls are known."""

import contextlib
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from allocation import peek, poke, symbol_address
from binaries import in_container, record_until
from harness import (EMULATED, TARGETS, TIMEOUT, Recording, Target, build, functions, need_events,
                     need_root, record, run, shares, wait_until)
from languages import (busiest_stacks, check_coverage, check_split, check_survives_damage,
                       coverage, dump, frames_in, names_in, stack_of)
from runtimes import JAVA_VERSIONS, java_command, java_tool

THREADS = ["interpreted, with a long name", "Bücher-帳簿", "compiled", "deoptimized", "native"]
CAVEAT = "-XX:+DebugNonSafepoints"


def ledger_command(version, *options):
    return [*java_command("Ledger.java", version, "-Xbatch", "-XX:-UsePerfData", *options),
            build("ledger_jni.c", "-shared", "-fPIC")]


def busy_command(version, way, *options):
    return [*java_command("Busy.java", version, "-XX:-UsePerfData", *options), way]


@pytest.fixture(scope="module")
def ledgers():
    """For each version one target, which the tests share."""
    with contextlib.ExitStack() as stack:
        started = {}

        def ledger(version):
            if version not in started:
                started[version] = stack.enter_context(Target(*ledger_command(version)))
                stack.callback(Path(f"/tmp/.java_pid{started[version].pid}").unlink, True)
            return started[version]

        yield ledger


def jstack(version, pid):
    """For each thread its frames as (function, file, line), without the addresses in names."""
    command = java_tool(version, "jstack", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8")
    output = subprocess.run([*command, str(pid)], check=True, capture_output=True,
                            timeout=TIMEOUT).stdout
    # It garbles a character beyond 16 bits.
    text = re.sub("(?<=prüfen)\ufffd+", "𝐀", output.decode(errors="replace"))
    threads = {}
    for name, body in re.findall(r'^"(.*)" .*\n((?:[ \t].*\n)*)', text, re.MULTILINE):
        threads[name] = [
            (re.sub(r"/(0x)?[0-9a-f]+\.", ".", function), file or None, int(line) if line else None)
            for function, file, line in re.findall(r"\tat (.*)\((?:.*?([\w$]+\.java):(\d+)|.*)\)",
                                                   body)]
    return threads


def places(stack):
    """The same of a JSON stack. Without a line, jstack does not give the file."""
    return [(frame["function"], frame["line"] and frame["file"], frame["line"])
            for frame in frames_in("java", stack)]


def inlined(stack):
    return {frame["function"] for frame in stack["frames"] if frame["inlined"]}


def check_ledger(report):
    for name in THREADS:
        stack = stack_of(report, name)
        assert stack["complete"] and names_in("java", stack)[-1] == "java.lang.Thread.run", name
    assert "com.shop.Ledger.settle" in functions(stack_of(report, "compiled"))


@pytest.mark.parametrize("version", JAVA_VERSIONS)
def test_blocked_stacks_equal_jstack(ledgers, version):
    pid = ledgers(version).pid
    report, truth = dump(pid), jstack(version, pid)
    check_ledger(report)
    for name in ["Finalizer", *THREADS]:
        assert truth[name] and places(stack_of(report, name)) == truth[name], name
    assert "com.shop.Ledger.prüfen𝐀" in functions(stack_of(report, THREADS[0]))
    for name in "compiled", "deoptimized":
        assert {"com.shop.Ledger.post", "com.shop.Ledger.book"} <= inlined(stack_of(report, name))


@pytest.mark.parametrize("version", JAVA_VERSIONS)
def test_java_calls_native_code_that_calls_java(ledgers, version):
    stack = stack_of(dump(ledgers(version).pid), "native")
    assert [name for name in functions(stack) if re.search(r"Ledger[._]", name or "")] == [
        "Java_com_shop_Ledger_waitInNative", "com.shop.Ledger.waitInNative",
        "com.shop.Ledger.calledBack", "Java_com_shop_Ledger_viaNative", "com.shop.Ledger.viaNative"]


@pytest.mark.parametrize("version", [8, 25])
def test_the_virtual_machine_and_its_launcher_are_machinery(ledgers, version):
    def shown(*options):
        text = run("dump", "-p", ledgers(version).pid, *options, status=None).stdout
        return [bool(re.search(rf"\b{name}\b", text)) for name in (
            "com.shop.Ledger.main", "Java_com_shop_Ledger_viaNative", "JavaMain", "call stub",
            "Unsafe_Park")]

    assert shown() == [True, True, False, False, False]
    assert all(shown("--native"))


def test_without_a_stop_the_frames_are_the_same_or_end_early(ledgers):
    pid = ledgers(21).pid
    stopped, unstopped = dump(pid), dump(pid, "--no-stop")
    for name in THREADS:
        whole, stack = places(stack_of(stopped, name)), stack_of(unstopped, name)
        if stack["complete"]:
            assert places(stack) == whole
        else:
            assert name == "native" and not any(names_in("java", stack))


def test_in_a_container(start):
    need_root()
    check_ledger(dump(start(*in_container("mount -t tmpfs none /var/tmp", *ledger_command(11)))
                      .child()))


@pytest.mark.parametrize("version, options", [
    (8, "-XX:-UseCompressedOops"), (25, "-XX:+UseCompactObjectHeaders")])
def test_other_layouts_of_objects(start, version, options):
    check_ledger(dump(start(*ledger_command(version, options)).pid))


def test_zgc_gives_frames(start):
    report = dump(start(*ledger_command(25, "-XX:+UseZGC", "-Xmx64m")).pid)
    assert any(stack["complete"] and "com.shop.Ledger.settle" in functions(stack)
               for stack in report["stacks"])


@pytest.mark.alone
@pytest.mark.parametrize("version", JAVA_VERSIONS)
def test_the_split(start, version):
    target = start(*busy_command(version, "split"))
    report = check_split("java", target.pid, lambda: dict(
        zip(["Busy.large", "Busy.medium", "Busy.small"], target.ask())))
    assert not [line for line in report["warnings"] if CAVEAT in line]


CALLERS = {"third": {"second"}, "second": {"lambda"}, "first": {"lambda"}, "readyAt": {"calls"},
           "lambda": {"sides"}, "sides": {"first", "calls"}, "calls": {"main"}}
MIXED = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Busy::second",
         "-XX:CompileCommand=dontinline,Busy::first"]
SIGNED = "-XX:UseBranchProtection=pac-ret"


@pytest.mark.alone
@pytest.mark.parametrize("version, options", [
    *((version, MIXED) for version in JAVA_VERSIONS), (8, ["-Xint"]), (25, ["-Xint"]),
    (21, ["-XX:-Inline"]),
    *(pytest.param(version, [*MIXED, SIGNED], marks=pytest.mark.machine("aarch64"))
      for version in (21, 25))], ids=lambda value: re.findall(r"\w+", str(value))[-1])
def test_no_frame_is_lost_on_the_way_into_or_out_of_a_call(start, version, options):
    target = start(*busy_command(version, "calls", *options))

    def sample():
        rate, duration = (200, "2s") if EMULATED else (2000, "0.5s")
        stacks = busiest_stacks(record(target.pid, "-F", rate, duration=duration))
        for stack in filter(lambda stack: stack["complete"], stacks):
            names = [re.search(r"\.([a-zA-Z]+)[^.]*$", name)[1] for name in names_in("java", stack)
                     if name and name.startswith("Busy")]
            assert names[-1] == "main", functions(stack)
            assert all(caller in CALLERS[callee] for callee, caller in zip(names, names[1:])), names
        return stacks

    def has_seen_all():
        seen.extend(sample())
        names = {name for stack in seen for name in functions(stack)}
        return {"Busy.first", "Busy.third"} <= names and coverage("java", seen)[0] > 99

    # An emulator may read a sample too late for its innermost name to be confirmed.
    seen = []
    if EMULATED:
        wait_until(has_seen_all)
    else:
        check_coverage("java", sample)


@pytest.mark.alone
@pytest.mark.parametrize("version", [8, 21])
def test_a_loop_without_safepoints_is_noted_and_blames_no_bystander(start, version):
    report = record(start(*busy_command(version, "blind", "-Xbatch")).pid, "-F", 1000,
                    duration="0.5s")
    assert len([line for line in report["warnings"] if CAVEAT in line]) == 1
    assert shares(busiest_stacks(report))["Busy.bystander"] < 10


@pytest.mark.alone
def test_the_advice_for_such_loops_works(start):
    target = start(*busy_command(17, "blind", "-Xbatch", "-XX:+UnlockDiagnosticVMOptions", CAVEAT))
    report = record(target.pid, "-F", 1000, duration="0.5s")
    assert not [line for line in report["warnings"] if CAVEAT in line]
    assert shares(busiest_stacks(report))["Busy.mix"] > 50


@pytest.mark.parametrize("version", [8, 17, 25])
def test_no_wrong_name_while_classes_come_and_go(start, version):
    target = start(*busy_command(version, "churn", "-Xmx32m", "-XX:ReservedCodeCacheSize=4m"))

    def guests():
        with Recording("-p", target.pid, "-F", 1000) as recording:
            # Snapshots that wait are read when other classes have taken the addresses in them.
            for how in [signal.SIGSTOP, signal.SIGCONT, signal.SIGCONT] * 4:
                recording.process.send_signal(how)
                target.ask()
            stacks = recording.stop()["stacks"]
        return [found.groups() for stack in stacks if (found := re.search(
            r"Guest(\w)\d+\.applyAsLong.*Busy\.lane(\w)", str(names_in("java", stack))))]

    assert all(guest == lane for guest, lane in wait_until(guests))


@pytest.mark.parametrize("version", [21, 25])
def test_a_virtual_thread_is_never_whole_without_its_callers(start, version):
    def is_cut(stack):
        return "Busy.descend" in functions(stack) and not stack["complete"]

    report = record_until(start(*busy_command(version, "virtual")).pid, is_cut, "-F", 1000)
    inside = [stack for stack in report["stacks"] if "Busy.small" in functions(stack)]
    assert all(functions(stack).count("Busy.descend") == 101 for stack in inside
               if stack["complete"])
    assert any("heap" in stack["incomplete_reason"] for stack in filter(is_cut, report["stacks"]))


def test_the_compiler_that_starts_under_the_tool(tmp_path):
    output = run("-f", "json", "-F", 19 if EMULATED else 1000, "--", *java_tool(17, "javac"),
                 "-d", tmp_path, TARGETS / "Busy.java").stdout
    assert any(stack["complete"] and "com.sun.tools.javac.Main.main" in functions(stack)
               for stack in json.loads(output)["stacks"])


def test_without_a_stop_running_code_has_frames(start):
    need_events()
    target = start(*busy_command(11, "split"))
    record_until(target.pid, lambda stack: stack["complete"] and "Busy.large" in functions(stack),
                 "--no-stop")


def static_field(pid, name):
    """The address of a static field of the virtual machine, from its table."""
    def word(address):
        return int.from_bytes(peek(pid, address, 8), "little")

    def export(suffix):
        return word(symbol_address(pid, "libjvm.so", f"gHotSpotVMStruct{suffix}"))

    entry, stride, at = export("s"), export("EntryArrayStride"), export("EntryFieldNameOffset")
    while peek(pid, word(entry + at), len(name) + 1) != name + b"\0":
        entry += stride
    return word(entry + export("EntryAddressOffset"))


def test_an_unknown_version_gives_native_frames_and_a_note(start):
    pid = start(*ledger_command(17)).pid
    poke(pid, static_field(pid, b"_vm_major_version"), bytes([99]))
    report = dump(pid)
    assert not any(frames_in("java", stack) for stack in report["stacks"])
    assert any("Java_com_shop_Ledger_waitInNative" in functions(stack)
               for stack in report["stacks"])
    assert any("version 99" in line and "native frames" in line for line in report["warnings"])


@pytest.mark.parametrize("version", [8, 25])
def test_damaged_memory(ledgers, version):
    check_survives_damage("java", ledgers(version).pid)
