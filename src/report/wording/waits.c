/* What threads wait for, and deadlocks. */
#include <inttypes.h>

#include "report/wording/topics.h"
#include "util/cleanup.h"
#include "util/text_stream.h"

static void print_thread(FILE *out, const struct finding *thread)
{
    fprintf(out, "%s (%" PRId64 ")", thread->subject ?: "thread", thread->values[0]);
}

static const char *lock_noun(enum finding_kind kind)
{
    static const char *const nouns[FINDING_KIND_COUNT] = {
        [FINDING_FUTEX_WORD] = "word",     [FINDING_MUTEX] = "mutex",
        [FINDING_RWLOCK] = "rwlock",       [FINDING_CONDITION] = "condition variable",
        [FINDING_SEMAPHORE] = "semaphore",
    };
    return nouns[kind];
}

/** "cache_lock" for a global, otherwise its kind and address. */
static void print_lock(FILE *out, const struct finding *lock)
{
    const char *noun = wording_fact(lock_noun(lock->kind));
    uint64_t address = lock->values[0], offset = lock->values[1];
    if (!lock->subject)
        fprintf(out, "%s at %#" PRIx64, noun, address);
    else if (lock->kind == FINDING_CONDITION)
        fprintf(out, "%s %s%s", noun, offset ? "in " : "", lock->subject);
    else if (offset)
        fprintf(out, "%s+%#" PRIx64, lock->subject, offset);
    else
        fputs(lock->subject, out);
}

static void print_descriptor(FILE *out, const struct finding *descriptor)
{
    int64_t fd = descriptor->values[0], holder = descriptor->values[1];
    if (descriptor->subject)
        fprintf(out, "%s (fd %" PRId64 ")", descriptor->subject, fd);
    else
        fprintf(out, "fd %" PRId64, fd);
    if (holder)
        fprintf(out, ", locked by process %" PRId64, holder);
}

static void print_child(FILE *out, const struct finding *child)
{
    fprintf(out, "%" PRId64 " (%s)", child->pid, wording_fact(child->subject));
}

static void print_list(FILE *out, const struct finding *list,
                       void (*print_item)(FILE *, const struct finding *))
{
    for (const struct finding *item = wording_next(list); item; item = item->next) {
        print_item(out, item);
        fputs(item->next ? ", " : "", out);
    }
    if (list->values[0])
        fprintf(out, " and %s%" PRId64 " more", list->values[1] ? "over " : "", list->values[0]);
}

static void print_cycle(FILE *out, const struct finding *first)
{
    print_thread(out, first);
    for (const struct finding *waiter = first; waiter; waiter = wording_next(waiter)->next) {
        const struct finding *awaited = wording_next(waiter);
        bool is_inherited = awaited->values[2];
        fputs(waiter == first ? " waits " : ", which waits ", out);
        if (awaited->kind == FINDING_THREAD_END) {
            fputs("to join ", out);
        } else {
            fputs("for ", out);
            print_lock(out, awaited);
            if (waiter == first && !awaited->next) {
                fputs(is_inherited ? ", which was locked when the process was forked"
                                   : ", which it holds itself",
                      out);
                return;
            }
            fputs(is_inherited ? ", locked before the fork that left only " : ", held by ", out);
        }
        print_thread(out, awaited->next ?: first);
    }
}

/** "evict (4131) and 2 more wait for cache_lock" */
static void print_waiters(FILE *out, const struct finding *thread, int64_t others)
{
    print_thread(out, thread);
    if (others)
        fprintf(out, " and %" PRId64 " more", others);
    fputs(others ? " wait for " : " waits for ", out);
    print_lock(out, wording_next(thread));
}

/** Returns whether @finding is of this topic. */
static bool print_wait(FILE *out, const struct finding *finding)
{
    const struct finding *next = wording_next(finding);
    switch (finding->kind) {
    case FINDING_LOCKED_ELSEWHERE:
        print_lock(out, next);
        fprintf(out, ", locked by thread %" PRId64 " outside this process", finding->values[0]);
        return true;
    case FINDING_THREAD:
    case FINDING_THREAD_END:
        fputs(finding->kind == FINDING_THREAD_END ? "the end of thread " : "", out);
        print_thread(out, finding);
        return true;
    case FINDING_PATH:
        fputs(wording_fact(finding->subject), out);
        return true;
    case FINDING_DESCRIPTOR:
        print_descriptor(out, finding);
        return true;
    case FINDING_DESCRIPTORS:
        print_list(out, finding, print_descriptor);
        return true;
    case FINDING_CHILD:
        print_child(out, finding);
        return true;
    case FINDING_CHILDREN:
        fputs(next->next ? "children " : "child ", out);
        print_list(out, finding, print_child);
        return true;
    case FINDING_VFORK_CHILD:
        fprintf(out, "child %" PRId64 " to call exec or exit", finding->pid);
        return true;
    case FINDING_DEADLOCK:
        print_cycle(out, next);
        return true;
    case FINDING_ABANDONED_LOCK:
        print_waiters(out, next, finding->values[0]);
        fprintf(out, ", whose owner (thread %" PRId64 ") has exited", finding->values[1]);
        return true;
    case FINDING_UNKNOWN_HOLDER:
        print_waiters(out, next, 0);
        fputs(", and who holds that cannot be read", out);
        return true;
    case FINDING_HIDDEN_LOCKS:
        fprintf(out, "%s's own locks cannot be read", wording_fact(finding->subject));
        if (finding->fix)
            fprintf(out, "; %s checks them", finding->fix);
        return true;
    default:
        if (lock_noun(finding->kind))
            print_lock(out, finding);
        return lock_noun(finding->kind);
    }
}

char *wording_of_waits(const struct finding *finding)
{
    struct text_stream stream;
    bool is_ours = print_wait(text_stream_open(&stream), finding);
    AUTO_FREE char *words = text_stream_close(&stream);
    return is_ours ? TAKE(words) : NULL;
}
