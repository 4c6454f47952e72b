/* The text of `dump`: where each thread is and what it waits for, with equal stacks grouped. */
#pragma once

#include "report/report.h"

report_writer report_write_dump;
