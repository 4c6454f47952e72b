/*
 * watch/ waits for trouble. The triggers (here) judge a recorder's readings several times a second,
 * and the window (window.h) keeps the recent periods of its samples, from which a capture is made.
 *
 * A condition fires once for each episode, which is over when it has not held for a second.
 */
#pragma once

#include "recorder/readings.h"
#include "report/condition.h"

struct triggers;

/** @conditions is borrowed. */
struct triggers *triggers_new(const condition_list *conditions);
void triggers_free(struct triggers *triggers);
DEFINE_CLEANUP(struct triggers *, triggers_free)

/**
 * Judge @readings, which are taken over. True if an episode begins, and then all but the time of
 * @trigger_ret is filled in.
 */
bool triggers_check(struct triggers *triggers, struct readings readings,
                    struct profile_trigger *trigger_ret);
