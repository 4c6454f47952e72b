"""What the tests of --probe share, here and in guests."""

import collections

from harness import functions

UNIT = 65536

# In units, what the sites of probed.c's `family` allocate, and what of that they keep.
FAMILY = {
    "by_malloc": (1, 1), "by_calloc": (2, 2), "by_realloc_of_null": (3, 3),
    "by_posix_memalign": (4, 4), "by_aligned_alloc": (5, 5), "by_memalign": (6, 6),
    "by_valloc": (7, 7), "before_growth": (8, 0), "by_growth": (90, 90),
    "before_failure": (10, 10), "by_failure": (0, 0), "before_free": (11, 0),
    "before_shrinking": (12, 0), "by_shrinking": (1, 1), "before_emptying": (13, 0),
}


def bytes_by_site(report, weight):
    """By the innermost function that is the program's own, and not a library's."""
    totals = collections.Counter()
    for stack in report["stacks"]:
        own = [frame["function"] for frame in stack["frames"]
               if ".so" not in (frame["module"] or "")]
        if stack[weight] and own:
            totals[own[0]] += stack[weight]
    return totals


def assert_family(report, follows=True):
    """The report has each block of one `family`, to the byte and with its whole stack."""
    for column, weight in enumerate(("alloc_bytes", "live_bytes")[:1 + follows]):
        found = bytes_by_site(report, weight)
        assert {site: found[site] / UNIT for site in FAMILY} == \
            {site: units[column] for site, units in FAMILY.items()}, (weight, found)
    for stack in report["stacks"]:
        if stack["alloc_bytes"] and FAMILY.keys() & functions(stack):
            assert stack["complete"] and "serve" in functions(stack), functions(stack)
