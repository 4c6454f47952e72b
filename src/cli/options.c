#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <sys/stat.h>

#include "alloc/source.h"
#include "runtime/table.h"
#include "util/text.h"
#include "util/units.h"

#define DEFAULT_FREQUENCY_HZ 99
#define WATCH_FREQUENCY_HZ 49 /* keeps it under 3% of a core where each sample takes a stop */
#define MAX_FREQUENCY_HZ 10000
#define DEFAULT_MAX_OVERHEAD 0.02
#define DEFAULT_PROBE_OVERHEAD 0.25
#define DEFAULT_BEFORE_NS (30 * NS_PER_S)
#define DEFAULT_AFTER_NS (5 * NS_PER_S)
#define PID_SEPARATORS ", \t\r\n"

static struct error *bad_value(const struct option_entry *option, const char *value,
                               const char *expected)
{
    return error_hint(error_new(ERROR_USAGE, "invalid --%s '%s'", option->name, value),
                      "expected %s", expected);
}

static struct error *parse_pids(const struct option_entry *option, const char *value,
                                pid_list *pids)
{
    AUTO_FREE char *copy = mem_strdup(value);
    char *rest, *word = strtok_r(copy, PID_SEPARATORS, &rest);
    if (!word)
        return error_hint(error_new(ERROR_USAGE, "-p was given no pid"),
                          "if a search was to give it, no such process is running; --name and "
                          "--unit do the search themselves");
    for (; word; word = strtok_r(NULL, PID_SEPARATORS, &rest)) {
        int64_t pid;
        if (!units_parse_integer(word, 1, INT_MAX, &pid))
            return bad_value(option, word, "a process id; for a name, use --name");
        VEC_PUSH(pids, (pid_t)pid);
    }
    return NULL;
}

static struct error *add_selector(struct options *options, const struct option_entry *option,
                                  enum selector_kind kind, const char *value)
{
    if (kind == SELECT_CONTAINER && !selector_container_digits(value))
        return bad_value(option, value,
                         "a container's id in hexadecimal, or its start; for a name, docker "
                         "inspect -f '{{.Id}}' NAME gives it");
    if (kind == SELECT_UNIT && strchr(value, '/'))
        return bad_value(option, value, "a unit such as nginx.service; for a path, use --cgroup");
    VEC_PUSH(&options->selectors, (struct selector){kind, value});
    return NULL;
}

