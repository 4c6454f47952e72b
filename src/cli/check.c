#include "cli/attach.h"
#include "cli/check_output.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/refusals.h"
#include "util/descriptors.h"

static struct error *write_check(FILE *out, const struct report_format *format,
                                 const struct report_options *options, const void *checkups)
{
    if (format == report_format_named("json"))
        check_write_json(out, checkups);
    else
        check_write_text(out, checkups, options);
    return NULL;
}

int command_check(const struct options *options)
{
    AUTO(outputs_freep) struct outputs *outputs = NULL;
    int status = message_error(outputs_prepare(options, &outputs)
                                   ?: outputs_restrict(outputs, "check", "text, json"));
    if (status)
        return status;

    descriptors_start_budget();
    struct recorder_options settings = attach_options(options);
    struct module_cache *cache = module_cache_new(&settings.debug);
    AUTO_VEC checkup_list checkups = {0};
    VEC_FOREACH (id, &options->pids) {
        debug_budget_restore(module_cache_search(cache)->budget);
        VEC_PUSH(&checkups, checkup_run(*id, settings.sampling, cache, &settings.allocation));
    }
    int written = outputs_write_with(outputs, NULL, write_check, &checkups);

    AUTO(refusals_free) struct refusals refusals = {0};
    for (size_t i = 0; i < checkups.count; i++) {
        refusals_add(&refusals, TAKE(checkups.items[i].refusal),
                     options_is_match(options, &options->pids.items[i]));
        checkup_free(&checkups.items[i]);
    }
    module_cache_free(cache);
    status = message_error(refusals_weigh(&refusals, options->pids.count));
    return status ? status : written;
}
