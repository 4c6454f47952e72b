"""Building and taking apart the binaries that the tests of stacks and names need."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import TARGETS, build, built, functions, need, record, wait_until
from runtimes import installed

# No tool in a test may ask a public server for debug files.
OFFLINE = {**os.environ, "DEBUGINFOD_URLS": ""}

# Where inlined.c and discarded.c spin. The first two calls are inlined.
CHAIN = ["innermost", "middle", "physical", "main"]


def output_of(*command, **options):
    need(command[0])
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE,
                          text=True, **{"env": OFFLINE, **options}).stdout


def build_id(path):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]


def plugin(name, *flags):
    return build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", *flags)


def rustc():
    return shutil.which("rustc") or str(Path.home() / ".cargo/bin/rustc")


def build_rust(source, *flags):
    return build_with(source, rustc(), "-O", "-g", *flags)


def build_go(source, *flags, version="system"):
    compiler = "go" if version == "system" else str(installed(f"go-{version}") / "bin" / "go")
    return build_with(source, compiler, "build", *flags)


def build_with(source, *command):
    source = TARGETS / source
    environment = {**OFFLINE, "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    return built(source.stem, (command, source.read_bytes()),
                 lambda output: output_of(*command, "-o", output, source, env=environment))


def split_debug(binary, stripped, debug, link=False):
    """Make a stripped copy of the binary, and its separate debug file."""
    for path in (stripped, debug):
        path.parent.mkdir(parents=True, exist_ok=True)
    output_of("objcopy", "--only-keep-debug", binary, debug)
    output_of("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if link else []),
              binary, stripped)
    return stripped


def by_build_id(tree, binary):
    """Where a tree like /usr/lib/debug keeps the binary's debug file."""
    digits = build_id(binary)
    return tree / ".build-id" / digits[:2] / f"{digits[2:]}.debug"


def in_container(setup, *command):
    """The command that runs another as pid 1 of its own namespaces, after a shell script."""
    need("unshare")
    return ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
            "sh", "-ec", f'{setup}\nexec "$@"', "sh", *command]


def line_of(source, function):
    """The number of the line that the source marks as the function's."""
    lines = (TARGETS / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1)
                 if re.search(re.escape(f"line of {function}") + r"( |$)", line)]
    return number


def record_until(pid, wanted, *arguments, duration="0.15s", **options):
    """Take short recordings until one has a stack for which wanted(stack) holds."""
    def attempt():
        report = record(pid, *arguments, duration=duration, **options)
        return report if any(map(wanted, report["stacks"])) else None
    return wait_until(attempt, "a stack in the expected place")


def heaviest(report):
    return max(report["stacks"], key=lambda stack: (stack["cpu_ns"] or 0, stack["samples"]))


def spinning(pid, *arguments, **options):
    """A short recording that has caught the program in its own code."""
    return record_until(pid, lambda stack: "libc" not in stack["frames"][0]["module"]
                        and stack["cpu_ns"], *arguments, duration="0.1s", **options)


def check_lines(report, source="inlined.c"):
    frames = heaviest(report)["frames"][:4]
    assert [(frame["function"], frame["file"], frame["line"], frame["inlined"])
            for frame in frames] == [
        (name, str(TARGETS / source), line_of(source, name), name in CHAIN[:2]) for name in CHAIN]


def all_functions(report):
    return {name for stack in report["stacks"] for name in functions(stack) if name}


def physical(stack):
    return [frame for frame in stack["frames"] if not frame["inlined"]]


def module_named(report, name):
    (module,) = [module for module in report["modules"] if Path(module["path"]).name == name]
    return module
