#include "cli/heap_wording.h"

#include <stdio.h>

#include "profile/unknown.h"
#include "util/clock.h"
#include "util/text_stream.h"

/* Less free memory than this is not worth advice. */
#define MUCH_FREE_BYTES ((int64_t)(8 * MIB))
/* Nor is less growth of RSS than this worth a sentence. */
#define LEAST_RSS_GROWTH ((int64_t)(256 * KIB))

#define BYTES(bytes) text_bytes((double)(bytes)).text

void sentence_list_free(sentence_list *sentences)
{
    VEC_FOREACH (sentence, sentences)
        free(*sentence);
    VEC_FREE(sentences);
}

struct short_text heap_wording_change(int64_t bytes)
{
    struct short_text out = {"-"};
    if (profile_known(bytes))
        snprintf(out.text, sizeof(out.text), "%s%.30s", bytes > 0 ? "+" : "", BYTES(bytes));
    return out;
}

const char *heap_wording_kind(enum memory_kind kind)
{
    static const char *const words[MEMORY_KINDS] = {
        [MEMORY_HEAP] = "heap",     [MEMORY_STACKS] = "stacks",       [MEMORY_FILES] = "files",
        [MEMORY_SHARED] = "shared", [MEMORY_ANONYMOUS] = "anonymous",
    };
    return words[kind];
}

const char *heap_wording_trend(enum heap_trend trend)
{
    static const char *const words[] = {
        [TREND_STEADY] = "steady",
        [TREND_GROWING] = "growing",
        [TREND_FRAGMENTING] = "fragmenting",
        [TREND_SHRINKING] = "shrinking",
    };
    return words[trend];
}

/** Whether most of the heap's resident memory, and much, holds no live block. */
static bool is_mostly_free(const struct heap_survey *survey)
{
    const struct heap_contents *contents = &survey->contents;
    int64_t held = heap_contents_live_bytes(contents) + contents->total.unwalked_bytes;
    return survey->has_contents &&
           survey->residency.bytes[MEMORY_HEAP] - held > MAX(held, MUCH_FREE_BYTES);
}

/** The kind of memory outside the heap that grew most, if it counts beside the heap. */
static enum memory_kind find_growing_kind(const struct heap_growth *growth)
{
    enum memory_kind most = MEMORY_HEAP;
    int64_t most_bytes =
        MAX(MAX(LEAST_RSS_GROWTH, growth->noise_bytes), growth->kinds[MEMORY_HEAP] / 4);
    for (enum memory_kind kind = MEMORY_HEAP + 1; kind < MEMORY_KINDS; kind++) {
        if (growth->kinds[kind] > most_bytes) {
            most = kind;
            most_bytes = growth->kinds[kind];
        }
    }
    return most;
}

/** Whether that kind has grown by more than the heap. */
static bool grows_mostly_outside(const struct heap_growth *growth)
{
    enum memory_kind kind = find_growing_kind(growth);
    return kind != MEMORY_HEAP &&
           growth->kinds[kind] > MAX(growth->kinds[MEMORY_HEAP], growth->live_bytes);
}

static void print_rise(FILE *out, int64_t bytes, const struct heap_growth *growth)
{
    fprintf(out, "grew by %s (%s/s)", BYTES(bytes),
            BYTES((double)bytes * NS_PER_S / (double)MAX(growth->duration_ns, 1)));
}

static void print_trend(FILE *out, const struct heap_growth *growth)
{
    switch (growth->trend) {
    case TREND_GROWING:
        fputs("Live blocks ", out);
        print_rise(out, growth->live_bytes, growth);
        fputs(": a leak, unless the program means to keep them.", out);
        break;
    case TREND_FRAGMENTING:
        fputs("Free space in the heap ", out);
        print_rise(out, growth->figures.free_bytes, growth);
        fprintf(out, ", more than live blocks (%s): fragmentation.",
                heap_wording_change(growth->live_bytes).text);
        break;
    case TREND_SHRINKING:
        fprintf(out, "Live blocks shrank by %s.", BYTES(-growth->live_bytes));
        break;
    case TREND_STEADY:
        if (growth->live_bytes)
            fprintf(out, "Live blocks changed by %s, too little to tell from what comes and goes.",
                    heap_wording_change(growth->live_bytes).text);
        else
            fputs("Live blocks did not grow.", out);
        break;
    case TREND_UNKNOWN:
        if (profile_known(growth->total_bytes))
            fprintf(out, "The heap changed by %s, and RSS by %s.",
                    heap_wording_change(growth->total_bytes).text,
                    heap_wording_change(growth->resident_bytes).text);
        else if (growth->resident_bytes)
            fprintf(out, "RSS changed by %s.", heap_wording_change(growth->resident_bytes).text);
        else
            fputs("RSS did not change.", out);
        break;
    }
}

