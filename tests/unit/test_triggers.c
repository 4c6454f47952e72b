/* When watch captures, on made-up readings of ten a second. */
#include "unit.h"
#include "watch/triggers.h"

#define STEP_NS (100 * NS_PER_MS)
#define PROCESSES 2 /* with one thread each */

struct scene {
    condition_list conditions;
    struct triggers *triggers;
    int64_t now_ns;
    struct {
        int percent;
        int64_t cpu_ns, rss_bytes;
    } processes[PROCESSES];
    struct profile_trigger last;
};

static void scene_free(struct scene *scene)
{
    triggers_free(scene->triggers);
    VEC_FREE(&scene->conditions);
}

static void watch_for(struct scene *scene, const char *text)
{
    ck_assert(condition_parse(text, VEC_PUSH(&scene->conditions, (struct condition){0})));
    scene->triggers = scene->triggers ?: triggers_new(&scene->conditions);
}

/** How often a trigger fires in that many tenths of a second. */
static int play(struct scene *scene, int steps)
{
    int fired = 0;
    while (steps--) {
        struct readings readings = {.time_ns = scene->now_ns += STEP_NS};
        for (int i = 0; i < PROCESSES; i++) {
            int64_t cpu_ns = scene->processes[i].cpu_ns +=
                STEP_NS * scene->processes[i].percent / 100;
            VEC_PUSH(&readings.processes,
                     (struct process_reading){1 + i, 100 + i, scene->now_ns, cpu_ns,
                                              .rss_bytes = scene->processes[i].rss_bytes});
            VEC_PUSH(&readings.threads, (struct thread_reading){11 + i, 100 + i, 200 + i, cpu_ns,
                                                                .alloc_bytes = PROFILE_UNKNOWN});
        }
        struct profile_trigger trigger;
        if (triggers_check(scene->triggers, readings, &trigger)) {
            scene->last = trigger;
            fired++;
        }
    }
    return fired;
}

START_TEST(a_rate_is_over_the_last_second)
{
    AUTO(scene_free) struct scene scene = {0};
    watch_for(&scene, "cpu>75");
    play(&scene, 50);
    scene.processes[1].percent = 100;
    ck_assert_int_eq(play(&scene, 7), 0);
    ck_assert_int_eq(play(&scene, 1), 1);
    ck_assert_int_eq(scene.last.tid, 201);
    ck_assert_int_eq(scene.last.amount, 800 * NS_PER_MS);
}
END_TEST

START_TEST(load_that_wavers_or_moves_on_is_one_episode_and_a_calm_ends_it)
{
    AUTO(scene_free) struct scene scene = {0};
    watch_for(&scene, "cpu>50");
    int fired = 0;
    for (int turn = 0; turn < 20; turn++) {
        scene.processes[turn % 2].percent = 100;
        fired += play(&scene, 15);
        scene.processes[turn % 2].percent = 0;
        fired += play(&scene, 6);
    }
    ck_assert_int_eq(fired, 1);
    ck_assert_int_eq(play(&scene, 20), 0);
    scene.processes[0].percent = 100;
    ck_assert_int_eq(play(&scene, 100), 1);
}
END_TEST

START_TEST(a_process_that_stays_large_hides_no_other_and_no_other_condition)
{
    AUTO(scene_free) struct scene scene = {0};
    watch_for(&scene, "rss>1000");
    watch_for(&scene, "process-cpu>50");
    scene.processes[0].rss_bytes = 2000;
    ck_assert_int_eq(play(&scene, 100), 1);
    scene.processes[1].rss_bytes = 2000;
    ck_assert_int_eq(play(&scene, 100), 1);
    ck_assert_int_eq(scene.last.pid, 101);
    scene.processes[0].percent = 60;
    ck_assert_int_eq(play(&scene, 100), 1);
    ck_assert_str_eq(scene.last.condition, "process-cpu>50");
}
END_TEST

START_TEST(what_is_unknown_or_was_there_at_first_meets_no_rate)
{
    AUTO(scene_free) struct scene scene = {0};
    watch_for(&scene, "alloc>0");
    watch_for(&scene, "growth>1000");
    scene.processes[0].rss_bytes = 1 << 30;
    scene.processes[1].rss_bytes = PROFILE_UNKNOWN;
    ck_assert_int_eq(play(&scene, 30), 0);
    scene.processes[1].rss_bytes = 1 << 30;
    ck_assert_int_eq(play(&scene, 30), 0);
    scene.processes[1].rss_bytes += 2000;
    ck_assert_int_eq(play(&scene, 30), 1);
}
END_TEST

UNIT_MAIN("triggers", a_rate_is_over_the_last_second,
          load_that_wavers_or_moves_on_is_one_episode_and_a_calm_ends_it,
          a_process_that_stays_large_hides_no_other_and_no_other_condition,
          what_is_unknown_or_was_there_at_first_meets_no_rate)
