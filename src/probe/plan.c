#include "probe/plan.h"

#include "elf/plt.h"
#include "probe/tables.h"

#define MAX_POINTS_PER_RETURN 24
#define FEW_POINTS_PER_RETURN 2

/** Each has its names between spaces. Those that only call another, like reallocarray, are left
 * out. */
static const struct {
    struct signature signature;
    const char *names;
} families[] = {
    {{.size = 1},
     "malloc valloc pvalloc mallocx tc_malloc tc_malloc_skip_new_handler tc_valloc tc_pvalloc "
     "_Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t _ZnwmSt11align_val_t "
     "_ZnamSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t _ZnamSt11align_val_tRKSt9nothrow_t"},
    {{.count = 1, .size = 2}, "calloc tc_calloc"},
    {{.size = 2}, "memalign aligned_alloc tc_memalign"},
    {{.old_block = 1, .size = 2}, "realloc rallocx tc_realloc"},
    {{.result = 1, .size = 3}, "posix_memalign tc_posix_memalign"},
    {{.old_block = 1},
     "free cfree free_sized free_aligned_sized dallocx sdallocx tc_free tc_cfree tc_free_sized "
     "tc_free_aligned_sized _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZdlPvRKSt9nothrow_t "
     "_ZdaPvRKSt9nothrow_t "
     "_ZdlPvSt11align_val_t _ZdaPvSt11align_val_t _ZdlPvmSt11align_val_t _ZdaPvmSt11align_val_t "
     "_ZdlPvSt11align_val_tRKSt9nothrow_t _ZdaPvSt11align_val_tRKSt9nothrow_t"},
};

/** Of glibc, musl, jemalloc and tcmalloc, which have no other ways to free than those above. */
static const char *const known_allocators[] = {
    "gnu_get_libc_version", "_int_malloc", "__dls3", "__libc_malloc_impl", "mallctl", "tc_malloc",
};

static const char *const copiers[] = {"memset", "memcpy", "memmove"};

struct planner {
    struct image *image;
    VEC(struct probed_function) functions;
    uint64_t copiers[ARRAY_SIZE(copiers)];
};

static uint64_t find_function(struct image *image, const char *name)
{
    struct image_symbol symbol;
    return image_find_symbol(image, name, &symbol) && symbol.type == STT_FUNC ? symbol.address : 0;
}

bool plan_has_allocator(struct image *image)
{
    /* The loader of an old glibc has one for its own start. Our library passes each call on. */
    return image_exports(image, "malloc") && find_function(image, "malloc") &&
           !image_exports(image, "_rtld_global") &&
           !image_exports(image, "attach_prof_site_anchor");
}

static bool is_known_allocator(struct image *image)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_allocators); i++) {
        if (find_function(image, known_allocators[i]))
            return true;
    }
    return false;
}

static bool is_probed(const struct planner *planner, uint64_t address)
{
    VEC_FOREACH (function, &planner->functions) {
        if (function->address == address)
            return true;
    }
    return false;
}

static size_t read_code(void *source, uint64_t address, void *buffer, size_t size)
{
    return image_read(((struct planner *)source)->image, address, buffer, size);
}

static uint64_t function_start(void *source, uint64_t address)
{
    return cfi_function_start(image_cfi(((struct planner *)source)->image), address);
}

static enum probe_target classify(void *source, uint64_t *address)
{
    struct planner *planner = source;
    struct code_reader code = image_code(planner->image);
    struct plt_entry stub = {0};
    bool is_stub = code_arch.plt_slot(&code, *address);
    if (is_stub)
        plt_find(planner->image, *address, &stub);
    for (size_t i = 0; i < ARRAY_SIZE(copiers); i++) {
        if (*address == planner->copiers[i] || (stub.target && !strcmp(stub.target, copiers[i])))
            return PROBE_TARGET_COPIER;
    }
    if (!is_stub)
        return PROBE_TARGET_CODE;
    /* tcmalloc reaches its own slow paths through stubs. */
    *address = stub.target ? find_function(planner->image, stub.target) : 0;
    return *address ? PROBE_TARGET_CODE : PROBE_TARGET_UNKNOWN;
}

static void add_family(struct planner *planner, struct probe_plan *plan, struct signature signature,
                       const char *names)
{
    unsigned arguments = MAX(MAX(signature.size, signature.count), signature.old_block);
    AUTO_FREE char *copy = mem_strdup(names);
    for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
        uint64_t address = find_function(planner->image, name);
        if (!address || is_probed(planner, address))
            continue;
        VEC_PUSH(&planner->functions,
                 (struct probed_function){address, arguments, signature.size, signature.result});
        VEC_PUSH(&plan->signatures, signature);
    }
}

static int compare_points(const void *left, const void *right)
{
    const struct probe_point *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->role, b->role);
}

static bool find_points(struct planner *planner, size_t max_points_per_return,
                        probe_point_list *points)
{
    const struct probe_request request = {
        {read_code, planner},     classify,
        function_start,           planner->functions.items,
        planner->functions.count, max_points_per_return,
    };
    points->count = 0;
    if (!probe_arch.find_points(&request, points) || !points->count || points->count > MAX_POINTS)
        return false;
    VEC_SORT(points, compare_points);
    VEC_FOREACH (point, points) {
        const GElf_Phdr *segment =
            headers_segment_at(&image_file(planner->image)->headers, point->address);
        if (!segment || !(segment->p_flags & PF_X) || point->address > INT32_MAX)
            return false;
    }
    return true;
}

struct error *plan_make(struct image *image, const char *name, bool follows_blocks, bool few,
                        struct probe_plan *plan)
{
    if (follows_blocks && !is_known_allocator(image))
        return error_hint(
            error_new(ERROR_FAILURE,
                      "the malloc of %s is not known, and may free blocks where no probe sees it",
                      name),
            "-m alloc --probe shows where it allocates");

    struct planner planner = {.image = image};
    plan->follows_blocks = follows_blocks;
    for (size_t i = 0; i < ARRAY_SIZE(copiers); i++)
        planner.copiers[i] = find_function(image, copiers[i]);
    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        if (families[i].signature.size || follows_blocks)
            add_family(&planner, plan, families[i].signature, families[i].names);
    }
    bool is_found = (!few && find_points(&planner, MAX_POINTS_PER_RETURN, &plan->points)) ||
                    find_points(&planner, FEW_POINTS_PER_RETURN, &plan->points);
    VEC_FREE(&planner.functions);
    return is_found
               ? NULL
               : error_new(ERROR_FAILURE, "the code of malloc in %s cannot be probed safely", name);
}

void plan_free(struct probe_plan *plan)
{
    VEC_FREE(&plan->points);
    VEC_FREE(&plan->signatures);
}
