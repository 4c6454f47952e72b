"""What the tests of allocation counters share."""

import os

from harness import PRELOAD, SOURCE, TARGETS, Recording, build, thread_named

INCLUDE = f"-I{SOURCE}/src/preload/include"
IN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


def workers(backend, *flags, compiler="gcc"):
    """alloc_workers.c with a backend linked into it."""
    return build("alloc_workers.c", build(backend, "-c", *defines(flags), compiler=compiler),
                 *flags, compiler=compiler)


def defines(flags):
    return [flag for flag in flags if str(flag).startswith(("-D", "-f"))]


def library(backend, *flags, compiler="gcc"):
    return build(TARGETS / backend, "-shared", "-fPIC", *flags, compiler=compiler)


def loading_workers(compiler="gcc"):
    """alloc_workers.c, to be told "load PATH"."""
    return build("alloc_workers.c", "-DLOADS_BACKEND", "-ldl", compiler=compiler)


def preloading(*after, **variables):
    """An environment with libattach-prof.so preloaded."""
    return {**os.environ, "LD_PRELOAD": " ".join(map(str, (PRELOAD, *after))), **variables}


def source_of(report):
    (process,) = report["processes"]
    return process["alloc_source"]


def assert_totals(report, figures):
    assert len(figures) == 3
    for name, own in figures.items():
        assert own["total_bytes"] > 0
        assert thread_named(report, name)["alloc"]["total_bytes"] == own["total_bytes"], name


def assert_exact(target, source, *options, pid=None, amount=1000, fields=()):
    """Check to the byte what the workers allocate in a recording, and had allocated before it."""
    before = target.ask(amount)
    with Recording("-p", pid or target.pid, *options) as recording:
        after = target.ask(2 * amount)
        report = recording.stop()
    assert source_of(report) == source
    assert_totals(report, after)
    for name, own in after.items():
        alloc = thread_named(report, name)["alloc"]
        assert alloc["bytes"] == own["total_bytes"] - before[name]["total_bytes"], name
        for field in ("freed_bytes", "count"):
            expected = own[field] - before[name][field] if field in fields else None
            assert alloc[field] == expected, (name, field)
    return report, after
