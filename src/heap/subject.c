#include "heap/subject.h"

#include "proc/access.h"
#include "proc/limits.h"
#include "profile/unknown.h"
#include "util/clock.h"
#include "util/descriptors.h"

DEFINE_CLEANUP(struct heap_subject *, heap_subject_free)

bool heap_subject_poll(struct heap_subject *subject)
{
    if (subject->fate == SUBJECT_RUNS) {
        struct heap_totals totals = {clock_now_ns(), process_residence(&subject->process).rss_bytes,
                                     PROFILE_UNKNOWN};
        heap_meter_read(subject->meter, &totals.heap_bytes);
        /* Last, so that what was read is known to be of the same program. */
        if (program_mark_holds(&subject->mark, &subject->process)) {
            subject->last = totals;
            return true;
        }
    }
    subject->fate =
        process_find_live_thread(&subject->process) ? SUBJECT_CALLED_EXEC : SUBJECT_EXITED;
    subject->process.retired = true;
    return false;
}

struct error *heap_subject_open(pid_t pid, struct module_cache *cache,
                                struct heap_progress *progress, struct heap_subject **subject_ret)
{
    TRY(access_check(pid, TRACING_NOT_NEEDED));
    AUTO(heap_subject_freep) struct heap_subject *subject = MEM_NEW(struct heap_subject);
    subject->process.dir_fd = -1;
    subject->mark = PROGRAM_MARK_NONE;
    subject->growth = heap_growth_unknown();
    TRY(process_open(pid, &subject->process));
    subject->process.dir_fd = descriptors_adopt(subject->process.dir_fd);
    if (subject->process.dir_fd < 0)
        return error_context(limits_explain(EMFILE), "cannot read process %d", pid);
    subject->mark = program_mark_take(&subject->process);
    program_mark_keep(&subject->mark);
    subject->space = address_space_new(&subject->process, cache);
    subject->meter = heap_meter_new(subject->space);

    heap_subject_poll(subject);
    subject->first = subject->last;
    AUTO_ERROR struct error *error = heap_survey_take(subject->space, progress, &subject->survey);
    TRY(limits_explain_shortage());
    if (!heap_subject_poll(subject))
        return error_new(ERROR_NO_PROCESS, "process %d %s while its heap was being read", pid,
                         subject->fate == SUBJECT_EXITED ? "exited" : "called exec");
    if (error)
        return TAKE(error);
    *subject_ret = TAKE(subject);
    return NULL;
}

/** Of a program that has ended, perhaps for lack of memory, this much is still worth knowing. */
static void compare_totals(struct heap_subject *subject)
{
    const struct heap_totals *first = &subject->first, *last = &subject->last;
    subject->growth.duration_ns = last->time_ns - first->time_ns;
    subject->growth.resident_bytes = last->resident_bytes - first->resident_bytes;
    if (profile_known(first->heap_bytes) && profile_known(last->heap_bytes))
        subject->growth.total_bytes = last->heap_bytes - first->heap_bytes;
}

struct error *heap_subject_resurvey(struct heap_subject *subject, struct heap_progress *progress)
{
    if (subject->survey.is_partial)
        return NULL;
    AUTO(heap_survey_free) struct heap_survey survey = {0};
    AUTO_ERROR struct error *error = NULL;
    if (heap_subject_poll(subject)) {
        address_space_catch_up(subject->space, clock_now_ns());
        error = heap_survey_take(subject->space, progress, &survey);
        TRY(limits_explain_shortage());
    }
    if (!heap_subject_poll(subject)) {
        compare_totals(subject);
        return NULL;
    }
    if (error)
        return TAKE(error);

    subject->growth = heap_growth_between(&subject->survey, &survey);
    subject->was_resurveyed = true;
    struct heap_survey first = subject->survey;
    subject->survey = survey;
    survey = first;
    return NULL;
}

void heap_subject_free(struct heap_subject *subject)
{
    heap_survey_free(&subject->survey);
    heap_meter_free(subject->meter);
    address_space_free(subject->space);
    program_mark_close(&subject->mark);
    descriptors_close(&subject->process.dir_fd);
    free(subject);
}
