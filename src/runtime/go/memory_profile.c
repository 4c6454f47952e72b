#include "runtime/go/memory_profile.h"

#include <math.h>

#include "runtime/go/buckets.h"
#include "runtime/go/table.h"
#include "util/text.h"

#define MAX_BUCKETS 500000
#define MAX_STACK_WORDS (16 * MIB) /* of all buckets */
#define MAX_RATE INT32_MAX
#define VOTERS 15
#define MAX_SITE_BYTES 0x1p60

struct known_bucket {
    uint64_t counts_address, size;
    struct go_counts start, now;
};

struct reader {
    struct process *process;
    const struct go_table *table;
    uint64_t bias;
    /* The variables that some functions use, among which are the rate and the list's head. */
    address_list rate_candidates, list_candidates;
    uint64_t list;      /* the address of the head, or 0 while it is empty */
    uint64_t newest;    /* the bucket that was its first at the last read */
    size_t count_words; /* 0 until a bucket has told */
    size_t stack_words; /* in `totals` */
    bool has_baseline;
    VEC(struct known_bucket) buckets;
    site_total_list totals; /* one for each */
};

static void close_reader(void *state)
{
    struct reader *reader = state;
    VEC_FOREACH (total, &reader->totals)
        free(total->return_addresses);
    VEC_FREE(&reader->totals);
    VEC_FREE(&reader->buckets);
    VEC_FREE(&reader->rate_candidates);
    VEC_FREE(&reader->list_candidates);
    free(reader);
}

static struct error *open_reader(struct process *process, const struct loaded_module *module,
                                 bool from_zero, void **reader_ret)
{
    struct image *image = module->module->image;
    struct reader *reader = MEM_NEW(struct reader);
    *reader = (struct reader){process, go_table_of(image), module->bias, .has_baseline = from_zero};
    go_table_list_variables(image, "runtime.profilealloc", &reader->rate_candidates);
    go_table_list_variables(image, "runtime.nextSample", &reader->rate_candidates);
    go_table_list_variables(image, "runtime.stkbucket", &reader->list_candidates);
    if (reader->rate_candidates.count && reader->list_candidates.count) {
        *reader_ret = reader;
        return NULL;
    }
    close_reader(reader);
    return error_new(ERROR_FAILURE, "the memory profile of this release of Go was not found");
}

static uint64_t read_variable(const struct reader *reader, uint64_t address)
{
    uint64_t value;
    return process_read(reader->process, reader->bias + address, &value, sizeof(value)) ? value : 0;
}

/** The other candidates are pointers. */
static struct error *read_rate(const struct reader *reader, uint64_t *rate_ret)
{
    *rate_ret = 0;
    VEC_FOREACH (candidate, &reader->rate_candidates) {
        uint64_t value;
        if (!process_read(reader->process, reader->bias + *candidate, &value, sizeof(value)))
            return error_errno("cannot read Go's memory profile");
        if (value > MAX_RATE || !value)
            continue;
        if (*rate_ret)
            return error_new(ERROR_FAILURE, "the sampling rate of this release of Go is unclear");
        *rate_ret = value;
    }
    if (*rate_ret)
        return NULL;
    return error_hint(error_new(ERROR_FAILURE, "Go's memory profile is off, as it is in a program "
                                               "that never reads it"),
                      "import net/http/pprof, or set runtime.MemProfileRate in main");
}

static bool read_bucket(const struct reader *reader, uint64_t address, struct go_bucket *bucket_ret)
{
    return process_read(reader->process, address, bucket_ret, sizeof(*bucket_ret)) &&
           go_bucket_is_valid(bucket_ret);
}

/** The lists of the block and mutex profiles have buckets of other types. */
static uint64_t read_first_bucket(struct reader *reader)
{
    for (size_t i = 0; !reader->list && i < reader->list_candidates.count; i++) {
        struct go_bucket bucket;
        uint64_t candidate = reader->list_candidates.items[i];
        if (read_bucket(reader, read_variable(reader, candidate), &bucket))
            reader->list = candidate;
    }
    return reader->list ? read_variable(reader, reader->list) : 0;
}

/**
 * Go lists an address for each inlined call too, which the first address of that frame implies.
 * The stack is to begin outside the allocator, unless the runtime allocated for itself.
 */
static void reduce_stack(const struct reader *reader, struct site_total *total)
{
    uint64_t *addresses = total->return_addresses;
    struct go_function function = {0}, callee = {0};
    size_t kept = 0, first = SIZE_MAX;
    for (size_t i = 0; i < total->depth; i++, callee = function) {
        if (!go_table_function(reader->table, addresses[i] - 1 - reader->bias, &function))
            function = (struct go_function){.name = ""};
        if (callee.is_in_inlined_call && callee.entry == function.entry)
            continue;
        if (first == SIZE_MAX && !go_function_is_runtime(&function))
            first = kept;
        addresses[kept++] = addresses[i];
    }
    first = first == SIZE_MAX ? 0 : first;
    memmove(addresses, addresses + first, (kept - first) * sizeof(*addresses));
    total->depth = kept - first;
    total->is_cut = !function.is_outermost;
}

