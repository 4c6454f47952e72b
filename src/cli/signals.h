/* The signals that end a recording early. They get handlers, which no command inherits. */
#pragma once

#include <stdbool.h>

/** Make a closed pipe or a file size limit fail the write, rather than kill us. */
void signals_survive_write_errors(void);

/**
 * Catch SIGINT, SIGTERM and SIGHUP. One that comes more than a second after the first has its
 * usual effect, so that a user can get out of a blocked write.
 */
void signals_catch(void);

/** The first of them that was caught, or 0. */
int signals_caught(void);

/** Between these no caught signal kills, because the caller keeps asking signals_end_is_urged(). */
void signals_begin_wait(void);
void signals_end_wait(void);

/**
 * Whether we are asked to exit, and not only to end the recording: by SIGTERM, by SIGHUP, or by
 * SIGINT during a wait. After one Ctrl-C, a pager still has all the time that it wants.
 */
bool signals_end_is_urged(void);

/** Whether the first came from the terminal, which sends it to a command that we started too. */
bool signals_came_from_terminal(void);
