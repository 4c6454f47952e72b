#include "sampler/list_copy.h"

#include "util/hash.h"

#define WORD sizeof(uint64_t)
#define MAX_FAULTS 8

/** Returns how many words that filled. */
static size_t copy_nodes(struct list_copy *copy, const struct plan_list *list, uint64_t node,
                         struct block_cache *cache)
{
    size_t first = UINT8_MAX, end = 0, filled = 0;
    for (size_t i = 0; i < LIST_KEPT_WORDS; i++) {
        first = MIN(first, list->kept_words[i]);
        end = MAX(end, list->kept_words[i] + 1U);
    }
    uint64_t words[UINT8_MAX + 1];
    while (node && filled < ARRAY_SIZE(copy->nodes) &&
           block_cache_read(cache, node + first * WORD, words + first, (end - first) * WORD)) {
        copy->nodes[filled++] = node;
        for (size_t i = 0; i < LIST_KEPT_WORDS; i++)
            copy->nodes[filled++] = words[list->kept_words[i]];
        node = words[list->kept_words[LIST_LINK]];
    }
    return filled;
}

static void begin_objects(struct list_copy *copy, struct object_copies *copies)
{
    memset(copy->positions, 0, sizeof(copy->positions));
    copies->count = 0;
}

static void want_object(struct list_copy *copy, struct object_copies *copies, uint64_t address)
{
    if (!address || copies->count == LIST_MAX_OBJECTS)
        return;
    size_t slot = hash_mix(0, address) % ARRAY_SIZE(copy->positions);
    for (; copy->positions[slot]; slot = (slot + 1) % ARRAY_SIZE(copy->positions)) {
        if (copies->words[copy->positions[slot] - 1] == address)
            return;
    }
    copies->words[copies->count] = address;
    copy->positions[slot] = ++copies->count;
}

/** A small object may lie at the end of a mapping, so what cannot be read is zero. */
static struct snapshot_extra copy_objects(struct object_copies *copies, struct plan_window window,
                                          struct process *process, uint32_t tag)
{
    uint64_t starts[LIST_MAX_OBJECTS];
    for (size_t i = 0; i < copies->count; i++)
        starts[i] = copies->words[i] + window.first_word * WORD;
    unsigned char *bytes = (unsigned char *)(copies->words + copies->count);
    size_t size = window.words * WORD, done = 0;
    for (int faults = 0; done < copies->count; faults++) {
        size_t left = copies->count - done;
        size_t got = process_read_pieces(process, starts + done, left, size, bytes + done * size);
        size_t passed = faults < MAX_FAULTS ? MIN(got / size + 1, left) : left;
        memset(bytes + done * size + got, 0, passed * size - got);
        done += passed;
    }
    return (struct snapshot_extra){tag, copies->count * (WORD + size),
                                   (const unsigned char *)copies->words};
}

void list_copy_add_extras(struct list_copy *copy, const struct plan_list *list, uint64_t head,
                          struct block_cache *cache, struct snapshot *snapshot)
{
    size_t filled = copy_nodes(copy, list, head, cache);
    snapshot_add_extra(snapshot, (struct snapshot_extra){EXTRA_LIST_NODES, filled * WORD,
                                                         (const unsigned char *)copy->nodes});
    begin_objects(copy, &copy->objects);
    for (size_t at = 0; at < filled; at += 1 + LIST_KEPT_WORDS)
        want_object(copy, &copy->objects, copy->nodes[at + 1 + LIST_OBJECT] & ~LIST_POINTER_TAGS);
    snapshot_add_extra(
        snapshot, copy_objects(&copy->objects, list->object, cache->process, EXTRA_LIST_OBJECTS));

    begin_objects(copy, &copy->parts);
    const uint64_t *object = copy->objects.words + copy->objects.count;
    for (size_t i = 0; i < copy->objects.count; i++, object += list->object.words) {
        bool is_of_type = object[0] == list->object_type;
        for (size_t k = 0; is_of_type && k < ARRAY_SIZE(list->part_words); k++)
            want_object(copy, &copy->parts, object[list->part_words[k] - list->object.first_word]);
    }
    snapshot_add_extra(snapshot,
                       copy_objects(&copy->parts, list->part, cache->process, EXTRA_LIST_PARTS));
}
