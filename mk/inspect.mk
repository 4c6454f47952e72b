libcore_a_SOURCES += \
	src/arch/syscalls.h src/arch/x86_64/syscalls.c \
	src/inspect/deadlocks.c src/inspect/deadlocks.h \
	src/inspect/descriptors.c src/inspect/descriptors.h \
	src/inspect/inspection.c src/inspect/inspection.h \
	src/inspect/locks.c src/inspect/locks.h \
	src/inspect/waits.c src/inspect/waits.h \
	src/recorder/checkup.c src/recorder/checkup.h \
	src/report/dump.c src/report/dump.h \
	src/report/interval.c src/report/interval.h \
	src/report/stack_text.c src/report/stack_text.h \
	src/report/thread_state.h \
	src/report/top.c src/report/top.h \
	src/target/cgroup.c src/target/cgroup.h \
	src/target/denial.c src/target/denial.h \
	src/target/sockets.c src/target/sockets.h \
	src/util/text_stream.h

attach_prof_SOURCES += \
	src/cli/check.c src/cli/check_output.c src/cli/check_output.h \
	src/cli/dump.c \
	src/cli/fail_on.c src/cli/fail_on.h \
	src/cli/refusals.c src/cli/refusals.h \
	src/cli/top.c src/cli/top_screen.h
if HAVE_NCURSES
attach_prof_SOURCES += src/cli/top_screen.c
endif

check_PROGRAMS += tests/unit/test_denial tests/unit/test_cgroup tests/unit/test_sockets
E2E_TESTS += \
	tests/e2e/test_check.py \
	tests/e2e/test_deadlocks.py \
	tests/e2e/test_dump.py \
	tests/e2e/test_refusals.py \
	tests/e2e/test_scripts.py \
	tests/e2e/test_top.py
