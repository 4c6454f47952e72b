/* The full-screen form of `top`: what is drawn where, and what each key does. */
#pragma once

#include "report/top.h"

struct top_screen;

enum top_request {
    TOP_CARRY_ON,
    TOP_RESET,
    TOP_SWITCH_WEIGHT,
    TOP_QUIT,
};

/**
 * Take over the terminal, to show @view. Returns NULL if there is none that can be drawn on.
 * @view is borrowed.
 */
struct top_screen *top_screen_open(struct top_view *view, enum top_order order);

/** Give the terminal back as it was. */
void top_screen_close(struct top_screen *screen);

/** Call when the view has been updated. */
void top_screen_draw(struct top_screen *screen);

/** Act on the keys that were pressed and on a resize, without waiting for any. */
enum top_request top_screen_poll(struct top_screen *screen);

bool top_screen_is_paused(const struct top_screen *screen);
