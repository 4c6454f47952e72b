#include "report/text/stack.h"

#include <inttypes.h>

#include "report/labels.h"
#include "report/libc_frames.h"
#include "report/short_names.h"
#include "report/text/terminal.h"
#include "report/wording/wording.h"
#include "util/text.h"
#include "util/text_width.h"

#define INDENT "    "
#define NAME_WIDTH 36
#define MIN_REPEATS 3

struct printer {
    FILE *out;
    const struct profile *profile;
    const struct report_options *options;
    bool elides;
};

static const struct profile_frame unnamed;

static void print_frame(const struct printer *printer, const char *lead,
                        const struct profile_location *location, const struct profile_frame *frame)
{
    const struct profile *profile = printer->profile;
    const struct report_options *options = printer->options;
    FILE *out = printer->out;
    const char *module = NULL;
    AUTO_FREE char *placeholder = NULL, *line = NULL;
    if (!frame->function)
        placeholder = location_placeholder(profile, location);
    else if (frame->inlined)
        module = "inlined";
    else if (location->module != PROFILE_NONE)
        module = profile_module_name(&profile->catalog->modules.items[location->module]) ?: "";
    if (frame->file && frame->line > 0)
        line = mem_printf("%s:%" PRId64, options->lines ? frame->file : text_base_name(frame->file),
                          frame->line);

    AUTO_FREE char *whole = text_printable(frame->function ?: placeholder);
    AUTO_FREE char *place =
        mem_printf(line && module ? "%s (%s)" : "%s%s", line ?: "", module ?: "");
    AUTO_FREE char *safe_place = text_printable(place);
    int room =
        options->columns - (int)strlen(INDENT) - text_width(lead) - text_width(safe_place) - 2;
    AUTO_FREE char *name =
        options->columns ? short_name(whole, MAX(room, NAME_WIDTH)) : TAKE(whole);
    int padding = MAX(NAME_WIDTH - text_width(lead) - text_width(name), 0) + 2;
    fprintf(out, INDENT "%s%s%*s", lead, name, *place ? padding : 0, "");
    terminal_print(out, options->color, TERMINAL_DIM, safe_place);
    fputc('\n', out);
}

/** The frames at location @index, of which there is at least one. */
static const struct profile_frame *frames_at(const struct printer *printer, uint32_t index,
                                             size_t *count_ret)
{
    const struct profile *profile = printer->profile;
    const struct profile_frame *frames = location_shown_frames(
        profile, &profile->catalog->locations.items[index], printer->options->no_inline, count_ret);
    if (*count_ret)
        return frames;
    *count_ret = 1;
    return &unnamed;
}

/** @frame is one of those at location @index. */
static bool is_elided(const struct printer *printer, uint32_t index,
                      const struct profile_frame *frame)
{
    const struct catalog *catalog = printer->profile->catalog;
    const struct profile_location *location = &catalog->locations.items[index];
    return frame != &unnamed &&
           location_elides(location, frame - &catalog->frames.items[location->first_frame]);
}

static bool is_wholly_elided(const struct printer *printer, uint32_t index)
{
    size_t count;
    const struct profile_frame *frames = frames_at(printer, index, &count);
    while (count && is_elided(printer, index, &frames[count - 1]))
        count--;
    return !count;
}

static void print_location(const struct printer *printer, uint32_t index)
{
    size_t count;
    const struct profile_frame *frames = frames_at(printer, index, &count);
    for (size_t i = 0; i < count; i++) {
        if (!printer->elides || !is_elided(printer, index, &frames[i]))
            print_frame(printer, "", &printer->profile->catalog->locations.items[index],
                        &frames[i]);
    }
}

/** Print the @locations from @first up to @end. */
static void print_locations(const struct printer *printer, const uint32_t *locations, size_t first,
                            size_t end)
{
    for (size_t level = first; level < end; level++) {
        if (printer->elides && is_wholly_elided(printer, locations[level]))
            continue;
        print_location(printer, locations[level]);
        size_t repeats = 0;
        while (level + repeats + 1 < end && locations[level + repeats + 1] == locations[level])
            repeats++;
        if (repeats >= MIN_REPEATS) {
            fprintf(printer->out, INDENT "[the same call %s more times]\n",
                    text_count(repeats).text);
            level += repeats;
        }
    }
}

