libcore_a_SOURCES += \
	src/alloc/dotnet.c src/alloc/dotnet8.c \
	src/alloc/dotnet_context.c src/alloc/dotnet_context.h \
	src/alloc/dotnet_contract.c src/alloc/dotnet_contract.h \
	src/alloc/glibc_modules.c src/alloc/glibc_modules.h \
	src/alloc/hotspot.c src/alloc/hotspot_layout.c src/alloc/hotspot_layout.h \
	src/alloc/jemalloc.c \
	src/alloc/selector.c src/alloc/selector.h \
	src/alloc/site_reader.c src/alloc/site_reader.h \
	src/alloc/source.h src/alloc/symbol.c \
	src/alloc/thread_directory.c src/alloc/thread_directory.h \
	src/alloc/tls.c src/alloc/tls.h \
	src/arch/tls.h src/arch/x86_64/tls.c \
	src/elf/relocations.c src/elf/relocations.h \
	src/recorder/allocation_account.c src/recorder/allocation_account.h \
	src/recorder/allocation_sites.c src/recorder/allocation_sites.h \
	src/recorder/allocations.c src/recorder/allocations.h

countersdir = $(includedir)/attach-prof
counters_HEADERS = src/preload/include/attach-prof/counters.h

# Automake builds shared libraries only through libtool, so this one is declared as a program.
# It runs inside other people's processes, and takes neither the tool's libraries nor its
# sanitizers. -Bsymbolic keeps its counters apart from a program's own, and -fexceptions lets
# std::bad_alloc pass through its operators.
preloadexecdir = $(libdir)
preloadexec_PROGRAMS = libattach-prof.so
libattach_prof_so_SOURCES = \
	src/preload/lease.c src/preload/malloc.c src/preload/next.c src/preload/operators.c \
	src/preload/sites.c src/preload/stack.c src/preload/preload.h src/preload/ring.h
libattach_prof_so_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src/preload/include
libattach_prof_so_CFLAGS = $(WARN_CFLAGS) -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	-fexceptions -fno-builtin-malloc -fno-builtin-free
libattach_prof_so_LDADD = -ldl
libattach_prof_so_LINK = $(CCLD) $(CFLAGS) $(filter-out -static -static-pie -pie,$(LDFLAGS)) \
	-shared -pthread -Wl,-soname,libattach-prof.so,-Bsymbolic,-z,now,-z,nodelete,--as-needed -o $@

EXTRA_DIST += src/preload/LICENSE

E2E_TESTS += \
	tests/e2e/test_alloc_preload.py \
	tests/e2e/test_alloc_runtimes.py \
	tests/e2e/test_alloc_symbol.py

check_PROGRAMS += tests/unit/test_alloc

dist_man3_MANS = man/attach_prof_counters.3
