#include "sample/plan.h"

#include <assert.h>

#include "sample/snapshot.h"

static bool has_word(const struct capture_plan *plan, plan_read_id id, size_t word)
{
    return id && id <= plan->read_count && word < plan->reads[id - 1].words;
}

plan_read_id plan_add_read(struct capture_plan *plan, struct plan_read read)
{
    assert(plan->read_count < PLAN_MAX_READS && read.words <= PLAN_MAX_READ_WORDS);
    assert(!read.from || has_word(plan, read.from, read.from_word));
    for (size_t i = 0; i < PLAN_MAX_CHECKS; i++) {
        assert(read.checks[i].word < read.words);
        assert(read.checks[i].address_of <= plan->read_count ||
               read.checks[i].address_of == PLAN_THIS_READ);
    }
    plan->reads[plan->read_count] = read;
    return ++plan->read_count;
}

void plan_add_stack(struct capture_plan *plan, struct plan_stack stack)
{
    assert(plan->stack_count < PLAN_MAX_STACKS);
    assert(has_word(plan, stack.record, stack.start_word) &&
           has_word(plan, stack.record, stack.end_word) &&
           has_word(plan, stack.record, stack.sp_word));
    plan->stacks[plan->stack_count++] = stack;
}

void plan_set_list(struct capture_plan *plan, struct plan_list list)
{
    assert(!plan->list.from && has_word(plan, list.from, list.from_word));
    assert(list.object.words <= PLAN_MAX_READ_WORDS && list.part.words <= PLAN_MAX_READ_WORDS);
    for (size_t i = 0; i < sizeof(list.part_words); i++)
        assert((unsigned)list.part_words[i] - list.object.first_word < list.object.words);
    plan->list = list;
}

static bool has_new_piece(const struct capture_plan *plan, const struct capture_plan *old)
{
    for (const struct plan_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count;
         piece++) {
        bool is_old = false;
        for (size_t i = 0; i < old->piece_count; i++)
            is_old |= old->pieces[i].start == piece->start && old->pieces[i].size >= piece->size;
        if (!is_old)
            return true;
    }
    return false;
}

bool plan_copies_more(const struct capture_plan *plan, const struct capture_plan *old)
{
    bool has_higher_limit = old->stack_limit ? plan->stack_limit > old->stack_limit
                                             : plan->stack_limit == SNAPSHOT_MAX_STACK_BYTES;
    return has_higher_limit || has_new_piece(plan, old) || plan->read_count > old->read_count ||
           plan->reader_count > old->reader_count ||
           plan->follows_frame_pointer > old->follows_frame_pointer ||
           plan->wants_stops > old->wants_stops;
}
