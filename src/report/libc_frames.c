#include "report/libc_frames.h"

#include <stdio.h>

#include "util/text.h"

#define MAX_STUBS 3

enum role {
    ROLE_NONE,
    ROLE_STUB,
    ROLE_UNNAMED,
    ROLE_BLOCKING, /* a public function that calls others only to enter the kernel */
};

bool libc_frames_is_file(const char *name)
{
    static const char *const prefixes[] = {"libc.so", "libc-2.", "libpthread",
                                           "ld-musl", "[vdso]",  NULL};
    return text_starts_with_any(name, prefixes);
}

static const char *without_prefixes(const char *name)
{
    static const char *const prefixes[] = {"__GI_", "__libc_", "__new_", "_IO_"};
    const char *rest = name;
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (text_starts_with(rest, prefixes[i]))
            rest += strlen(prefixes[i]);
    }
    rest += strspn(rest, "_");
    return *rest ? rest : name;
}

const char *libc_frames_public_name(const char *name)
{
    /* The public function has jumped to these, and so left the stack. */
    static const struct {
        const char *helper, *entry;
    } jumps[] = {
        {"pthread_mutex_lock_full", "pthread_mutex_lock"},
        {"pthread_once_slow", "pthread_once"},
        {"pthread_mutex_clocklock_common", NULL},
        {"pthread_clockjoin_ex", NULL},
        {"pthread_timedjoin_ex", NULL},
        {"sem_wait_slow", NULL},
    };
    const char *plain = without_prefixes(name);
    for (size_t i = 0; i < ARRAY_SIZE(jumps); i++) {
        if (text_starts_with(plain, jumps[i].helper))
            return jumps[i].entry ?: name;
    }
    return plain;
}

static bool is_stub(const char *name)
{
    static const char *const prefixes[] = {"__syscall_cancel", "__GI___syscall_cancel",
                                           "__internal_syscall_cancel", "__syscall_cp", NULL};
    return text_starts_with_any(name, prefixes);
}

static bool is_blocking(const char *name)
{
    static const char names[] =
        " accept accept4 clock_nanosleep close connect copy_file_range creat creat64 epoll_pwait"
        " epoll_pwait2 epoll_wait fallocate fallocate64 fcntl fcntl64 fdatasync fsync getrandom"
        " mq_timedreceive mq_timedsend msgrcv msgsnd msync open open64 open_by_handle_at openat"
        " openat64 pause poll ppoll pread pread64 preadv preadv2 preadv64 preadv64v2 pselect"
        " pthread_cond_clockwait pthread_cond_timedwait pthread_cond_wait pthread_mutex_lock"
        " pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock pthread_rwlock_rdlock"
        " pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock pthread_rwlock_wrlock pwrite"
        " pwrite64 pwritev pwritev2 pwritev64 pwritev64v2 read readv recv recvfrom recvmmsg"
        " recvmsg select send sendmmsg sendmsg sendto sigsuspend sigtimedwait splice"
        " sync_file_range tcdrain tee vmsplice wait4 waitid write writev ";
    char word[32];
    int length = snprintf(word, sizeof(word), " %s ", without_prefixes(name));
    return length < (int)sizeof(word) && strstr(names, word);
}

static enum role role_of(const struct catalog *catalog, const struct profile_location *location,
                         const bool *is_library)
{
    if (location->language != LANGUAGE_NATIVE)
        return ROLE_NONE;
    const char *name =
        location->frame_count
            ? catalog->frames.items[location->first_frame + location->frame_count - 1].function
            : NULL;
    if (name && is_stub(name)) /* in a static program too */
        return ROLE_STUB;
    if (location->module == PROFILE_NONE || !is_library[location->module])
        return ROLE_NONE;
    return !name ? ROLE_UNNAMED : is_blocking(name) ? ROLE_BLOCKING : ROLE_NONE;
}

struct libc_frames libc_frames_of(const struct catalog *catalog)
{
    AUTO_FREE bool *is_library = mem_alloc(catalog->modules.count + 1, sizeof(bool));
    for (size_t i = 0; i < catalog->modules.count; i++) {
        const char *path = catalog->modules.items[i].path;
        is_library[i] = path && libc_frames_is_file(text_base_name(path));
    }
    struct libc_frames frames = {mem_alloc(catalog->locations.count + 1, sizeof(*frames.roles))};
    for (size_t i = 0; i < catalog->locations.count; i++)
        frames.roles[i] = role_of(catalog, &catalog->locations.items[i], is_library);
    return frames;
}

void libc_frames_free(struct libc_frames *frames)
{
    free(frames->roles);
}

/** In a stripped library the stubs have no names, and are known by who calls them. */
bool libc_frames_is_stub(const struct libc_frames *frames, const uint32_t *locations, size_t depth,
                         size_t level)
{
    enum role role = frames->roles[locations[level]];
    if (role != ROLE_STUB && role != ROLE_UNNAMED)
        return false;
    for (size_t caller = level + 1; caller < depth && caller <= level + MAX_STUBS; caller++) {
        enum role its_role = frames->roles[locations[caller]];
        if (its_role != role)
            return role == ROLE_STUB || its_role == ROLE_BLOCKING;
    }
    return false;
}

bool libc_frames_has_stubs(const struct libc_frames *frames, const struct profile *profile)
{
    VEC_FOREACH (stack, &profile->stacks) {
        for (size_t level = 0; level < stack->depth; level++) {
            if (libc_frames_is_stub(frames, &profile->stack_locations.items[stack->first_location],
                                    stack->depth, level))
                return true;
        }
    }
    return false;
}
