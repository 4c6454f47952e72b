#include "elf/headers.h"

#include <stdio.h>
#include <string.h>

#include "util/memory.h"

#define MAX_NOTE_BYTES 4096

static bool is_supported(const GElf_Ehdr *file)
{
    return memcmp(file->e_ident, ELFMAG, SELFMAG) == 0 && file->e_ident[EI_CLASS] == ELFCLASS64 &&
           file->e_ident[EI_DATA] == ELFDATA2LSB && file->e_phnum <= HEADERS_MAX_SEGMENTS &&
           (!file->e_phnum || file->e_phentsize == sizeof(GElf_Phdr));
}

bool build_id_from_notes(const unsigned char *notes, size_t size, uint64_t alignment,
                         struct build_id *id_ret, size_t *offset_ret)
{
    size_t unit = alignment == 8 ? 8 : 4;
    for (size_t at = 0; at + sizeof(GElf_Nhdr) <= size;) {
        GElf_Nhdr note;
        memcpy(&note, notes + at, sizeof(note));
        size_t name = at + sizeof(note);
        size_t value = roundup(name + note.n_namesz, unit);
        if (value + note.n_descsz > size)
            return false;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 && note.n_descsz >= 2 &&
            note.n_descsz <= BUILD_ID_MAX_BYTES) {
            id_ret->size = note.n_descsz;
            memcpy(id_ret->bytes, notes + value, note.n_descsz);
            *offset_ret = value;
            return true;
        }
        at = roundup(value + note.n_descsz, unit);
    }
    return false;
}

static void read_build_id(headers_reader *reader, void *source, enum headers_layout layout,
                          struct elf_headers *headers)
{
    for (size_t i = 0; i < headers->segment_count; i++) {
        const GElf_Phdr *segment = &headers->segments[i];
        if (segment->p_type != PT_NOTE)
            continue;
        uint64_t position = layout == HEADERS_IN_FILE
                                ? segment->p_offset
                                : segment->p_vaddr - headers_base_address(headers);
        unsigned char notes[MAX_NOTE_BYTES];
        size_t size = MIN(segment->p_filesz, sizeof(notes)), offset;
        if (reader(source, position, notes, size) &&
            build_id_from_notes(notes, size, segment->p_align, &headers->build_id, &offset)) {
            headers->build_id_position = position + offset;
            return;
        }
    }
}

bool headers_read(headers_reader *reader, void *source, enum headers_layout layout,
                  struct elf_headers *headers_ret)
{
    *headers_ret = (struct elf_headers){0};
    GElf_Ehdr *file = &headers_ret->file;
    if (!reader(source, 0, file, sizeof(*file)) || !is_supported(file) ||
        !reader(source, file->e_phoff, headers_ret->segments, file->e_phnum * sizeof(GElf_Phdr)))
        return false;
    headers_ret->segment_count = file->e_phnum;
    read_build_id(reader, source, layout, headers_ret);
    return true;
}

const GElf_Phdr *headers_find_segment(const struct elf_headers *headers, uint32_t type)
{
    for (size_t i = 0; i < headers->segment_count; i++) {
        if (headers->segments[i].p_type == type)
            return &headers->segments[i];
    }
    return NULL;
}

const GElf_Phdr *headers_segment_at(const struct elf_headers *headers, uint64_t address)
{
    for (size_t i = 0; i < headers->segment_count; i++) {
        const GElf_Phdr *segment = &headers->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

uint64_t headers_base_address(const struct elf_headers *headers)
{
    const GElf_Phdr *first = headers_find_segment(headers, PT_LOAD);
    return first ? first->p_vaddr - first->p_offset : 0;
}

char *build_id_text(const struct build_id *id)
{
    if (!id->size)
        return NULL;
    char *text = mem_alloc(2 * id->size + 1, 1);
    for (size_t i = 0; i < id->size; i++)
        snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}