static void print_outside(FILE *out, const struct heap_subject *subject, enum memory_kind kind)
{
    static const char *const places[MEMORY_KINDS] = {
        [MEMORY_STACKS] = "stacks",
        [MEMORY_FILES] = "mapped files",
        [MEMORY_SHARED] = "shared memory",
        [MEMORY_ANONYMOUS] = "anonymous mappings",
    };
    fprintf(out, "%sRSS in %s ", subject->survey.has_contents ? "Outside malloc's heap, " : "",
            places[kind]);
    print_rise(out, subject->growth.kinds[kind], &subject->growth);
    fputc('.', out);
}

/** What grew most comes first. */
static void print_growth(FILE *out, const struct heap_subject *subject)
{
    const struct heap_growth *growth = &subject->growth;
    enum memory_kind kind = find_growing_kind(growth);
    if (grows_mostly_outside(growth)) {
        print_outside(out, subject, kind);
        if (growth->trend == TREND_GROWING || growth->trend == TREND_FRAGMENTING)
            fprintf(out, " The heap's live blocks changed by %s, and its free space by %s.",
                    heap_wording_change(growth->live_bytes).text,
                    heap_wording_change(growth->figures.free_bytes).text);
        return;
    }
    print_trend(out, growth);
    if (kind != MEMORY_HEAP) {
        fputc(' ', out);
        print_outside(out, subject, kind);
    } else if (growth->trend == TREND_STEADY &&
               growth->kinds[MEMORY_HEAP] - MAX(growth->total_bytes, 0) >
                   MAX(LEAST_RSS_GROWTH, growth->noise_bytes)) {
        fputs(" The heap's RSS ", out);
        print_rise(out, growth->kinds[MEMORY_HEAP], growth);
        fputs(", as pages that it already had were touched.", out);
    }
}

static void print_holdings(FILE *out, const struct heap_survey *survey)
{
    const struct heap_contents *contents = &survey->contents;
    if (survey->has_contents)
        fprintf(out, "Of the heap's %s, %s%s is in live blocks.",
                BYTES(contents->total.system_bytes + contents->mapped_bytes),
                contents->total.unwalked_bytes ? "at least " : "",
                BYTES(heap_contents_live_bytes(contents)));
    else if (profile_known(survey->other_system_bytes))
        fprintf(out, "%s has taken %s from the system.", survey->other_allocator,
                BYTES(survey->other_system_bytes));
    else
        fprintf(out, "%s is resident, %s of it in anonymous mappings.",
                BYTES(survey->residency.total_bytes),
                BYTES(survey->residency.bytes[MEMORY_ANONYMOUS]));
}

char *heap_wording_verdict(const struct heap_subject *subject)
{
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    if (profile_known(subject->growth.duration_ns))
        print_growth(out, subject);
    else
        print_holdings(out, &subject->survey);
    if (is_mostly_free(&subject->survey) && subject->growth.trend != TREND_FRAGMENTING)
        fputs(" Most of the heap's RSS is free space that malloc has not given back.", out);
    return text_stream_close(&stream);
}

static void warn_of_fate(const struct heap_subject *subject, sentence_list *warnings)
{
    if (subject->fate != SUBJECT_RUNS)
        VEC_PUSH(warnings, mem_printf("the process %s after %s: the figures are from the start, "
                                      "and only the growth of the totals is known",
                                      subject->fate == SUBJECT_EXITED ? "exited" : "called exec",
                                      text_duration(subject->growth.duration_ns).text));
    else if (subject->execs || subject->is_newborn)
        VEC_PUSH(warnings, mem_printf("the process %s meanwhile: growth counts from then on",
                                      subject->is_newborn ? "was born" : "called exec"));
}

static void warn_of_allocators(const struct heap_survey *survey, sentence_list *warnings)
{
    const char *other = survey->other_allocator;
    RUNTIME_FOREACH (runtime, &survey->runtimes)
        VEC_PUSH(warnings,
                 mem_printf("%s keeps %s in a heap of its own, which counts as anonymous "
                            "mappings; what that holds is not known",
                            runtime->name, runtime->uses_malloc ? "small objects" : "its objects"));
    if (survey->has_glibc && !survey->has_contents)
        VEC_PUSH(warnings, mem_strdup("the state of glibc's malloc is swapped out or damaged, so "
                                      "its heap counts as anonymous mappings"));
    if (survey->has_glibc && other)
        VEC_PUSH(warnings, mem_printf("the process also has %s, whose memory counts as anonymous "
                                      "mappings; what that holds is not known",
                                      other));
    else if (other)
        VEC_PUSH(warnings,
                 mem_printf("the allocator is %s, whose heap counts as anonymous mappings: what is "
                            "in use or free, and its blocks, are known only for glibc",
                            other));
    else if (!survey->has_glibc && !runtimes_managed_heap(&survey->runtimes))
        VEC_PUSH(warnings, mem_strdup("no allocator that attach-prof knows is in use: what is in "
                                      "use or free, and the blocks, are known only for glibc"));
}

