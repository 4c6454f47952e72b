/* What threads wait for, and deadlocks. */
#include <inttypes.h>

#include "report/wording/topics.h"
#include "util/cleanup.h"
#include "util/text_stream.h"

static void print_thread(FILE *out, const struct finding *thread)
{
    fprintf(out, "%s (%" PRId64 ")", thread->subject ?: "thread", thread->values[0]);
    if (thread->pid && thread->pid != thread->values[0])
        fprintf(out, " of process %" PRId64, thread->pid);
}

static const char *lock_noun(enum finding_kind kind)
{
    static const char *const nouns[FINDING_KIND_COUNT] = {
        [FINDING_FUTEX_WORD] = "word",     [FINDING_MUTEX] = "mutex",
        [FINDING_RWLOCK] = "rwlock",       [FINDING_CONDITION] = "condition variable",
        [FINDING_SEMAPHORE] = "semaphore", [FINDING_RUNTIME_LOCK] = "lock",
        [FINDING_FILE_LOCK] = "lock",
    };
    return nouns[kind];
}

/** "cache_lock" for a global, otherwise its kind and address. */
static void print_lock(FILE *out, const struct finding *lock)
{
    if (lock->kind == FINDING_RUNTIME_LOCK) {
        fprintf(out, "%s%s%s", wording_fact(lock->detail), lock->subject ? " " : "",
                lock->subject ?: "");
        return;
    }
    if (lock->kind == FINDING_FILE_LOCK) {
        fprintf(out, "the lock on %s", wording_fact(lock->subject));
        return;
    }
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

static const char *relation_words(const struct finding *party)
{
    static const char *const words[FINDING_KIND_COUNT] = {
        [FINDING_LOCKED_BY] = "locked by",
        [FINDING_READ_BY] = "read by",
        [FINDING_WRITTEN_BY] = "written by",
        [FINDING_CONNECTED_TO] = "connected to",
    };
    return party ? words[party->kind] : NULL;
}

/** "read by process 7 (cat), 8 (tee) and 2 more". Returns the link after the last of them. */
static const struct finding *print_parties(FILE *out, const char *lead, const struct finding *first)
{
    const struct finding *party = first;
    for (; relation_words(party); party = party->next) {
        if (party == first)
            fprintf(out, "%s%s process%s ", lead, relation_words(party),
                    relation_words(party->next) ? "es" : "");
        else
            fputs(relation_words(party->next) || party->values[0] ? ", " : " and ", out);
        fprintf(out, "%" PRId64, party->pid);
        if (party->subject)
            fprintf(out, " (%s)", party->subject);
        else if (party->values[1] && party != first) /* "and 3" would read as a count */
            fputs(" (itself)", out);
        if (party->values[0])
            fprintf(out, " and %" PRId64 " more", party->values[0]);
    }
    return party;
}

/** Like the next, this returns the link after those that it took. */
static const struct finding *print_descriptor(FILE *out, const struct finding *descriptor)
{
    int64_t fd = descriptor->values[0], holder = descriptor->values[1];
    if (!descriptor->subject)
        fprintf(out, "fd %" PRId64, fd);
    else if (fd < 0)
        fputs(descriptor->subject, out);
    else
        fprintf(out, "%s (fd %" PRId64 ")", descriptor->subject, fd);
    if (holder)
        fprintf(out, ", locked by process %" PRId64, holder);
    return print_parties(out, ", ", descriptor->next);
}

static const struct finding *print_child(FILE *out, const struct finding *child)
{
    if (child->pid)
        fprintf(out, "%" PRId64 " (%s)", child->pid, wording_fact(child->subject));
    else
        fprintf(out, "running %s", wording_fact(child->subject));
    return child->next;
}

static void print_list(FILE *out, const struct finding *list,
                       const struct finding *(*print_item)(FILE *, const struct finding *))
{
    bool has_parties = false;
    for (const struct finding *link = list->next; link; link = link->next)
        has_parties |= relation_words(link) != NULL;
    for (const struct finding *item = wording_next(list); (item = print_item(out, item));)
        fputs(has_parties ? "; " : ", ", out);
    if (list->values[0])
        fprintf(out, "%s and %s%" PRId64 " more", has_parties ? ";" : "",
                list->values[1] ? "over " : "", list->values[0]);
    else if (list->values[1])
        fputs(has_parties ? "; and others" : " and others", out);
}

/** What follows "waits ", up to the thread that could end the wait. False if that is left out. */
static bool print_awaited(FILE *out, const struct finding *awaited, bool is_own)
{
    bool is_inherited = awaited->values[2];
    switch (awaited->kind) {
    case FINDING_THREAD_END:
        fputs("to join ", out);
        return true;
    case FINDING_CHILD_END:
        fputs("for its child ", out);
        return true;
    case FINDING_PIPE_ROOM:
        fprintf(out, "for room in %s, read by ", wording_fact(awaited->subject));
        return true;
    case FINDING_PIPE_DATA:
        fprintf(out, "for data in %s, written by ", wording_fact(awaited->subject));
        return true;
    default:
        fputs("for ", out);
        print_lock(out, awaited);
        if (is_own)
            fputs(is_inherited ? ", which was locked when the process was forked"
                               : ", which it holds itself",
                  out);
        else
            fputs(is_inherited ? ", locked before the fork that left only " : ", held by ", out);
        return !is_own;
    }
}

static void print_cycle(FILE *out, const struct finding *first)
{
    print_thread(out, first);
    for (const struct finding *waiter = first; waiter; waiter = wording_next(waiter)->next) {
        const struct finding *awaited = wording_next(waiter);
        fputs(waiter == first ? " waits " : ", which waits ", out);
        if (print_awaited(out, awaited, waiter == first && !awaited->next))
            print_thread(out, awaited->next ?: first);
    }
}

static void print_locks_checked(FILE *out, const struct finding *checked)
{
    for (const struct finding *runtime = checked->next; runtime; runtime = runtime->next)
        fprintf(out, "%s's locks, ", wording_fact(runtime->subject));
    fputs("glibc's pthread mutexes, write-held rwlocks, pthread_join, file locks and pipes", out);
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
    case FINDING_UNCLEAR_CYCLE:
        print_cycle(out, next);
        if (finding->pid)
            fprintf(out, "; add -p %" PRId64 " to be sure", finding->pid);
        else
            fputs(", but an alarm may end one of these waits", out);
        return true;
    case FINDING_CHILD_END:
    case FINDING_PIPE_ROOM:
    case FINDING_PIPE_DATA:
        print_awaited(out, finding, false);
        return true;
    case FINDING_LOCKS_CHECKED:
        print_locks_checked(out, finding);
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
        if (lock_noun(finding->kind)) {
            print_lock(out, finding);
            print_parties(out, ", ", finding->next);
        }
        print_parties(out, "", finding);
        return lock_noun(finding->kind) || relation_words(finding);
    }
}

char *wording_of_waits(const struct finding *finding)
{
    struct text_stream stream;
    bool is_ours = print_wait(text_stream_open(&stream), finding);
    AUTO_FREE char *words = text_stream_close(&stream);
    return is_ours ? TAKE(words) : NULL;
}
