#include "proc/pages.h"

#include <fcntl.h>
#include <time.h>

#include "util/descriptors.h"

/* An entry of /proc/PID/pagemap. */
#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_GUARD (UINT64_C(1) << 58)
#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)

#define BATCH_PAGES 512

/* For a page that is being moved. */
#define WAIT_NS 500000
#define MAX_WAITS 400

/** Reads through the spare descriptor *@fd, which may have been closed since the last time. */
static bool read_entry(struct pages *pages, int *fd, const char *name, void *buffer, size_t size,
                       uint64_t position)
{
    bool is_new = *fd < 0;
    if (is_new)
        *fd = process_open_entry(pages->process, name, O_RDONLY);
    bool is_whole = *fd >= 0 && !pages->process->retired &&
                    pread(*fd, buffer, size, (off_t)position) == (ssize_t)size;
    if (is_new)
        descriptors_keep_spare(fd, SPARE_FOR_SPEED);
    return is_whole;
}

static bool may_be_moving(const uint64_t *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if ((entries[i] & (ENTRY_SWAPPED | ENTRY_GUARD)) == ENTRY_SWAPPED)
            return true;
    }
    return false;
}

static bool read_entries(struct pages *pages, uint64_t address, uint64_t *entries, size_t count)
{
    for (int waits = 0;; waits++) {
        if (!read_entry(pages, &pages->pagemap_fd, "pagemap", entries, count * sizeof(*entries),
                        address / pages->source.page_size * sizeof(*entries)))
            return false;
        pages->awaits_moves &= waits < MAX_WAITS;
        if (!pages->awaits_moves || !may_be_moving(entries, count))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = WAIT_NS}, NULL);
    }
}

static enum page_state state_of(uint64_t entry)
{
    return entry & ENTRY_PRESENT ? PAGE_RESIDENT : entry & ENTRY_SWAPPED ? PAGE_LOST : PAGE_ABSENT;
}

/** The `mem` file is slower, but does not pin a page, which is what would unshare it. */
static bool copy(struct pages *pages, bool is_exclusive, uint64_t address, char *buffer,
                 size_t size)
{
    return is_exclusive ? process_read(pages->process, address, buffer, size)
                        : read_entry(pages, &pages->memory_fd, "mem", buffer, size, address);
}

/** @size spans at most BATCH_PAGES pages. */
static enum page_state read_batch(struct pages *pages, uint64_t address, char *buffer, size_t size)
{
    uint64_t page_size = pages->source.page_size, entries[BATCH_PAGES];
    size_t skipped = address % page_size, count = (skipped + size + page_size - 1) / page_size;
    if (!read_entries(pages, address, entries, count)) {
        memset(buffer, 0, size);
        return PAGE_LOST;
    }
    enum page_state worst = PAGE_RESIDENT;
    for (size_t page = 0, done = 0; page < count;) {
        enum page_state state = state_of(entries[page]);
        bool is_exclusive = true;
        for (; page < count && state_of(entries[page]) == state; page++)
            is_exclusive &= (entries[page] & ENTRY_EXCLUSIVE) != 0;
        size_t length = MIN(page * page_size - skipped, size) - done;
        if (state == PAGE_RESIDENT &&
            !copy(pages, is_exclusive, address + done, buffer + done, length))
            state = PAGE_LOST;
        if (state != PAGE_RESIDENT)
            memset(buffer + done, 0, length);
        worst = MAX(worst, state);
        done += length;
    }
    return worst;
}

static enum page_state read_pages(void *context, uint64_t address, void *buffer, size_t size)
{
    struct pages *pages = context;
    size_t most = (BATCH_PAGES - 1) * pages->source.page_size;
    enum page_state worst = PAGE_RESIDENT;
    for (size_t done = 0; done < size; done += most) {
        enum page_state state =
            read_batch(pages, address + done, (char *)buffer + done, MIN(most, size - done));
        worst = MAX(worst, state);
    }
    return worst;
}

/** Fills @entries for the pages from @start on, and returns how many. 0 at @end, or on failure. */
static size_t next_entries(struct pages *pages, uint64_t start, uint64_t end,
                           uint64_t entries[BATCH_PAGES])
{
    size_t count = start < end ? MIN((end - start) / pages->source.page_size, BATCH_PAGES) : 0;
    return count && read_entries(pages, start, entries, count) ? count : 0;
}

static uint64_t next_resident(void *context, uint64_t start, uint64_t end)
{
    struct pages *pages = context;
    uint64_t entries[BATCH_PAGES];
    for (size_t count; (count = next_entries(pages, start, end, entries));) {
        for (size_t i = 0; i < count; i++, start += pages->source.page_size) {
            if (entries[i] & ENTRY_PRESENT)
                return start;
        }
    }
    return end;
}

void pages_init(struct pages *pages, struct process *process)
{
    *pages = (struct pages){
        .source = {read_pages, next_resident, pages, (uint64_t)sysconf(_SC_PAGESIZE)},
        .process = process,
        .pagemap_fd = -1,
        .memory_fd = -1,
    };
}

void pages_close(struct pages *pages)
{
    descriptors_close_spare(&pages->pagemap_fd);
    descriptors_close_spare(&pages->memory_fd);
}

struct error *pages_check(struct pages *pages)
{
    uint64_t entry;
    return read_entries(pages, 0, &entry, 1)
               ? NULL
               : error_errno("cannot read /proc/%d/pagemap", pages->process->pid);
}

enum page_state pages_state(struct pages *pages, uint64_t address)
{
    uint64_t entry;
    return read_entries(pages, address, &entry, 1) ? state_of(entry) : PAGE_LOST;
}

uint64_t pages_resident_bytes(struct pages *pages, uint64_t start, uint64_t end)
{
    uint64_t entries[BATCH_PAGES], resident = 0;
    for (size_t count; (count = next_entries(pages, start, end, entries));) {
        for (size_t i = 0; i < count; i++)
            resident += (entries[i] & ENTRY_PRESENT) != 0;
        start += count * pages->source.page_size;
    }
    return resident * pages->source.page_size;
}
