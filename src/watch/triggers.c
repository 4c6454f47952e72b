#include "watch/triggers.h"

#include "report/measure.h"

#define RATE_NS NS_PER_S
#define SPACING_NS (50 * NS_PER_MS) /* of the readings that are kept for that */
#define CALM_NS NS_PER_S

struct past_readings {
    struct readings readings;
    struct int_map positions; /* in its two tables, by id */
};

/** A condition that holds, or did a moment ago. */
struct open_episode {
    const struct condition *condition;
    uint64_t process; /* 0 if it is one episode whichever process meets the condition */
    int64_t held_ns;
};

struct triggers {
    const condition_list *conditions;
    VEC(struct past_readings) past; /* the first is the latest that is a second old, if any is */
    VEC(struct open_episode) episodes;
};

/** One call of triggers_check(). */
struct check {
    struct triggers *triggers;
    const struct readings *now;
    const struct past_readings *before; /* NULL in the first second */
    struct profile_trigger fired;
};

struct triggers *triggers_new(const condition_list *conditions)
{
    struct triggers *triggers = MEM_NEW(struct triggers);
    triggers->conditions = conditions;
    return triggers;
}

static void past_free(struct past_readings *past)
{
    readings_free(&past->readings);
    int_map_free(&past->positions);
}

void triggers_free(struct triggers *triggers)
{
    VEC_FOREACH (past, &triggers->past)
        past_free(past);
    VEC_FREE(&triggers->past);
    VEC_FREE(&triggers->episodes);
    free(triggers);
}

static void remember(struct triggers *triggers, struct readings readings)
{
    size_t count = triggers->past.count;
    if (count && readings.time_ns - triggers->past.items[count - 1].readings.time_ns < SPACING_NS) {
        readings_free(&readings);
        return;
    }
    struct past_readings *past =
        VEC_PUSH(&triggers->past, (struct past_readings){.readings = readings});
    for (size_t i = 0; i < readings.processes.count; i++)
        int_map_put(&past->positions, readings.processes.items[i].id, i);
    for (size_t i = 0; i < readings.threads.count; i++)
        int_map_put(&past->positions, readings.threads.items[i].id, i);
}

static void forget(struct triggers *triggers, int64_t now_ns)
{
    while (triggers->past.count > 1 &&
           now_ns - triggers->past.items[1].readings.time_ns >= RATE_NS) {
        past_free(triggers->past.items);
        memmove(triggers->past.items, triggers->past.items + 1,
                --triggers->past.count * sizeof(*triggers->past.items));
    }
}

static void close_episodes(struct triggers *triggers, int64_t now_ns)
{
    for (size_t i = triggers->episodes.count; i-- > 0;) {
        if (now_ns - triggers->episodes.items[i].held_ns > CALM_NS)
            VEC_SWAP_REMOVE(&triggers->episodes, i);
    }
}

/** @trigger says where @condition holds. */
static void note_holding(struct check *check, const struct condition *condition, uint64_t process,
                         struct profile_trigger trigger)
{
    VEC_FOREACH (episode, &check->triggers->episodes) {
        if (episode->condition == condition && episode->process == process) {
            episode->held_ns = check->now->time_ns;
            return;
        }
    }
    VEC_PUSH(&check->triggers->episodes,
             (struct open_episode){condition, process, check->now->time_ns});
    if (!check->fired.condition) {
        check->fired = trigger;
        check->fired.condition = condition->text;
    }
}

/** What is unknown now has no rate. What was unknown then has been counted only since. */
static int64_t rate(int64_t now, int64_t then, int64_t elapsed_ns)
{
    if (!profile_known(now) || elapsed_ns <= 0)
        return PROFILE_UNKNOWN;
    return round_to_int64((double)(now - MAX(then, 0)) * NS_PER_S / (double)elapsed_ns);
}

