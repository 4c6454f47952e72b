/* A tiny library, and the readers of one that is inside an archive or copied into our own memory.
 */
#pragma once

#include <sys/mman.h>

#include "modules/address_space.h"
#include "modules/archive.h"
#include "util/file.h"

struct tiny_library {
    Elf64_Ehdr file;
    Elf64_Phdr segments[2];
    Elf64_Dyn dynamic[4];
    char strings[16];
};

static inline struct tiny_library tiny_library_make(void)
{
    const uint64_t dynamic = offsetof(struct tiny_library, dynamic);
    return (struct tiny_library){
        .file = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 ET_DYN,
                 .e_phoff = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 2},
        .segments = {{PT_LOAD, PF_R | PF_X, .p_filesz = sizeof(struct tiny_library),
                      .p_memsz = sizeof(struct tiny_library)},
                     {PT_DYNAMIC, PF_R, dynamic, dynamic, .p_filesz = 4 * sizeof(Elf64_Dyn)}},
        .dynamic = {{DT_SYMENT, {sizeof(Elf64_Sym)}},
                    {DT_STRTAB, {offsetof(struct tiny_library, strings)}},
                    {DT_SONAME, {1}}},
        .strings = "\0libtiny.so",
    };
}

/** The name of the member at @offset, which the caller frees. Its copy must keep to the budget. */
static inline char *read_as_archive(const void *bytes, size_t size, uint64_t offset,
                                    uint64_t *copied_ret)
{
    AUTO_CLOSE int fd = memfd_create("archive", MFD_CLOEXEC);
    if (!file_write_all(fd, bytes, size))
        abort();
    uint64_t budget = MIB;
    AUTO_CLOSE int copy = archive_copy_member(fd, offset, &budget);
    *copied_ret = copy < 0 ? 0 : (uint64_t)lseek(copy, 0, SEEK_END);
    if (budget > MIB || (copy >= 0 && *copied_ret != MIB - budget))
        abort();
    return archive_member_name(fd, offset);
}

/** Put @library in memory as code. Returns the path of its module, which the caller frees. */
static inline char *read_as_copied(const struct tiny_library *library)
{
    /* Between two pages that are of no use, so that the kernel joins it to no neighbour. The room
       is too large for the gap in aarch64's loader, where no copy is looked for. */
    size_t page = getpagesize();
    char *room = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    AUTO(process_close) struct process self = {.dir_fd = -1};
    if (mprotect(room + page, page, PROT_READ | PROT_WRITE | PROT_EXEC) ||
        process_open(getpid(), &self))
        abort();
    memcpy(room + page, library, sizeof(*library));
    static struct module_cache *cache; /* which spares opening our own binaries each time */
    cache = cache ?: module_cache_new(NULL);
    struct address_space *space = address_space_new(&self, cache);
    size_t count;
    const struct loaded_module *loaded = address_space_modules(space, &count);
    for (size_t i = 0; i < count; i++) {
        if (loaded[i].start >= loaded[i].end || (i && loaded[i - 1].end > loaded[i].start))
            abort();
    }
    loaded = address_space_find(space, (uintptr_t)room + page);
    char *path = loaded ? mem_strdup(loaded->module->path) : NULL;
    address_space_free(space);
    munmap(room, MIB);
    return path;
}
