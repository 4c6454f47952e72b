/* Findings: their pool, their words, and their way through a file. */
#include "profile/profile.h"
#include "report/notices.h"
#include "report/wording/wording.h"
#include "store/annotation.h"
#include "store/saved.h"
#include "unit.h"
#include "util/random.h"

static struct profile *save_and_load(const struct profile *profile)
{
    AUTO_VEC pb_buffer file = {0};
    saved_encode(&file, profile);
    struct profile *copy = profile_new();
    struct pb_input input = {file.items, NULL};
    saved_decode((struct pb_reader){&input, file.items, file.items + file.count}, copy);
    ck_assert_ptr_null(input.error);
    return copy;
}

static const struct finding *take(struct finding_pool *pool, const void *bytes, size_t size)
{
    return annotation_take(pool, (struct pb_reader){NULL, bytes, (const uint8_t *)bytes + size});
}

START_TEST(equal_findings_share_an_address)
{
    AUTO(finding_pool_free) struct finding_pool pool = {0};
    char name[] = "cache_lock";
    struct finding lock = {FINDING_MUTEX, .subject = name};
    struct finding outer = {FINDING_LOCKED_ELSEWHERE, .values = {7}, .next = &lock};
    const struct finding *first = finding_pool_add(&pool, &outer);
    ck_assert_ptr_eq(finding_pool_add(&pool, &outer), first);
    ck_assert_ptr_eq(finding_pool_add(&pool, &lock), first->next);
    name[0] = 'C';
    ck_assert_ptr_ne(finding_pool_add(&pool, &outer), first);
    ck_assert_str_eq(first->next->subject, "cache_lock");
    ck_assert_ptr_null(finding_pool_add(&pool, NULL));
}
END_TEST

START_TEST(every_kind_has_its_own_name_and_a_wording)
{
    AUTO(string_pool_free) struct string_pool names = {0};
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        string_pool_add(&names, finding_kind_name(kind));
        ck_assert_uint_eq(names.strings.count, kind + 1);
        /* A kind without a wording would be shown as its subject, which is right for only two. */
        AUTO_FREE char *words =
            wording_of(&(struct finding){kind, .subject = "s", .values = {1, 1}});
        ck_assert_msg((strcmp(words, "s") == 0) == (kind == FINDING_TEXT || kind == FINDING_PATH),
                      "%s is worded as %s", finding_kind_name(kind), words);
    }
}
END_TEST

START_TEST(chains_are_worded_as_one_sentence)
{
    const struct finding a = {FINDING_THREAD, .subject = "a", .values = {1}};
    const struct finding gone = {FINDING_THREAD, .values = {2}};
    const struct finding global = {FINDING_MUTEX, .subject = "m", .values = {0x48, 8}};
    const struct finding inherited = {FINDING_RWLOCK, .values = {0x40, 0, true}};
    const struct finding cycle = {.kind = FINDING_DEADLOCK}, join = {.kind = FINDING_THREAD_END};
    const struct finding fd = {FINDING_DESCRIPTOR, .values = {3}};
    const struct finding file = {FINDING_DESCRIPTOR, .subject = "/f", .values = {4, 9}};
    const struct finding child = {FINDING_CHILD, 5, .subject = "sh"};
    const struct {
        struct finding links[6];
        const char *words;
    } cases[] = {
        {{cycle, a, global, gone, join},
         "a (1) waits for m+0x8, held by thread (2), which waits to join a (1)"},
        {{cycle, a, global}, "a (1) waits for m+0x8, which it holds itself"},
        {{cycle, a, inherited},
         "a (1) waits for rwlock at 0x40, which was locked when the process was forked"},
        {{cycle, a, join, gone, inherited},
         "a (1) waits to join thread (2), which waits for rwlock at 0x40, locked before the fork "
         "that left only a (1)"},
        {{{FINDING_ABANDONED_LOCK, .values = {2, 7}}, a, global},
         "a (1) and 2 more wait for m+0x8, whose owner (thread 7) has exited"},
        {{{FINDING_DESCRIPTORS, .values = {6, true}}, fd, file},
         "fd 3, /f (fd 4), locked by process 9 and over 6 more"},
        {{{.kind = FINDING_CHILDREN}, child}, "child 5 (sh)"},
        {{{FINDING_CHILDREN, .values = {1}}, child, child}, "children 5 (sh), 5 (sh) and 1 more"},
        {{{FINDING_MODULE_STRIPPED, .subject = "app", .detail = "0123456789"},
          {.kind = FINDING_FIX_RUN_AS_ROOT}},
         "app is stripped (build id 01234567): run as root"},
        {{{FINDING_HIDDEN_LOCKS, .subject = "Lua", .fix = "luatop"}},
         "Lua's own locks cannot be read; luatop checks them"},
    };
    AUTO(finding_pool_free) struct finding_pool pool = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        size_t count = 0;
        while (cases[i].links[count].kind != FINDING_TEXT)
            count++;
        AUTO_FREE char *words = wording_of(finding_pool_add_chain(&pool, cases[i].links, count));
        ck_assert_str_eq(words, cases[i].words);
    }
}
END_TEST