static bool add_bucket(struct reader *reader, uint64_t address, const struct go_bucket *bucket)
{
    size_t stack_bytes = bucket->depth * sizeof(uint64_t);
    AUTO_FREE uint64_t *stack = mem_alloc(bucket->depth + 1, sizeof(uint64_t));
    if (stack_bytes &&
        !process_read(reader->process, address + sizeof(*bucket), stack, stack_bytes))
        return false;
    reader->stack_words += bucket->depth;
    VEC_PUSH(&reader->buckets,
             (struct known_bucket){address + sizeof(*bucket) + stack_bytes, .size = bucket->size});
    reduce_stack(reader, VEC_PUSH(&reader->totals,
                                  (struct site_total){TAKE(stack), .depth = bucket->depth}));
    return true;
}

/** New buckets go to the front of the list, and none ever leaves it. */
static struct error *add_new_buckets(struct reader *reader)
{
    uint64_t first = read_first_bucket(reader);
    struct go_bucket bucket;
    for (uint64_t address = first; address && address != reader->newest; address = bucket.next) {
        if (reader->buckets.count >= MAX_BUCKETS || reader->stack_words > MAX_STACK_WORDS)
            return error_new(ERROR_FAILURE,
                             "Go's memory profile has more than %s sites or %s frames",
                             text_count(MAX_BUCKETS).text, text_count(MAX_STACK_WORDS).text);
        if (!read_bucket(reader, address, &bucket) || !add_bucket(reader, address, &bucket)) {
            /* To try again would add some of them twice. */
            reader->newest = first;
            return error_new(ERROR_FAILURE, "Go's memory profile is damaged");
        }
    }
    reader->newest = first ?: reader->newest;
    return NULL;
}

/** By a vote, since one bucket may be caught in a change. */
static size_t learn_count_words(const struct reader *reader)
{
    size_t leader = 0, lead = 0;
    for (size_t i = 0; i < MIN(reader->buckets.count, VOTERS); i++) {
        const struct known_bucket *bucket = &reader->buckets.items[i];
        uint64_t words[GO_COUNTS_MAX_WORDS] = {0};
        process_read_some(reader->process, bucket->counts_address, words, sizeof(words));
        size_t vote = go_counts_guess_words(words, bucket->size);
        if (vote && !lead)
            leader = vote;
        if (vote)
            lead += vote == leader ? 1 : -1;
    }
    return lead ? leader : 0;
}

/** Read the counts of up to PROCESS_MAX_PIECES @buckets. */
static bool read_counts(const struct reader *reader, struct known_bucket *buckets, size_t count)
{
    uint64_t addresses[PROCESS_MAX_PIECES];
    for (size_t i = 0; i < count; i++)
        addresses[i] = buckets[i].counts_address;
    size_t words = reader->count_words, size = words * sizeof(uint64_t);
    AUTO_FREE uint64_t *first = mem_alloc(2 * count, size);
    uint64_t *second = first + count * words;
    if (process_read_pieces(reader->process, addresses, count, size, first) != count * size ||
        process_read_pieces(reader->process, addresses, count, size, second) != count * size)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct go_counts early, late;
        if (!go_counts_parse(first + i * words, words, &early) ||
            !go_counts_parse(second + i * words, words, &late))
            continue;
        /* One of the two may have caught a set on its way into the first, and then they differ. */
        bool agree = early.judged == late.judged && early.freed == late.freed &&
                     early.allocated <= late.allocated;
        buckets[i].now = agree ? early : late;
        if (!reader->has_baseline)
            buckets[i].start = buckets[i].now;
    }
    return true;
}

static int64_t to_bytes(double samples, double bytes_per_sample)
{
    return (int64_t)MIN(samples * bytes_per_sample, MAX_SITE_BYTES);
}

static void update_total(struct site_total *total, const struct known_bucket *bucket, uint64_t rate)
{
    /* An object is sampled with the chance that a mark falls on it, at random gaps of @rate. */
    double size = (double)bucket->size;
    double bytes_per_sample = rate == 1 ? size : size / -expm1(-size / (double)rate);
    int64_t before = (int64_t)bucket->start.allocated;
    total->samples = MAX(total->samples, (int64_t)bucket->now.allocated - before);
    total->bytes = MAX(total->bytes, to_bytes((double)total->samples, bytes_per_sample));
    total->judged_bytes =
        to_bytes((double)MAX((int64_t)bucket->now.judged - before, 0), bytes_per_sample);
    total->live_samples = (int64_t)go_counts_kept(&bucket->start, &bucket->now);
    total->live_bytes = to_bytes((double)total->live_samples, bytes_per_sample);
}

static struct error *read_totals(void *state, const site_total_list **totals_ret)
{
    struct reader *reader = state;
    uint64_t rate;
    TRY(read_rate(reader, &rate));
    TRY(add_new_buckets(reader));
    reader->count_words = reader->count_words ?: learn_count_words(reader);
    size_t count = reader->count_words ? reader->buckets.count : 0;
    for (size_t i = 0; i < count; i += PROCESS_MAX_PIECES) {
        if (!read_counts(reader, reader->buckets.items + i, MIN(count - i, PROCESS_MAX_PIECES)))
            return error_errno("cannot read Go's memory profile");
    }
    for (size_t i = 0; i < count; i++)
        update_total(&reader->totals.items[i], &reader->buckets.items[i], rate);
    reader->has_baseline = true;
    *totals_ret = &reader->totals;
    return NULL;
}

const struct site_totals_source go_memory_profile = {"go", open_reader, read_totals, close_reader};
