#include "modules/mapped_binary.h"

#include <fcntl.h>

#include "util/hash.h"
#include "util/text.h"

#define MAX_DYNAMIC_ENTRIES 256
#define MAX_LOADED_SEGMENTS 16
#define MAX_MAPPINGS_PER_SEGMENT 64
#define FINGERPRINT_PIECES 4
#define FINGERPRINT_PIECE_BYTES (4 * KIB)
#define EH_FRAME_HDR_VERSION 1

bool process_view_read(const struct process_view *view, uint64_t address, void *buffer, size_t size)
{
    struct page_source *source = &view->pages->source;
    enum page_state state = source->read(source->context, address, buffer, size);
    const struct mapping *mapping = maps_find(view->maps, address);
    bool is_anonymous = mapping && !mapping->inode && size <= mapping->end - address;
    return state == PAGE_RESIDENT || (state == PAGE_ABSENT && is_anonymous) ||
           process_read(view->process, address, buffer, size);
}

static bool read_memory(void *opaque, uint64_t position, void *buffer, size_t size)
{
    const struct mapped_binary *binary = opaque;
    return binary->is_displaced
               ? process_view_read(binary->view, binary->start + position, buffer, size)
               : process_read(binary->view->process, binary->start + position, buffer, size);
}

bool mapped_binary_copy(const struct mapped_binary *binary, uint64_t address, void *buffer,
                        size_t size)
{
    return read_memory((void *)binary, binary->bias + address - binary->start, buffer, size);
}

bool mapped_binary_has_inode_of(const struct mapped_binary *binary, const struct stat *status)
{
    return binary->source && status->st_dev == binary->source->device &&
           status->st_ino == binary->source->inode;
}

static bool is_of_source(const struct mapped_binary *binary, const struct mapping *mapping)
{
    return binary->source && mapping->inode == binary->source->inode &&
           mapping->device == binary->source->device;
}

/** Where the binary would begin in the file of @mapping, if that holds @segment. */
static uint64_t implied_offset(const struct mapped_binary *binary, const GElf_Phdr *segment,
                               const struct mapping *mapping)
{
    return mapping->offset + (binary->bias + segment->p_vaddr - mapping->start) - segment->p_offset;
}

bool mapped_binary_is_backed(const struct mapped_binary *binary, const GElf_Phdr *segment,
                             const struct mapping *mapping)
{
    return is_of_source(binary, mapping) &&
           implied_offset(binary, segment, mapping) == binary->source_offset;
}

static bool has_bytes(const GElf_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_filesz;
}

static const struct mapping *last_mapping(const struct mapped_binary *binary,
                                          const GElf_Phdr *segment)
{
    return maps_find(binary->view->maps, binary->bias + segment->p_vaddr + segment->p_filesz - 1);
}

/** Set the bias and the end. Returns the last segment that has bytes in the file, or NULL. */
static const GElf_Phdr *measure(struct mapped_binary *binary)
{
    const struct elf_headers *headers = &binary->headers;
    binary->bias = binary->start - headers_base_address(headers);
    const GElf_Phdr *last = NULL;
    for (size_t i = 0; i < headers->segment_count; i++) {
        const GElf_Phdr *segment = &headers->segments[i];
        if (segment->p_type == PT_LOAD)
            binary->end = binary->bias + segment->p_vaddr + segment->p_memsz;
        if (has_bytes(segment))
            last = segment;
    }
    return binary->end > binary->start ? last : NULL;
}

/** A process may exit between our reading its mappings and its memory. */
static bool read_headers_from_file(struct mapped_binary *binary)
{
    AUTO(elf_file_freep)
    struct elf_file *file = elf_file_try_open(root_open_file(AT_FDCWD, binary->source->path));
    if (!file || !mapped_binary_has_inode_of(binary, &file->status))
        return false;
    binary->headers = file->headers;
    return true;
}

static bool read_headers(struct mapped_binary *binary)
{
    bool valid = headers_read(read_memory, binary, HEADERS_IN_MEMORY, &binary->headers);
    char byte;
    return read_memory(binary, 0, &byte, 1) ? valid : read_headers_from_file(binary);
}

