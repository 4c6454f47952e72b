#include "util/descriptors.h"

#include <dirent.h>
#include <stdint.h>
#include <sys/resource.h>

#include "util/cleanup.h"
#include "util/vec.h"

/* Without openat2, a path in a container takes a descriptor for each of its directories. */
#define SET_ASIDE 24
#define FEWEST_SET_ASIDE 6
#define FEWEST_FOR_PLENTY 8

struct spare {
    int *owner; /* NULL if this descriptor is no spare */
    enum spare_kind kind;
};

static struct {
    size_t unused;
    size_t plenty;
    bool has_refused;
    VEC(struct spare) spares; /* by descriptor */
    size_t spare_counts[SPARE_KINDS];
} budget = {.unused = SIZE_MAX / 2};

size_t descriptors_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

/** Whoever started us may have left any number open. */
static size_t count_open(size_t limit)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return limit;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.' && strtoul(entry->d_name, NULL, 10) < limit;
    closedir(directory);
    return count - 1;
}

void descriptors_start_budget(void)
{
    struct rlimit raised;
    if (getrlimit(RLIMIT_NOFILE, &raised) == 0) {
        raised.rlim_cur = raised.rlim_max;
        setrlimit(RLIMIT_NOFILE, &raised);
    }
    size_t limit = descriptors_limit();
    size_t used = count_open(limit) + MAX(MIN(limit / 4, SET_ASIDE), FEWEST_SET_ASIDE);
    budget.unused = limit - MIN(used, limit);
    budget.plenty = MAX(limit / 16, FEWEST_FOR_PLENTY);
}

void descriptors_close_spare(int *fd)
{
    if ((size_t)*fd < budget.spares.count && budget.spares.items[*fd].owner == fd) {
        struct spare *spare = &budget.spares.items[*fd];
        spare->owner = NULL;
        budget.spare_counts[spare->kind]--;
        budget.unused++;
    }
    cleanup_close(fd);
}

void descriptors_close_spares(void)
{
    VEC_FOREACH (spare, &budget.spares) {
        if (spare->owner)
            descriptors_close_spare(spare->owner);
    }
}

static void close_one_spare(enum spare_kind kind)
{
    VEC_FOREACH (spare, &budget.spares) {
        if (spare->owner && spare->kind == kind) {
            descriptors_close_spare(spare->owner);
            return;
        }
    }
}

/** Take one from the unused, or else from the spares of a kind before @rank. */
static bool take_before(enum spare_kind rank)
{
    for (enum spare_kind kind = 0; !budget.unused && kind < rank; kind++) {
        if (budget.spare_counts[kind])
            close_one_spare(kind);
    }
    if (!budget.unused)
        return false;
    budget.unused--;
    return true;
}

bool descriptors_take(void)
{
    bool is_taken = take_before(SPARE_KINDS);
    budget.has_refused |= !is_taken;
    return is_taken;
}

bool descriptors_were_refused(void)
{
    return budget.has_refused;
}

bool descriptors_take_if_plenty(void)
{
    size_t available = budget.unused;
    for (enum spare_kind kind = 0; kind < SPARE_KINDS; kind++)
        available += budget.spare_counts[kind];
    return available > budget.plenty && take_before(SPARE_KINDS);
}

void descriptors_give_back(void)
{
    budget.unused++;
}

int descriptors_adopt(int fd)
{
    if (fd < 0 || descriptors_take())
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}

void descriptors_close(int *fd)
{
    if (*fd >= 0)
        descriptors_give_back();
    cleanup_close(fd);
}

void descriptors_keep_spare(int *fd, enum spare_kind kind)
{
    if (*fd < 0 || !take_before(kind)) {
        cleanup_close(fd);
        return;
    }
    while (budget.spares.count <= (size_t)*fd)
        VEC_PUSH(&budget.spares, (struct spare){0});
    budget.spares.items[*fd] = (struct spare){fd, kind};
    budget.spare_counts[kind]++;
}
