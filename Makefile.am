WARN_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	$(WERROR_CFLAGS)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src
AM_CFLAGS = $(WARN_CFLAGS) $(JUMP_CFLAGS) $(SANITIZE_CFLAGS)
ARFLAGS = cr
EXTRA_DIST = contrib src/preload/LICENSE
CLEANFILES = attach-prof-static attach-prof_*.deb

include src/sources.am

# Everything but the command line, so that unit tests and benchmarks can link it.
noinst_LIBRARIES = libcore.a

bin_PROGRAMS = attach-prof
attach_prof_CPPFLAGS = $(AM_CPPFLAGS) -DLIBDIR='"$(libdir)"'
attach_prof_LDADD = libcore.a

# The files in src/report/web become initializers of C arrays, gzipped to keep the static build small.
WEB_MARKUP_INCLUDES = $(WEB_MARKUP:=.inc)
WEB_INCLUDES = $(WEB_MARKUP_INCLUDES) src/report/web/flame.js.inc src/report/web/page.js.inc
EXTRA_DIST += $(WEB_MARKUP) $(WEB_SHARED_JS) $(WEB_FLAME_JS) $(WEB_PAGE_JS)
CLEANFILES += $(WEB_INCLUDES)
EMBED = $(MKDIR_P) $(@D) && cat $^ | gzip -9n | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' > $@
src/report/web/assets.$(OBJEXT): $(WEB_INCLUDES)
$(WEB_MARKUP_INCLUDES): %.inc: %
	$(AM_V_GEN)$(EMBED)
src/report/web/flame.js.inc: $(WEB_SHARED_JS) $(WEB_FLAME_JS)
	$(AM_V_GEN)$(EMBED)
src/report/web/page.js.inc: $(WEB_SHARED_JS) $(WEB_PAGE_JS)
	$(AM_V_GEN)$(EMBED)

countersdir = $(includedir)/attach-prof
counters_HEADERS = src/preload/include/attach-prof/counters.h

# Automake builds shared libraries only through libtool, so this one is declared as a program.
# It runs inside other people's processes, and takes neither the tool's libraries nor its
# sanitizers. -Bsymbolic keeps its counters apart from a program's own, and -fexceptions lets
# std::bad_alloc pass through its operators. Its fast paths are a few instructions each, and their
# speed would otherwise vary with where the linker puts them in a cache line.
# One build has to load on glibc 2.28 and later: see symbol_versions.h, whose directives would not
# survive link-time optimization. It is optimized in any build, since an operator that is only passed
# on must be a jump: a frame of ours would stand between the allocator and the site.
preloadexecdir = $(libdir)
preloadexec_PROGRAMS = libattach-prof.so
libattach_prof_so_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src/preload/include
libattach_prof_so_CFLAGS = $(WARN_CFLAGS) $(JUMP_CFLAGS) -fPIC -fvisibility=hidden \
	-ftls-model=initial-exec -fexceptions -falign-functions=64 \
	-fno-builtin-malloc -fno-builtin-free
libattach_prof_so_LDADD = $(PRELOAD_LIBS)
libattach_prof_so_LINK = $(CCLD) $(CFLAGS) $(filter-out -static -static-pie -pie,$(LDFLAGS)) \
	$(PRELOAD_LDFLAGS) -shared \
	-Wl,-soname,libattach-prof.so,-Bsymbolic,-z,now,-z,nodelete,--as-needed -o $@
$(libattach_prof_so_OBJECTS): override CFLAGS += -fno-lto -O2 -foptimize-sibling-calls

dist_man_MANS = man/attach-prof.1 man/attach_prof_counters.3
dist_doc_DATA = README.md
manualdir = $(docdir)/docs
dist_manual_DATA = docs/allocation.md docs/architectures.md docs/development.md \
	docs/formats.md docs/html.md docs/importing.md docs/incidents.md docs/install.md \
	docs/languages.md docs/memory.md docs/performance.md docs/recording.proto docs/report.png \
	docs/sampling.md docs/stacks.md docs/symbols.md docs/time.md docs/waiting.md

dist_bashcompletion_DATA = contrib/completion/attach-prof
dist_zshcompletion_DATA = contrib/completion/_attach-prof
dist_pkgdata_SCRIPTS = contrib/attach-prof-bundle
dist_pkgdata_DATA = contrib/ansible/profile.yml contrib/systemd/dump-on-hang.conf \
	contrib/systemd/attach-prof-watch@.service

.PHONY: static deb
static: attach-prof-static
attach-prof-static: $(attach_prof_OBJECTS) libcore.a
	$(AM_V_CCLD)$(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections -o $@ \
	    $(attach_prof_OBJECTS) libcore.a -Wl,--start-group $(LIBS) $(STATIC_LIBS) -Wl,--end-group

deb: dist-gzip
	$(srcdir)/contrib/build-deb $(distdir).tar.gz

include tests/tests.am