static void warn_of_gaps(const struct heap_subject *subject, sentence_list *warnings)
{
    const struct heap_survey *survey = &subject->survey;
    const struct heap_contents *contents = &survey->contents;
    int64_t missed = contents->total.unwalked_bytes + contents->unfound_bytes;
    double percent = 100 * heap_contents_unwalked_share(contents);
    const char *cause = survey->is_partial                ? "a signal came first"
                        : survey->residency.swapped_bytes ? "it is swapped out, or kept changing"
                                                          : "it kept changing, or is damaged";
    if (missed)
        VEC_PUSH(warnings, mem_printf("%s%.1f%% of the heap (%s) could not be walked, and is in no "
                                      "row: %s",
                                      percent < 0.1 ? "under " : "", MAX(percent, 0.1),
                                      BYTES(missed), cause));
    if (subject->growth.doubtful_bytes > contents->total.unwalked_bytes)
        VEC_PUSH(warnings,
                 mem_printf("at the start %s could not be walked, so growth may be off by "
                            "as much",
                            BYTES(subject->growth.doubtful_bytes)));
    if (contents->misses_free_lists)
        VEC_PUSH(warnings, mem_strdup("the lists of small freed blocks were too long to follow, so "
                                      "some of those count as in use"));
    else if (contents->has_broken_lists && !survey->is_partial)
        VEC_PUSH(warnings, mem_strdup("a list of small freed blocks kept changing, or is swapped "
                                      "out, so some of those may count as in use"));
    if (contents->estimates_free_lists)
        VEC_PUSH(warnings, mem_strdup("many small freed blocks were told by their contents and not "
                                      "by their lists, so their number may be off by about 1%"));
    if (contents->misses_types)
        VEC_PUSH(warnings, mem_strdup("there were too many vtables or arrays to look up, so some "
                                      "C++ objects are in no row of types"));
}

sentence_list heap_wording_warnings(const struct heap_subject *subject)
{
    sentence_list warnings = {0};
    warn_of_fate(subject, &warnings);
    warn_of_allocators(&subject->survey, &warnings);
    if (subject->survey.has_contents)
        warn_of_gaps(subject, &warnings);
    return warnings;
}

sentence_list heap_wording_left_out(const struct heap_group *group)
{
    sentence_list warnings = {0};
    VEC_FOREACH (error, &group->left_out)
        VEC_PUSH(&warnings, mem_strdup((*error)->message));
    return warnings;
}

static char *advise_on_sites(const struct heap_subject *subject, bool needs_probes)
{
    return mem_printf("which code keeps it: %sattach-prof -p %d -d 30s -m leak%s",
                      needs_probes ? "sudo " : "", subject->process.pid,
                      needs_probes ? " --probe" : "");
}

/** A managed heap, or another allocator's, is anonymous memory. */
static char *advise_on_anonymous(const struct heap_subject *subject)
{
    const struct heap_survey *survey = &subject->survey;
    RUNTIME_FOREACH (runtime, &survey->runtimes) {
        if (runtime->memory_profile)
            return advise_on_sites(subject, false);
    }
    if (survey->other_allocator && !survey->has_glibc && !runtimes_managed_heap(&survey->runtimes))
        return advise_on_sites(subject, !survey->has_preload);
    return mem_printf("which threads allocate, or touch new pages: attach-prof -p %d -d 30s",
                      subject->process.pid);
}

char *heap_wording_next_step(const struct heap_report *report, const struct heap_subject *subject)
{
    const struct heap_survey *survey = &subject->survey;
    const struct heap_growth *growth = &subject->growth;
    pid_t pid = subject->process.pid;
    if (subject->fate != SUBJECT_RUNS)
        return NULL;
    if (!profile_known(report->duration_ns))
        return mem_printf("what grows: attach-prof heap -p %d -d 30s", pid);
    if (grows_mostly_outside(growth) && find_growing_kind(growth) == MEMORY_ANONYMOUS)
        return advise_on_anonymous(subject);
    bool may_leak = growth->trend == TREND_UNKNOWN && survey->has_contents &&
                    growth->total_bytes > LEAST_RSS_GROWTH;
    if (may_leak || growth->trend == TREND_GROWING ||
        (growth->trend == TREND_FRAGMENTING &&
         growth->live_bytes > MAX(growth->noise_bytes, growth->figures.free_bytes / 4)))
        return advise_on_sites(subject, !survey->has_preload);
    if (grows_mostly_outside(growth))
        return NULL;
    if (growth->trend == TREND_FRAGMENTING || is_mostly_free(survey))
        return mem_printf("have the program call malloc_trim(0), which gives free pages back%s",
                          survey->contents.arenas.count > 2 ? ", or set MALLOC_ARENA_MAX=2" : "");
    if (growth->trend == TREND_STEADY && growth->live_bytes > 0)
        return mem_strdup("a slow leak stands out with a longer -d");
    return NULL;
}
