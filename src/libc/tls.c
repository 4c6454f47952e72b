#include "libc/tls.h"

#include "elf/relocations.h"

#define MAX_MODULE_INDEX 65536
#define GLIBC_VECTOR_ENTRY_BYTES 16
#define MUSL_VECTOR_ENTRY_BYTES 8
#define GLIBC_UNALLOCATED UINT64_MAX

/** How surely a relocation leads to the variable. */
enum relevance {
    UNRELATED,
    EXPORTED_NEIGHBOUR, /* another module could have taken that name over */
    SAME_BLOCK,
    SAME_NAME, /* where the module's own code goes, even if another module took the name over */
};

static enum relevance judge(const struct relocations *relocations,
                            const struct relocation *relocation, const char *name, bool is_owner,
                            uint64_t *offset_ret)
{
    GElf_Sym symbol = {0};
    if (relocation->kind == RELOCATION_RELATIVE ||
        (relocation->symbol && !relocations_symbol(relocations, relocation, &symbol)))
        return UNRELATED;
    *offset_ret = symbol.st_value + (uint64_t)relocation->addend;
    if (!relocation->symbol)
        return is_owner ? SAME_BLOCK : UNRELATED;
    bool is_defined = symbol.st_shndx != SHN_UNDEF;
    if (name && is_defined == is_owner && relocations_symbol_is(relocations, &symbol, name))
        return SAME_NAME;
    return is_owner && is_defined ? EXPORTED_NEIGHBOUR : UNRELATED;
}

/** Take the best relocation of @module, which defines the variable or else only uses it. */
static void pick_relocation(struct tls_variable *variable, const struct loaded_module *module,
                            const char *name, bool is_owner)
{
    AUTO(relocations_free) struct relocations relocations = relocations_read(module->module->image);
    int best = 0;
    VEC_FOREACH (relocation, &relocations.entries) {
        uint64_t offset;
        enum relevance relevance = judge(&relocations, relocation, name, is_owner, &offset);
        /* A thread that reaches a block by its fixed distance does not enter it in its vector. */
        int score = 2 * (int)relevance + (relocation->kind != RELOCATION_TLS_MODULE);
        if (relevance == UNRELATED || score <= best)
            continue;
        best = score;
        variable->kind = relocation->kind;
        variable->slot = module->bias + relocation->address;
        variable->slot_offset = is_owner ? offset : variable->offset + offset;
        variable->is_named = relevance == SAME_NAME;
    }
}

struct error *tls_variable_init(struct tls_variable *variable, struct address_space *space,
                                const struct loaded_module *module, const char *name,
                                uint64_t offset)
{
    const GElf_Phdr *block = image_segment_of_type(module->module->image, PT_TLS);
    if (!block || offset >= block->p_memsz)
        return error_new(ERROR_FAILURE, "its counters lie outside its thread-local storage");
    *variable = (struct tls_variable){.space = space, .bias = module->bias, .offset = offset};
    if (module->is_program) {
        variable->is_in_program = variable->is_fixed = true;
        variable->distance = offset + (uint64_t)tls_architecture.program_block_offset(
                                          block->p_vaddr, block->p_memsz, block->p_align);
        return NULL;
    }

    pick_relocation(variable, module, name, true);
    size_t count;
    const struct loaded_module *users = address_space_modules(space, &count);
    for (size_t i = 0; name && i < count && variable->kind == RELOCATION_OTHER; i++) {
        if (users[i].module->image && users[i].module != module->module)
            pick_relocation(variable, &users[i], name, false);
    }
    return NULL;
}

static bool holds_distance(const struct tls_variable *variable, const uint64_t words[static 2])
{
    struct memory_reader memory = libc_memory(address_space_process(variable->space));
    if (variable->kind == RELOCATION_TLS_DESCRIPTOR)
        return tls_architecture.is_static_descriptor(&memory, words);
    /* Until the loader has been there, the slot may hold the offset in the block. */
    return variable->kind == RELOCATION_TLS_OFFSET && tls_architecture.is_static_offset(words[0]) &&
           (variable->is_named || words[0] != variable->slot_offset);
}

