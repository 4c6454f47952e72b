#include "proc/selector.h"

#include <strings.h>

#include "proc/cgroup.h"
#include "proc/cgroup_path.h"
#include "proc/known_names.h"
#include "proc/limits.h"
#include "proc/scout.h"
#include "util/text.h"
#include "util/text_stream.h"

#define DELETED " (deleted)"
#define SHORT_ID_DIGITS 12 /* as docker ps shows them */
#define MAX_CANDIDATES 8

struct search {
    const char *text;
    const struct roster *roster;
    struct cgroup_address group; /* for --cgroup */
    VEC(struct container {
        char id[CONTAINER_ID_DIGITS + 1];
        const struct roster_entry *oldest;
    }) containers; /* that --container has matched */
};

static void search_free(struct search *search)
{
    cgroup_address_free(&search->group);
    VEC_FREE(&search->containers);
}

static bool has_name(const struct search *search, pid_t pid, bool reads_arguments)
{
    AUTO(process_close) struct process process = {.dir_fd = -1};
    AUTO_ERROR struct error *gone = process_open(pid, &process);
    if (gone)
        return false;
    AUTO_FREE char *executable = process_read_link(&process, "exe");
    if (executable && text_ends_with(executable, DELETED))
        executable[strlen(executable) - strlen(DELETED)] = '\0';
    const struct roster_entry *entry = roster_find(search->roster, pid);
    struct known_names names = {entry->name, executable, NULL, entry->is_our_ancestor};
    struct arguments arguments;
    if (reads_arguments && command_line_read_arguments(&process, &arguments))
        names.arguments = &arguments;
    return known_names_match(&names, search->text);
}

static bool ask_for_name(pid_t pid, const void *search)
{
    return has_name(search, pid, true);
}

static struct error *find_by_name(const struct search *search, pid_list *found, pid_list *stuck)
{
    AUTO_VEC pid_list pids = {0};
    AUTO_VEC pid_list unread = {0};
    VEC_FOREACH (entry, &search->roster->entries)
        VEC_PUSH(&pids, entry->pid);
    AUTO_FREE bool *answers = mem_alloc(pids.count + 1, sizeof(bool));
    struct error *error = scout_ask(&pids, ask_for_name, search, answers, &unread);
    if (error)
        return error_context(error, "cannot search for --name");
    for (size_t i = 0, next = 0; i < pids.count; i++) {
        bool is_unread = next < unread.count && unread.items[next] == pids.items[i];
        next += is_unread;
        if (is_unread ? has_name(search, pids.items[i], false) : answers[i])
            VEC_PUSH(found, pids.items[i]);
        else if (is_unread)
            VEC_PUSH(stuck, pids.items[i]);
    }
    return NULL;
}

/** How well a line of the `cgroup` file of @entry matches. Only the best matches count; 0 is none.
 */
typedef int line_judge(struct search *search, const struct roster_entry *entry,
                       const struct cgroup_line *line);

static int judge_unit(struct search *search, const struct roster_entry *entry,
                      const struct cgroup_line *line)
{
    (void)entry;
    bool is_systemds = !*line->controllers || strcmp(line->controllers, "name=systemd") == 0;
    return is_systemds ? (int)cgroup_path_match_unit(line->path, search->text) : 0;
}

static int judge_cgroup(struct search *search, const struct roster_entry *entry,
                        const struct cgroup_line *line)
{
    (void)entry;
    return cgroup_address_holds(&search->group, line);
}

static void note_container(struct search *search, const char *id, const struct roster_entry *entry)
{
    VEC_FOREACH (container, &search->containers) {
        if (memcmp(container->id, id, CONTAINER_ID_DIGITS) == 0)
            return;
    }
    struct container container = {.oldest = entry};
    memcpy(container.id, id, CONTAINER_ID_DIGITS);
    VEC_PUSH(&search->containers, container);
}

static int judge_container(struct search *search, const struct roster_entry *entry,
                           const struct cgroup_line *line)
{
    const char *digits = selector_container_digits(search->text);
    bool has_matched = false;
    for (const char *rest = line->path, *id; digits && (id = cgroup_path_next_container(&rest));) {
        if (strncasecmp(id, digits, strlen(digits)) == 0) {
            note_container(search, id, entry);
            has_matched = true;
        }
    }
    return has_matched;
}

static int judge_process(struct search *search, const struct roster_entry *entry, line_judge *judge)
{
    AUTO(process_close) struct process process = {.dir_fd = -1};
    AUTO_ERROR struct error *gone = process_open(entry->pid, &process);
    AUTO_FREE char *membership = gone ? NULL : cgroup_read_membership(&process);
    int best = 0;
    struct cgroup_line line;
    for (char *rest = membership; cgroup_path_next_line(&rest, &line);) {
        int rank = judge(search, entry, &line);
        best = MAX(best, rank);
    }
    return best;
}

static void find_by_group(struct search *search, line_judge *judge, pid_list *found)
{
    size_t start = found->count;
    int best = 1;
    VEC_FOREACH (entry, &search->roster->entries) {
        int rank = judge_process(search, entry, judge);
        if (rank > best) {
            best = rank;
            found->count = start;
        }
        if (rank == best)
            VEC_PUSH(found, entry->pid);
    }
}

/** How many digits tell the first @count containers apart. */
static int count_telling_digits(const struct container *containers, size_t count)
{
    int digits = SHORT_ID_DIGITS;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++) {
            while (memcmp(containers[i].id, containers[j].id, digits) == 0)
                digits++;
        }
    }
    return digits;
}

static struct error *refuse_ambiguous(const struct search *search)
{
    const struct container *containers = search->containers.items;
    size_t count = search->containers.count, shown = MIN(count, MAX_CANDIDATES);
    int digits = count_telling_digits(containers, shown);
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    for (size_t i = 0; i < shown; i++)
        fprintf(out, "%s%.*s (%s)", i ? ", " : "", digits, containers[i].id,
                containers[i].oldest->name);
    if (count > shown)
        fprintf(out, " and %zu more", count - shown);
    AUTO_FREE char *candidates = text_stream_close(&stream);
    return error_hint(error_new(ERROR_USAGE, "--container %s could be any of %zu: %s", search->text,
                                count, candidates),
                      "give more of the id");
}

const char *selector_container_digits(const char *text)
{
    const char *scheme_end = strstr(text, "://");
    const char *digits = scheme_end ? scheme_end + strlen("://") : text;
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    return count && count <= CONTAINER_ID_DIGITS && !digits[count] ? digits : NULL;
}

struct error *selector_find(const struct selector *selector, const struct roster *roster,
                            pid_list *found, pid_list *stuck)
{
    AUTO(search_free) struct search search = {selector->text, .roster = roster};
    switch (selector->kind) {
    case SELECT_NAME:
        TRY(find_by_name(&search, found, stuck));
        break;
    case SELECT_UNIT:
        find_by_group(&search, judge_unit, found);
        break;
    case SELECT_CGROUP:
        search.group = cgroup_address_of(selector->text);
        find_by_group(&search, judge_cgroup, found);
        break;
    case SELECT_CONTAINER:
        find_by_group(&search, judge_container, found);
        break;
    }
    /* A file that could not be opened would pass for a process that does not match. */
    return search.containers.count > 1 ? refuse_ambiguous(&search) : limits_explain_shortage();
}
