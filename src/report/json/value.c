#include "report/json/value.h"

#include "report/measure.h"
#include "report/wording/wording.h"
#include "util/clock.h"

json_t *json_text(const char *text)
{
    AUTO_FREE char *repaired = text ? text_repair_utf8(text) : NULL;
    return repaired ? json_string(repaired) : json_null();
}

json_t *json_finding(const struct finding *finding)
{
    AUTO_FREE char *sentence = wording_of(finding);
    return json_text(sentence);
}

json_t *json_known(int64_t value)
{
    return profile_known(value) ? json_integer(value) : json_null();
}

json_t *json_amount(double amount)
{
    int64_t whole = round_to_int64(amount);
    return (double)whole == amount ? json_integer(whole) : json_real(amount);
}

json_t *json_time(int64_t ns)
{
    time_t seconds = ns / NS_PER_S;
    struct tm parts;
    char text[32];
    if (!profile_known(ns) || !gmtime_r(&seconds, &parts) ||
        !strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &parts))
        return json_null();
    return json_string(text);
}

void json_write(FILE *out, json_t *value)
{
    json_dumpf(value, out, JSON_DUMP_FLAGS);
    json_decref(value);
}

void json_write_document(FILE *out, json_t *value)
{
    json_dumpf(value, out, JSON_DUMP_FLAGS | JSON_INDENT(2));
    fputc('\n', out);
    json_decref(value);
}
