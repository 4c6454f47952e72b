#include "runtime/dotnet/threads.h"

#include "runtime/dotnet/descriptor.h"

#define STATE_DEAD 0x800U
#define STATE_DETACHED 0x80000000U

/* In a System.Threading.Thread. */
#define OBJECT_NAME 24
#define OBJECT_RECORD 40

#define STRING_LENGTH 8
#define STRING_TEXT 12

#define KERNEL_NAME_BYTES 15

/** The id of the thread of @record, or 0. A dead one stays listed, and its id may be reused. */
static uint64_t id_of(const struct dotnet_threads *threads, uint64_t record)
{
    uint32_t state = remote_int32(threads->remote, record + threads->layout->thread_state);
    return state & (STATE_DEAD | STATE_DETACHED)
               ? 0
               : remote_word(threads->remote, record + threads->layout->thread_os_id);
}

static struct error *list_threads(void *opaque, struct int_map *records)
{
    const struct dotnet_threads *threads = opaque;
    const struct dotnet_layout *layout = threads->layout;
    struct remote *remote = threads->remote;
    uint64_t link =
        remote_word(remote, remote_word(remote, layout->thread_store) + layout->store_first_link);
    for (size_t count = 0; link && count < THREAD_DIRECTORY_LIMIT; count++) {
        /* The count of reads is no limit here: a long list needs more than any snapshot. */
        remote_begin(remote);
        uint64_t record = link - layout->thread_link;
        int_map_put(records, id_of(threads, record), record);
        link = remote_word(remote, link);
    }
    return link || remote->failed ? dotnet_damaged("list of threads") : NULL;
}

void dotnet_threads_init(struct dotnet_threads *threads, struct remote *remote,
                         const struct dotnet_layout *layout)
{
    *threads = (struct dotnet_threads){remote, layout, {.list = list_threads, .runtime = threads}};
}

void dotnet_threads_free(struct dotnet_threads *threads)
{
    thread_directory_free(&threads->directory);
}

static char *read_name(const struct dotnet_threads *threads, uint64_t record, bool *is_in_doubt)
{
    const struct dotnet_layout *layout = threads->layout;
    struct remote *remote = threads->remote;
    remote_begin(remote);
    *is_in_doubt |= remote_word(remote, layout->suspending_thread) != 0;
    uint64_t object = remote_word(remote, remote_word(remote, record + layout->thread_handle));
    uint64_t name = remote_word(remote, object + OBJECT_NAME);
    if (remote_word(remote, object + OBJECT_RECORD) != record || !name ||
        remote_word(remote, name) != remote_word(remote, layout->string_type))
        return NULL;
    uint32_t length = remote_int32(remote, name + STRING_LENGTH);
    return length ? remote_text(remote, name + STRING_TEXT, length, sizeof(uint16_t)) : NULL;
}

char *dotnet_thread_name(struct dotnet_threads *threads, const struct libc_thread *thread)
{
    pid_t ns_tid = thread->ns_tid;
    uint64_t record = thread_directory_find(&threads->directory, ns_tid);
    if (!record)
        return NULL;
    if (id_of(threads, record) != (uint64_t)ns_tid) {
        thread_directory_forget(&threads->directory, ns_tid);
        return NULL;
    }
    /* A collection may have begun during the first read. */
    bool is_in_doubt = false;
    AUTO_FREE char *name = read_name(threads, record, &is_in_doubt);
    AUTO_FREE char *again = name ? read_name(threads, record, &is_in_doubt) : NULL;
    if (!again || strcmp(name, again) != 0)
        return NULL;
    /* While objects are moved, a reference leads to where its object will be. */
    if (is_in_doubt && !(thread->name && strncmp(name, thread->name, KERNEL_NAME_BYTES) == 0))
        return NULL;
    return TAKE(name);
}
