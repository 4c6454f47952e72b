#include "report/json/diff.h"

#include <math.h>

#include "report/json/value.h"

static json_t *side_json(const struct comparison *comparison, int i)
{
    const struct side *side = &comparison->sides[i];
    return json_pack("{so so ss so so}", "file", json_text(comparison->diff->names[i]),
                     "duration_ns", json_known(side->labels->profile->duration_ns), "unit",
                     measure_unit(side->measure), "total", json_amount(side->total), "samples",
                     isnan(side->basis.samples) ? json_null() : json_amount(side->basis.samples));
}

static json_t *shares_json(const double shares[DIFF_SIDES])
{
    json_int_t before = llround(1e6 * shares[DIFF_BEFORE]),
               after = llround(1e6 * shares[DIFF_AFTER]);
    return json_pack("{sI sI sI}", "before", before, "after", after, "change", after - before);
}

void diff_write_json(FILE *out, const struct comparison *comparison,
                     const struct report_options *options)
{
    (void)options;
    json_t *functions = json_array();
    VEC_FOREACH (change, &comparison->changes)
        json_array_append_new(functions, json_pack("{ss so so}", "function", change->function,
                                                   "self_ppm", shares_json(change->self),
                                                   "total_ppm", shares_json(change->total)));
    json_t *findings = json_array();
    VEC_FOREACH (notice, &comparison->notices.all)
        json_array_append_new(
            findings, json_pack("{ss so}", "kind", notice->word, "text", json_text(notice->text)));
    json_write_document(out, json_pack("{si so so so so}", "schema_version", JSON_SCHEMA_VERSION,
                                       "before", side_json(comparison, DIFF_BEFORE), "after",
                                       side_json(comparison, DIFF_AFTER), "functions", functions,
                                       "findings", findings));
}
