#include "report/labels.h"

#include <inttypes.h>

#include "util/text.h"

/** glibc's write() is an alias of __libc_write(), which is recorded as inlined into itself. */
static bool is_own_alias(const struct profile_frame *frames)
{
    static const char prefix[] = "__libc_";
    const char *inner = frames[0].function, *outer = frames[1].function;
    return inner && outer && text_starts_with(inner, prefix) &&
           strcmp(inner + strlen(prefix), outer) == 0;
}

const struct profile_frame *location_frames(const struct profile *profile,
                                            const struct profile_location *location, bool no_inline,
                                            size_t *count_ret)
{
    size_t skipped = no_inline && location->frame_count ? location->frame_count - 1 : 0;
    *count_ret = location->frame_count - skipped;
    return *count_ret ? &profile->catalog->frames.items[location->first_frame + skipped] : NULL;
}

const struct profile_frame *location_shown_frames(const struct profile *profile,
                                                  const struct profile_location *location,
                                                  bool no_inline, size_t *count_ret)
{
    bool is_alias = location->frame_count == 2 &&
                    is_own_alias(&profile->catalog->frames.items[location->first_frame]);
    return location_frames(profile, location, no_inline || is_alias, count_ret);
}

static const char *module_name(const struct profile *profile,
                               const struct profile_location *location)
{
    if (location->module == PROFILE_NONE)
        return NULL;
    return profile_module_name(&profile->catalog->modules.items[location->module]);
}

char *location_placeholder(const struct profile *profile, const struct profile_location *location)
{
    if (language_is_managed(location->language))
        return mem_printf("[unknown %s frames]", language_name(location->language));
    const char *module = module_name(profile, location) ?: "[unknown]";
    if (!location->has_address)
        return mem_strdup(module);
    return mem_printf("%s+0x%" PRIx64, module, location->function_start ?: location->address);
}

bool profile_has_several_hosts(const struct profile *profile)
{
    VEC_FOREACH (process, &profile->processes) {
        if (process->host != profile->processes.items[0].host)
            return true;
    }
    return false;
}

char *process_title(const struct profile_process *process, bool with_host)
{
    const char *name = process->name ?: "[process]";
    if (!profile_known(process->pid))
        return mem_strdup(name);
    if (with_host && process->host)
        return mem_printf("%s (pid %" PRId64 " on %s)", name, process->pid, process->host);
    return mem_printf("%s (pid %" PRId64 ")", name, process->pid);
}

char *thread_title(const struct profile_thread *thread)
{
    if (!profile_known(thread->tid))
        return mem_strdup(profile_thread_name(thread) ?: "[all threads]");
    return mem_printf("%s (tid %" PRId64 ")", profile_thread_name(thread) ?: "[thread]",
                      thread->tid);
}

char *label_cut(const char *text, size_t most_bytes)
{
    if (strnlen(text, most_bytes + 1) <= most_bytes)
        return mem_strdup(text);
    size_t kept = most_bytes - strlen("..");
    while (kept && (text[kept] & 0xc0) == 0x80)
        kept--;
    return mem_printf("%.*s..", (int)kept, text);
}

/** A hash of the whole keeps apart two names that differ only in what is cut off. */
static char *printable_within_limit(const char *text)
{
    const size_t hash_room = 16;
    AUTO_FREE char *start = label_cut(text, LABEL_MAX_BYTES + hash_room);
    AUTO_FREE char *printable = text_printable(start);
    if (strlen(printable) <= LABEL_MAX_BYTES)
        return TAKE(printable);
    AUTO_FREE char *cut = label_cut(printable, LABEL_MAX_BYTES - hash_room);
    return mem_printf("%s%016" PRIx64, cut, hash_bytes(0, text, strlen(text)));
}

static const char *intern_printable(struct labels *labels, const char *text)
{
    AUTO_FREE char *printable = text ? printable_within_limit(text) : NULL;
    return string_pool_add(&labels->texts, printable);
}

