#include "core/spec/policy_spec.h"

#include <stdlib.h>
#include <string.h>

#include "core/spec/check_size.h"
#include "core/spec/expand.h"
#include "core/spec/group_spec.h"

#define WAVES_MAX 16 /* A policy with more is refused. */
#define CONFIRM_WITHIN_MS (5 * MINUTE_MS)

/* Counts come before percentages, as a later count might turn out to be the smaller. */
static int check_rise(const json_t *waves, const json_t *next, const char *text, struct error *err)
{
    size_t count = json_array_size(waves);
    struct share wave = share_decode(next);
    struct share last = share_decode(count ? json_array_get(waves, count - 1) : NULL);
    if (count == WAVES_MAX)
        return error_invalid(err, "there can be at most %d waves", WAVES_MAX);
    if (wave.amount == 0)
        return error_invalid(err, "a wave cannot be %s; for no waves, give 100%%", text);
    if (last.is_percentage && !wave.is_percentage)
        return error_invalid(err,
                             "waves must rise, and %s may be less than the percentage before "
                             "it; put counts first",
                             text);
    if (last.is_percentage == wave.is_percentage && wave.amount <= last.amount)
        return error_invalid(err,
                             "waves must rise, and %s is no more than the wave before it; "
                             "each says how many are done by its end, as in 1, 5, 25%%",
                             text);
    return 0;
}

static int add_wave(json_t *waves, const char *untrimmed, struct error *err)
{
    size_t length = strlen(untrimmed);
    const char *start = text_trim(untrimmed, &length);
    char *text = xstrndup(start, length);
    json_t *wave = share_read(text, ROLLOUT_LIMIT_MAX, err);
    int rc = wave ? check_rise(waves, wave, text, err)
                  : error_prefix(err, "give counts or percentages between commas, as in 1,10%%");
    if (rc == 0)
        json_array_append(waves, wave);
    json_decref(wave);
    free(text);
    return rc;
}

/* An item may hold several waves between commas, as on a command line. */
static int read_waves(json_t **value, struct error *err)
{
    json_t *waves = json_array();
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(*value); i++) {
        char *item = xstrdup(json_string_value(json_array_get(*value, i))), *rest = item;
        while (rc == 0 && rest)
            rc = add_wave(waves, strsep(&rest, ","), err);
        free(item);
    }
    json_decref(*value);
    *value = waves;
    return rc;
}

static int read_share(json_t **value, struct error *err)
{
    json_t *share = share_read(json_string_value(*value), ROLLOUT_LIMIT_MAX, err);
    json_decref(*value);
    *value = share;
    return share ? 0 : -1;
}

static int check_hook(json_t **value, struct error *err)
{
    return check_size_validate_hook(*value, err) < 0 ? -1
                                                     : expand_check(*value, SECRETS_REFUSED, err);
}

const struct field policy_fields[] = {
    {.name = "waves", .type = FIELD_LIST, .check = read_waves},
    {.name = "first", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY, .check = selector_check},
    {.name = "soak", .type = FIELD_DURATION, .max = 30 * DAY_MS},
    {.name = "gates", .type = FIELD_LIST},
    {.name = "undo", .type = FIELD_FLAG},
    {.name = "confirm_within", .type = FIELD_DURATION, .min = SECOND_MS, .max = DAY_MS},
    {.name = "max_parallel", .type = FIELD_COUNT, .min = 1, .max = ROLLOUT_LIMIT_MAX},
    {.name = "hosts_at_once", .type = FIELD_COUNT, .min = 1, .max = ROLLOUT_LIMIT_MAX},
    {.name = "delay", .type = FIELD_DURATION, .max = 7 * DAY_MS},
    {.name = "max_failures", .type = FIELD_TEXT, .check = read_share},
    {.name = "min_available", .type = FIELD_COUNT, .max = ROLLOUT_LIMIT_MAX},
    {.name = "before", .type = FIELD_ARGV, .flags = FIELD_PRIVATE, .check = check_hook},
    {.name = "after", .type = FIELD_ARGV, .flags = FIELD_PRIVATE, .check = check_hook},
    {0},
};

json_t *policy_spec_read(json_t *written, struct error *err)
{
    return schema_read(written, policy_fields, NULL, err);
}

struct policy policy_spec_decode(json_t *json)
{
    json_t *waves = json_object_get(json, "waves");
    const char *first = json_get_text_or(json, "first", "");
    return (struct policy){
        .waves = json_array_size(waves) > 0 ? waves : NULL,
        .first = *first ? first : NULL,
        .soak_ms = json_get_duration_ms(json, "soak", 0),
        .gates = json_object_get(json, "gates"),
        .undo = json_get_flag(json, "undo"),
        .confirm_within_ms = json_get_duration_ms(json, "confirm_within", CONFIRM_WITHIN_MS),
        .max_parallel = (size_t)json_get_int(json, "max_parallel", 1),
        .hosts_at_once = (size_t)json_get_int(json, "hosts_at_once", 1),
        .delay_ms = json_get_duration_ms(json, "delay", 0),
        .max_failures = share_decode(json_object_get(json, "max_failures")),
        .min_available = (size_t)json_get_int(json, "min_available", 0),
        .before = json_object_get(json, "before"),
        .after = json_object_get(json, "after"),
    };
}

json_t *policy_spec_redact(json_t *json)
{
    json_t *copy = json_copy(json);
    for (const struct field *field = policy_fields; field->name; field++) {
        if (field->flags & FIELD_PRIVATE)
            json_object_del(copy, field->name);
    }
    return copy;
}

int policy_admit_check(const struct policy *policy, const char *name, const struct check_spec *spec,
                       struct error *err)
{
    const char *lack = policy->undo ? check_spec_why_no_undo(spec) : NULL;
    if (lack)
        return error_invalid(err, "the check %s cannot be undone: %s; or roll it out without undo",
                             name, lack);
    if (json_array_size(spec->phases) > 1 && policy->before && policy->min_available)
        return error_invalid(
            err,
            "the check %s has phases, so `before` would take all hosts of a "
            "subcloud out of service together, and min_available could never be met",
            name);
    return 0;
}
