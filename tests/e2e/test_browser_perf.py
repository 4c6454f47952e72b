"""The HTML report of perf's samples, which have no waits and may have no unit of time."""

import pytest

pytest_plugins = ["browser_fixtures"]


@pytest.mark.parametrize("event, whole, part", [
    ("cycles", "500,000,000 cycles", "250,000,000 cycles"), ("cpu-clock", "500 ms", "250 ms")])
def test_a_span_of_perfs_samples(page, event, whole, part):
    page.show("".join(
        f"app     7   {50 + i / 100:.6f}:   10000000 {event}: \n"
        f"\t            1000 {'early' if i < 100 else 'late'} (/opt/app)\n\n" for i in range(150)))
    assert page.texts("#functions td:first-child .dim")[1] == whole
    page.hover("#lanes .track", 0.9)
    assert page.seen("#readout div")[1:] == [
        "100% CPU" if event == "cpu-clock" else "1,000,000,000 cycles a second", "late (100%)"]
    page.go("#from=1.245&to=1.495" if event == "cycles" else "#from=1.25&to=1.5")
    assert page.texts("#functions td:first-child .dim") == [part]
    assert page.texts(".in-span td") == ["7", "app", "100.0%", "late (100%)"]
