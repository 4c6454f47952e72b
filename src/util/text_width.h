/* Text in a fixed-width font. */
#pragma once

/** How many columns the printable @text takes. */
int text_width(const char *text);

/**
 * The printable @text cut to @width columns, which the caller frees. Template arguments,
 * parameters and a dotted namespace go before the name itself does.
 */
char *text_fit(const char *text, int width);
