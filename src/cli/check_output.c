#include "cli/check_output.h"

#include "report/json/value.h"
#include "report/text/terminal.h"
#include "report/title.h"
#include "report/wording/wording.h"
#include "util/text.h"

static const char *yes_or_no(bool value)
{
    return value ? "yes" : "no";
}

static void print_modules(FILE *out, const struct checkup *checkup,
                          const struct report_options *options)
{
    AUTO_TABLE struct table table = {0};
    table_add_column(&table, "MODULE", COLUMN_TEXT);
    table_add_column(&table, "CFI", COLUMN_NUMBER);
    table_add_column(&table, "SYMBOLS", COLUMN_NUMBER);
    table_add_column(&table, "LINES", COLUMN_NUMBER);
    table_add_column(&table, "FOUND IN", COLUMN_TEXT);
    table_add_column(&table, "DEBUG FILE IN", COLUMN_TEXT);
    VEC_FOREACH (checked, &checkup->modules) {
        const struct module_coverage *coverage = &checked->coverage;
        table_add(&table, module_display_name(checked->module));
        table_add(&table, yes_or_no(coverage->has_cfi));
        table_add(&table, coverage->has_symbols    ? "all"
                          : checked->module->image ? "exported"
                                                   : "no");
        table_add(&table, yes_or_no(coverage->has_lines));
        table_add(&table, file_origin_name(checked->module->origin) ?: "not found");
        table_add(&table, coverage->debug_found_in ?: "-");
    }
    fputc('\n', out);
    table_print(out, &table, SIZE_MAX, options);
}

/** By the bits of gaps_mended(). */
static const char *const gap_names[] = {
    NULL,  "lines",         "symbols",         "symbols and lines",
    "CFI", "CFI and lines", "CFI and symbols", "CFI, symbols and lines",
};

static unsigned gaps_mended(const struct module_coverage *coverage, const struct finding *fix)
{
    const struct finding *const fixes[] = {coverage->lines_fix, coverage->symbols_fix,
                                           coverage->cfi_fix};
    unsigned gaps = 0;
    for (size_t i = 0; i < ARRAY_SIZE(fixes); i++)
        gaps |= (fixes[i] == fix) << i;
    return gaps;
}

static void print_fix(FILE *out, const struct checkup *checkup, const struct finding *fix,
                      unsigned gaps, const struct report_options *options)
{
    AUTO_FREE char *names = NULL;
    size_t count = 0;
    VEC_FOREACH (checked, &checkup->modules) {
        if (gaps_mended(&checked->coverage, fix) != gaps)
            continue;
        AUTO_FREE char *before = names;
        names = mem_printf("%s%s%s", before ?: "", count++ ? ", " : "",
                           module_display_name(checked->module));
    }
    if (!count)
        return;
    AUTO_FREE char *advice = wording_of(fix);
    AUTO_FREE char *text = mem_printf("for the %s of %s%s: %s", gap_names[gaps],
                                      count > 1 ? "each of " : "", names, advice);
    terminal_paragraph(out, options, TERMINAL_YELLOW, "fix: ", text);
}

/** The gaps that the same fix mends in the same modules share a line. */
static void print_fixes(FILE *out, const struct checkup *checkup,
                        const struct report_options *options)
{
    AUTO_VEC finding_list fixes = {0};
    VEC_FOREACH (checked, &checkup->modules) {
        finding_list_add(&fixes, checked->coverage.cfi_fix);
        finding_list_add(&fixes, checked->coverage.symbols_fix);
        finding_list_add(&fixes, checked->coverage.lines_fix);
    }
    if (fixes.count)
        fputc('\n', out);
    VEC_FOREACH (fix, &fixes) {
        for (unsigned gaps = ARRAY_SIZE(gap_names) - 1; gaps; gaps--)
            print_fix(out, checkup, *fix, gaps, options);
    }
}

static const char *const method_names[] = {[METHOD_INTERRUPT] = "interrupts",
                                           [METHOD_EVENTS] = "perf_events",
                                           [METHOD_NO_STOP] = "no_stop"};

static char *describe_method(const struct checkup *checkup)
{
    const struct error *limit = checkup->perf_limit;
    if (!limit)
        return mem_strdup(checkup->method == METHOD_NO_STOP
                              ? "with perf events alone: no thread is stopped or traced"
                              : "with perf events: no stop lands in a system call");
    return mem_printf(checkup->method == METHOD_NO_STOP
                          ? "with perf events alone, which miss the time in the kernel since %s: %s"
                          : "by interrupts, with guards: one system call of each thread may be cut "
                            "short. Perf events would rule that out, but %s: %s",
                      limit->message, limit->hint);
}

static char *describe_runtime(const struct checkup *checkup, const struct checked_runtime *runtime)
{
    if (runtime->trouble)
        return wording_of(runtime->trouble);
    bool lacks_stops = runtime->needs_stops && checkup->method == METHOD_NO_STOP;
    return mem_printf("%s%s%s, with %s%s", runtime->name, runtime->version ? " " : "",
                      runtime->version ?: "", runtime->gives,
                      lacks_stops ? "; without a stop, only of blocked threads" : "");
}

