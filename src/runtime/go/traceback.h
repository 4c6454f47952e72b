/*
 * The stack of a goroutine that is not running, read while the process runs. At any moment the
 * goroutine may resume, end or have its stack moved, so a copy counts only if nothing changed.
 */
#pragma once

#include "runtime/go/g.h"
#include "runtime/goroutines.h"

/** Set the first two fields; the rest start zeroed. */
struct go_tracer {
    const struct go_target *target;
    const struct go_g_layout *layout;

    /* Of the last goroutine. */
    VEC(struct goroutine_call) calls;
    const struct finding *incomplete_reason;
    bool has_program_code; /* a call is outside the runtime */

    VEC(uint8_t) copy, second_copy;
};

void go_tracer_free(struct go_tracer *tracer);

/** Whether @g belongs to no goroutine at present. */
bool go_g_is_unused(const struct go_g *g);

/** Find the calls of the goroutine whose record was just read as @g, and keep that up to date. */
void go_tracer_trace(struct go_tracer *tracer, struct go_g *g);

/** Give the last goroutine no calls, for @reason. */
void go_tracer_give_up(struct go_tracer *tracer, const struct finding *reason);
