#include "symbolize/left_out.h"

static const enum finding_limit finding_limits[] = {
    [DEBUG_OVER_TIME] = FINDING_LIMIT_TIME,
    [DEBUG_OVER_MEMORY] = FINDING_LIMIT_MEMORY,
    [DEBUG_OVER_SIZE] = FINDING_LIMIT_SIZE,
};

static bool lacks_private_file(const struct module *module)
{
    return module->debug.private_path && !module->debug.path;
}

const struct finding *left_out_of_module(struct finding_pool *pool, const struct module *module)
{
    static const struct {
        enum debug_data data;
        enum finding_kind kind;
    } gravest_first[] = {
        {DEBUG_TABLES, FINDING_TABLES_LEFT_OUT},
        {DEBUG_NAMES, FINDING_TABLES_LEFT_OUT},
        {DEBUG_LINKED_FILE, FINDING_DEBUG_FILE_LEFT_OUT},
        {DEBUG_LINES, FINDING_LINES_LEFT_OUT},
    };
    const char *name = module_display_name(module);
    for (size_t i = 0; i < ARRAY_SIZE(gravest_first); i++) {
        enum debug_limit limit = module->account.left_out[gravest_first[i].data];
        if (limit && !(gravest_first[i].data == DEBUG_LINKED_FILE && module->debug.path))
            return finding_pool_add(pool, &(struct finding){gravest_first[i].kind, .subject = name,
                                                            .detail = module->build_id,
                                                            .values = {finding_limits[limit]}});
    }
    if (!lacks_private_file(module))
        return NULL;
    return finding_pool_add(pool, &(struct finding){FINDING_DEBUG_FILE_PRIVATE, .subject = name,
                                                    .detail = module->debug.private_path});
}

bool left_out_explains_symbols(const struct module *module)
{
    return module->account.left_out[DEBUG_TABLES] || lacks_private_file(module) ||
           (module->account.left_out[DEBUG_LINKED_FILE] && !module->debug.path);
}

const struct finding *left_out_of_perf_map(struct finding_pool *pool,
                                           const struct perf_map_file *file)
{
    enum debug_limit limit = file->account.left_out[DEBUG_PERF_MAP];
    if (!limit)
        return NULL;
    return finding_pool_add(pool, &(struct finding){FINDING_PERF_MAP_LEFT_OUT, file->pid,
                                                    .subject = file->path,
                                                    .values = {finding_limits[limit]}});
}
