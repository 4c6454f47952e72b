libcore_a_SOURCES += \
	src/arch/registers.h \
	src/capture/snapshot.h \
	src/profile/profile.c src/profile/profile.h \
	src/profile/timeline.c src/profile/timeline.h \
	src/target/maps.c src/target/maps.h \
	src/target/proc_text.c src/target/proc_text.h \
	src/target/process.c src/target/process.h \
	src/util/cleanup.h src/util/clock.h src/util/macros.h src/util/random.h src/util/vec.h \
	src/util/error.c src/util/error.h \
	src/util/file.c src/util/file.h \
	src/util/hash.c src/util/hash.h \
	src/util/memory.c src/util/memory.h \
	src/util/string_pool.c src/util/string_pool.h \
	src/util/text.c src/util/text.h