uint32_t labels_add(struct labels *labels, const struct label *label)
{
    const char *text = intern_printable(labels, label->text);
    AUTO_FREE char *marked =
        label->language == LANGUAGE_KERNEL ? mem_printf("%s" LABEL_KERNEL_MARK, text) : NULL;
    const char *key = marked ? string_pool_add(&labels->texts, marked) : text;
    uint64_t number = labels->all.count;
    if (!int_map_get(&labels->by_text, (uintptr_t)key, &number)) {
        struct label copy = {
            text, label->kind,       intern_printable(labels, label->module), label->language,
            key,  label->is_standard};
        VEC_PUSH(&labels->all, copy);
        int_map_put(&labels->by_text, (uintptr_t)key, number);
    }
    return number;
}

uint32_t labels_add_marker(struct labels *labels, const char *text)
{
    return labels_add(labels, &(struct label){.text = text, .kind = LABEL_MARKER});
}

static bool is_standard_source(const char *file)
{
    return file && (strstr(file, "/include/c++/") || text_starts_with(file, "/rustc/"));
}

static uint32_t label_frame(struct labels *labels, const struct profile_location *location,
                            const struct profile_frame *frame)
{
    AUTO_FREE char *placeholder = NULL, *with_place = NULL;
    const char *text = frame->function;
    enum label_kind kind = frame->inlined ? LABEL_INLINED : LABEL_FUNCTION;
    if (!text || !*text) {
        text = placeholder = location_placeholder(labels->profile, location);
        kind = LABEL_UNNAMED;
    }
    bool is_managed = language_is_managed(location->language) && kind != LABEL_UNNAMED;
    const char *file = is_managed && frame->file ? namesakes_file(&labels->namesakes, frame) : NULL;
    /* In JavaScript the line is the function's first, and a file has many without a name. */
    bool needs_line =
        file && location->language == LANGUAGE_JAVASCRIPT && namesakes_is_nameless(frame);
    if ((labels->lines || needs_line) && frame->file && frame->line > 0)
        text = with_place = mem_printf("%s (%s:%" PRId64 ")", text,
                                       file ?: text_base_name(frame->file), frame->line);
    else if (file)
        text = with_place = mem_printf("%s (%s)", text, file);
    labels->has_languages |= location->language > LANGUAGE_KERNEL;
    return labels_add(labels, &(struct label){text, kind, module_name(labels->profile, location),
                                              .language = location->language,
                                              .is_standard = is_standard_source(frame->file)});
}

static void label_locations(struct labels *labels)
{
    static const struct profile_frame unnamed = {0};
    const struct profile *profile = labels->profile;
    labels->first_of_location = mem_alloc(profile->catalog->locations.count + 1, sizeof(uint32_t));
    AUTO_FREE bool *is_used = mem_alloc(profile->catalog->locations.count + 1, sizeof(bool));
    VEC_FOREACH (location, &profile->stack_locations)
        is_used[*location] = true;
    for (size_t i = 0; i < profile->catalog->locations.count; i++) {
        labels->first_of_location[i + 1] = labels->of_locations.count;
        if (!is_used[i])
            continue;
        const struct profile_location *location = &profile->catalog->locations.items[i];
        size_t count;
        const struct profile_frame *frames =
            location_shown_frames(profile, location, labels->no_inline, &count);
        if (!count)
            VEC_PUSH(&labels->of_locations, label_frame(labels, location, &unnamed));
        for (size_t k = 0; k < count; k++)
            VEC_PUSH(&labels->of_locations, label_frame(labels, location, &frames[k]));
        labels->first_of_location[i + 1] = labels->of_locations.count;
    }
}

