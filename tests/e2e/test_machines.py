"""
Profiles of x86-64 and aarch64 merge, and each can be named later on either machine.

tests/samples/MACHINE.tar.gz has a build of traveller.c, `whole` and `stripped`, and a profile of
each that was saved on that machine. To make one afresh, in a guest:

    python3 tests/e2e/test_machines.py MACHINE
"""

import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from binaries import output_of
from guest import SYSTEMS, Guest
from harness import SOURCE, build, functions, stacks_of, thread_named
from profiles import SECOND, Profile, counts, message, report, report_json

SAMPLES = SOURCE / "tests" / "samples"
MACHINES = ["x86_64", "aarch64"]
BUILDS = ["whole", "stripped"]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    for machine in MACHINES:
        with tarfile.open(SAMPLES / f"{machine}.tar.gz") as archive:
            archive.extractall(directory / machine)
    return directory


@pytest.fixture(params=MACHINES)
def sample(samples, request):
    return samples / request.param


def own_frames(stack):
    return [frame for frame in stack["frames"] if frame["module"].endswith("/traveller")]


def test_profiles_of_both_machines_merge(samples):
    files = [samples / machine / "whole.pb.gz" for machine in MACHINES]
    merged, parts = report_json(*files), list(map(report_json, files))
    assert len(merged["processes"]) == 2
    assert [thread["wait"]["call"] for thread in merged["threads"]
            if thread["name"] == "waiter"] == ["read", "read"]
    builds = {module["build_id"] for module in merged["modules"]
              if module["path"].endswith("/traveller")}
    assert len(builds) == 2
    for name in "outer", "labs@plt":
        both, *each = (sum(stack["cpu_ns"] for stack in data["stacks"] if name in functions(stack))
                       for data in (merged, *parts))
        assert all(each) and both == sum(each)
    assert report(*files).count("labs@plt") == report(files[0]).count("labs@plt") > 0


def test_a_stripped_program_is_named_later(sample):
    before = report_json(sample / "stripped.pb.gz")
    assert {frame["function"] for stack in before["stacks"]
            for frame in own_frames(stack)} == {None, "labs@plt"}

    after = report_json(sample / "stripped.pb.gz", "--debug-dir", sample / "whole")
    busy = {tuple(frame["function"] for frame in own_frames(stack))
            for stack in stacks_of(after, "traveller")}
    assert ("labs@plt", "inner", "outer", "main", "_start") in busy
    assert {names[-3:] for names in busy} == {("outer", "main", "_start")}
    (frame,) = own_frames(*stacks_of(after, "waiter"))
    source = (SOURCE / "tests/targets/traveller.c").read_text().splitlines()
    assert frame["function"] == "wait_for_nothing" and "read(" in source[frame["line"] - 1]
    assert thread_named(after, "waiter")["wait"]["call"] == "read"


@pytest.mark.parametrize("name", BUILDS)
def test_bare_addresses_get_the_names_that_they_got_at_home(sample, name, tmp_path):
    """As when the file could not be opened while recording. Stripped code is named by its start."""
    home = report_json(sample / f"{name}.pb.gz")
    (module,) = [module for module in home["modules"] if module["path"].endswith("/traveller")]

    def innermost(data):
        """For each address at which a stack ends in the program, the frames there."""
        tips = ((stack["frames"][0]["address"], stack) for stack in data["stacks"]
                if stack["frames"][0]["module"] == module["path"])
        return {address: [(frame["function"], frame["file"], frame["line"])
                          for frame in stack["frames"] if frame["address"] == address]
                for address, stack in tips}

    expected = innermost(home)
    assert {frames[-1][0] for frames in expected.values()} == {
        "labs@plt", "outer" if name == "whole" else None}
    profile = Profile()
    profile.modules = [message(module["path"], module["build_id"])]
    profile.process()
    profile.thread("traveller", 100)
    for address in expected:
        profile.stack([(int(address, 16), 0)], cpu=SECOND)
    bare = profile.save(tmp_path / "bare.pb")
    assert innermost(report_json(bare)) != expected
    assert innermost(report_json(bare, "--debug-dir", sample / name)) == expected
    if name == "stripped":
        symbols = output_of("readelf", "-sW", sample / "whole/traveller")
        label = "traveller+0x" + re.search(r": 0*(\w+) .* outer$", symbols, re.MULTILINE)[1]
        assert f";{label};labs@plt " in report("-f", "folded", sample / "stripped.pb.gz")
        folded = counts(report("-f", "folded", bare, "--debug-dir", sample / name))
        assert set(folded) == {label, "labs@plt"}


def make_sample(machine):
    program = build("traveller.c", "-g", "-fno-builtin", f"-fdebug-prefix-map={SOURCE}=.",
                    f"-fdebug-prefix-map={Path.cwd()}=.", compiler=f"{machine}-linux-gnu-gcc")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for kind, flags in zip(BUILDS, ([], ["--strip-all"])):
            (directory / kind).mkdir()
            subprocess.run([f"{machine}-linux-gnu-objcopy", *flags, program,
                            directory / kind / "traveller"], check=True)
            with Guest("6.1", SYSTEMS[machine]([directory / kind / "traveller"])) as guest:
                guest.shell("mkdir -p /opt; cp /programs/traveller /opt; rm /programs/traveller")
                with guest.start("/opt/traveller") as target:
                    guest.shell(f"attach-prof -p {target.pid} -d 3 -o saved.pb.gz")
                (directory / f"{kind}.pb.gz").write_bytes(guest.fetch("saved.pb.gz"))
        subprocess.run(["tar", "--owner=0", "--group=0", "-czf", SAMPLES / f"{machine}.tar.gz",
                        "-C", directory, *sorted(path.name for path in directory.iterdir())],
                       check=True)


if __name__ == "__main__":
    make_sample(sys.argv[1])
