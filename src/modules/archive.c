#include "modules/archive.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <tar.h>

#include "elf/headers.h"
#include "util/bytes.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"

#define MAX_SECTIONS 4096

/* A zip's local header. The name and a field of extras follow it, and then the data. */
#define ZIP_MAGIC "PK\3\4"
#define ZIP_LENGTHS_OFFSET 26
#define ZIP_HEADER_BYTES 30
#define ZIP_MAX_NAME_BYTES 1024

#define TAR_HEADER_BYTES 512
#define TAR_NAME_BYTES 100
#define TAR_MAGIC_OFFSET 257

struct member {
    int fd;
    uint64_t offset;
};

static bool read_member(void *opaque, uint64_t position, void *buffer, size_t size)
{
    const struct member *member = opaque;
    return pread(member->fd, buffer, size, (off_t)(member->offset + position)) == (ssize_t)size;
}

static void extend(uint64_t *size, uint64_t start, uint64_t length)
{
    *size = MAX(*size, start + length < start ? UINT64_MAX : start + length);
}

/** An ELF file does not say how long it is, but where each of its parts ends. 0 if it is none. */
static uint64_t measure(struct member *member)
{
    struct elf_headers headers;
    if (!headers_read(read_member, member, HEADERS_IN_FILE, &headers))
        return 0;
    uint64_t size = sizeof(headers.file);
    for (size_t i = 0; i < headers.segment_count; i++)
        extend(&size, headers.segments[i].p_offset, headers.segments[i].p_filesz);
    size_t count = MIN(headers.file.e_shnum, MAX_SECTIONS);
    AUTO_FREE GElf_Shdr *sections = mem_alloc(count + 1, sizeof(*sections));
    if (!count || !read_member(member, headers.file.e_shoff, sections, count * sizeof(*sections)))
        return size;
    extend(&size, headers.file.e_shoff, headers.file.e_shnum * sizeof(*sections));
    for (size_t i = 0; i < count; i++) {
        if (sections[i].sh_type != SHT_NOBITS)
            extend(&size, sections[i].sh_offset, sections[i].sh_size);
    }
    return size;
}

int archive_copy_member(int fd, uint64_t offset, uint64_t *budget_bytes)
{
    uint64_t size = measure(&(struct member){fd, offset});
    if (!size || size > *budget_bytes)
        return -1;
    *budget_bytes -= size;
    AUTO_CLOSE int copy = file_checked(memfd_create("archived-binary", MFD_CLOEXEC));
    if (copy < 0)
        return -1;
    for (off_t at = (off_t)offset; (uint64_t)at - offset < size;) {
        ssize_t sent = sendfile(copy, fd, &at, size - (at - offset));
        if (sent == 0 || (sent < 0 && errno != EINTR))
            return -1;
    }
    return take_fd(&copy);
}

static char *copy_name(const uint8_t *name, size_t limit)
{
    return limit && *name ? mem_printf("%.*s", (int)limit, name) : NULL;
}

/** @before has the @size bytes up to the data. Only the right header's lengths lead there. */
static char *name_in_zip(const uint8_t *before, size_t size)
{
    for (size_t back = ZIP_HEADER_BYTES; back <= size; back++) {
        const uint8_t *header = before + size - back;
        if (memcmp(header, ZIP_MAGIC, strlen(ZIP_MAGIC)) != 0)
            continue;
        struct bytes lengths = bytes_from(header, back, ZIP_LENGTHS_OFFSET);
        size_t name = bytes_unsigned(&lengths, 2), extras = bytes_unsigned(&lengths, 2);
        if (ZIP_HEADER_BYTES + name + extras == back && name <= ZIP_MAX_NAME_BYTES)
            return copy_name(header + ZIP_HEADER_BYTES, name);
    }
    return NULL;
}

static char *name_in_tar(const uint8_t *before, size_t size)
{
    if (size < TAR_HEADER_BYTES)
        return NULL;
    const uint8_t *header = before + size - TAR_HEADER_BYTES;
    /* A name that fills its field has been cut. */
    bool is_whole = memchr(header, '\0', TAR_NAME_BYTES);
    return is_whole && memcmp(header + TAR_MAGIC_OFFSET, TMAGIC, strlen(TMAGIC)) == 0
               ? copy_name(header, TAR_NAME_BYTES)
               : NULL;
}

char *archive_member_name(int fd, uint64_t offset)
{
    size_t size = MIN(offset, ZIP_HEADER_BYTES + ZIP_MAX_NAME_BYTES + UINT16_MAX);
    AUTO_FREE uint8_t *before = mem_alloc(size + 1, 1);
    if (!read_member(&(struct member){fd, offset - size}, 0, before, size))
        return NULL;
    return name_in_zip(before, size) ?: name_in_tar(before, size);
}
