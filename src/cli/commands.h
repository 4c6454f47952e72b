/* One function per command. Each returns the exit status. */
#pragma once

#include "cli/options.h"

int command_record(const struct options *options);
int command_dump(const struct options *options);
int command_top(const struct options *options);
int command_check(const struct options *options);
int command_report(const struct options *options);
int command_diff(const struct options *options);