/** The loader maps the last segment last, and a mapping of the file as data has no code. */
static bool is_loaded_whole(const struct mapped_binary *binary, const GElf_Phdr *last)
{
    const struct mapping *mapping = last_mapping(binary, last);
    if (!mapping || !mapped_binary_is_backed(binary, last, mapping))
        return false;
    for (; mapping >= binary->source; mapping--) {
        if (mapping->executable)
            return true;
        if (mapping == binary->source)
            break;
    }
    return false;
}

bool mapped_binary_read(const struct process_view *view, const struct mapping *first,
                        struct mapped_binary *binary_ret)
{
    *binary_ret = (struct mapped_binary){view, .start = first->start, .source = first};
    const GElf_Phdr *last = read_headers(binary_ret) ? measure(binary_ret) : NULL;
    return last && is_loaded_whole(binary_ret, last);
}

void mapped_binary_restore_entry(const struct mapped_binary *binary, GElf_Dyn *entry)
{
    int64_t tag = entry->d_tag;
    bool is_table = tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH ||
                    tag == DT_JMPREL || tag == DT_RELA || tag == DT_VERSYM || tag == DT_PLTGOT;
    if (is_table && entry->d_un.d_ptr >= binary->start && entry->d_un.d_ptr < binary->end)
        entry->d_un.d_ptr -= binary->bias;
}

uint64_t mapped_binary_dynamic_value(const struct mapped_binary *binary, int64_t tag)
{
    const GElf_Phdr *segment = headers_find_segment(&binary->headers, PT_DYNAMIC);
    GElf_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t count = segment ? MIN(segment->p_filesz / sizeof(*entries), ARRAY_SIZE(entries)) : 0;
    if (!count || !headers_segment_at(&binary->headers, segment->p_vaddr) ||
        !mapped_binary_copy(binary, segment->p_vaddr, entries, count * sizeof(*entries)))
        return 0;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        mapped_binary_restore_entry(binary, &entries[i]);
        if (entries[i].d_tag == tag)
            return entries[i].d_un.d_val;
    }
    return 0;
}

/** The kernel gives some kinds of anonymous memory a file. */
static bool is_real_file(const struct mapping *mapping)
{
    return mapping->inode && !(mapping->deleted && (strcmp(mapping->path, "/dev/zero") == 0 ||
                                                    strcmp(mapping->path, "/anon_hugepage") == 0 ||
                                                    text_starts_with(mapping->path, "/SYSV")));
}

static size_t count_backed_segments(const struct mapped_binary *binary)
{
    size_t count = 0;
    for (size_t i = 0; i < binary->headers.segment_count; i++) {
        const GElf_Phdr *segment = &binary->headers.segments[i];
        const struct mapping *mapping = has_bytes(segment) ? last_mapping(binary, segment) : NULL;
        count += mapping && mapped_binary_is_backed(binary, segment, mapping);
    }
    return count;
}

/**
 * Segments are moved into files too, in memfds or hugetlbfs, but those have no name and hold one
 * each. So a file with a name is the likelier original, and then the one that holds the most.
 */
static void choose_source(struct mapped_binary *binary)
{
    const struct mapping *best = NULL;
    uint64_t best_offset = 0;
    size_t best_score = 0;
    for (size_t i = 0; i < binary->headers.segment_count; i++) {
        const GElf_Phdr *segment = &binary->headers.segments[i];
        const struct mapping *mapping = has_bytes(segment) ? last_mapping(binary, segment) : NULL;
        if (!mapping || !is_real_file(mapping))
            continue;
        binary->source = mapping;
        binary->source_offset = implied_offset(binary, segment, mapping);
        size_t score =
            count_backed_segments(binary) + (mapping->deleted ? 0 : HEADERS_MAX_SEGMENTS);
        bool is_in_place = segment->p_offset && !binary->source_offset;
        if (binary->source_offset <= INT64_MAX && score >= best_score &&
            (score > 1 || is_in_place)) {
            best = mapping;
            best_offset = binary->source_offset;
            best_score = score;
        }
    }
    binary->source = best;
    binary->source_offset = best_offset;
}