static void print_checkup(FILE *out, const struct checkup *checkup,
                          const struct report_options *options)
{
    if (checkup->refusal) {
        fprintf(out, "pid %d\nattach:      no\n", checkup->pid);
        return;
    }
    AUTO_FREE char *name = title_shorten(checkup->name, checkup->command_line);
    terminal_print(out, options->color, TERMINAL_BOLD, name);
    fprintf(out, " (pid %d)  %s thread%s\n", checkup->pid, text_count(checkup->thread_count).text,
            text_plural(checkup->thread_count));
    fputs("attach:      yes\n", out);
    AUTO_FREE char *method = describe_method(checkup);
    terminal_paragraph(out, options, NULL, "sampling:    ", method);

    AUTO_FREE char *unavailable = wording_of(checkup->alloc_unavailable);
    AUTO_FREE char *allocation = checkup->alloc_source
                                     ? mem_printf("counters from %s", checkup->alloc_source)
                                     : mem_printf("unavailable: %s", unavailable ?: "no source");
    terminal_paragraph(out, options, NULL, "allocation:  ", allocation);
    VEC_FOREACH (runtime, &checkup->runtimes) {
        AUTO_FREE char *frames = describe_runtime(checkup, runtime);
        terminal_paragraph(out, options, NULL, "frames:      ", frames);
    }
    if (checkup->jit.has_jit && (checkup->jit.has_map || checkup->jit.fix)) {
        AUTO_FREE char *jit = checkup->jit.has_map ? mem_printf("named from %s", checkup->jit.path)
                                                   : wording_of(checkup->jit.fix);
        terminal_paragraph(out, options, NULL, "JIT code:    ", jit);
    }
    print_modules(out, checkup, options);
    print_fixes(out, checkup, options);
}

void check_write_text(FILE *out, const checkup_list *checkups, const struct report_options *options)
{
    VEC_FOREACH (checkup, checkups) {
        fputs(checkup == checkups->items ? "" : "\n", out);
        print_checkup(out, checkup, options);
    }
}

static json_t *gap_json(bool is_present, const struct finding *fix)
{
    return json_pack("{s:b, s:o}", "present", is_present, "fix", json_finding(fix));
}

static json_t *module_json(const struct checked_module *checked)
{
    const struct module_coverage *coverage = &checked->coverage;
    json_t *object = json_object();
    json_object_set_new(object, "path", json_text(checked->module->path));
    json_object_set_new(object, "build_id", json_text(checked->module->build_id));
    json_object_set_new(object, "found_in", json_text(file_origin_name(checked->module->origin)));
    json_object_set_new(object, "debug_file", json_text(coverage->debug_path));
    json_object_set_new(object, "debug_found_in", json_text(coverage->debug_found_in));
    json_object_set_new(object, "cfi", gap_json(coverage->has_cfi, coverage->cfi_fix));
    json_object_set_new(object, "symbols", gap_json(coverage->has_symbols, coverage->symbols_fix));
    json_object_set_new(object, "lines", gap_json(coverage->has_lines, coverage->lines_fix));
    return object;
}

static json_t *jit_json(const struct jit_coverage *jit)
{
    if (!jit->has_jit)
        return json_null();
    return json_pack("{s:o, s:o, s:o}", "runtime", json_text(jit->runtime), "map",
                     json_text(jit->has_map ? jit->path : NULL), "fix", json_finding(jit->fix));
}

static json_t *runtimes_json(const struct checkup *checkup)
{
    json_t *array = checkup->refusal ? json_null() : json_array();
    VEC_FOREACH (runtime, &checkup->runtimes)
        json_array_append_new(array, json_pack("{s:s, s:o, s:o, s:o}", "name", runtime->name,
                                               "version", json_text(runtime->version), "frames",
                                               json_text(runtime->gives), "cause",
                                               json_finding(runtime->trouble)));
    return array;
}

static json_t *sampling_json(const struct checkup *checkup)
{
    const struct error *limit = checkup->perf_limit;
    if (checkup->refusal)
        return json_null();
    return json_pack("{s:s, s:o, s:o}", "method", method_names[checkup->method], "cause",
                     json_text(limit ? limit->message : NULL), "fix",
                     json_text(limit ? limit->hint : NULL));
}

static json_t *checkup_json(const struct checkup *checkup)
{
    const struct error *refusal = checkup->refusal;
    json_t *object = json_object(), *modules = refusal ? json_null() : json_array();
    VEC_FOREACH (checked, &checkup->modules)
        json_array_append_new(modules, module_json(checked));
    json_object_set_new(object, "pid", json_integer(checkup->pid));
    json_object_set_new(object, "name", json_text(refusal ? NULL : checkup->name));
    json_object_set_new(object, "command_line", json_text(checkup->command_line));
    json_object_set_new(object, "attach",
                        json_pack("{s:b, s:i, s:o, s:o}", "possible", !refusal, "status",
                                  refusal ? (int)refusal->kind : 0, "cause",
                                  json_text(refusal ? refusal->message : NULL), "fix",
                                  json_text(refusal ? refusal->hint : NULL)));
    json_object_set_new(object, "sampling", sampling_json(checkup));
    json_object_set_new(object, "alloc_source", json_text(checkup->alloc_source));
    json_object_set_new(object, "alloc_unavailable", json_finding(checkup->alloc_unavailable));
    json_object_set_new(object, "runtimes", runtimes_json(checkup));
    json_object_set_new(object, "jit", jit_json(&checkup->jit));
    json_object_set_new(object, "modules", modules);
    return object;
}

void check_write_json(FILE *out, const checkup_list *checkups)
{
    json_t *processes = json_array();
    VEC_FOREACH (checkup, checkups)
        json_array_append_new(processes, checkup_json(checkup));
    json_write_document(out, json_pack("{s:i, s:o}", "schema_version", JSON_SCHEMA_VERSION,
                                       "processes", processes));
}
