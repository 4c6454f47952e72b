/*
 * cli/ is the only code that prints errors and decides the exit status, which each command here
 * returns. A command takes the parsed options, gets a profile from a recorder (attach.h) or from
 * files (inputs.h), and hands it to outputs.h.
 */
#pragma once

#include "cli/options.h"

int command_record(const struct options *options);
int command_dump(const struct options *options);
int command_top(const struct options *options);
int command_watch(const struct options *options);
int command_heap(const struct options *options);
int command_check(const struct options *options);
int command_report(const struct options *options);
int command_diff(const struct options *options);
