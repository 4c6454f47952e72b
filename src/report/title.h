/* A process's command line, made short enough to stand for its name. */
#pragma once

/**
 * Printable and at most 48 columns wide: `postgres: app shop UPDATE waiting`, or
 * `java -Xmx4g .. -jar shop.jar`. Either argument may be NULL. The caller frees it.
 */
char *title_shorten(const char *name, const char *command_line);