static void label_roots(struct labels *labels)
{
    const struct profile *profile = labels->profile;
    bool with_host = profile_has_several_hosts(profile);
    labels->of_process = mem_alloc(profile->processes.count, sizeof(uint32_t));
    for (size_t i = 0; i < profile->processes.count; i++) {
        AUTO_FREE char *title = process_title(&profile->processes.items[i], with_host);
        labels->of_process[i] = labels_add_marker(labels, title);
    }
    labels->of_thread = mem_alloc(profile->threads.count, sizeof(uint32_t));
    for (size_t i = 0; labels->per_thread && i < profile->threads.count; i++) {
        AUTO_FREE char *title = thread_title(&profile->threads.items[i]);
        labels->of_thread[i] = labels_add_marker(labels, title);
    }
}

struct labels *labels_new(const struct profile *profile, const struct report_options *options)
{
    struct labels *labels = MEM_NEW(struct labels);
    labels->profile = profile;
    labels->lines = options->lines;
    labels->no_inline = options->no_inline;
    labels->no_kernel = options->no_kernel;
    labels->per_thread = options->per_thread;
    labels->top = options->top;
    labels->truncated = labels_add_marker(labels, "[truncated]");
    labels->no_stack = labels_add_marker(labels, "[no stack]");
    namesakes_add(&labels->namesakes, profile->catalog);
    if (options->namesakes_in)
        namesakes_add(&labels->namesakes, options->namesakes_in);
    label_locations(labels);
    label_roots(labels);
    return labels;
}

void labels_free(struct labels *labels)
{
    VEC_FREE(&labels->all);
    VEC_FREE(&labels->of_locations);
    free(labels->first_of_location);
    free(labels->of_process);
    free(labels->of_thread);
    string_pool_free(&labels->texts);
    int_map_free(&labels->by_text);
    namesakes_free(&labels->namesakes);
    free(labels);
}

static uint32_t innermost_label(const struct labels *labels, const struct profile_stack *stack)
{
    if (!stack->depth)
        return labels->no_stack;
    uint32_t location = labels->profile->stack_locations.items[stack->first_location];
    return labels->of_locations.items[labels->first_of_location[location]];
}

uint32_t labels_user_leaf(const struct labels *labels, const struct profile_stack *stack)
{
    struct profile_stack user = profile_user_stack(labels->profile, stack);
    return innermost_label(labels, &user);
}

uint32_t labels_leaf(const struct labels *labels, const struct profile_stack *stack)
{
    return labels->no_kernel ? labels_user_leaf(labels, stack) : innermost_label(labels, stack);
}

void labels_append_stack(const struct labels *labels, const struct profile_stack *stack,
                         label_path *path)
{
    struct profile_stack user;
    if (labels->no_kernel) {
        user = profile_user_stack(labels->profile, stack);
        stack = &user;
    }
    if (stack->incomplete_reason)
        VEC_PUSH(path, labels->truncated);
    if (!stack->depth)
        VEC_PUSH(path, labels->no_stack);
    for (size_t level = stack->depth; level--;) {
        uint32_t location = labels->profile->stack_locations.items[stack->first_location + level];
        const uint32_t *range = &labels->first_of_location[location];
        for (uint32_t i = range[1]; i > range[0]; i--)
            VEC_PUSH(path, labels->of_locations.items[i - 1]);
    }
}

void labels_append_roots(const struct labels *labels, uint32_t thread, label_path *path)
{
    uint32_t process = labels->profile->threads.items[thread].process;
    if (labels->profile->processes.count > 1 && process != PROFILE_NONE)
        VEC_PUSH(path, labels->of_process[process]);
    if (labels->per_thread)
        VEC_PUSH(path, labels->of_thread[thread]);
}

char *labels_thread_in_process(const struct labels *labels, uint32_t index)
{
    const struct profile_thread *thread = &labels->profile->threads.items[index];
    AUTO_FREE char *raw = thread_title(thread), *title = text_printable(raw);
    if (labels->profile->processes.count < 2 || thread->process == PROFILE_NONE)
        return TAKE(title);
    return mem_printf("%s in %s", title, labels_text(labels, labels->of_process[thread->process]));
}
