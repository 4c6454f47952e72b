WARN_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	$(WERROR_CFLAGS)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src
AM_CFLAGS = $(WARN_CFLAGS) $(SANITIZE_CFLAGS)

# Everything but the command line, so that unit tests and benchmarks can link it.
noinst_LIBRARIES = libcore.a
ARFLAGS = cr
libcore_a_SOURCES =
LDADD = libcore.a $(CHECK_LIBS)

bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = tests/e2e tests/targets tests/bench tests/fuzz tests/count contrib
E2E_TESTS =
TESTS = $(check_PROGRAMS) $(E2E_TESTS)

TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTHON) -B -m pytest -p no:cacheprovider -v -ra
AM_TESTS_ENVIRONMENT = export ATTACH_PROF_BUILD=$(abs_builddir);

include mk/core.mk
include mk/symbols.mk
include mk/alloc.mk
include mk/report.mk
include mk/inspect.mk
include mk/ship.mk
