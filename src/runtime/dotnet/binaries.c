#include "runtime/dotnet/binaries.h"

#include <string.h>

#include "elf/file.h"
#include "util/memory.h"

#define MAX_LAUNCHER_BYTES (512 * KIB)
#define MAX_DATA_BYTES (16 * MIB)

#define VERSION_MARK "@(#)Version "
#define LAUNCHER_MARK "hostfxr_main_startupinfo"

bool dotnet_is_runtime(struct image *image)
{
    /* An application published as a single file has the runtime inside, and only the second. */
    return image_exports(image, "coreclr_initialize") || image_exports(image, "DotNetRuntimeInfo");
}

/** The text after @mark in a segment that has @flag and at most @limit bytes. Or NULL. */
static char *text_after(struct image *image, const char *mark, uint32_t flag, size_t limit)
{
    size_t count, length = strlen(mark);
    const GElf_Phdr *segments = image_segments(image, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & flag) || segment->p_filesz > limit)
            continue;
        AUTO_FREE char *bytes =
            elf_file_load(image_file(image), segment->p_offset, segment->p_filesz);
        const char *found = bytes ? memmem(bytes, segment->p_filesz, mark, length) : NULL;
        if (found)
            return mem_strdup(found + length);
    }
    return NULL;
}

/** `dotnet` and an application's own launcher export nothing, but they name what they look up. */
static bool is_launcher(struct image *image)
{
    if ((size_t)image_file(image)->status.st_size > MAX_LAUNCHER_BYTES)
        return false;
    AUTO_FREE char *rest = text_after(image, LAUNCHER_MARK, PF_R, MAX_LAUNCHER_BYTES);
    return rest && dotnet_version(image);
}

static void *detect_machinery(struct image *image)
{
    bool found = dotnet_is_runtime(image) || image_exports(image, "jitStartup") ||
                 image_exports(image, "GC_VersionInfo") || image_exports(image, "corehost_main") ||
                 image_exports(image, LAUNCHER_MARK) || is_launcher(image);
    return found ? MEM_NEW(char) : NULL;
}

bool dotnet_is_machinery(struct image *image, const char *function)
{
    static const struct image_extension detection = {detect_machinery, free};
    (void)function;
    return image_extension(image, &detection);
}

unsigned dotnet_version(struct image *image)
{
    AUTO_FREE char *version = text_after(image, VERSION_MARK, PF_W, MAX_DATA_BYTES);
    return version ? strtoul(version, NULL, 10) : 0;
}
