/*
 * Names of functions made to fit a width, so that the telling part stays. Every text is printable,
 * and may be a phrase with names in it: "waiting in read < shop::Ledger::load(int) (40%)".
 */
#pragma once

#include <stddef.h>

/**
 * @text in at most @width columns, and unchanged if it fits. Arguments go first, then outer scopes,
 * and only then letters of the name itself. The caller frees it.
 */
char *short_name(const char *text, int width);

/** Likewise, but NULL if a name would lose more than its arguments and the scopes of its class. */
char *short_name_if_clear(const char *text, int width);

/** The least width for which that is not NULL. */
int short_name_least_width(const char *text);

/**
 * Shorten @count @names into @shortened, whose items the caller frees. Given 8 columns, names that
 * differ stay different: by a word in which they do, as in "sort<..> [long]", or else by a number.
 */
void short_names(const char *const *names, size_t count, int width, char **shortened);
