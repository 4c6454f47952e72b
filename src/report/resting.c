#include "report/resting.h"

#include <ctype.h>
#include <inttypes.h>

#include "report/activity.h"
#include "report/wording/wording.h"

#define NOTABLE_SHARE 0.1 /* of a thread's time */
#define NEARLY_ALL 0.95
#define LOCKING_DEPTH 10 /* how far from its call a function may be that takes a lock */

struct rest {
    uint32_t thread, stack;
    struct profile_wait wait;
    double wall_ns, all_ns, troubled_ns; /* in that stack, in any, and in waits that are not idle */
    struct call_path path;
    size_t shared; /* how many callers it has in common with the most similar other path */
};

typedef VEC(struct rest) rest_list;

static void choose_longest(const struct profile *profile, struct rest *rests)
{
    VEC_FOREACH (stack, &profile->stacks) {
        struct rest *rest = &rests[stack->thread];
        double wall_ns = measure_stack(MEASURE_WALL, stack);
        rest->all_ns += wall_ns;
        if (wall_ns > rest->wall_ns) {
            rest->wall_ns = wall_ns;
            rest->stack = stack - profile->stacks.items;
        }
    }
    for (size_t i = 0; i < profile->threads.count; i++) {
        if (rests[i].stack != profile->threads.items[i].last_stack)
            rests[i].wait = profile_unknown_thread().wait;
    }
}

static void choose_troubled(const struct profile *profile, struct rest *rests)
{
    AUTO_FREE double *troubled_ns = mem_alloc(profile->stacks.count + 1, sizeof(double));
    VEC_FOREACH (total, &profile->waits) {
        if (total->wait.cause > WAIT_IDLE)
            troubled_ns[total->stack] += (double)total->wall_ns;
    }
    VEC_FOREACH (total, &profile->waits) {
        const struct profile_stack *stack = &profile->stacks.items[total->stack];
        struct rest *rest = &rests[stack->thread];
        if (total->wait.cause <= WAIT_IDLE ||
            troubled_ns[total->stack] <= MAX(rest->troubled_ns, rest->all_ns * NOTABLE_SHARE))
            continue;
        rest->troubled_ns = troubled_ns[total->stack];
        rest->wall_ns = measure_stack(MEASURE_WALL, stack);
        rest->stack = total->stack;
        rest->wait = total->wait;
    }
}

static size_t count_shared(const struct rest *a, const struct rest *b)
{
    const label_path *left = &a->path.callers, *right = &b->path.callers;
    if (strcmp(a->path.call ?: "", b->path.call ?: "") != 0)
        return 0;
    return labels_shared_length(left->items, right->items, MIN(left->count, right->count));
}

static int compare_paths(const void *left, const void *right)
{
    const struct rest *a = left, *b = right;
    const label_path *first = &a->path.callers, *second = &b->path.callers;
    int order = strcmp(a->path.call ?: "", b->path.call ?: "");
    size_t shared = count_shared(a, b);
    if (order || shared == MIN(first->count, second->count))
        return order ?: COMPARE(first->count, second->count);
    return COMPARE(first->items[shared], second->items[shared]);
}

/** In sorted order, the most similar other path is a neighbour of the run of equal ones. */
static void find_differences(rest_list *rests)
{
    VEC_SORT(rests, compare_paths);
    struct rest *all = rests->items;
    for (size_t first = 0, end; first < rests->count; first = end) {
        for (end = first + 1; end < rests->count && !compare_paths(&all[first], &all[end]);)
            end++;
        size_t shared = MAX(first ? count_shared(&all[first - 1], &all[first]) : 0,
                            end < rests->count ? count_shared(&all[first], &all[end]) : 0);
        for (size_t i = first; i < end; i++)
            all[i].shared = shared;
    }
}

