"""Code that is not where its file put it keeps its module, CFI and names. No other gets them."""

import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from binaries import all_functions, build_id, module_named, plugin, record_until
from harness import AS_NOBODY, Recording, build, functions, need_root, run
from test_files import NO_BUILD_ID, let_run, with_and_without_build_ids

PAGE = 4096
ONE_SEGMENT = "-Wl,-z,noseparate-code"
MOVED = ["right_private", "right_public", "after_moving", "main"]


def mover(*flags):
    return build("mover.c", "-ldl", *flags)


def tell(target, *words):
    target.send(" ".join(map(str, words)))
    target.expect("ready")


def is_jit(frame):
    return (frame["module"] or "").startswith("[jit:")


def check_stacks(report):
    for stack in report["stacks"]:
        assert stack["complete"] and not any(map(is_jit, stack["frames"])), stack


def check_chain(pid, chain, *arguments, **options):
    """Wait for a stack that begins with the chain. All must be whole. Gives the leaf's module."""
    def is_wanted(stack):
        return functions(stack)[:len(chain)] == chain

    report = record_until(pid, is_wanted, *arguments, duration="0.08s", **options)
    check_stacks(report)
    leaf = next(filter(is_wanted, report["stacks"]))["frames"][0]
    return module_named(report, Path(leaf["module"]).name)


@pytest.mark.parametrize("what, into, flags", [
    ("page", "memfd", []),
    ("text", "anonymous", []),
    ("text", "shared", ["-no-pie", NO_BUILD_ID]),
    ("text", "anonymous", [ONE_SEGMENT, NO_BUILD_ID]),
    ("text", "memfd", [ONE_SEGMENT, "-no-pie"]),
    ("all", "anonymous", ["-fuse-ld=lld"]),
    ("all", "memfd", [ONE_SEGMENT, NO_BUILD_ID]),
])
def test_a_program_that_has_moved_its_code(start, what, into, flags):
    target = start(mover(*flags))
    tell(target, what, into)
    assert check_chain(target.pid, MOVED)["path"] == str(mover(*flags))


@pytest.mark.parametrize("into, flags", [("anonymous", []), ("memfd", [ONE_SEGMENT, NO_BUILD_ID])])
def test_a_library_whose_code_was_moved(start, into, flags):
    target = start(mover(), plugin("right", *flags))
    tell(target, "text", into)
    module = check_chain(target.pid, MOVED)
    assert (module["path"], module["found_in"]) == (str(plugin("right", *flags)), "tool_namespace")


def test_its_own_user_reads_a_moved_program(start, public_dir, nobody_tool):
    target = start(*AS_NOBODY, shutil.copy(mover(ONE_SEGMENT), public_dir))
    tell(target, "all", "memfd")
    check_chain(target.pid, MOVED, tool=nobody_tool)


@pytest.mark.parametrize("what, into, flags", [
    ("text", "memfd", []), ("all", "anonymous", [NO_BUILD_ID])])
def test_code_that_is_moved_during_the_recording(start, what, into, flags):
    target = start(mover(*flags))
    with Recording("-p", target.pid) as recording:
        let_run(target.pid, 0.1)
        tell(target, what, into)
        let_run(target.pid, 0.2)
        # A library that comes makes the mappings be read again.
        tell(target, "load", plugin("other"))
        let_run(target.pid, 0.3)
        report = recording.stop()
    check_stacks(report)
    assert MOVED in [functions(stack)[:4] for stack in report["stacks"]]
    assert module_named(report, "mover")["path"] == str(mover(*flags))


@pytest.mark.parametrize("into", ["anonymous", "memfd"])
def test_other_code_in_a_binary_s_place_gets_none_of_its_names(start, into):
    target = start(mover())
    tell(target, "text", "anonymous")
    tell(target, "other", into)
    report = record_until(target.pid, lambda stack: is_jit(stack["frames"][0]))
    assert "right_private" not in all_functions(report)
    assert "in_other_code" in all_functions(report)


def test_other_code_that_comes_during_the_recording_with_no_sign_in_the_mappings(start):
    target = start(mover())
    tell(target, "text", "anonymous")
    with Recording("-p", target.pid) as recording:
        let_run(target.pid, 0.1)
        tell(target, "overwrite", "anonymous")
        let_run(target.pid, 0.4)
        report = recording.stop()
    leaves = [stack["frames"][0] for stack in report["stacks"]]
    assert any(map(is_jit, leaves))
    assert not [names for names in map(functions, report["stacks"])
                if "right_private" in names and "in_other_code" in names]


def library(name, *flags):
    return plugin(name, "-nostdlib", f"-Wl,-e,{name}_public", *flags)


def chain_of(name, has_symbols=True):
    return [f"{name}_private" if has_symbols else None, f"{name}_public", "run_first", "main"]


def pack_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            padding = -(archive.fp.tell() + zipfile.sizeFileHeader + len(name) + 4) % PAGE
            entry.extra = b"\x35\xd9" + padding.to_bytes(2, "little") + bytes(padding)
            archive.writestr(entry, data)


