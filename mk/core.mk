libcore_a_SOURCES += \
	src/arch/registers.h src/arch/thread.h src/arch/x86_64/thread.c \
	src/capture/channel.c src/capture/channel.h \
	src/capture/look.c src/capture/look.h \
	src/capture/loop.c src/capture/loop.h \
	src/capture/sampler.c src/capture/sampler.h \
	src/capture/scheduling.c src/capture/scheduling.h \
	src/capture/session.c src/capture/session.h \
	src/capture/stack_copy.c src/capture/stack_copy.h \
	src/capture/stop.c src/capture/stop.h \
	src/capture/supervisor.c src/capture/supervisor.h \
	src/capture/thread_files.c src/capture/thread_files.h \
	src/capture/tracer.c src/capture/tracer.h \
	src/capture/watch.c src/capture/watch.h \
	src/capture/protocol.h src/capture/snapshot.h \
	src/profile/profile.c src/profile/profile.h \
	src/profile/thread_filter.c src/profile/thread_filter.h \
	src/profile/timeline.c src/profile/timeline.h \
	src/recorder/findings.c src/recorder/findings.h \
	src/recorder/followed.c src/recorder/followed.h \
	src/recorder/ledger.c src/recorder/ledger.h \
	src/recorder/quality.c src/recorder/quality.h \
	src/recorder/recorder.c src/recorder/recorder.h \
	src/recorder/tree.c src/recorder/tree.h \
	src/target/access.c src/target/access.h \
	src/target/family.c src/target/family.h \
	src/target/maps.c src/target/maps.h \
	src/target/proc_text.c src/target/proc_text.h \
	src/target/process.c src/target/process.h \
	src/util/error.c src/util/error.h \
	src/util/file.c src/util/file.h \
	src/util/hash.c src/util/hash.h \
	src/util/memory.c src/util/memory.h \
	src/util/string_pool.c src/util/string_pool.h \
	src/util/text.c src/util/text.h \
	src/util/units.c src/util/units.h \
	src/util/cleanup.h src/util/clock.h src/util/macros.h src/util/random.h src/util/vec.h

bin_PROGRAMS += attach-prof
attach_prof_CPPFLAGS = $(AM_CPPFLAGS) -DLIBDIR='"$(libdir)"'
attach_prof_LDADD = libcore.a
attach_prof_SOURCES = \
	src/cli/attach.c src/cli/attach.h \
	src/cli/messages.c src/cli/messages.h \
	src/cli/option_table.c src/cli/option_table.h \
	src/cli/options.c src/cli/options.h \
	src/cli/outputs.c src/cli/outputs.h \
	src/cli/preload.c src/cli/preload.h \
	src/cli/signals.c src/cli/signals.h \
	src/cli/commands.h \
	src/cli/main.c src/cli/record.c

check_PROGRAMS += tests/unit/test_ledger tests/unit/test_proc tests/unit/test_util
EXTRA_DIST += tests/unit/unit.h tests/lint
E2E_TESTS += \
	tests/e2e/test_layers.py \
	tests/e2e/test_record.py \
	tests/e2e/test_statistics.py \
	tests/e2e/test_subprocesses.py \
	tests/e2e/test_torture.py

.PHONY: bench fuzz torture
torture: all
	$(AM_TESTS_ENVIRONMENT) TORTURE=1 $(PY_LOG_COMPILER) -s $(srcdir)/tests/e2e/test_torture.py

# "make bench BENCH=cost" runs tests/bench/bench_cost.py alone.
BENCH = *
bench: all
	@$(AM_TESTS_ENVIRONMENT) for script in $(srcdir)/tests/bench/bench_$(BENCH).py; do \
	    echo "== $${script##*/}"; \
	    PYTHONPATH=$(abs_srcdir)/tests/e2e $(PYTHON) -B -u $$script || exit; \
	done

dist_man_MANS = man/attach-prof.1

FUZZ_SECONDS = 60
fuzz:
	$(srcdir)/tests/fuzz/run fuzzing $(FUZZ_SECONDS)