/** Whether all of @segment is there. A loader at work has a gap, or the wrong part of the file. */
static bool is_present(const struct mapped_binary *binary, const GElf_Phdr *segment)
{
    uint64_t address = binary->bias + segment->p_vaddr, end = address + segment->p_filesz;
    if (address < binary->start || end < address || end > binary->end)
        return false;
    for (int i = 0; address < end && i < MAX_MAPPINGS_PER_SEGMENT; i++) {
        const struct mapping *mapping = maps_find(binary->view->maps, address);
        if (!mapping || !mapping->readable ||
            (mapping->inode && !mapping->deleted && !is_of_source(binary, mapping)))
            return false;
        /* Its first page may be the last of the segment before. */
        if (mapping->end >= end && is_of_source(binary, mapping) &&
            !mapped_binary_is_backed(binary, segment, mapping))
            return false;
        address = mapping->end;
    }
    return address >= end;
}

static bool is_runnable(const struct mapped_binary *binary)
{
    bool has_code = false;
    for (size_t i = 0; i < binary->headers.segment_count; i++) {
        const GElf_Phdr *segment = &binary->headers.segments[i];
        if (!has_bytes(segment))
            continue;
        if (!is_present(binary, segment))
            return false;
        const struct mapping *first =
            maps_find(binary->view->maps, binary->bias + segment->p_vaddr);
        has_code |= segment->p_flags & PF_X && first->executable &&
                    last_mapping(binary, segment)->executable;
    }
    return has_code;
}

/**
 * A file that was read in one piece has its later segments in the wrong places, where they would
 * give wrong names. So do those that a loader has yet to fill.
 */
static bool has_tables_in_place(const struct mapped_binary *binary)
{
    const GElf_Phdr *frames = headers_find_segment(&binary->headers, PT_GNU_EH_FRAME);
    uint8_t version;
    if (frames && frames->p_filesz &&
        !(headers_segment_at(&binary->headers, frames->p_vaddr) &&
          mapped_binary_copy(binary, frames->p_vaddr, &version, 1) &&
          version == EH_FRAME_HDR_VERSION))
        return false;
    return !headers_find_segment(&binary->headers, PT_DYNAMIC) ||
           mapped_binary_dynamic_value(binary, DT_SYMENT) == sizeof(GElf_Sym);
}

static uint64_t take_fingerprint(const struct mapped_binary *binary)
{
    uint64_t hash = 0;
    for (size_t i = 0, taken = 0; i < binary->headers.segment_count && taken < FINGERPRINT_PIECES;
         i++) {
        const GElf_Phdr *segment = &binary->headers.segments[i];
        char piece[FINGERPRINT_PIECE_BYTES];
        size_t size = MIN(sizeof(piece), segment->p_filesz);
        if (!has_bytes(segment) || segment->p_flags & PF_W)
            continue;
        taken++;
        if (mapped_binary_copy(binary, segment->p_vaddr, piece, size))
            hash = hash_bytes(hash, piece, size);
    }
    return hash;
}

bool mapped_binary_read_displaced(const struct process_view *view, uint64_t start,
                                  struct mapped_binary *binary_ret)
{
    struct mapped_binary *binary = binary_ret;
    *binary = (struct mapped_binary){view, .start = start, .is_displaced = true};
    if (!headers_read(read_memory, binary, HEADERS_IN_MEMORY, &binary->headers) || !measure(binary))
        return false;
    uint16_t type = binary->headers.file.e_type;
    size_t loaded_count = 0;
    for (size_t i = 0; i < binary->headers.segment_count; i++)
        loaded_count += has_bytes(&binary->headers.segments[i]);
    if ((type != ET_DYN && (type != ET_EXEC || binary->bias)) || loaded_count > MAX_LOADED_SEGMENTS)
        return false;
    choose_source(binary);
    if (!is_runnable(binary) || !has_tables_in_place(binary))
        return false;
    if (!binary->headers.build_id.size || !binary->source)
        binary->fingerprint = take_fingerprint(binary);
    return true;
}
