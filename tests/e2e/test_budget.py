"""Debug data and perf maps that are made to cost time and memory, and compressed sections."""

import json
import lzma
import os
import resource
import shutil
import struct
import zlib
from pathlib import Path

import pytest

from binaries import all_functions, heaviest, line_of, output_of, record_until, split_debug
from harness import TOOL, build, functions, run

MIB = 1 << 20
SHF_COMPRESSED = 0x800
CHAIN = ["innermost", "middle", "physical", "main"]


def set_section(path, name, contents=b"", size=None, flags=0):
    """Point the section at new contents, at the end of the file. A larger size adds a hole."""
    listing = [line.replace("[", " ").replace("]", " ").split()
               for line in output_of("readelf", "-SW", path).splitlines()]
    (index,) = [int(words[0]) for words in listing if words[1:2] == [name]]
    with open(path, "r+b") as file:
        (table,) = struct.unpack_from("Q", file.read(64), 40)
        offset = file.seek(-file.seek(0, os.SEEK_END) % 8, os.SEEK_END)
        file.write(contents)
        file.truncate(offset + (size or len(contents)))
        os.pwrite(file.fileno(), struct.pack("Q", flags), table + 64 * index + 8)
        os.pwrite(file.fileno(), struct.pack("QQ", offset, size or len(contents)),
                  table + 64 * index + 24)


def section_of(path, name):
    output_of("objcopy", f"--dump-section={name}={path}.section", path, f"{path}.unused")
    return Path(f"{path}.section").read_bytes()


def set_zlib_section(path, name, contents):
    set_section(path, name, struct.pack("IIQQ", 1, 0, len(contents), 1) + zlib.compress(contents),
                flags=SHF_COMPRESSED)


def set_zstd_section(path, name, start, zero_mib):
    """Zeros in frames of 1 MiB each, which are quick to make."""
    Path(f"{path}.start").write_bytes(start)
    Path(f"{path}.zeros").write_bytes(bytes(MIB))
    output_of("zstd", "-qf", f"{path}.start", f"{path}.zeros")
    set_section(path, name, struct.pack("IIQQ", 2, 0, len(start) + zero_mib * MIB, 1) +
                Path(f"{path}.start.zst").read_bytes() +
                Path(f"{path}.zeros.zst").read_bytes() * zero_mib, flags=SHF_COMPRESSED)


@pytest.fixture
def app(tmp_path):
    return Path(shutil.copy(build("inlined.c", "-g"), tmp_path / "app"))


def profile(pid, *arguments, cpu_seconds=30, **options):
    """The limit on CPU time is far beyond the need, and holds on a busy machine too."""
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)

    return record_until(pid, lambda stack: "libc" not in str(stack["frames"][0]["module"]),
                        *arguments, duration="0.1s", preexec_fn=limit, **options)


def profile_with_peak(pid, tmp_path, *arguments):
    """The report, and the most MiB that were resident."""
    script = ("import resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True); "
              "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, "
              "file=open(sys.argv[1], 'w'))")
    report = profile(pid, *arguments,
                     tool=("/usr/bin/python3", "-c", script, tmp_path / "peak", TOOL))
    return report, int((tmp_path / "peak").read_text()) >> 10


def names(report):
    return functions(heaviest(report))


def left_out(report):
    return [line for line in report["warnings"] if "left out" in line]


def check_lines(report):
    assert [(frame["function"], frame["line"]) for frame in heaviest(report)["frames"][:4]] == [
        (name, line_of("inlined.c", name)) for name in CHAIN]


