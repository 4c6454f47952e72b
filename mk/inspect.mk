libcore_a_SOURCES += \
	src/target/denial.c src/target/denial.h
