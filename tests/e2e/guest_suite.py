"""Run the tests that tests/guest/aarch64.ini lists, each in the guest that it asks for."""

import argparse
import collections
import configparser
import os
import sys

from guest import SCRIPTS, Aarch64System, Guest
from guest_disks import kernel

LONG = bool(os.environ.get("TORTURE"))
SECONDS_FOR_A_BOOT = 6 * 3600 if LONG else 900


def boots(names):
    """For each kernel and suite, the packages, runtimes and tests of the named sections, or all."""
    sections = configparser.ConfigParser(interpolation=None)
    sections.read(SCRIPTS / "aarch64.ini")
    found = collections.defaultdict(lambda: ([], [], []))
    for name in names or sections.sections():
        section = sections[name]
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--prepare", action="store_true", help="only download, and make the disks")
    options = parser.parse_args()
    failed = False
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