/** As in XactLockTableWait or lock_contended, but not clock_wait or wait(unique_lock &). */
static bool speaks_of_locking(const char *function)
{
    AUTO_FREE char *whole = mem_strndup(function, strcspn(function, "(<"));
    const char *name = whole + strlen(whole);
    while (name > whole && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    bool has_lock = strstr(name, "Lock") || strstr(name, "_lock") || text_starts_with(name, "lock");
    return strcmp(name, "lock") == 0 ||
           (has_lock && (strcasestr(name, "wait") || strcasestr(name, "acquire") ||
                         strcasestr(name, "contended")));
}

/** The outermost caller that takes a lock of the program's own, or SIZE_MAX. */
static size_t find_locker(const struct labels *labels, const label_path *callers)
{
    size_t locker = SIZE_MAX;
    for (size_t i = 0; i < MIN(callers->count, LOCKING_DEPTH); i++) {
        const struct label *label = &labels->all.items[callers->items[i]];
        if (!label->is_standard && speaks_of_locking(label->text))
            locker = i;
    }
    return locker;
}

/** "settle at shop.py:12": a runtime's lock has no name, but its user knows the line that takes it.
 */
static char *find_line(const struct profile *profile, const struct profile_stack *stack)
{
    static const char *const libraries[] = {"java.", "jdk.", "sun.", NULL};
    for (size_t level = 0; level < stack->depth; level++) {
        const struct profile_location *location = profile_stack_location(profile, stack, level);
        for (size_t i = 0; language_is_managed(location->language) && i < location->frame_count;
             i++) {
            const struct profile_frame *frame =
                &profile->catalog->frames.items[location->first_frame + i];
            if (frame->file && frame->line > 0 && !text_ends_with(frame->file, "/threading.py") &&
                !text_starts_with_any(frame->function, libraries))
                return mem_printf("%s at %s:%" PRId64, frame->function ?: "?",
                                  text_base_name(frame->file), frame->line);
        }
    }
    return NULL;
}

static char *describe_site(const struct labels *labels, const struct rest *rest, size_t telling,
                           bool by_wall)
{
    const label_path *callers = &rest->path.callers;
    while ((telling || by_wall) && telling < callers->count &&
           labels->all.items[callers->items[telling]].kind == LABEL_UNNAMED)
        telling++;
    if (telling >= callers->count)
        telling = 0;
    if (!callers->count)
        return mem_strdup(rest->path.call);
    return mem_printf("%s < %s%s", rest->path.call, telling ? ".. < " : "",
                      labels_text(labels, callers->items[telling]));
}

static bool has_owner(const struct profile_wait *wait)
{
    return profile_known(wait->owner_tid) && wait->object;
}

/** The files of the first release have an owner, but no cause. */
static enum wait_cause cause_of(const struct profile_wait *wait, bool by_wall)
{
    if (wait->cause == WAIT_HELD_UP ||
        (has_owner(wait) && wait->object->kind != FINDING_THREAD_END))
        return WAIT_HELD_UP;
    return by_wall && wait->cause == WAIT_FOR_PEER ? WAIT_FOR_PEER : WAIT_IDLE;
}

/** What follows the place in parentheses, or NULL. By wall time the table of waits has the lock. */
static char *remark_on(const struct profile *profile, const struct rest *rest, bool by_wall)
{
    if (has_owner(&rest->wait) && !(by_wall && profile->waits.count))
        return wording_of(rest->wait.object);
    bool is_part =
        rest->all_ns > 0 && rest->wall_ns < rest->all_ns * NEARLY_ALL && rest->troubled_ns > 0;
    return is_part ? mem_strdup(percent_text(rest->wall_ns, rest->all_ns).text) : NULL;
}

static struct resting_place describe(const struct labels *labels, const struct rest *rest,
                                     bool by_wall, struct string_pool *texts)
{
    const struct profile *profile = labels->profile;
    const struct profile_thread *thread = &profile->threads.items[rest->thread];
    if (thread->state == THREAD_EXITED)
        return (struct resting_place){string_pool_add(texts, "exited"), WAIT_IDLE};
    enum wait_cause cause = cause_of(&rest->wait, by_wall);
    AUTO_FREE char *site = NULL;
    if (rest->path.call && cause == WAIT_HELD_UP) {
        site = find_line(profile, &profile->stacks.items[rest->stack])
                   ?: describe_site(labels, rest, rest->shared, by_wall);
    } else if (rest->path.call) {
        size_t locker = find_locker(labels, &rest->path.callers);
        site = describe_site(labels, rest, locker == SIZE_MAX ? rest->shared : locker, by_wall);
        cause = locker == SIZE_MAX ? cause : WAIT_FOR_PEER;
    }

    const char *place = site ?: thread->wait.call;
    const char *state =
        activity_state_words(rest->stack == thread->last_stack ? thread->state : THREAD_SLEEPING);
    AUTO_FREE char *remark = remark_on(profile, rest, by_wall);
    AUTO_FREE char *text = !place   ? mem_strdup(thread->state == THREAD_STATE_UNKNOWN ? "" : state)
                           : remark ? mem_printf("%s in %s (%s)", state, place, remark)
                                    : mem_printf("%s in %s", state, place);
    return (struct resting_place){string_pool_add(texts, text), cause};
}

struct resting_places resting_places_of(const struct labels *labels, enum measure measure)
{
    const struct profile *profile = labels->profile;
    bool by_wall = measure == MEASURE_WALL;
    AUTO_VEC rest_list rests = {0};
    VEC_RESERVE(&rests, profile->threads.count);
    VEC_FOREACH (thread, &profile->threads)
        VEC_PUSH(&rests, (struct rest){thread - profile->threads.items, thread->last_stack,
                                       .wait = thread->wait});
    if (by_wall) {
        choose_longest(profile, rests.items);
        choose_troubled(profile, rests.items);
    }
    VEC_FOREACH (rest, &rests) {
        if (rest->stack != PROFILE_NONE && profile->stacks.items[rest->stack].depth)
            rest->path =
                activity_call_path(labels, &profile->stacks.items[rest->stack], rest->wait.call);
    }
    if (by_wall)
        find_differences(&rests);

    struct resting_places places = {.of_thread =
                                        mem_alloc(rests.count + 1, sizeof(*places.of_thread))};
    VEC_FOREACH (rest, &rests) {
        places.of_thread[rest->thread] = describe(labels, rest, by_wall, &places.texts);
        VEC_FREE(&rest->path.callers);
    }
    return places;
}

void resting_places_free(struct resting_places *places)
{
    free(places->of_thread);
    string_pool_free(&places->texts);
}
