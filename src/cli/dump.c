#include "report/text/dump.h"
#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/fail_on.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/signals.h"
#include "util/clock.h"

#define STEP_NS (10 * NS_PER_MS)

static struct error *write_dump(FILE *out, const struct report_format *format,
                                const struct report_options *options, const void *profile)
{
    bool is_text = format == report_format_named("text");
    return report_write(out, is_text ? report_write_dump : format->write, profile, format, options);
}

static int dump(const struct options *options)
{
    AUTO(outputs_freep) struct outputs *outputs = NULL;
    AUTO(recorder_freep) struct recorder *recorder = NULL;
    struct recorder_options settings = attach_options(options);
    settings.sampling.frequency_hz = 0;
    settings.sampling.max_overhead = 0;
    int status = message_error(outputs_prepare(options, &outputs)
                                   ?: attach_start(options, &settings, &recorder));
    if (status)
        return status;

    while (!signals_caught() && recorder_step(recorder, STEP_NS))
        continue;
    const struct profile *profile;
    status = attach_finish(options, recorder, &profile);
    if (options->thread_filters.count && !profile->threads.count)
        return outputs_write(outputs, profile); /* which explains why it is empty */
    int written = outputs_write_with(outputs, profile, write_dump, profile);
    return fail_on_status(options, profile, status ? status : written);
}

int command_dump(const struct options *options)
{
    /* Drawn as a flame graph, a dump is about all threads, and not the few on a core. */
    struct options adjusted = *options;
    if (!options->mode_given)
        adjusted.report.weight = WEIGHT_WALL;
    return dump(&adjusted);
}