def pack_tar(path, members):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for name, data in members.items():
            padding = bytes(-(archive.offset + 2 * tarfile.BLOCKSIZE) % PAGE)
            for entry_name, contents in ("padding", padding), (name, data):
                entry = tarfile.TarInfo(entry_name)
                entry.size = len(contents)
                archive.addfile(entry, io.BytesIO(contents))


def pack_bare(path, members):
    path.write_bytes(b"".join(bytes(PAGE) + data + bytes(-len(data) % PAGE)
                              for data in members.values()))


@pytest.mark.parametrize("pack, flags", [(pack_zip, []), (pack_tar, [NO_BUILD_ID]),
                                         (pack_bare, ["-fuse-ld=lld"])])
def test_libraries_in_an_archive(start, tmp_path, pack, flags):
    members = {f"lib/{name}.so": library(name, *flags).read_bytes() for name in ("first", "other")}
    archive = tmp_path / "app"
    pack(archive, members)
    offsets = {member: archive.read_bytes().index(data) for member, data in members.items()}
    target = start(build("loader.c"))
    for offset in offsets.values():
        tell(target, "map", offset, archive)
    for member, offset in offsets.items():
        module = check_chain(target.pid, chain_of(Path(member).stem))
        assert module["path"] == (f"{archive}@{offset:#x}" if pack is pack_bare
                                  else f"{archive}!/{member}")


def test_a_replaced_archive_lends_no_names(start, public_dir, nobody_tool):
    archive = public_dir / "app"
    pack_bare(archive, {"": library("right", NO_BUILD_ID).read_bytes()})
    target = start(*AS_NOBODY, shutil.copy(build("loader.c"), public_dir))
    tell(target, "map", PAGE, archive)
    archive.unlink()
    pack_bare(archive, {"": library("wrong", NO_BUILD_ID).read_bytes()})
    assert check_chain(target.pid, chain_of("right"))["found_in"] == "map_files"
    assert check_chain(target.pid, chain_of("right", False),
                       tool=nobody_tool)["found_in"] == "memory"


def test_a_copied_library_is_named_from_memory_or_from_a_file_of_its_build(start, tmp_path):
    right = library("right", "-Wl,-soname,libright.so")
    target = start(build("loader.c"))
    tell(target, "read", 0, right)
    shutil.copy(library("wrong", "-Wl,-soname,libright.so"), tmp_path / "libright.so")
    module = check_chain(target.pid, chain_of("right", False), "--debug-dir", tmp_path)
    assert (module["path"], module["found_in"]) == ("libright.so", "memory")
    assert module["build_id"] == build_id(right)
    text = run("-p", target.pid, "-d", "0.2s").stdout
    assert "JIT" not in text and "as root" not in text

    shutil.copy(right, tmp_path / "any name")
    check_chain(target.pid, chain_of("right"), "--debug-dir", tmp_path)


def test_a_copied_library_is_named_from_the_file_that_its_loader_holds(start):
    target = start(build("loader.c"))
    tell(target, "keep", 0, library("right"))
    assert check_chain(target.pid, chain_of("right"))["path"] == str(library("right"))


@with_and_without_build_ids
def test_copied_libraries_that_share_a_mapping(start, flags):
    target = start(build("loader.c"))
    for name in "first", "other":
        tell(target, "pool", 0, library(name, *flags))
    paths = {check_chain(target.pid, chain_of(name, False))["path"] for name in ("first", "other")}
    assert len(paths) == 2


def test_a_file_that_was_read_in_one_piece_gets_no_names_from_the_wrong_addresses(start):
    target = start(build("loader.c"))
    tell(target, "flat", 0, library("right", "-fuse-ld=lld"))
    record_until(target.pid, lambda stack: is_jit(stack["frames"][0]))


def test_a_library_that_is_copied_into_a_crowd_of_jit_code_during_the_recording(start):
    target = start(build("loader.c"), 5000)
    with Recording("-p", target.pid) as recording:
        tell(target, "read", 0, library("right"))
        let_run(target.pid, 0.5)
        assert "right_public" in all_functions(recording.stop())


@with_and_without_build_ids
def test_a_library_that_is_copied_over_another_never_gets_its_names(start, flags):
    target = start(build("loader.c"))
    tell(target, "read", 0, library("first", *flags))
    with Recording("-p", target.pid) as recording:
        let_run(target.pid, 0.15)
        tell(target, "over", 0, library("other", *flags))
        let_run(target.pid, 0.4)
        report = recording.stop()
    pairs = {tuple(names[1:3]) for names in map(functions, report["stacks"])
             if names[2:] and (names[1] or "").endswith("_public")}
    assert pairs and pairs <= {("first_public", "run_first"), ("other_public", "run_replacement")}


def test_no_probe_goes_into_an_allocator_that_has_been_moved(start):
    need_root()
    target = start(mover("-static-pie"))
    tell(target, "text", "memfd")
    result = run("-p", target.pid, "-d", "0.1s", "-m", "alloc", "--probe", status=None)
    assert "is not mapped from its own file" in result.stdout + result.stderr
