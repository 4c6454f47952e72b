#include "sampler/chase.h"

void chase_begin(struct chase *chase, const struct capture_plan *plan, struct process *process,
                 struct usual_blocks *usual, uint64_t base)
{
    chase->plan = plan;
    chase->base = base;
    chase->tried = chase->passed = 0;
    if (plan->read_count)
        block_cache_fill(&chase->cache, process, usual);
}

static size_t size_of(const struct plan_read *read)
{
    return read->words * sizeof(uint64_t);
}

static const uint64_t *follow(struct chase *chase, plan_read_id id);

/** 0 if that read fails. */
static uint64_t word_of(struct chase *chase, plan_read_id id, size_t word)
{
    const uint64_t *words = follow(chase, id);
    return words ? words[word] : 0;
}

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
    return !read->holds_thread_pointer || chase->base - chase->addresses[index] < size_of(read);
}

static bool make_read(struct chase *chase, size_t index)
{
    const struct plan_read *read = &chase->plan->reads[index];
    uint64_t pointer = read->from ? word_of(chase, read->from, read->from_word) : read->address ?: chase->base;
    if (!pointer || !block_cache_read(&chase->cache, pointer + read->offset, chase->words[index],
                                      size_of(read)))
        return false;
    chase->addresses[index] = pointer + read->offset;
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

uint64_t chase_address(struct chase *chase, plan_read_id id)
{
    return id && follow(chase, id) ? chase->addresses[id - 1] : 0;
}

uint64_t chase_left_sp(struct chase *chase, uint64_t sp)
{
    for (size_t i = 0; i < chase->plan->stack_count; i++) {
        const struct plan_stack *stack = &chase->plan->stacks[i];
        const uint64_t *record = stack->is_left ? follow(chase, stack->record) : NULL;
        if (record && holds(stack, record, record[stack->sp_word]) && !holds(stack, record, sp))
            return record[stack->sp_word];
    }
    return 0;
}

void chase_add_extras(struct chase *chase, struct snapshot *snapshot)
{
    for (plan_read_id id = 1; id <= chase->plan->read_count; id++) {
        const struct plan_read *read = &chase->plan->reads[id - 1];
        const uint64_t *words = read->tag ? follow(chase, id) : NULL;
        if (words)
            snapshot_add_extra(snapshot, (struct snapshot_extra){read->tag, size_of(read),
                                                                 (const unsigned char *)words});
    }
    const struct plan_list *list = &chase->plan->list;
    if (list->from && follow(chase, list->from))
        list_copy_add_extras(&chase->list, list, word_of(chase, list->from, list->from_word),
                             &chase->cache, snapshot);
}