@pytest.mark.parametrize("separate", [False, True])
def test_zstd_in_lines_and_in_debug_frame(start, tmp_path, separate):
    # Unused functions make .debug_frame long enough to be worth compressing.
    (tmp_path / "more.c").write_text("".join(f"void unused{i}(void) {{}}\n" for i in range(50)))
    whole = build("inlined.c", "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                  tmp_path / "more.c")
    app = packed = Path(shutil.copy(whole, tmp_path / "app"))
    if separate:
        packed = tmp_path / "app.debug"
        split_debug(whole, app, packed, link=True)
    output_of("objcopy", "--compress-debug-sections=zstd", packed)
    details = output_of("readelf", "-tW", packed)
    assert "ZSTD" in details.partition(".debug_frame")[2].partition("] .")[0]
    report = profile(start(app).pid)
    check_lines(report)
    assert heaviest(report)["complete"]


@pytest.mark.parametrize("kind, size, cause", [
    (1, 99, "damaged"), (2, 99, "damaged"), (7, 99, "unknown compression 7"),
    (1, 1 << 63, "more than 2.0 GiB")])
def test_a_bad_compressed_section_is_explained(start, app, kind, size, cause):
    set_section(app, ".debug_info", struct.pack("IIQQ", kind, 0, size, 1) + zlib.compress(b"short"),
                flags=SHF_COMPRESSED)
    report = profile(start(app).pid)
    assert names(report)[0] == "physical" and any(cause in line for line in report["warnings"])


def test_what_unpacks_to_too_much_is_left_for_later(start, app, tmp_path):
    set_zstd_section(app, ".debug_str", section_of(app, ".debug_str"), 200)
    pid, saved = start(app).pid, tmp_path / "saved.pb.gz"
    report, peak_mib = profile_with_peak(pid, tmp_path, "-o", saved, "-o", "-")
    assert names(report)[:2] == ["physical", "main"] and peak_mib < 200
    (note,) = left_out(report)
    assert "lines and inlined calls of app" in note and "report FILE.pb.gz --debug-dir" in note
    assert "left out lines" in run("check", "-p", pid).stdout

    later = json.loads(run("report", saved, "--debug-dir", tmp_path, "-f", "json").stdout)
    check_lines(later)
    assert not left_out(later)


def test_a_zdebug_section_is_held_to_the_same(start, app):
    output_of("objcopy", "--compress-debug-sections=zlib-gnu", app)
    set_section(app, ".zdebug_info", b"ZLIB" + struct.pack(">Q", 600 * MIB) + zlib.compress(b""))
    assert left_out(profile(start(app).pid))


def test_a_line_table_with_a_row_for_each_byte(start, app, tmp_path):
    # Each byte is a row, and the table is small enough to be let in.
    table = section_of(app, ".debug_line") + b"\x21" * (31 * MIB)
    set_zlib_section(app, ".debug_line", struct.pack("I", len(table) - 4) + table[4:])
    report, peak_mib = profile_with_peak(start(app).pid, tmp_path)
    assert names(report)[:2] == ["innermost", "middle"] and peak_mib < 200


def test_dwarf_that_would_take_hours_to_index(start, app):
    # A unit with a million functions, each of which has the same 60,000 ranges.
    set_section(app, ".debug_abbrev", bytes([1, 0x11, 1, 0, 0, 2, 0x2e, 0, 0x55, 0x17, 0, 0, 0]))
    unit = struct.pack("<HBBIB", 5, 1, 8, 0, 1) + struct.pack("<BI", 2, 12) * MIB + b"\0"
    ranges = struct.pack("<HBBI", 5, 8, 0, 0) + bytes([4, 0, 1]) * 60000 + b"\0"
    for name, contents in ((".debug_info", unit), (".debug_rnglists", ranges)):
        set_section(app, name, struct.pack("I", len(contents)) + contents)
    report = profile(start(app).pid)
    assert names(report)[:2] == ["physical", "main"]
    assert "inlined calls of app (over the time limit" in left_out(report)[0]


def test_a_huge_symbol_table(start, app, tmp_path):
    set_section(app, ".symtab", size=900 * MIB)
    report, peak_mib = profile_with_peak(start(app).pid, tmp_path)
    assert "symbols or unwind tables of app" in left_out(report)[0] and peak_mib < 900
    assert not any("stripped" in line for line in report["warnings"])


def test_mini_debug_info_that_unpacks_to_too_much(start, app, tmp_path):
    (tmp_path / "mini").write_bytes(lzma.compress(bytes(16 * MIB), preset=0))
    output_of("objcopy", "--strip-all", app)
    output_of("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini", app)
    assert "implausibly large" in left_out(profile(start(app).pid))[0]


def test_the_holes_of_a_linked_file_count_in_its_checksum_but_take_no_time(start, tmp_path):
    debug, app = tmp_path / "app.debug", tmp_path / "app"
    split_debug(build("inlined.c", "-g", "-Wl,--build-id=none"), app, debug)
    with open(debug, "r+b") as file:
        file.seek(3 * MIB + 5)
        file.write(b"between two holes")
        file.truncate(5 * MIB + 7)
    output_of("objcopy", f"--add-gnu-debuglink={debug}", app)
    pid = start(app).pid
    check_lines(profile(pid))
    os.truncate(debug, 1 << 40)
    report = profile(pid, cpu_seconds=2)
    assert any(f"refused {debug}" in line for line in report["warnings"])


@pytest.fixture
def jit(start):
    pid = start(build("homemade_jit.c"), "map").pid
    path = Path(f"/tmp/perf-{pid}.map")
    yield pid, path
    path.unlink()


def test_a_perf_map_with_a_vast_hole(jit):
    pid, path = jit
    text = path.read_text()
    os.truncate(path, 1 << 40)
    with open(path, "r+") as file:
        file.seek(1 << 39)
        file.write("\n" + text.replace("hotInner", "newer"))
    assert names(profile(pid, cpu_seconds=2))[:2] == ["newer", "hotOuter"]


def test_a_perf_map_whose_lines_each_cover_everything(jit):
    pid, path = jit
    path.write_text("0 7fffffffffff wide\n" * 5 * MIB + path.read_text())
    assert names(profile(pid, cpu_seconds=2))[:2] == ["hotInner", "hotOuter"]
    with open(path, "a") as file:
        file.write("0 7fffffffffff last\n")
    assert names(profile(pid, cpu_seconds=2))[:2] == ["last", "last"]


def test_a_perf_map_that_is_over_a_limit_gives_no_outdated_name(jit):
    pid, path = jit
    # A block of data in each piece that is read makes it long, but leaves it small on disk.
    with open(path, "r+b") as file:
        for offset in range(1 << 16, 1100 * MIB, 1 << 16):
            os.pwrite(file.fileno(), b"\n", offset)
    report = profile(pid)
    assert "hotInner" not in all_functions(report) and str(path) in left_out(report)[0]
