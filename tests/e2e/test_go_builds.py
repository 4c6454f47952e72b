"""Go as distributions build it: with C, by any linker, as a PIE or a library, and stripped."""

import json
import shutil
import struct

import pytest

from binaries import build_with, line_of, output_of, record_until
from harness import (AS_NOBODY, EMULATED, MACHINE, build, functions, need, record, run,
                     without_events)
from runtimes import installed

GOROUTINE_END = "runtime.goexit"


def build_packaged(version, linker, mode, ldflags="-s -w"):
    need("gcc", f"ld.{linker}")
    go = "go" if version == "system" else str(installed(f"go-{version}") / "bin" / "go")
    return build_with("packaged.go", "env", "CGO_ENABLED=1", "CC=gcc", go, "build",
                      f"-buildmode={mode}",
                      f"-ldflags={ldflags} -linkmode=external -extldflags=-fuse-ld={linker}")


def is_digging(stack):
    return functions(stack)[:2] == ["main.mix", "main.dig"]


def is_in_c(stack):
    """Only the runtime's record of the thread leads from its own stack back to the goroutine."""
    names = functions(stack)
    return stack["complete"] and "runtime.asmcgocall" in names[1:] and "main.work" in names


def check_stacks(pid, **options):
    if EMULATED:  # where threads queue for a core so much that clocks would take all samples
        options = {"tool": without_events(), "duration": "1s", **options}
    report = record_until(pid, is_digging, **options)
    for stack in filter(is_digging, report["stacks"]):
        assert stack["complete"] and functions(stack)[-1] == GOROUTINE_END
        assert [(frame["line"], frame["inlined"]) for frame in stack["frames"][:2]] == [
            (line_of("packaged.go", "main.mix"), True), (line_of("packaged.go", "main.dig"), False)]
    assert not caveats(report)
    if not any(map(is_in_c, report["stacks"])):
        record_until(pid, is_in_c, **options)


def check_records(pid, **options):
    dumped = json.loads(run("dump", "-p", pid, "-f", "json", **options).stdout)
    assert sum(group["count"] for group in dumped["goroutines"]
               if "main.wait" in functions(group) and group["complete"]) == 7
    record_until(pid, lambda stack: stack["alloc_bytes"] and functions(stack)[0] == "main.allocate",
                 "-m", "alloc", duration="1s" if EMULATED else "0.15s", **options)


def caveats(report):
    return [finding for finding in report["findings"] if finding["kind"] == "runtime_caveat"]


@pytest.mark.parametrize("version, linker, mode", [
    ("system", "bfd", "exe"), ("system", "gold", "pie"), ("system", "lld", "pie"),
    ("1.26", "lld", "pie"), ("1.27", "bfd", "pie")])
def test_a_stripped_program_with_thread_local_data_in_its_c(start, version, linker, mode):
    target = start(build_packaged(version, linker, mode))
    check_stacks(target.pid)
    check_records(target.pid)


def hosting(host, library):
    """On aarch64 the loader has no room later for thread-local data that is aligned so strictly."""
    return [*(["env", f"LD_PRELOAD={library}"] if MACHINE == "aarch64" else []), host, library]


def test_a_library_that_a_c_program_has_loaded(start):
    library = build_packaged("system", "bfd", "c-shared")
    target = start(*hosting(build("go_host.c", "-ldl"), library))
    check_stacks(target.pid)
    check_records(target.pid)


def test_a_program_without_section_headers(start, tmp_path):
    program = shutil.copy(build_packaged("system", "bfd", "exe"), tmp_path / "packaged")
    with open(program, "r+b") as file:
        file.seek(0x28)  # e_shoff
        file.write(bytes(8))
        file.seek(0x3c)  # e_shnum and e_shstrndx
        file.write(bytes(4))
    check_stacks(start(program).pid)


def test_a_deleted_library_is_read_from_memory(start, public_dir, nobody_tool):
    library = shutil.copy(build_packaged("system", "bfd", "c-shared"), public_dir / "lib.so")
    host = shutil.copy(build("go_host.c", "-ldl"), public_dir)
    target = start(*AS_NOBODY, *hosting(host, library))
    library.unlink()
    check_stacks(target.pid, tool=nobody_tool)
    check_records(target.pid, tool=nobody_tool)


def file_offset(path, section):
    words = output_of("readelf", "-SW", path).split()
    return int(words[words.index(section) + 3], 16)


def start_then_patch(start, tmp_path, section, offset, replacement):
    """A running program whose file reads as a future release's might, at that place."""
    original = build_packaged("1.26", "lld", "exe", "-s -w -B 0x0123456789abcdef")
    program = shutil.copy(original, tmp_path / "packaged")
    target = start(program)
    contents = bytearray(original.read_bytes())
    offset += file_offset(original, section)
    contents[offset:offset + len(replacement)] = replacement
    program.unlink()
    program.write_bytes(contents)  # which has the build id of what runs
    return target


def test_inlined_calls_that_cannot_be_read_are_owned_up_to(start, tmp_path):
    later_words = 36
    target = start_then_patch(start, tmp_path, ".go.module", 8 * later_words, bytes(8 * 24))
    report = record_until(target.pid, lambda stack: functions(stack)[:1] == ["main.dig"])
    assert not any(frame["inlined"] and frame["language"] == "go"
                   for stack in report["stacks"] for frame in stack["frames"])
    assert any("inlined calls" in warning for warning in report["warnings"]) and caveats(report)


def test_a_table_in_an_unknown_format_is_owned_up_to(start, tmp_path):
    target = start_then_patch(start, tmp_path, ".gopclntab", 0, struct.pack("<I", 0xfffffff2))
    report = record(target.pid, duration="0.2s")
    assert any("Go functions have no names" in warning for warning in report["warnings"])
    assert "not listed: its table of functions is missing" in run("dump", "-p", target.pid).stdout