static int64_t thread_amount(const struct check *check, enum condition_kind kind,
                             const struct thread_reading *thread)
{
    if (kind == CONDITION_BLOCKED)
        return thread->blocked_ns;
    if (!check->before)
        return PROFILE_UNKNOWN;
    uint64_t position;
    struct thread_reading then = {0};
    if (int_map_get(&check->before->positions, thread->id, &position))
        then = check->before->readings.threads.items[position];
    int64_t elapsed_ns = check->now->time_ns - check->before->readings.time_ns;
    return kind == CONDITION_CPU ? rate(thread->cpu_ns, then.cpu_ns, elapsed_ns)
                                 : rate(thread->alloc_bytes, then.alloc_bytes, elapsed_ns);
}

static int64_t process_rate(const struct check *check, enum condition_kind kind,
                            const struct process_reading *process)
{
    if (!check->before)
        return PROFILE_UNKNOWN;
    uint64_t position;
    struct process_reading then = {.time_ns = check->before->readings.time_ns,
                                   .rss_bytes = PROFILE_UNKNOWN};
    if (int_map_get(&check->before->positions, process->id, &position))
        then = check->before->readings.processes.items[position];
    int64_t elapsed_ns = MAX(process->time_ns - then.time_ns, RATE_NS * 9 / 10);
    if (kind == CONDITION_PROCESS_CPU)
        return rate(process->cpu_ns, then.cpu_ns, elapsed_ns);
    /* What a new process has from its parent, or loads to start, is no growth. */
    return profile_known(then.rss_bytes) ? rate(process->rss_bytes, then.rss_bytes, elapsed_ns)
                                         : PROFILE_UNKNOWN;
}

static bool exceeds(int64_t amount, const struct condition *condition)
{
    return profile_known(amount) && (double)amount > condition->limit;
}

/** Load passes from one thread or process to the next, and is still the same episode. */
static void check_highest(struct check *check, const struct condition *condition)
{
    enum condition_kind kind = condition->kind;
    struct profile_trigger highest = {.amount = PROFILE_UNKNOWN};
    if (kind == CONDITION_PROCESS_CPU || kind == CONDITION_GROWTH) {
        VEC_FOREACH (process, &check->now->processes) {
            int64_t amount =
                process->has_exited ? PROFILE_UNKNOWN : process_rate(check, kind, process);
            if (amount > highest.amount)
                highest = (struct profile_trigger){.pid = process->pid, PROFILE_UNKNOWN, amount};
        }
    } else {
        VEC_FOREACH (thread, &check->now->threads) {
            int64_t amount = thread_amount(check, kind, thread);
            if (amount > highest.amount)
                highest = (struct profile_trigger){.pid = thread->pid, thread->tid, amount};
        }
    }
    if (exceeds(highest.amount, condition))
        note_holding(check, condition, 0, highest);
}

/** These may last for good in one process, which must not hide them in the next. */
static void check_each(struct check *check, const struct condition *condition)
{
    VEC_FOREACH (process, &check->now->processes) {
        struct profile_trigger trigger = {.pid = process->pid, PROFILE_UNKNOWN, PROFILE_UNKNOWN};
        bool holds = process->has_exited && condition->kind == CONDITION_EXIT;
        if (condition->kind == CONDITION_RSS && !process->has_exited) {
            trigger.amount = process->rss_bytes;
            holds = exceeds(trigger.amount, condition);
        } else if (condition->kind == CONDITION_DEADLOCK && !process->has_exited) {
            trigger.tid = process->deadlocked_tid;
            holds = process->deadlocked_tid;
        }
        if (holds)
            note_holding(check, condition, process->id, trigger);
    }
}

bool triggers_check(struct triggers *triggers, struct readings readings,
                    struct profile_trigger *trigger_ret)
{
    forget(triggers, readings.time_ns);
    struct check check = {triggers, .now = &readings};
    if (triggers->past.count &&
        readings.time_ns - triggers->past.items->readings.time_ns >= RATE_NS)
        check.before = triggers->past.items;
    VEC_FOREACH (condition, triggers->conditions) {
        if (condition->kind == CONDITION_DEADLOCK || condition->kind == CONDITION_EXIT ||
            condition->kind == CONDITION_RSS)
            check_each(&check, condition);
        else
            check_highest(&check, condition);
    }
    close_episodes(triggers, readings.time_ns);
    remember(triggers, readings);
    *trigger_ret = check.fired;
    return check.fired.condition;
}
