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
