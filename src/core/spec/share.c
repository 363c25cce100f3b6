#include "core/spec/share.h"

#include <stdlib.h>
#include <string.h>

#define WHOLE 10000 /* 100%, in hundredths. */
#define DIGITS "0123456789"

/* Word processors, and French keyboards, put a no-break space before the sign. */
static const char *skip_spaces(const char *text)
{
    static const char *const no_break_spaces[] = {"\u00a0", "\u202f"};
    for (size_t i = 0; i < ARRAY_LEN(no_break_spaces); i++) {
        if (text_starts_with(text, no_break_spaces[i]))
            return text + strlen(no_break_spaces[i]);
    }
    return text + strspn(text, " ");
}

/* Returns hundredths of a percent, or -1. */
static int64_t parse_percentage(const char *text)
{
    size_t whole = strspn(text, DIGITS);
    const char *fraction = text + whole + (text[whole] == '.');
    size_t decimals = strspn(fraction, DIGITS);
    const char *sign = skip_spaces(fraction + decimals);
    if (whole + decimals == 0 || whole > 3 || decimals > 2 || !text_equal(sign, "%"))
        return -1;
    int64_t hundredths = strtoll(text, NULL, 10) * 100;
    if (decimals > 0)
        hundredths += strtoll(fraction, NULL, 10) * (decimals == 1 ? 10 : 1);
    return hundredths <= WHOLE ? hundredths : -1;
}

json_t *share_read(const char *text, int64_t count_max, struct error *err)
{
    int64_t amount;
    if (!strchr(text, '%'))
        return text_to_count(text, 0, count_max, &amount, err) < 0 ? NULL : json_integer(amount);
    amount = parse_percentage(text);
    if (amount < 0) {
        error_invalid(err,
                      "\"%.40s\" is not a percentage up to 100%% with at most two decimals, such "
                      "as 10%% or 0.25%%",
                      text);
        return NULL;
    }
    int whole = (int)(amount / 100), hundredths = (int)(amount % 100);
    if (hundredths == 0)
        return json_sprintf("%d%%", whole);
    return hundredths % 10 ? json_sprintf("%d.%02d%%", whole, hundredths)
                           : json_sprintf("%d.%d%%", whole, hundredths / 10);
}

struct share share_decode(const json_t *value)
{
    if (!json_is_string(value))
        return (struct share){(uint64_t)json_integer_value(value), false};
    int64_t hundredths = parse_percentage(json_string_value(value));
    return (struct share){hundredths > 0 ? (uint64_t)hundredths : 0, true};
}

size_t share_rounded_up(struct share share, size_t total)
{
    return (size_t)(share.is_percentage ? (share.amount * total + WHOLE - 1) / WHOLE
                                        : share.amount);
}

size_t share_rounded_down(struct share share, size_t total)
{
    return (size_t)(share.is_percentage ? share.amount * total / WHOLE : share.amount);
}
