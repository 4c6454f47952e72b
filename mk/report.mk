libcore_a_SOURCES += \
	src/profile/fields.c src/profile/fields.h \
	src/profile/merge.c src/profile/merge.h \
	src/profile/select.c src/profile/select.h \
	src/report/activity.c src/report/activity.h \
	src/report/assets.c src/report/assets.h \
	src/report/diff.c src/report/diff.h \
	src/report/folded_read.c \
	src/report/folded_write.c \
	src/report/functions.c src/report/functions.h \
	src/report/gzip.c src/report/gzip.h \
	src/report/html.c \
	src/report/json.c src/report/json.h \
	src/report/labels.c src/report/labels.h \
	src/report/measure.c src/report/measure.h \
	src/report/notices.c src/report/notices.h \
	src/report/paths.c src/report/paths.h \
	src/report/pprof.h \
	src/report/pprof_read.c \
	src/report/pprof_write.c \
	src/report/protobuf.c src/report/protobuf.h \
	src/report/read.c src/report/read.h \
	src/report/report.c src/report/report.h \
	src/report/saved.c \
	src/report/speedscope.c \
	src/report/summary.c src/report/summary.h \
	src/report/summary_tables.c \
	src/report/svg.c src/report/svg.h \
	src/report/table.c src/report/table.h \
	src/report/text.c \
	src/report/usage.c src/report/usage.h \
	src/report/writers.h

attach_prof_SOURCES += \
	src/cli/inputs.c src/cli/inputs.h \
	src/cli/output_file.c src/cli/output_file.h \
	src/cli/diff.c src/cli/report.c

# Each file in src/report/web becomes the initializer of a C string.
WEB_ASSETS = \
	src/report/web/explorer.html \
	src/report/web/flame.css \
	src/report/web/flame.js \
	src/report/web/graph.js \
	src/report/web/model.js \
	src/report/web/page.css \
	src/report/web/page.js \
	src/report/web/search.js \
	src/report/web/timeline.js
WEB_INCLUDES = $(WEB_ASSETS:=.inc)
EXTRA_DIST += $(WEB_ASSETS)
CLEANFILES += $(WEB_INCLUDES)
src/report/assets.$(OBJEXT): $(WEB_INCLUDES)
$(WEB_INCLUDES): %.inc: %
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { od -An -v -td1 $< | sed 's/[0-9][0-9]*/&,/g'; echo 0; } > $@

check_PROGRAMS += tests/unit/test_readers
E2E_TESTS += \
	tests/e2e/test_browser.py tests/e2e/test_formats.py \
	tests/e2e/test_outputs.py tests/e2e/test_summary.py
EXTRA_DIST += tests/samples
