"""What the tests of -m leak share."""

from harness import functions, shares

LEAKS = ("leak_most", "leak_some", "leak_little")
CHURNERS = ("churn_request", "churn_buffer")


def live_bytes(report, function=None):
    """Of the stacks that contain the function, or of all."""
    return sum(stack["live_bytes"] or 0 for stack in report["stacks"]
               if function in (None, *functions(stack)))


def assert_leaks(report, truth):
    """Check the report of a recording of leaker.c against the bytes that it printed."""
    total = sum(truth[name] for name in LEAKS)
    found = shares(report["stacks"], "live_bytes")
    for name in LEAKS:
        assert abs(found[name] - 100 * truth[name] / total) < 5, (name, dict(found))
    assert sum(found[name] for name in CHURNERS) < 2, dict(found)
    assert 0.85 < live_bytes(report) / total < 1.15
