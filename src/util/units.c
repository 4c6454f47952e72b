#include "util/units.h"

#include <math.h>

#include "util/clock.h"
#include "util/macros.h"
#include "util/text.h"

#define MAX_DURATION_NS (NS_PER_S * 3600 * 24 * 3653)

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool units_take_decimal(const char **cursor, double *value_ret)
{
    const char *text = *cursor;
    if (!is_digit(text[*text == '.']))
        return false;
    double value = 0, place = 1;
    for (; is_digit(*text); text++)
        value = value * 10 + (*text - '0');
    if (*text == '.' && is_digit(text[1])) {
        for (text++; is_digit(*text); text++)
            value += (*text - '0') * (place /= 10);
    }
    *cursor = text;
    *value_ret = value;
    return isfinite(value);
}

bool units_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value_ret)
{
    int64_t value = 0;
    do {
        if (!is_digit(*text) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *text - '0', &value))
            return false;
    } while (*++text);
    *value_ret = value;
    return value >= min && value <= max;
}

bool units_parse_duration(const char *text, int64_t *ns_ret)
{
    static const struct {
        const char *suffix;
        int64_t ns;
    } units[] = {{"h", 3600 * NS_PER_S}, {"m", 60 * NS_PER_S}, {"s", NS_PER_S}, {"ms", NS_PER_MS}};

    double total_ns = 0, value;
    const char *cursor = text;
    if (units_take_decimal(&cursor, &value) && !*cursor) {
        total_ns = value * NS_PER_S;
        text = cursor;
    }
    /* Each unit may come once, the larger first. */
    for (size_t i = 0; i < ARRAY_SIZE(units) && *text; i++) {
        cursor = text;
        if (!units_take_decimal(&cursor, &value))
            return false;
        size_t length = strspn(cursor, "hms");
        if (length == strlen(units[i].suffix) && text_starts_with(cursor, units[i].suffix)) {
            total_ns += value * units[i].ns;
            text = cursor + length;
        }
    }
    if (*text || total_ns < 1 || total_ns > (double)MAX_DURATION_NS)
        return false;
    *ns_ret = llround(total_ns);
    return true;
}
