"""Code that has no CFI, or wrong CFI: assembly, switches of context, and BusyBox."""

import bisect
import json
import re

import pytest

from binaries import output_of, record_until
from glibcs import build_for
from harness import BUILD, build, built, functions, need, run, wait_until
from incidents import blocked_in, dump

STEPPER = BUILD / "tests" / "replay" / "stepper"
SHELL_LOOP = 'echo ready; i=0; while :; do i=$((i+1)); case $i in *5) x=${i%5};; esac; done'
AWK_LOOP = 'BEGIN { print "ready"; fflush(); for (;;) n += (a[i % 9] = sprintf("%d", i++)) ~ /3+/ }'


def stripped(binary):
    return built(binary.name, ("stripped", binary),
                 lambda output: output_of("strip", "-o", output, binary))


def encoder():
    return build("encoder.c", "-l:libx264.a", "-lm")


def step_through(target, rounds, steps):
    """The walks at each instruction that are cut or differ from the calls seen, and the totals."""
    *faults, totals = map(json.loads, run(target.pid, rounds, steps,
                                          tool=(STEPPER,)).stdout.splitlines())
    return faults, totals


@pytest.mark.parametrize("command, rounds, least", [
    pytest.param(lambda: [stripped(build("handmade.c")), 2], 1, 90, id="assembly"),
    pytest.param(lambda: [build("fibers.cc", "-lboost_context", compiler="g++")], 1, 20,
                 id="boost"),
    pytest.param(lambda: [build("frames.c", compiler="clang")], 3, 500, id="clang"),
    pytest.param(lambda: [stripped(build("frames.c", "-fno-asynchronous-unwind-tables",
                                         "-fno-unwind-tables"))], 3, 500, id="no-tables"),
    *(pytest.param(lambda version=version: [build_for(version, "swapper.c")], 1, 40,
                   id=f"swapcontext-{version}", marks=pytest.mark.machine("x86_64"))
      for version in ("2.17", "system", "2.39"))])
def test_each_instruction_has_its_true_callers(start, command, rounds, least):
    faults, totals = step_through(start(*command()), rounds, 1500)
    assert not faults and totals["compared"] >= least, totals


@pytest.mark.machine("aarch64")
def test_a_swapcontext_that_has_overwritten_its_return_address_is_cut(start):
    faults, totals = step_through(start(build("swapper.c")), 1, 1500)
    assert totals["compared"] >= 40 and not totals["wrong"], faults
    assert all("libc.so" in fault["module"] for fault in faults)


@pytest.mark.parametrize("command", [
    pytest.param(lambda: [stripped(encoder())], id="x264"),
    pytest.param(lambda: ["busybox", "sh", "-c", SHELL_LOOP], id="sh"),
    pytest.param(lambda: ["busybox", "awk", AWK_LOOP], id="awk")])
def test_real_programs_are_walked_right(start, command):
    need("busybox")
    faults, totals = step_through(start(*command()), 20, 1500)
    assert totals["compared"] > 500 and len(faults) <= 0.005 * totals["walks"], (totals, faults)


def test_a_waiting_busybox_is_whole(start):
    need("busybox")
    target = start("busybox", "sh", "-c", "echo ready; /bin/sleep 100; true")
    blocked_in(target.pid, "wait4")
    (stack,) = dump(target.pid)["stacks"]
    assert stack["complete"] and len(stack["frames"]) > 6, stack["incomplete_reason"]


def sampled_functions(start, saved, binary, *arguments, least):
    """Where those that a stripped copy runs start: by the symbols, and by the rows of a report."""
    starts = sorted(int(address, 16) for address in re.findall(
        r"(\w{16}) +\w+ (?:FUNC|NOTYPE +GLOBAL) ", output_of("readelf", "-sW", binary)))
    target = start(stripped(binary), *arguments)
    true, rows = set(), set()

    def has_enough():
        run("-p", target.pid, "-F", 1000, "-d", "0.3s", "-o", saved)
        report = json.loads(run("report", saved, "-f", "json").stdout)
        leaves = [stack["frames"][0] for stack in report["stacks"] if stack["cpu_ns"]]
        true.update(starts[bisect.bisect(starts, int(leaf["address"], 16)) - 1] for leaf in leaves
                    if leaf["module"].endswith(binary.name) and not leaf["function"])
        rows.update(int(row, 16) for row in re.findall(
            rf"{binary.name}\+(0x\w+) \d+$", run("report", saved, "-f", "folded").stdout, re.M))
        return len(true) >= least

    wait_until(has_enough, "samples in enough functions")
    return true, rows


def test_a_function_without_name_or_cfi_is_one_row(start, tmp_path):
    true, rows = sampled_functions(start, tmp_path / "a.pb.gz", build("handmade.c"), 100000,
                                   least=6)
    assert rows == true


def test_a_symbol_without_a_size_names_the_cases_of_its_switch(start):
    target = start(build("handmade.c"), 100000)
    report = record_until(target.pid, lambda stack: functions(stack)[:2] == [
        "asm_helper", "asm_table"], "-F", 1000)
    assert None not in [name for stack in report["stacks"] for name in functions(stack)]


def test_the_rows_of_a_stripped_codec_are_its_functions(start, tmp_path):
    true, rows = sampled_functions(start, tmp_path / "a.pb.gz", encoder(), least=80)
    # Some share their end with a neighbour, and some call a part of themselves.
    assert len(true - rows) <= 0.1 * len(true) >= len(rows - true), (true - rows, rows - true)