static void print_reason(FILE *out, const char *lead, const struct finding *incomplete_reason)
{
    if (!incomplete_reason)
        return;
    AUTO_FREE char *raw = wording_of(incomplete_reason), *reason = text_printable(raw);
    fprintf(out, INDENT "[%s: %s]\n", lead, reason);
}

static bool is_c_library(const struct profile *profile, const struct profile_stack *stack,
                         size_t level)
{
    uint32_t module = profile_stack_location(profile, stack, level)->module;
    const char *path = module == PROFILE_NONE ? NULL : profile->catalog->modules.items[module].path;
    return path && libc_frames_is_file(text_base_name(path));
}

/** The depth of @stack without the C library's frames that start a thread, and the entry point. */
static size_t depth_without_start(const struct profile *profile, const struct profile_stack *stack)
{
    size_t depth = stack->depth;
    if (stack->incomplete_reason || depth < 2 || !is_c_library(profile, stack, depth - 2))
        return depth;
    for (depth--; depth && is_c_library(profile, stack, depth - 1);)
        depth--;
    return depth > catalog_kernel_depth(profile->catalog,
                                        &profile->stack_locations.items[stack->first_location],
                                        stack->depth)
               ? depth
               : stack->depth;
}

/** Of the C library's frames around a system call, only the one that the program called. */
static void print_folded(const struct printer *printer, const struct profile_stack *stack)
{
    const struct profile *profile = printer->profile;
    const uint32_t *locations = &profile->stack_locations.items[stack->first_location];
    size_t first = catalog_kernel_depth(profile->catalog, locations, stack->depth), end = first;
    size_t depth = depth_without_start(profile, stack), count = 0;
    while (end < depth && is_c_library(profile, stack, end))
        end++;
    const struct profile_frame *frames =
        end > first ? frames_at(printer, locations[end - 1], &count) : NULL;
    if (!frames || end == depth || !profile->threads.items[stack->thread].wait.call) {
        print_locations(printer, locations, 0, depth);
        return;
    }
    print_locations(printer, locations, 0, first);
    struct profile_frame entry = frames[count - 1];
    entry.function = entry.function ? libc_frames_public_name(entry.function) : NULL;
    print_frame(printer, "", profile_stack_location(profile, stack, end - 1), &entry);
    print_locations(printer, locations, end, depth);
}

void stack_text_print(FILE *out, const struct profile *profile, uint32_t index,
                      const struct report_options *options)
{
    if (index == PROFILE_NONE) {
        fputs(INDENT "[no stack]\n", out);
        return;
    }
    const struct profile_stack *stack = &profile->stacks.items[index];
    const struct printer printer = {out, profile, options, .elides = false};
    if (stack->depth && !options->native)
        print_folded(&printer, stack);
    else
        print_locations(&printer, profile->stack_locations.items, stack->first_location,
                        (size_t)stack->first_location + stack->depth);
    print_reason(out, "truncated", stack->incomplete_reason);
}

void stack_text_print_goroutines(FILE *out, const struct profile *profile,
                                 const struct profile_goroutines *group,
                                 const struct report_options *options)
{
    struct printer printer = {out, profile, options, .elides = false};
    /* Where that would leave nothing, the runtime's frames are better than none. */
    VEC_FOREACH (location, &group->locations)
        printer.elides |= !options->native && !is_wholly_elided(&printer, *location);
    print_locations(&printer, group->locations.items, 0, group->locations.count);
    print_reason(out, group->locations.count ? "truncated" : "no stack", group->incomplete_reason);
    if (group->created_by == PROFILE_NONE)
        return;
    size_t count;
    const struct profile_frame *creator = frames_at(&printer, group->created_by, &count);
    if (!printer.elides || !is_elided(&printer, group->created_by, creator))
        print_frame(&printer, "created by ", &profile->catalog->locations.items[group->created_by],
                    creator);
}
