libcore_a_SOURCES += \
	src/report/activity.c src/report/activity.h \
	src/report/findings.c src/report/findings.h \
	src/report/folded_write.c \
	src/report/functions.c src/report/functions.h \
	src/report/json.c src/report/json.h \
	src/report/labels.c src/report/labels.h \
	src/report/measure.c src/report/measure.h \
	src/report/paths.c src/report/paths.h \
	src/report/report.c src/report/report.h \
	src/report/summary.c src/report/summary.h src/report/summary_tables.c \
	src/report/table.c src/report/table.h \
	src/report/text.c \
	src/report/usage.c src/report/usage.h \
	src/report/writers.h

attach_prof_SOURCES += src/cli/output_file.c src/cli/output_file.h
