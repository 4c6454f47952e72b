"""Inlined calls from .dwo files and .dwp packages, wherever those are kept."""

import json
import os
import shutil

import pytest

from binaries import check_lines, heaviest, in_container, line_of, output_of, spinning, split_debug
from harness import AS_NOBODY, TARGETS, built, need, need_root, run

SOURCE = TARGETS / "discarded.c"


def make_tree(directory, toolchain):
    """Two units, so that the one that runs is not at the start of any section."""
    (directory / "objects").mkdir(parents=True)
    compiler, *flags = toolchain.split()
    for name, *own in ("first", "-Dmain=unused", "-O1"), ("second", "-O2"):
        output_of(compiler, "-gsplit-dwarf", *flags, *own, "-D_GNU_SOURCE", "-c", SOURCE,
                  "-o", f"objects/{name}.o", cwd=directory)
    output_of("gcc", "objects/first.o", "objects/second.o", "-Wl,--gc-sections,-u,unused",
              "-o", "app", cwd=directory)
    return directory


def copy_of_tree(directory, toolchain="gcc -gdwarf-4"):
    """A build whose own directory is gone, so that only the copy's files can be found."""
    tree = built("tree", (toolchain, SOURCE.read_bytes()), lambda path: make_tree(path, toolchain))
    return shutil.copytree(tree, directory)


def pack(tree, package, packer="llvm-dwp"):
    package.parent.mkdir(parents=True, exist_ok=True)
    output_of(packer, "-o", package, "objects/first.dwo", "objects/second.dwo", cwd=tree)
    shutil.rmtree(tree / "objects")


def check_whole(report):
    check_lines(report, SOURCE.name)
    assert not [line for line in report["warnings"] if "inlined calls" in line]


def check_lacking(report, why):
    assert [(frame["function"], frame["line"]) for frame in heaviest(report)["frames"][:2]] == [
        ("physical", line_of(SOURCE, "innermost")), ("main", line_of(SOURCE, "main"))]
    assert any(f"inlined calls are in second.dwo, which is {why}: pass --debug-dir" in line
               for line in report["warnings"])


@pytest.mark.parametrize("toolchain", [
    "gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -gdwarf-5 -gz", "gcc -gdwarf-5 -gdwarf64",
    "clang -gdwarf-4", "clang -gdwarf-5", "clang -gdwarf-5 -gsplit-dwarf=single",
    "clang -gdwarf-4 -fsplit-dwarf-inlining"])
def test_dwo_files_beside_the_binary(start, tmp_path, toolchain):
    check_whole(spinning(start(copy_of_tree(tmp_path / "tree", toolchain) / "app").pid))


@pytest.mark.parametrize("toolchain, packer", [
    ("gcc -gdwarf-4", "dwp"), ("clang -gdwarf-4", "llvm-dwp"), ("clang -gdwarf-5", "llvm-dwp")])
def test_a_package_beside_the_binary(start, tmp_path, toolchain, packer):
    tree = copy_of_tree(tmp_path / "tree", toolchain)
    pack(tree, tree / "app.dwp", packer)
    check_whole(spinning(start(tree / "app").pid))


def test_a_package_beside_the_debug_file(start, tmp_path):
    tree = copy_of_tree(tmp_path / "tree")
    pack(tree, tmp_path / ".debug/app.dwp")
    check_whole(spinning(start(
        split_debug(tree / "app", tmp_path / "app", tmp_path / ".debug/app.debug", link=True)).pid))


def test_dwo_files_where_they_were_built(start, tmp_path):
    tree = make_tree(tmp_path / "tree", "gcc -gdwarf-5")
    check_whole(spinning(start(shutil.move(tree / "app", tmp_path)).pid))


@pytest.mark.parametrize("layout", ["tree", "flat", "package"])
def test_missing_files_are_reported_and_found_in_a_debug_directory(start, tmp_path, layout):
    tree = copy_of_tree(tmp_path / "tree")
    pid = start(shutil.move(tree / "app", tmp_path)).pid
    if layout == "package":
        pack(tree, tree / "release-7.dwp")
    check_lacking(spinning(pid), "missing")
    check_whole(spinning(pid, "--debug-dir", tree / "objects" if layout == "flat" else tree))


def test_check_tells_of_missing_files(start, tmp_path):
    tree = copy_of_tree(tmp_path / "tree")
    pid = start(shutil.move(tree / "app", tmp_path)).pid
    assert "first.dwo" in run("check", "-p", pid).stdout
    assert ".dwo" not in run("check", "-p", pid, "--debug-dir", tree).stdout


def test_a_saved_profile_gets_its_inlined_calls_later(start, tmp_path):
    tree = copy_of_tree(tmp_path / "tree")
    pid = start(shutil.move(tree / "app", tmp_path)).pid
    lacking, whole = tmp_path / "lacking.pb.gz", tmp_path / "whole.pb.gz"
    spinning(pid, "-o", lacking, "-o", "-")
    spinning(pid, "-o", whole, "-o", "-", "--debug-dir", tree)

    def report_with(saved, directory):
        return json.loads(run("report", saved, "-f", "json", "--debug-dir", directory).stdout)

    check_whole(report_with(lacking, tree))
    check_lacking(report_with(lacking, tmp_path), "missing")
    check_whole(report_with(whole, tmp_path))


def test_a_file_of_another_build_is_refused(start, tmp_path):
    tree = copy_of_tree(tmp_path / "tree")
    shutil.copy(tree / "objects/first.dwo", tree / "objects/second.dwo")
    check_lacking(spinning(start(tree / "app").pid), "of another build")


def test_a_fifo_in_a_file_s_place_is_not_opened(start, tmp_path):
    """Opening one would wait for a writer for ever."""
    tree = make_tree(tmp_path / "tree", "gcc -gdwarf-5")
    for path in tree / "objects/first.dwo", tree / "objects/second.dwo", tree / "app.dwp":
        path.unlink(missing_ok=True)
        os.mkfifo(path)
    check_lacking(spinning(start(tree / "app").pid), "missing")


def test_files_inside_the_container(start, tmp_path):
    need_root()
    need("mount")
    tree = copy_of_tree(tmp_path / "tree")
    shutil.move(tree / "objects", tmp_path / "hidden")
    (tree / "objects").mkdir()
    setup = f"mount --bind {tmp_path}/hidden {tree}/objects"
    check_whole(spinning(start(*in_container(setup, tree / "app")).child()))


def test_another_user_s_binary_leads_to_no_file_that_they_cannot_read(start, public_dir):
    need_root()
    tree = copy_of_tree(public_dir / "tree")
    tree.chmod(0o755)
    os.chown(tree / "app", 65534, 65534)
    pid = start(*AS_NOBODY, tree / "app").pid
    check_whole(spinning(pid))
    (tree / "objects/second.dwo").chmod(0o600)
    check_lacking(spinning(pid), "missing")
