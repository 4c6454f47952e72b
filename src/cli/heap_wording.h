/* The sentences of `heap`, which its text and its JSON share. The caller frees each. */
#pragma once

#include "heap/group.h"
#include "profile/states.h"
#include "util/text.h"

/** What the writers are given. */
struct heap_report {
    const struct heap_group *group; /* ranked, and not empty */
    int64_t start_time_ns;          /* since the epoch */
    int64_t duration_ns;            /* PROFILE_UNKNOWN without -d */
    enum profile_ending ended_by;
};

typedef VEC(char *) sentence_list;

void sentence_list_free(sentence_list *sentences);

/** "+1.2 MiB", "-3.0 KiB" or "0"; "-" for PROFILE_UNKNOWN. */
struct short_text heap_wording_change(int64_t bytes);

/** One word each, which is not freed. NULL for TREND_UNKNOWN. */
const char *heap_wording_kind(enum memory_kind kind);
const char *heap_wording_trend(enum heap_trend trend);

/** What grew or, if that is not known, what the process holds. */
char *heap_wording_verdict(const struct heap_subject *subject);

/** What is missing from the figures of @subject, and why. */
sentence_list heap_wording_warnings(const struct heap_subject *subject);

/** Which processes are missing from @group, and why. */
sentence_list heap_wording_left_out(const struct heap_group *group);

/** What to do to learn more, or NULL. */
char *heap_wording_next_step(const struct heap_report *report, const struct heap_subject *subject);
