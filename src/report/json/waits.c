#include "report/json/waits.h"

#include "report/wait_groups.h"

static json_t *cause_json(int64_t cause)
{
    static const char *const names[] = {
        [WAIT_IDLE] = "idle", [WAIT_FOR_PEER] = "peer", [WAIT_HELD_UP] = "held_up"};
    return json_text(cause >= 0 && cause <= WAIT_HELD_UP ? names[cause] : NULL);
}

static json_t *descriptors_json(const struct finding *polled)
{
    if (!polled)
        return json_null();
    json_t *array = json_array();
    for (const struct finding *link = polled->next; link; link = link->next)
        json_array_append_new(array, json_pack("{so so}", "fd", json_known(link->values[0]),
                                               "object", json_text(link->subject)));
    return array;
}

static void set_subject(json_t *object, const struct profile_wait *wait)
{
    set(object, "call", json_text(wait->call));
    set(object, "object", json_finding(wait->object));
    set(object, "owner_tid", json_known(wait->owner_tid));
    set(object, "cause", cause_json(wait->cause));
}

json_t *wait_json(const struct profile_wait *wait)
{
    if (!wait->call && !wait->object && !wait->kernel_function)
        return json_null();
    json_t *object = json_object();
    set_subject(object, wait);
    set(object, "descriptors", descriptors_json(wait->polled));
    set(object, "kernel_function", json_text(wait->kernel_function));
    return object;
}

/** A thread in a description has a pid if it is of another process than the first. */
static json_t *pids_json(const struct profile *profile, const struct profile_deadlock *deadlock)
{
    AUTO(int_map_free) struct int_map listed = {0};
    json_t *pids = json_array();
    for (const struct finding *link = deadlock->description; link; link = link->next) {
        size_t count = listed.count;
        if (link->pid)
            int_map_put(&listed, link->pid, 0);
        if (listed.count > count)
            json_array_append_new(pids, json_integer(link->pid));
    }
    if (!listed.count && deadlock->process != PROFILE_NONE)
        json_array_append_new(pids, json_known(profile->processes.items[deadlock->process].pid));
    return pids;
}

json_t *deadlock_json(const struct profile *profile, const struct profile_deadlock *deadlock)
{
    json_t *object = owned_object(profile, deadlock->process), *tids = json_array();
    VEC_FOREACH (thread, &deadlock->threads)
        json_array_append_new(tids, json_known(profile->threads.items[*thread].tid));
    set(object, "pids", pids_json(profile, deadlock));
    set(object, "tids", tids);
    set(object, "description", json_finding(deadlock->description));
    return object;
}

static void write_group(FILE *out, struct frame_writer *writer, const struct wait_group *group)
{
    const struct profile *profile = writer->profile;
    json_auto_t *fields = owned_object(profile, group->process);
    set_subject(fields, &group->wait);
    set(fields, "wall_ns", json_integer(group->wall_ns));
    set(fields, "threads", json_integer((json_int_t)group->threads));
    fputc('{', out);
    json_dumpf(fields, out, JSON_DUMP_FLAGS | JSON_EMBED);
    fputs(", \"owner_stacks\": [", out);
    AUTO_VEC owner_places places = {0};
    wait_group_list_places(profile, group, &places);
    VEC_FOREACH (place, &places) {
        const struct profile_stack *stack = place->stack;
        fputs(place == places.items ? "" : ", ", out);
        write_with_frames(out, writer,
                          json_pack("{sI sb so}", "wall_ns", (json_int_t)place->wall_ns, "complete",
                                    !stack->incomplete_reason, "incomplete_reason",
                                    json_finding(stack->incomplete_reason)),
                          profile->stack_locations.items, stack->first_location, stack->depth);
    }
    fputs("]}", out);
}

void write_waits(FILE *out, struct frame_writer *writer)
{
    if (!profile_known(writer->profile->has_waits)) {
        fputs(",\n  \"waits\": null", out);
        return;
    }
    AUTO_WAIT_GROUPS struct wait_groups groups = wait_groups_of(writer->profile, WAITS_BY_OWNER);
    struct array array = array_begin(out, "waits");
    VEC_FOREACH (group, &groups.all)
        write_group(array_next(&array), writer, group);
    array_end(&array);
}
