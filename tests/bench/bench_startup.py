"""The time and memory of `-d 1s` on each runtime, and with 100 MB of debug information."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from binaries import heaviest, output_of
from harness import BUILD, TARGETS, TOOL, Target, need
from measuring import unless_missing, verdict
from runtimes import dotnet_command, java_command, node_program, python_program

MAX_SECONDS = 1.5
RUNTIME_MIB, DWARF_MIB = 100, 150
DEBUG_BYTES = 100_000_000
ROUNDS = 3
BUSY_UNITS = 64

UNIT = """
#include <map>
#include <regex>
#include <string>
extern "C" __attribute__((noinline)) long work(const char *pattern)
{
    std::map<std::string, long> counts;
    for (int i = 0; i < 50; i++)
        counts[std::to_string(i)] += std::regex_search(std::to_string(i), std::regex(pattern));
    return counts.size();
}
"""


def debug_bytes(path):
    lines = [line.split() for line in output_of("size", "-A", path).splitlines()]
    return sum(int(line[1]) for line in lines if line and line[0].startswith(".debug"))


def large_program():
    """Copies of one template-heavy C++ unit, of which BUSY_UNITS, spread over the file, run."""
    directory = BUILD / "test-targets" / "large"
    program = directory / "large"
    if program.exists():
        return program
    directory.mkdir(parents=True, exist_ok=True)
    unit = directory / "unit.o"
    output_of("g++", "-O2", "-g", "-fno-gnu-unique", "-c", "-xc++", "-", "-o", unit, input=UNIT)
    output_of("ld", "-r", "--force-group-allocation", unit, "-o", directory / "one.o")
    with tempfile.TemporaryDirectory() as scratch:
        # Strings are shared between units, so more copies are needed than sizes suggest.
        copies = range(int(1.6 * DEBUG_BYTES / debug_bytes(unit)))
        for i in copies:
            output_of("objcopy", f"--redefine-sym=work=work{i}", f"--keep-global-symbol=work{i}",
                      directory / "one.o", f"{scratch}/{i}.o")
        busy = [f"work{i}" for i in copies[::max(1, len(copies) // BUSY_UNITS)]]
        Path(scratch, "main.c").write_text(
            "#include <unistd.h>\n" + "".join(f"long {name}(const char *);" for name in busy)
            + 'int main(void) { write(1, "ready\\n", 6); for (;;) {'
            + "".join(f'{name}("[1-3]+");' for name in busy) + "} }")
        output_of("gcc", f"{scratch}/main.c", *(f"{scratch}/{i}.o" for i in copies), "-lstdc++",
                  "-o", program)
    assert debug_bytes(program) >= DEBUG_BYTES
    return program


def measure(title, language, most_mib, *command):
    seconds, mib = [], []
    with tempfile.TemporaryDirectory() as directory, Target(*command, cwd=directory) as target:
        for _ in range(ROUNDS):
            began = time.monotonic()
            result = subprocess.run(["/usr/bin/time", "-f", "%M", TOOL, "-p", str(target.pid),
                                     "-d", "1s", "-f", "json"], capture_output=True, check=True)
            seconds.append(time.monotonic() - began)
            mib.append(int(result.stderr.split()[-1]) / 1024)
    frames = heaviest(json.loads(result.stdout))["frames"]
    assert any(frame["language"] == language and frame["function"] for frame in frames)
    seconds, mib = statistics.median(seconds), max(mib)
    outcome = verdict(seconds <= MAX_SECONDS and mib <= most_mib)
    print(f"{title:34} {seconds:5.2f} s {mib:5.0f} MiB "
          f"(target {MAX_SECONDS} s, {most_mib} MiB: {outcome})")


def main():
    need("g++")
    for language, versions, command in [
            ("python", ["system", "3.14"],
             lambda version: [python_program(version), "-B", TARGETS / "python_split.py", 25]),
            ("java", [8, 17, 25],
             lambda version: [*java_command("Busy.java", version, "-XX:-UsePerfData"), "split"]),
            ("dotnet", [8, 10], lambda version: [*dotnet_command("Busy.cs", version), "split"]),
            ("javascript", ["system", 24],
             lambda version: [node_program(version), TARGETS / "node_split.js"])]:
        for version in versions:
            with unless_missing():
                measure(f"{language}, {version}", language, RUNTIME_MIB, *command(version))
    program = large_program()
    measure(f"C++ with {debug_bytes(program) // 1_000_000} MB of DWARF", "native", DWARF_MIB,
            program)


if __name__ == "__main__":
    main()
