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
