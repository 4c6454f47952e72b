"""Run the tests that tests/guest/aarch64.ini lists, each in the guest that it asks for."""

import argparse
import collections
import configparser
import os
import subprocess
import sys

from guest import AARCH64_BUILD, PRODUCTS, SCRIPTS, Aarch64System, Guest
from guest_disks import kernel
from harness import CORES

# The tests themselves keep to their quick rounds, which are long enough under emulation.
LONG = bool(os.environ.pop("TORTURE", None))
SECONDS_FOR_A_BOOT = 6 * 3600 if LONG else 900


def boots(names):
    """For each kernel and suite, the packages, runtimes and tests of the named sections, or all."""
    sections = configparser.ConfigParser(interpolation=None)
    sections.read(SCRIPTS / "aarch64.ini")
    found = collections.defaultdict(lambda: ([], [], []))
    for name in names or sections.sections():
        section = {} if name == "units" else sections[name]
        packages, runtimes, tests = found[section.get("kernel", "6.1"),
                                          section.get("suite", "bookworm")]
        packages += section.get("packages", "").split()
        tests += filter(None, section.get("quick", "").splitlines())
        if LONG:
            runtimes += [word.split(":", 1) for word in section.get("runtimes", "").split()]
            tests += filter(None, section.get("long", "").splitlines())
    return found


def without_repeats(tests):
    """pytest would run a test twice if it were named along with its file or its function."""
    return [test for test in dict.fromkeys(tests)
            if not any(test.startswith((f"{other}::", f"{other}[")) for other in tests)]


def make(*goals):
    if not (AARCH64_BUILD / "Makefile").exists():
        sys.exit(f"{AARCH64_BUILD} has no build: run contrib/setup static aarch64")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    subprocess.run(["make", "-s", "-C", AARCH64_BUILD, f"-j{len(CORES)}", *goals], check=True,
                   env=environment)


def run_unit_tests():
    """Returns whether all passed. They are too large to be given to every guest."""
    make("check", "TESTS=")
    system = Aarch64System(packages=["libc6-arm64-cross", "libsubunit0"])
    system.products += [path.relative_to(AARCH64_BUILD)
                        for path in AARCH64_BUILD.glob("tests/unit/*")
                        if path.suffix in ("", ".dwo") and not path.name.startswith(".")]
    print("== aarch64, the unit tests")
    with Guest("6.1", system) as guest:
        return guest.shell("""
            cd $ATTACH_PROF_BUILD
            for test in tests/unit/test_*; do
                CK_TIMEOUT_MULTIPLIER=30 $test || failed=1
            done >/dev/output 2>&1
            exit ${failed:-0}""", None, SECONDS_FOR_A_BOOT).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help='of the list, or "units"')
    parser.add_argument("--prepare", action="store_true", help="only download, and make the disks")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    failed = False
    if not options.prepare:
        make(*PRODUCTS)
        if "units" in options.sections or (LONG and not options.sections):
            failed = not run_unit_tests()
    for (version, suite), (packages, runtimes, tests) in boots(options.sections).items():
        if not tests:
            continue
        system = Aarch64System(packages=packages, suite=suite, runtimes=runtimes)
        if options.prepare:
            kernel(system.machine, version)
            continue
        print(f"== aarch64, Linux {version}, {suite}")
        with Guest(version, system) as guest:
            failed |= guest.pytest("--durations=10", *without_repeats(tests),
                                   timeout=SECONDS_FOR_A_BOOT) != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
