"""A runtime whose frames cannot be read on this machine says so once, with the fix."""

from pathlib import Path

import pytest

from harness import build, record, run

FIX = "start .NET with DOTNET_PerfMapEnabled=1"
CAVEAT = ".NET: on aarch64 it is walked by frame pointers, and named only by a perf map"


@pytest.mark.machine("aarch64")
def test_dotnet_is_left_to_its_perf_map(start):
    """The target only exports what .NET 8 is known by."""
    target = start(build("diver.c", "-rdynamic", "-Wl,--defsym=coreclr_initialize=main"), 5)

    def said():
        warnings = record(target.pid, duration="0.2s")["warnings"]
        checked = " ".join(run("check", "-p", target.pid).stdout.split())
        return [warning for warning in warnings if "map" in warning], checked

    warnings, checked = said()
    assert warnings == [f"{CAVEAT}: {FIX}"]
    assert warnings[0] in checked and checked.count(FIX) == 1
    assert "allocation: unavailable" in checked

    perf_map = Path(f"/tmp/perf-{target.pid}.map")
    perf_map.write_text("1000 10 Shop.Ledger.Settle\n")
    try:
        warnings, checked = said()
    finally:
        perf_map.unlink()
    assert warnings == [CAVEAT] and CAVEAT in checked and FIX not in checked
