libcore_a_SOURCES += \
	src/arch/code.h \
	src/arch/x86_64/code.c \
	src/arch/x86_64/decode.c src/arch/x86_64/decode.h \
	src/arch/x86_64/effects.c src/arch/x86_64/effects.h \
	src/arch/x86_64/trace.c src/arch/x86_64/trace.h \
	src/elf/source_frame.h \
	src/elf/cfi.c src/elf/cfi.h \
	src/elf/dwarf_file.c src/elf/dwarf_file.h \
	src/elf/dwarf_index.c src/elf/dwarf_index.h \
	src/elf/fde_index.c src/elf/fde_index.h \
	src/elf/file.c src/elf/file.h \
	src/elf/go_table.c src/elf/go_table.h \
	src/elf/headers.c src/elf/headers.h \
	src/elf/image.c src/elf/image.h \
	src/elf/mini_debug.c src/elf/mini_debug.h \
	src/elf/plt.c src/elf/plt.h \
	src/elf/ranges.c src/elf/ranges.h \
	src/elf/symbol_table.c src/elf/symbol_table.h \
	src/recorder/stack_builder.c src/recorder/stack_builder.h \
	src/symbolize/coverage.c src/symbolize/coverage.h \
	src/symbolize/demangle.c src/symbolize/demangle.h \
	src/symbolize/namer.c src/symbolize/namer.h \
	src/symbolize/perf_map.c src/symbolize/perf_map.h \
	src/symbolize/saved.c src/symbolize/saved.h \
	src/symbolize/symbolizer.c src/symbolize/symbolizer.h \
	src/unwind/expression.c src/unwind/expression.h \
	src/unwind/rules.c src/unwind/rules.h \
	src/unwind/stack_memory.c src/unwind/stack_memory.h \
	src/unwind/unwinder.c src/unwind/unwinder.h \
	src/target/address_space.c src/target/address_space.h \
	src/target/debug_files.c src/target/debug_files.h \
	src/target/debuginfod.c src/target/debuginfod.h \
	src/target/jit_file.c src/target/jit_file.h \
	src/target/locate.c src/target/locate.h \
	src/target/memory_image.c src/target/memory_image.h \
	src/target/module_cache.c src/target/module_cache.h \
	src/target/root.c src/target/root.h \
	src/util/bytes.h

check_PROGRAMS += tests/unit/test_damage tests/unit/test_machine_code tests/unit/test_names
E2E_TESTS += \
	tests/e2e/test_differential.py \
	tests/e2e/test_files.py \
	tests/e2e/test_jit.py \
	tests/e2e/test_names.py \
	tests/e2e/test_stacks.py

# What test_damage damages: small, with DWARF, and the same whatever flags the tool is built with.
tests/unit/specimen: tests/targets/shapes.c
	$(AM_V_GEN)$(MKDIR_P) tests/unit && \
	    $(CC) -O2 -g -pthread -D_GNU_SOURCE -o $@ $(srcdir)/tests/targets/shapes.c
EXTRA_tests_unit_test_damage_DEPENDENCIES = tests/unit/specimen
CLEANFILES += tests/unit/specimen

EXTRA_PROGRAMS += tests/bench/unwind_speed
tests_bench_unwind_speed_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests/targets
tests_bench_unwind_speed_LDADD = libcore.a
bench: tests/bench/unwind_speed
