/* Finding processes by their name, systemd unit, cgroup or container. */
#pragma once

#include "proc/roster.h"

enum selector_kind {
    SELECT_NAME,
    SELECT_UNIT,
    SELECT_CGROUP,
    SELECT_CONTAINER,
};

struct selector {
    enum selector_kind kind;
    const char *text; /* as it was typed */
};

/** The digits in @text, which may begin with a scheme as in containerd://ID; NULL if it is no id.
 */
const char *selector_container_digits(const char *text);

/**
 * Append those in @roster that @selector matches to @found, in the roster's order. Those whose
 * command line could not be read in time go to @stuck. A prefix of several containers is an error.
 */
struct error *selector_find(const struct selector *selector, const struct roster *roster,
                            pid_list *found, pid_list *stuck);
