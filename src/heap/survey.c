#include "heap/survey.h"

#include <stdio.h>

#include "heap/types.h"
#include "proc/command_line.h"
#include "profile/unknown.h"
#include "util/clock.h"

struct maps_reader {
    struct process *process;
    struct maps maps;
};

static const struct maps *read_maps(void *context)
{
    struct maps_reader *reader = context;
    error_free(maps_read(reader->process, &reader->maps));
    return &reader->maps;
}

static void survey_glibc(const struct address_space *space, const struct allocators *allocators,
                         struct pages *pages, struct heap_progress *progress,
                         struct heap_survey *survey)
{
    struct malloc_state state = allocators_glibc_state(allocators, &pages->source);
    AUTO_VEC word_list words = {0};
    heap_threads_find_arenas(&survey->threads, allocators->glibc, &state, &words);

    struct type_namer namer = {space, &pages->source};
    AUTO(census_freep) struct census *census = census_new(&pages->source, types_name, &namer);
    size_t count;
    const struct loaded_module *modules = address_space_modules(space, &count);
    for (size_t i = 0; i < count; i++)
        census_expect_vtables(census, modules[i].start, modules[i].end);

    struct maps_reader reader = {.process = pages->process};
    struct contents_request request = {&state,  census,      progress,   read_maps,
                                       &reader, words.items, words.count};
    struct heap_contents *contents = &survey->contents;
    bool is_read = heap_contents_read(&request, contents);
    maps_free(&reader.maps);
    survey->has_glibc = allocators_use_glibc(
        allocators, (uint64_t)(contents->total.system_bytes + contents->mapped_bytes));
    survey->has_contents = is_read && survey->has_glibc;
}

static int64_t read_other_total(const struct allocators *allocators, const struct pages *pages)
{
    int64_t bytes;
    return allocators->other_total &&
                   page_source_read(&pages->source, allocators->other_total, &bytes,
                                    sizeof(bytes)) &&
                   bytes >= 0
               ? bytes
               : PROFILE_UNKNOWN;
}

struct error *heap_survey_take(struct address_space *space, struct heap_progress *progress,
                               struct heap_survey *survey)
{
    struct process *process = address_space_process(space);
    AUTO(pages_close) struct pages pages;
    pages_init(&pages, process);
    AUTO(smaps_free) struct smaps smaps = {0};
    survey->time_ns = clock_now_ns();
    progress->done_bytes = progress->total_bytes = 0;
    TRY(smaps_read(process, &smaps));
    TRY(pages_check(&pages));
    pages.awaits_moves = !smaps.swapped_bytes;

    struct proc_stat stat;
    if (process_read_stat(process, process->pid, &stat))
        snprintf(survey->name, sizeof(survey->name), "%s", stat.name);
    survey->command_line = command_line_read(process);
    struct allocators allocators = allocators_find(space);
    survey->other_allocator = allocators.other;
    survey->has_preload = allocators.has_preload;
    survey->other_system_bytes = read_other_total(&allocators, &pages);
    survey->runtimes = runtimes_in_space(space);
    heap_threads_list(&pages, &survey->threads);
    if (allocators.glibc)
        survey_glibc(space, &allocators, &pages, progress, survey);
    residency_read(&(struct residency_request){&pages, space, &smaps, &survey->contents.ranges,
                                               &survey->threads},
                   &survey->residency);
    VEC_FREE(&survey->contents.ranges);
    survey->is_partial = progress->has_given_up;
    if (survey->has_glibc)
        survey->other_system_bytes = PROFILE_UNKNOWN;
    return NULL;
}

void heap_survey_free(struct heap_survey *survey)
{
    free(survey->command_line);
    heap_contents_free(&survey->contents);
    VEC_FREE(&survey->threads);
    residency_free(&survey->residency);
    *survey = (struct heap_survey){0};
}
