"""Lines and inlined calls, from the binary's DWARF or from a debug file, wherever that is kept."""

import json
import shutil
import subprocess
import urllib.request

import pytest

from binaries import (OFFLINE, build_id, by_build_id, check_lines, heaviest, in_container, line_of,
                      output_of, split_debug)
from binaries import spinning as profile
from harness import build, functions, need, need_root, run, wait_until
from servers import free_port


def program(*flags, compiler="gcc"):
    return build("inlined.c", "-g", *flags, compiler=compiler)


def another_build():
    return program("-DANOTHER", "-Wl,--build-id=md5")


def save(pid, path):
    profile(pid, "-o", path, "-o", "-")


def check_unnamed(report):
    stack = heaviest(report)
    assert stack["complete"] and functions(stack)[:2] == [None, None]


@pytest.mark.parametrize("toolchain", [
    "gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -flto", "gcc -gz=zlib", "gcc -gz=zlib-gnu",
    "gcc -ffunction-sections -Wl,--gc-sections", "clang -gdwarf-4", "clang -gdwarf-5 -fuse-ld=lld"])
def test_lines_and_inlined_calls(start, toolchain):
    compiler, *flags = toolchain.split()
    check_lines(profile(start(program(*flags, compiler=compiler)).pid))


def test_options_show_lines_and_fold_inlined_calls(start, tmp_path):
    saved = tmp_path / "saved.pb.gz"
    save(start(program()).pid, saved)
    assert ";main;physical;middle;innermost " in run("report", saved, "-f", "folded").stdout
    assert ";main;physical " in run("report", saved, "-f", "folded", "--no-inline").stdout
    assert f"inlined.c:{line_of('inlined.c', 'innermost')}" in run(
        "report", saved, "-f", "folded", "--lines").stdout


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
def test_a_debug_link(start, tmp_path, place, flags):
    check_lines(profile(start(
        split_debug(program(*flags), tmp_path / "app", tmp_path / place, link=True)).pid))


@pytest.mark.parametrize("layout", ["build id", "package", "any name"])
def test_a_debug_directory(start, tmp_path, layout):
    directory = tmp_path / "symbols"
    debug = {"build id": by_build_id(directory, program()),
             "package": by_build_id(directory / "usr/lib/debug", program()),
             "any name": directory / "release-7"}[layout]
    target = start(split_debug(program(), tmp_path / "app", debug))
    check_unnamed(profile(target.pid))
    check_lines(profile(target.pid, "--debug-dir", tmp_path, "--debug-dir", directory))


def test_a_debug_file_inside_the_container(start, tmp_path):
    need_root()
    stripped = split_debug(program(), tmp_path / "app", by_build_id(tmp_path / "debug", program()))
    setup = f"mkdir -p /usr/lib/debug; mount --bind {tmp_path}/debug /usr/lib/debug"
    check_lines(profile(start(*in_container(setup, stripped)).child()))


def test_the_container_s_copy_is_not_stripped_though_ours_is(start, tmp_path):
    need_root()
    stripped = split_debug(program(), tmp_path / "app", tmp_path / "unused.debug")
    check_lines(profile(start(*in_container(f"mount --bind {program()} {stripped}",
                                            stripped)).child()))


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_a_debug_file_of_another_build_is_refused(start, tmp_path, flags):
    debug = tmp_path / "app.debug"
    stripped = split_debug(program(*flags), tmp_path / "app", debug, link=True)
    output_of("objcopy", "--only-keep-debug", another_build(), debug)
    report = profile(start(stripped).pid)
    check_unnamed(report)
    assert any(f"refused {debug}" in line for line in report["warnings"])


def shrink_with_dwz(directory):
    """A stripped program, and a debug file whose names have moved to a shared file."""
    copies = [shutil.copy(program(), directory / "whole"),
              shutil.copy(another_build(), directory / "sibling")]
    output_of("dwz", "-m", directory / "shared.dwz", *copies)
    return split_debug(copies[0], directory / "app", directory / "app.debug", link=True)


def test_dwz(start, tmp_path):
    target = start(shrink_with_dwz(tmp_path))
    check_lines(profile(target.pid))

    shutil.copy(another_build(), tmp_path / "shared.dwz")
    report = profile(target.pid)
    assert functions(heaviest(report))[:4] == [None, None, "physical", "main"]
    assert any("dwz" in line for line in report["warnings"])


def test_zstd_sections_are_read_or_explained(start, tmp_path):
    output_of("objcopy", "--compress-debug-sections=zstd", program(), tmp_path / "app")
    report = profile(start(tmp_path / "app").pid)
    if functions(heaviest(report))[0] == "innermost":
        check_lines(report)
    else:
        assert functions(heaviest(report))[:2] == ["physical", "main"]
        assert any("zstd" in line and "objcopy" in line for line in report["warnings"])


def test_mini_debug_info(start, tmp_path):
    stripped = split_debug(program(), tmp_path / "bare", tmp_path / "mini")
    output_of("strip", "--strip-debug", tmp_path / "mini")
    output_of("xz", tmp_path / "mini")
    output_of("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", stripped,
              tmp_path / "app")
    assert functions(heaviest(profile(start(tmp_path / "app").pid)))[:2] == ["physical", "main"]


def test_a_saved_profile_is_named_later_by_build_id(start, tmp_path):
    target = start(split_debug(program(), tmp_path / "app", tmp_path / "symbols/app.debug"))
    saved = tmp_path / "saved.pb.gz"
    save(target.pid, saved)
    target.close()
    shutil.copy(another_build(), tmp_path / "app")

    def report_with(directory):
        return json.loads(run("report", saved, "-f", "json", "--debug-dir", directory).stdout)

    check_unnamed(report_with(tmp_path))
    report = report_with(tmp_path / "symbols")
    check_lines(report)
    assert not [line for line in report["warnings"] if build_id(program())[:8] in line]


def serves(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
            return True
    except OSError:
        return False


def test_debuginfod_is_asked_only_on_request(start, tmp_path):
    need("debuginfod", "debuginfod-find")
    served = tmp_path / "served"
    served.mkdir()
    stripped = shutil.move(shrink_with_dwz(served), tmp_path / "app")
    (served / "shared.dwz").rename(served / "moved.dwz")
    url = f"http://127.0.0.1:{(port := free_port())}"
    # It scans every second, so that a first scan that misses a file is not the last.
    start("debuginfod", "-d", ":memory:", "-p", port, "-t", 1, "-F", served, ready=None,
          env=OFFLINE, stderr=subprocess.DEVNULL)
    for path in served / "app.debug", served / "moved.dwz":
        address = f"{url}/buildid/{build_id(path)}/debuginfo"
        wait_until(lambda: serves(address), "debuginfod")

    cache = tmp_path / "cache"
    settings = {**OFFLINE, "DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(cache),
                "no_proxy": "127.0.0.1"}
    target = start(stripped)
    check_unnamed(profile(target.pid, env=settings))
    assert not cache.exists()
    check_lines(profile(target.pid, "--debuginfod", env=settings))
    assert any("DEBUGINFOD_URLS" in line
               for line in profile(target.pid, "--debuginfod", env=OFFLINE)["warnings"])
