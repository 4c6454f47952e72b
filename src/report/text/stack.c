#include "report/text/stack.h"

#include <inttypes.h>

#include "report/labels.h"
#include "report/text/terminal.h"
#include "report/wording/wording.h"
#include "util/text.h"
#include "util/text_width.h"

#define INDENT "    "
#define NAME_WIDTH 36
#define MIN_REPEATS 3

static void print_frame(FILE *out, const struct profile *profile,
                        const struct profile_location *location, const struct profile_frame *frame,
                        const struct report_options *options)
{
    const char *module = NULL;
    AUTO_FREE char *placeholder = NULL, *line = NULL;
    if (!frame->function)
        placeholder = location_placeholder(profile, location);
    else if (frame->inlined)
        module = "inlined";
    else if (location->module != PROFILE_NONE)
        module = text_base_name(profile->catalog->modules.items[location->module].path ?: "");
    if (frame->file && frame->line > 0)
        line = mem_printf("%s:%" PRId64, options->lines ? frame->file : text_base_name(frame->file),
                          frame->line);

    AUTO_FREE char *name = text_printable(frame->function ?: placeholder);
    AUTO_FREE char *place =
        mem_printf(line && module ? "%s (%s)" : "%s%s", line ?: "", module ?: "");
    AUTO_FREE char *safe_place = text_printable(place);
    fprintf(out, INDENT "%s%*s", name, *place ? MAX(NAME_WIDTH - text_width(name), 0) + 2 : 0, "");
    terminal_print(out, options->color, TERMINAL_DIM, safe_place);
    fputc('\n', out);
}

static void print_location(FILE *out, const struct profile *profile,
                           const struct profile_location *location,
                           const struct report_options *options)
{
    size_t count;
    const struct profile_frame *frames =
        location_shown_frames(profile, location, options->no_inline, &count);
    if (!count)
        print_frame(out, profile, location, &(struct profile_frame){0}, options);
    for (size_t i = 0; i < count; i++)
        print_frame(out, profile, location, &frames[i], options);
}

void stack_text_print(FILE *out, const struct profile *profile, uint32_t index,
                      const struct report_options *options)
{
    if (index == PROFILE_NONE) {
        fputs(INDENT "[no stack]\n", out);
        return;
    }
    const struct profile_stack *stack = &profile->stacks.items[index];
    for (size_t level = 0; level < stack->depth; level++) {
        const struct profile_location *location = profile_stack_location(profile, stack, level);
        print_location(out, profile, location, options);
        size_t repeats = 0;
        while (level + repeats + 1 < stack->depth &&
               profile_stack_location(profile, stack, level + repeats + 1) == location)
            repeats++;
        if (repeats >= MIN_REPEATS) {
            fprintf(out, INDENT "[the same call %s more times]\n", text_count(repeats).text);
            level += repeats;
        }
    }
    if (stack->incomplete_reason) {
        AUTO_FREE char *raw = wording_of(stack->incomplete_reason), *reason = text_printable(raw);
        fprintf(out, INDENT "[truncated: %s]\n", reason);
    }
}
