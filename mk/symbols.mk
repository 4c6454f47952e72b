libcore_a_SOURCES += \
	src/elf/file.c src/elf/file.h \
	src/elf/headers.c src/elf/headers.h \
	src/elf/image.c src/elf/image.h \
	src/elf/mini_debug.c src/elf/mini_debug.h \
	src/elf/symbol_table.c src/elf/symbol_table.h \
	src/recorder/stack_builder.h \
	src/target/address_space.c src/target/address_space.h \
	src/target/debug_files.c src/target/debug_files.h \
	src/target/jit_file.c src/target/jit_file.h \
	src/target/locate.c src/target/locate.h \
	src/target/memory_image.c src/target/memory_image.h \
	src/target/module_cache.c src/target/module_cache.h \
	src/target/root.c src/target/root.h