static bool parse_percent(const char *value, double *fraction_ret)
{
    double percent;
    if (!units_take_decimal(&value, &percent) || value[*value == '%'])
        return false;
    *fraction_ret = percent / 100;
    return percent > 0 && percent <= 100;
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool parse_time_or_zero(const char *value, int64_t *ns_ret)
{
    struct time_point point;
    if (!times_parse(value, &point) || point.kind != TIME_FROM_START)
        return false;
    *ns_ret = point.ns;
    return true;
}

/** The options that say which moments matter. */
static struct error *apply_moment(struct options *options, const struct option_entry *option,
                                  const char *value)
{
    struct condition condition;
    switch (option->key) {
    case OPTION_BEFORE:
    case OPTION_AFTER:
        if (!parse_time_or_zero(value, option->key == OPTION_BEFORE ? &options->before_ns
                                                                    : &options->after_ns))
            return bad_value(option, value, "a time such as 0, 10s, 500ms or 1m30s");
        break;
    case OPTION_COUNT:
        if (!units_parse_integer(value, 1, INT_MAX, &options->captures))
            return bad_value(option, value, "a whole number from 1 on");
        break;
    case OPTION_FROM:
    case OPTION_TO:
        if (!times_parse(value, option->key == OPTION_FROM ? &options->from : &options->to))
            return bad_value(option, value,
                             "a time from the start, such as 6.5s, or one in UTC, such as "
                             "2026-03-01T04:12:09Z or 04:12:09.5");
        break;
    default:
        if (!condition_parse(value, &condition))
            return bad_value(option, value,
                             CONDITION_FORMS ", in quotes so that the shell leaves > alone");
        VEC_PUSH(&options->conditions, condition);
    }
    return NULL;
}

static struct error *apply_value(struct options *options, const struct option_entry *option,
                                 const char *value)
{
    int64_t number;
    if (!*value && option->key != 'p' && option->key != OPTION_TITLE)
        return error_new(ERROR_USAGE, "--%s was given an empty value", option->name);
    switch (option->key) {
    case 'p':
        return parse_pids(option, value, &options->pids);
    case OPTION_NAME:
        return add_selector(options, option, SELECT_NAME, value);
    case OPTION_UNIT:
        return add_selector(options, option, SELECT_UNIT, value);
    case OPTION_CGROUP:
        return add_selector(options, option, SELECT_CGROUP, value);
    case OPTION_CONTAINER:
        return add_selector(options, option, SELECT_CONTAINER, value);
    case OPTION_TOP:
        if (!units_parse_integer(value, 1, INT_MAX, &number))
            return bad_value(option, value, "a whole number from 1 on");
        options->report.top = (int)number;
        break;
    case 'd':
        if (!units_parse_duration(value, &options->duration_ns))
            return bad_value(option, value, "a time above zero, such as 10, 0.5s, 500ms or 1m30s");
        break;
    case 'F':
        if (!units_parse_integer(value, 1, MAX_FREQUENCY_HZ, &number))
            return bad_value(option, value, "a whole number from 1 to 10000");
        options->frequency_hz = (int)number;
        break;
    case 'm':
        if (!profile_mode_named(value, &options->report.weight))
            return bad_value(option, value, "cpu, wall, alloc or leak");
        options->mode_given = true;
        break;
    case 'o':
        VEC_PUSH(&options->outputs, value);
        break;
    case 'f':
        options->format = report_format_named(value);
        if (!options->format)
            return bad_value(option, value,
                             "text, json, folded, svg, html, pprof, speedscope or trace");
        break;
    case OPTION_THREAD:
        VEC_PUSH(&options->thread_filters, value);
        break;
    case OPTION_DEBUG_DIR:
        if (!is_directory(value))
            return bad_value(option, value, "a directory");
        VEC_PUSH(&options->debug_directories, value);
        break;
    case OPTION_ALLOC_SYMBOL:
        options->allocation.symbol = value;
        break;
    case OPTION_ALLOC_SOURCE: {
        struct alloc_source_list sources = runtimes_alloc_sources();
        AUTO_FREE char *names = alloc_source_list_names(&sources);
        if (!alloc_source_list_has(&sources, value))
            return bad_value(option, value, names);
        options->allocation.source = value;
        break;
    }
    case OPTION_MAX_OVERHEAD:
        if (!parse_percent(value, &options->max_overhead))
            return bad_value(option, value, "a percentage above 0 and up to 100");
        break;
    case OPTION_TITLE:
        options->report.title = value;
        break;
    case OPTION_EVENT:
        options->event = value;
        break;
    default:
        return apply_moment(options, option, value);
    }
    return NULL;
}

static void apply_flag(struct options *options, int key)
{
    options->subprocesses |= key == 's';
    options->quiet |= key == 'q';
    options->verbose |= key == 'v';
    options->help |= key == 'h';
    options->version |= key == OPTION_VERSION;
    options->debuginfod |= key == OPTION_DEBUGINFOD;
    options->no_stop |= key == OPTION_NO_STOP;
    options->allocation.sites.probe |= key == OPTION_PROBE;
    options->kernel |= key == OPTION_KERNEL;
    options->report.per_thread |= key == 't';
    options->report.lines |= key == OPTION_LINES;
    options->report.no_inline |= key == OPTION_NO_INLINE;
    options->report.native |= key == OPTION_NATIVE;
    options->report.reverse |= key == OPTION_REVERSE;
    options->report.inverted |= key == OPTION_INVERTED;
}

static const struct option_entry *find_option(int key)
{
    const struct option_entry *option = option_table;
    while (option->name && option->key != key)
        option++;
    return option->name ? option : NULL;
}

/** @key is getopt's verdict on @word. */
static struct error *refuse_option(int key, const char *word)
{
    const struct option_entry *option = find_option(optopt);
    if (option)
        return error_new(ERROR_USAGE, key == ':' ? "--%s needs a value" : "--%s takes no value",
                         option->name);
    if (optopt)
        return error_new(ERROR_USAGE, "unknown option -%c", optopt);
    return error_new(ERROR_USAGE, "unknown option %s", word);
}

/** Words that are not options go to @words; those after "--" are left from optind on. */
static struct error *parse_words(int argc, char **argv, struct options *options, string_list *words)
{
    AUTO_VEC VEC(char) letters = {0};
    AUTO_VEC VEC(struct option) names = {0};
    VEC_APPEND(&letters, "-:", 2);
    for (const struct option_entry *option = option_table; option->name; option++) {
        char letter[] = {(char)option->key, ':'};
        if (option->key < OPTION_THREAD)
            VEC_APPEND(&letters, letter, option->value ? 2 : 1);
        VEC_PUSH(&names, (struct option){option->name, option->value != NULL, NULL, option->key});
    }
    VEC_PUSH(&letters, '\0');
    VEC_PUSH(&names, (struct option){0});

    for (int key; (key = getopt_long(argc, argv, letters.items, names.items, NULL)) != -1;) {
        const struct option_entry *option = find_option(key);
        if (key == 1) {
            VEC_PUSH(words, optarg);
            if (options->command == COMMAND_RECORD)
                break;
        } else if (!option) {
            return refuse_option(key, argv[optind - 1]);
        } else if (!(option->commands & 1U << options->command)) {
            return error_new(ERROR_USAGE, "--%s does not apply to %s", option->name,
                             command_table[options->command].name);
        } else if (option->value) {
            TRY(apply_value(options, option, optarg));
        } else {
            apply_flag(options, key);
        }
    }
    return NULL;
}

static bool find_command(const char *name, enum command *command_ret)
{
    for (enum command command = 0; command_table[command].name; command++) {
        if (strcmp(name, command_table[command].name) == 0) {
            *command_ret = command;
            return true;
        }
    }
    return false;
}

static struct error *refuse_word(const char *word)
{
    struct error *error = error_new(ERROR_USAGE, "unexpected argument '%s'", word);
    int64_t pid;
    enum command command;
    if (units_parse_integer(word, 1, INT_MAX, &pid))
        return error_hint(error, "a pid goes after -p, and several go in one argument: -p 12,%s",
                          word);
    if (find_command(word, &command))
        return error_hint(error, "the name of a command comes first: attach-prof %s ...", word);
    return error_hint(error, "a running program goes after --name, and one to start after --; or "
                             "see attach-prof --help");
}

static struct error *check_live_targets(const struct options *options, const string_list *words)
{
    bool can_start = options->command == COMMAND_RECORD;
    if (words->count)
        return refuse_word(words->items[0]);
    if (options->operand_count && !can_start)
        return error_new(ERROR_USAGE, "%s takes -p PID, not a command",
                         command_table[options->command].name);
    bool chooses = options->pids.count || options->selectors.count;
    if (options->operand_count && chooses)
        return error_new(ERROR_USAGE, "give either %s or a command to start, not both",
                         options->pids.count ? "-p PID" : "running processes");
    if (!options->operand_count && !chooses)
        return error_new(ERROR_USAGE, "nothing to profile: give -p PID, --name, --unit, --cgroup%s",
                         can_start ? ", --container or -- COMMAND" : " or --container");
    if (options->allocation.symbol && options->allocation.source &&
        strcmp(options->allocation.source, alloc_source_symbol.name) != 0)
        return error_new(ERROR_USAGE, "--alloc-symbol does not go with --alloc-source %s",
                         options->allocation.source);
    if (options->allocation.sites.probe && !options_weigh_bytes(options))
        return error_new(ERROR_USAGE, "--probe goes with -m alloc or -m leak");
    if (options->report.weight == WEIGHT_LIVE && options->command != COMMAND_RECORD)
        return error_hint(error_new(ERROR_USAGE, "-m leak does not apply to %s",
                                    command_table[options->command].name),
                          "it takes a recording: attach-prof -p PID -d 30s -m leak");
    if (options->command == COMMAND_WATCH && !options->conditions.count)
        return error_hint(error_new(ERROR_USAGE, "watch needs --when CONDITION"), "such as %s",
                          CONDITION_FORMS);
    return NULL;
}

/** With --probe, --max-overhead is the probes' budget, and the pauses keep their default. */
static void set_site_options(struct options *options)
{
    struct site_options *sites = &options->allocation.sites;
    sites->wants_bytes = options_weigh_bytes(options);
    sites->wants_live = options->report.weight == WEIGHT_LIVE;
    sites->duration_ns = options->duration_ns;
    if (sites->probe) {
        sites->max_overhead = options->max_overhead ?: DEFAULT_PROBE_OVERHEAD;
        options->max_overhead = 0;
    }
}

static struct error *parse(int argc, char **argv, struct options *options)
{
    if (argc > 1 && find_command(argv[1], &options->command)) {
        argc--;
        argv++;
    }
    AUTO_VEC string_list words = {0};
    TRY(parse_words(argc, argv, options, &words));

    bool reads_files = options->command == COMMAND_REPORT || options->command == COMMAND_DIFF;
    size_t files = reads_files ? words.count : 0;
    options->operand_count = files + MAX(argc - optind, 0);
    options->operands = mem_alloc(options->operand_count + 1, sizeof(char *));
    for (size_t i = 0; i < options->operand_count; i++)
        options->operands[i] = i < files ? (char *)words.items[i] : argv[optind + i - files];

    options->given_pid_count = options->pids.count;
    set_site_options(options);
    if (!options->frequency_hz) {
        options->frequency_hz =
            options->command == COMMAND_WATCH ? WATCH_FREQUENCY_HZ : DEFAULT_FREQUENCY_HZ;
        if (options->max_overhead == 0)
            options->max_overhead = DEFAULT_MAX_OVERHEAD;
    }
    return options->help || options->version || reads_files ? NULL
                                                            : check_live_targets(options, &words);
}

struct error *options_parse(int argc, char **argv, struct options *options_ret)
{
    *options_ret = (struct options){
        .before_ns = DEFAULT_BEFORE_NS, .after_ns = DEFAULT_AFTER_NS, .captures = 1};
    struct error *error = parse(argc, argv, options_ret);
    return error && !error->hint ? error_hint(error, "see attach-prof --help") : error;
}

void options_free(struct options *options)
{
    VEC_FREE(&options->pids);
    VEC_FREE(&options->selectors);
    VEC_FREE(&options->thread_filters);
    VEC_FREE(&options->debug_directories);
    VEC_FREE(&options->conditions);
    VEC_FREE(&options->outputs);
    free(options->operands);
}
