dist_bashcompletion_DATA = contrib/completion/attach-prof
dist_zshcompletion_DATA = contrib/completion/_attach-prof

.PHONY: static deb check-packaging
static: attach-prof-static
attach-prof-static: $(attach_prof_OBJECTS) libcore.a
	$(AM_V_CCLD)$(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections -o $@ \
	    $(attach_prof_OBJECTS) libcore.a -Wl,--start-group $(LIBS) $(STATIC_LIBS) -Wl,--end-group

deb: dist-gzip
	$(srcdir)/contrib/build-deb $(distdir).tar.gz
CLEANFILES += attach-prof-static attach-prof_*.deb

# These build the project afresh, and so are not part of "make check".
check-packaging: deb
	$(AM_TESTS_ENVIRONMENT) $(PY_LOG_COMPILER) $(srcdir)/tests/e2e/test_packaging.py

E2E_TESTS += tests/e2e/test_completion.py
if !SANITIZERS
E2E_TESTS += tests/e2e/test_static.py
check_DATA = attach-prof-static
endif

dist_pkgdata_SCRIPTS = contrib/attach-prof-bundle
dist_pkgdata_DATA = contrib/ansible/profile.yml contrib/systemd/dump-on-hang.conf
dist_doc_DATA = README.md
manualdir = $(docdir)/docs
dist_manual_DATA = docs/allocation.md docs/development.md docs/formats.md docs/incidents.md \
	docs/install.md docs/report.png docs/sampling.md docs/symbols.md
