#include "heap/threads.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "arch/thread_block.h"
#include "elf/relocations.h"
#include "util/hash.h"

#define WORD sizeof(uint64_t)
#define MAX_TLS_BYTES (64 * KIB)

static size_t read_pages(void *source, uint64_t address, void *buffer, size_t size)
{
    page_source_read(source, address, buffer, size);
    return size;
}

static struct memory_reader reader_of(const struct page_source *source)
{
    return (struct memory_reader){read_pages, (void *)source};
}

uint64_t heap_threads_find_block(const struct page_source *source, uint64_t end)
{
    struct memory_reader memory = reader_of(source);
    return arch_thread_blocks.pointer_by_stack_end(&memory, end);
}

uint64_t heap_threads_stack_end(const struct page_source *source, const struct heap_thread *thread)
{
    struct memory_reader memory = reader_of(source);
    return roundup(arch_thread_blocks.stack_end_of(&memory, thread->thread_pointer),
                   source->page_size);
}

void heap_threads_list(struct pages *pages, heap_thread_list *threads)
{
    struct memory_reader memory = reader_of(&pages->source);
    AUTO_VEC pid_list tids = {0};
    process_list_threads(pages->process, &tids);
    VEC_FOREACH (tid, &tids) {
        struct proc_stat stat;
        if (!process_read_stat(pages->process, *tid, &stat) || stat.state == 'Z')
            continue;
        struct heap_thread *thread = VEC_PUSH(threads, (struct heap_thread){.tid = *tid});
        snprintf(thread->name, sizeof(thread->name), "%s", stat.name);
        /* Like libc_find_thread_pointer(), which would bring in the page. */
        uint64_t head = 0;
        size_t head_size;
        if (syscall(SYS_get_robust_list, *tid, &head, &head_size) == 0 && head)
            thread->thread_pointer = arch_thread_blocks.pointer_by_robust_list(&memory, head);
    }
}

/** From each thread pointer to the thread-local @block of @glibc. */
static bool find_distance(const struct loaded_module *glibc, const struct malloc_state *state,
                          const GElf_Phdr *block, uint64_t *distance_ret)
{
    if (glibc->is_program) {
        *distance_ret = (uint64_t)tls_architecture.program_block_offset(
            block->p_vaddr, block->p_memsz, block->p_align);
        return true;
    }
    uint64_t value;
    if (!state->layout->tls_slot ||
        !page_source_read(state->memory, state->bias + state->layout->tls_slot, &value, WORD))
        return false;
    *distance_ret = value - state->layout->tls_slot_offset;
    return tls_architecture.is_static_offset(value);
}

void heap_threads_find_arenas(heap_thread_list *threads, const struct loaded_module *glibc,
                              const struct malloc_state *state, word_list *words)
{
    const GElf_Phdr *block = image_segment_of_type(glibc->module->image, PT_TLS);
    AUTO_VEC malloc_arena_list arenas = {0};
    AUTO(int_map_free) struct int_map is_arena = {0};
    uint64_t distance, unused;
    if (!block || !find_distance(glibc, state, block, &distance) ||
        !malloc_read_arenas(state, &arenas))
        return;
    VEC_FOREACH (arena, &arenas)
        int_map_put(&is_arena, arena->address, 0);

    /* A static program has its own variables first, and then glibc's. */
    size_t size = MIN(block->p_memsz, MAX_TLS_BYTES) & -WORD;
    distance += (block->p_memsz - size) & -WORD;
    AUTO_FREE uint64_t *copy = mem_alloc(size + WORD, 1);
    VEC_FOREACH (thread, threads) {
        /* Without libpthread, older releases tell the kernel of no robust list. */
        if (!thread->thread_pointer && threads->count == 1 && arenas.count == 1)
            thread->arena = arenas.items[0].address;
        if (!thread->thread_pointer)
            continue;
        page_source_read(state->memory, thread->thread_pointer + distance, copy, size);
        for (size_t i = 0; i < size / WORD; i++) {
            if (int_map_get(&is_arena, copy[i], &unused))
                thread->arena = copy[i];
            else if (copy[i] && copy[i] % CHUNK_ALIGNMENT == 0)
                VEC_PUSH(words, copy[i]);
        }
    }
}
