#include "sampler/chase.h"

void chase_begin(struct chase *chase, const struct capture_plan *plan, struct process *process,
                 uint64_t thread_pointer)
{
    chase->plan = plan;
    chase->process = process;
    chase->thread_pointer = thread_pointer;
    chase->tried = chase->fetched = chase->passed = 0;
}

static size_t size_of(const struct plan_read *read)
{
    return read->words * sizeof(uint64_t);
}

/** Each system call lengthens the stop, so take the words from another read if it has them. */
static bool fetch(struct chase *chase, size_t index, uint64_t address)
{
    const struct plan_read *reads = chase->plan->reads;
    for (size_t other = 0; other < chase->plan->read_count; other++) {
        if (chase->fetched >> other & 1 && chase->addresses[other] == address &&
            reads[other].words >= reads[index].words) {
            memcpy(chase->words[index], chase->words[other], size_of(&reads[index]));
            return true;
        }
    }
    return process_read(chase->process, address, chase->words[index], size_of(&reads[index]));
}

static const uint64_t *follow(struct chase *chase, plan_read_id id);

static bool passes_checks(struct chase *chase, size_t index)
{
    const struct plan_read *read = &chase->plan->reads[index];
    for (const struct plan_check *check = read->checks; check < read->checks + PLAN_MAX_CHECKS;
         check++) {
        if (!check->address_of)
            continue;
        bool is_own = check->address_of == PLAN_THIS_READ;
        if (!is_own && !follow(chase, check->address_of))
            return false;
        if (chase->words[index][check->word] !=
            chase->addresses[is_own ? index : check->address_of - 1U])
            return false;
    }
    return !read->holds_thread_pointer ||
           chase->thread_pointer - chase->addresses[index] < size_of(read);
}

static bool make_read(struct chase *chase, size_t index)
{
    const struct plan_read *read = &chase->plan->reads[index];
    const uint64_t *from = read->from ? follow(chase, read->from) : &chase->thread_pointer;
    uint64_t pointer = from ? from[read->from ? read->from_word : 0] : 0;
    if (!pointer || !fetch(chase, index, pointer + read->offset))
        return false;
    chase->addresses[index] = pointer + read->offset;
    chase->fetched |= 1U << index;
    return passes_checks(chase, index);
}

/** The words of read @id, or NULL if it fails. */
static const uint64_t *follow(struct chase *chase, plan_read_id id)
{
    size_t index = id - 1;
    if (!(chase->tried >> index & 1)) {
        chase->tried |= 1U << index;
        if (make_read(chase, index))
            chase->passed |= 1U << index;
    }
    return chase->passed >> index & 1 ? chase->words[index] : NULL;
}

static bool holds(const struct plan_stack *stack, const uint64_t *record, uint64_t address)
{
    return address >= record[stack->start_word] && address < record[stack->end_word];
}

uint64_t chase_stack_end(struct chase *chase, uint64_t address)
{
    for (size_t i = 0; i < chase->plan->stack_count; i++) {
        const struct plan_stack *stack = &chase->plan->stacks[i];
        const uint64_t *record = follow(chase, stack->record);
        if (record && holds(stack, record, address))
            return record[stack->end_word] + stack->slack_bytes;
    }
    return 0;
}

uint64_t chase_left_sp(struct chase *chase)
{
    for (size_t i = 0; i < chase->plan->stack_count; i++) {
        const struct plan_stack *stack = &chase->plan->stacks[i];
        const uint64_t *record = stack->is_left ? follow(chase, stack->record) : NULL;
        if (record && holds(stack, record, record[stack->sp_word]))
            return record[stack->sp_word];
    }
    return 0;
}

void chase_add_extras(struct chase *chase, struct snapshot *snapshot)
{
    for (plan_read_id id = 1; id <= chase->plan->read_count; id++) {
        const struct plan_read *read = &chase->plan->reads[id - 1];
        const uint64_t *words = read->tag ? follow(chase, id) : NULL;
        if (words && snapshot->extra_count < SNAPSHOT_MAX_EXTRAS)
            snapshot->extras[snapshot->extra_count++] =
                (struct snapshot_extra){read->tag, size_of(read), (const unsigned char *)words};
    }
}
