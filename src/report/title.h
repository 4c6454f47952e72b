/* A process's command line, made short enough to stand for its name. */
#pragma once

#define TITLE_WIDTH 48
#define TITLE_LEAST_WIDTH 16

/**
 * Printable and at most TITLE_WIDTH columns wide: `postgres: app shop UPDATE waiting`, or
 * `java -Xmx4g .. -jar shop.jar`. Either argument may be NULL. The caller frees it.
 */
char *title_shorten(const char *name, const char *command_line);

/** Likewise for @width columns, but no fewer than TITLE_LEAST_WIDTH. */
char *title_fit(const char *name, const char *command_line, int width);
