#include "elf/relocations.h"

#include "elf/file.h"

#define MAX_RELOCATIONS ((uint64_t)4 << 20)
#define MAX_NAME_BYTES 1024
#define MAX_MATCHES 64
#define MAX_SEARCHED_BYTES ((uint64_t)GIB)
#define CHUNK_BYTES (64 * KIB)

const GElf_Phdr *image_segment_of_type(const struct image *image, uint32_t type)
{
    return headers_find_segment(&image_file(image)->headers, type);
}

static void read_table(struct relocations *relocations, uint64_t address, uint64_t size)
{
    const struct tls_layout *machine =
        tls_architecture_of(image_file(relocations->image)->headers.file.e_machine);
    if (!machine)
        return;
    Elf64_Rela chunk[1024];
    for (uint64_t left = MIN(size / sizeof(*chunk), MAX_RELOCATIONS); left;) {
        size_t wanted = MIN(left, ARRAY_SIZE(chunk)) * sizeof(*chunk);
        size_t count = image_read(relocations->image, address, chunk, wanted) / sizeof(*chunk);
        if (!count)
            return;
        for (size_t i = 0; i < count; i++) {
            struct relocation relocation = {
                .address = chunk[i].r_offset,
                .kind = machine->classify_relocation(ELF64_R_TYPE(chunk[i].r_info)),
                .symbol = ELF64_R_SYM(chunk[i].r_info),
                .addend = chunk[i].r_addend,
            };
            if (relocation.kind != RELOCATION_OTHER)
                VEC_PUSH(&relocations->entries, relocation);
        }
        address += count * sizeof(*chunk);
        left -= count;
    }
}

static int compare_relocations(const void *left, const void *right)
{
    const struct relocation *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

struct relocations relocations_read(struct image *image)
{
    const struct elf_file *file = image_file(image);
    struct relocations relocations = {
        .image = image,
        .symbols = elf_file_dynamic_value(file, DT_SYMTAB),
        .strings = elf_file_dynamic_value(file, DT_STRTAB),
    };
    read_table(&relocations, elf_file_dynamic_value(file, DT_RELA),
               elf_file_dynamic_value(file, DT_RELASZ));
    read_table(&relocations, elf_file_dynamic_value(file, DT_JMPREL),
               elf_file_dynamic_value(file, DT_PLTRELSZ));
    VEC_SORT(&relocations.entries, compare_relocations);
    return relocations;
}

void relocations_free(struct relocations *relocations)
{
    VEC_FREE(&relocations->entries);
}

bool relocations_symbol(const struct relocations *relocations, const struct relocation *relocation,
                        GElf_Sym *symbol_ret)
{
    uint64_t address = relocations->symbols + relocation->symbol * sizeof(*symbol_ret);
    return relocation->symbol && image_read(relocations->image, address, symbol_ret,
                                            sizeof(*symbol_ret)) == sizeof(*symbol_ret);
}

bool relocations_symbol_is(const struct relocations *relocations, const GElf_Sym *symbol,
                           const char *name)
{
    char stored[MAX_NAME_BYTES];
    size_t size = strlen(name) + 1;
    return size <= sizeof(stored) &&
           image_read(relocations->image, relocations->strings + symbol->st_name, stored, size) ==
               size &&
           memcmp(stored, name, size) == 0;
}

uint64_t relocations_word(const struct relocations *relocations, uint64_t address)
{
    const struct relocation key = {.address = address}, *found = NULL;
    if (relocations->entries.count)
        found = bsearch(&key, relocations->entries.items, relocations->entries.count, sizeof(key),
                        compare_relocations);
    if (found && found->kind == RELOCATION_RELATIVE)
        return (uint64_t)found->addend;
    /* A fixed-address program, and a packed relocation, keep the value in place. */
    uint64_t word;
    return image_read(relocations->image, address, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

/** Append to @found where the @size bytes of @needle are in @segment, reading at most *@budget. */
static void search_segment(struct image *image, const GElf_Phdr *segment, const void *needle,
                           size_t size, uint64_t *budget, address_list *found)
{
    AUTO_FREE unsigned char *chunk = mem_alloc(CHUNK_BYTES + size, 1);
    for (uint64_t done = 0; done < segment->p_filesz && *budget >= CHUNK_BYTES;
         done += CHUNK_BYTES, *budget -= CHUNK_BYTES) {
        size_t wanted = MIN(CHUNK_BYTES + size - 1, segment->p_filesz - done);
        size_t length = image_read(image, segment->p_vaddr + done, chunk, wanted);
        const unsigned char *at = chunk;
        for (; found->count < MAX_MATCHES && (at = memmem(at, chunk + length - at, needle, size));
             at++)
            VEC_PUSH(found, segment->p_vaddr + done + (uint64_t)(at - chunk));
        if (length < wanted)
            return;
    }
}

/** Search the loaded segments whose write and execute permissions are those in @flags. */
static void search(struct image *image, uint32_t flags, const void *needle, size_t size,
                   address_list *found)
{
    size_t count;
    const GElf_Phdr *segments = image_segments(image, &count);
    uint64_t budget = MAX_SEARCHED_BYTES;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & (PF_W | PF_X)) == flags)
            search_segment(image, &segments[i], needle, size, &budget, found);
    }
}

static void find_pointers(const struct relocations *relocations, uint64_t target,
                          address_list *found)
{
    size_t before = found->count;
    VEC_FOREACH (relocation, &relocations->entries) {
        if (relocation->kind == RELOCATION_RELATIVE && (uint64_t)relocation->addend == target &&
            found->count < MAX_MATCHES)
            VEC_PUSH(found, relocation->address);
    }
    if (found->count == before)
        search(relocations->image, PF_W, &target, sizeof(target), found);
    /* Where nothing needs relocating, constant tables are read-only from the start. */
    if (found->count == before)
        search(relocations->image, 0, &target, sizeof(target), found);
}

address_list relocations_find_string_users(const struct relocations *relocations, const char *text)
{
    AUTO_VEC address_list strings = {0};
    search(relocations->image, 0, text, strlen(text) + 1, &strings);
    /* Older linkers put constants in the segment of the code. */
    if (!strings.count)
        search(relocations->image, PF_X, text, strlen(text) + 1, &strings);

    address_list users = {0};
    VEC_FOREACH (string, &strings)
        find_pointers(relocations, *string, &users);
    return users;
}
