/* The runtime's list of threads, and the names in their managed objects. */
#pragma once

#include "runtime/dotnet/layout.h"
#include "runtime/thread_directory.h"

struct dotnet_threads {
    struct remote *remote;
    const struct dotnet_layout *layout;
    struct thread_directory directory;
};

/** @remote and @layout are borrowed, and @threads must stay at its address. */
void dotnet_threads_init(struct dotnet_threads *threads, struct remote *remote,
                         const struct dotnet_layout *layout);
void dotnet_threads_free(struct dotnet_threads *threads);

/** Its Thread.Name, which the caller frees, or NULL. */
char *dotnet_thread_name(struct dotnet_threads *threads, const struct libc_thread *thread);