/** Take in the @words that the loader wrote. */
static bool interpret_slot(struct tls_variable *variable, uint64_t words[static 2])
{
    uint64_t from_slot = variable->offset - variable->slot_offset;
    uint64_t value = variable->kind == RELOCATION_TLS_DESCRIPTOR ? words[1] : words[0];
    variable->is_fixed = holds_distance(variable, words);
    if (variable->is_fixed || variable->kind == RELOCATION_TLS_OFFSET) {
        variable->distance = value + from_slot;
        return variable->is_fixed;
    }

    if (variable->kind == RELOCATION_TLS_DESCRIPTOR &&
        !process_read(address_space_process(variable->space), value, words, 2 * sizeof(*words)))
        return false;
    variable->module_index = words[0];
    variable->distance = variable->is_named ? words[1] + from_slot : variable->offset;
    return words[0] && words[0] < MAX_MODULE_INDEX;
}

static bool locate_by_slot(struct tls_variable *variable)
{
    uint64_t words[2] = {0};
    size_t size = (variable->kind == RELOCATION_TLS_OFFSET ? 1 : 2) * sizeof(*words);
    return process_read(address_space_process(variable->space), variable->slot, words, size) &&
           interpret_slot(variable, words);
}

struct error *tls_variable_prepare(struct tls_variable *variable)
{
    if (variable->is_in_program)
        return NULL;
    if (variable->kind != RELOCATION_OTHER && !locate_by_slot(variable))
        return error_new(ERROR_FAILURE, "the loader has not set up its thread-local storage");
    if (variable->is_fixed)
        return NULL;

    bool is_listed = glibc_module_find(variable->space, variable->bias, &variable->glibc);
    if (variable->kind != RELOCATION_OTHER)
        return NULL;
    if (!is_listed)
        return error_new(ERROR_FAILURE, "no code refers to its counters");
    variable->module_index = variable->glibc.index;
    variable->distance = variable->offset;
    return NULL;
}

/** Find the block of the variable's module in a thread's vector: 0 if it has none yet. */
static bool find_block(const struct tls_variable *variable, const struct thread_block *thread,
                       uint64_t *block_ret)
{
    /* musl's vector has its length at index 0; glibc's has it at -1, and a generation at 0. */
    struct process *process = address_space_process(variable->space);
    size_t entry_bytes = thread->is_glibc ? GLIBC_VECTOR_ENTRY_BYTES : MUSL_VECTOR_ENTRY_BYTES;
    uint64_t header[3] = {0};
    if (!process_read(process, thread->vector - (thread->is_glibc ? entry_bytes : 0), header,
                      thread->is_glibc ? sizeof(header) : sizeof(*header)))
        return false;

    /* A vector older than the module may still list one that had the same index and is gone. */
    bool is_stale = thread->is_glibc && variable->glibc.index == variable->module_index &&
                    header[2] < variable->glibc.generation;
    *block_ret = 0;
    if (variable->module_index > header[0] || is_stale)
        return true;
    if (!process_read(process, thread->vector + variable->module_index * entry_bytes, block_ret,
                      sizeof(*block_ret)))
        return false;
    if (*block_ret == GLIBC_UNALLOCATED)
        *block_ret = 0;
    return true;
}

bool tls_variable_read(const struct tls_variable *variable, const struct libc_thread *thread,
                       void *buffer, size_t size)
{
    struct process *process = address_space_process(variable->space);
    struct thread_block before = {0}, after;
    uint64_t base = thread->thread_pointer;
    if (!base)
        return false;
    if (!variable->is_fixed &&
        !(libc_read_block(process, thread, &before) && find_block(variable, &before, &base)))
        return false;

    if (!base)
        memset(buffer, 0, size);
    else if (!process_read(process, base + variable->distance, buffer, size))
        return false;
    /* Checked last: libc hands an exited thread's memory to the next one before we hear of it. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return libc_read_block(process, thread, &after) &&
           (variable->is_fixed || after.vector == before.vector);
}