START_TEST(every_kind_survives_saving)
{
    const struct finding cause = {FINDING_MUTEX, .subject = ""};
    for (enum finding_kind kind = FINDING_TEXT + 1; kind < FINDING_KIND_COUNT; kind++) {
        struct finding finding = {kind, 41, "subject", "\xff", "fix", {INT64_MIN, 0, 3}, &cause};
        AUTO(profile_freep) struct profile *profile = profile_new();
        profile_note(profile, &(struct finding){FINDING_TEXT, .subject = "a bare sentence"});
        profile_note(profile, &finding);
        profile_find_stack(profile, profile_add_thread(profile, PROFILE_NONE), NULL, 0, &finding);

        AUTO(profile_freep) struct profile *copy = save_and_load(profile);
        ck_assert_uint_eq(copy->warnings.count, 2);
        ck_assert_str_eq(copy->warnings.items[0]->subject, "a bare sentence");
        ck_assert_ptr_eq(copy->warnings.items[1], profile_intern_finding(copy, &finding));
        ck_assert_ptr_eq(copy->stacks.items[0].incomplete_reason, copy->warnings.items[1]);
    }
}
END_TEST

START_TEST(warnings_that_read_alike_are_shown_and_saved_once)
{
    AUTO(profile_freep) struct profile *profile = profile_new();
    for (int pid = 1; pid <= 2; pid++)
        profile_note(profile, &(struct finding){FINDING_SITES_UNREADABLE, pid, .detail = "why"});
    AUTO_NOTICES struct notices notices = {0};
    notices_collect_of_whole(profile, &(struct report_options){0}, &notices);
    ck_assert_uint_eq(notices.all.count, 1);
    AUTO(profile_freep) struct profile *copy = save_and_load(profile);
    ck_assert_uint_eq(copy->warnings.count, 1);
}
END_TEST

START_TEST(a_chain_that_is_too_long_loads_as_its_sentence)
{
    for (size_t count = ANNOTATION_MAX_LINKS; count <= ANNOTATION_MAX_LINKS + 1; count++) {
        AUTO(profile_freep) struct profile *profile = profile_new();
        AUTO_FREE struct finding *links = mem_alloc(count, sizeof(*links));
        for (size_t i = 0; i < count; i++)
            links[i].kind = FINDING_DEADLOCK;
        profile_note(profile, finding_pool_add_chain(&profile->catalog->findings, links, count));

        AUTO(profile_freep) struct profile *copy = save_and_load(profile);
        ck_assert_int_eq(copy->warnings.items[0]->kind,
                         count > ANNOTATION_MAX_LINKS ? FINDING_TEXT : FINDING_DEADLOCK);
        AUTO_FREE char *before = wording_of(profile->warnings.items[0]);
        AUTO_FREE char *after = wording_of(copy->warnings.items[0]);
        ck_assert(strcmp(before, after) == 0);
    }
}
END_TEST

START_TEST(an_annotation_that_cannot_be_understood_is_passed_over)
{
    AUTO(finding_pool_free) struct finding_pool pool = {0};
    static const char sound[] = "\n\6\n\4path";
    ck_assert_int_eq(take(&pool, sound, strlen(sound))->kind, FINDING_PATH);
    static const char *const unsound[] = {
        "",
        "\n\6\n\4moon",               /* an unknown kind */
        "\n\6\n\4path\n\6\n\4moon",   /* further on */
        "\n\2\20\2",                  /* no kind */
        "\n\6\n\4pa",                 /* cut short */
        "\n\10\n\4path\30\1",         /* a number for a subject */
        "\n\14\n\4path\62\4\2\2\2\2", /* four values */
    };
    for (size_t i = 0; i < ARRAY_SIZE(unsound); i++)
        ck_assert_msg(!take(&pool, unsound[i], strlen(unsound[i])), "case %zu", i);
}
END_TEST

START_TEST(any_chain_with_any_facts_can_be_worded)
{
    static const int64_t odd[] = {0, 1, -1, INT64_MIN, INT64_MAX};
    for (uint64_t round = 0, seed = 1; round < 20000; round++) {
        struct finding links[5];
        for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
            uint64_t has = random_next(&seed);
            links[i] = (struct finding){
                .kind = random_below(&seed, FINDING_KIND_COUNT),
                .pid = odd[random_below(&seed, ARRAY_SIZE(odd))],
                .subject = has & 1 ? "%s%n" : NULL,
                .detail = has & 2 ? "" : NULL,
                .fix = has & 4 ? "fix" : NULL,
                .next = i && has & 24 ? &links[i - 1] : NULL,
            };
            for (size_t k = 0; k < FINDING_VALUE_COUNT; k++)
                links[i].values[k] = odd[random_below(&seed, ARRAY_SIZE(odd))];
        }
        AUTO_FREE char *words = wording_of(&links[ARRAY_SIZE(links) - 1]);
        ck_assert(words && !strstr(words, "(null)"));
    }
}
END_TEST

UNIT_MAIN("findings", equal_findings_share_an_address, every_kind_has_its_own_name_and_a_wording,
          chains_are_worded_as_one_sentence, every_kind_survives_saving,
          warnings_that_read_alike_are_shown_and_saved_once,
          a_chain_that_is_too_long_loads_as_its_sentence,
          an_annotation_that_cannot_be_understood_is_passed_over,
          any_chain_with_any_facts_can_be_worded)
