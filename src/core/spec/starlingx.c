#include "core/spec/starlingx.h"

#include <stdlib.h>
#include <string.h>

#include "core/spec/group_spec.h"

#define SUBJECT_BYTES_MAX 512 /* A longer `root_subject` is refused. */

const char *starlingx_issuer(const struct subcloud_spec *spec)
{
    return json_get_text(spec->json, "issuer");
}

bool starlingx_needs_issuer(const struct check_kind *kind)
{
    return kind->starlingx && kind->starlingx->needs_issuer;
}

bool starlingx_lacks_issuer(const struct check_kind *kind, const struct subcloud_spec *spec)
{
    return starlingx_needs_issuer(kind) && !starlingx_issuer(spec);
}

/* Finds a subject such as "O=Example, CN=edge". StarlingX's sysinv splits it only at spaces, and
 * would name the root "Example,". */
static bool has_comma_before_key(const char *text)
{
    for (const char *comma = strchr(text, ','); comma; comma = strchr(comma + 1, ',')) {
        const char *word = comma + 1 + strspn(comma + 1, " ");
        if (word[strcspn(word, " =")] == '=')
            return true;
    }
    return false;
}

/* A value may hold spaces, so a key is the word before each "=". */
static int check_subject(json_t **value, struct error *err)
{
    static const char *const keys[] = {"C", "ST", "L", "O", "OU", "CN", NULL};
    const char *text = json_string_value(*value), *word = text;
    bool well_formed = true, has_common_name = false;
    if (has_comma_before_key(text))
        return error_invalid(err, "write the subject with spaces between its parts, as \"O=Example "
                                  "CN=root\": a comma would become part of the name");
    for (const char *at = text; *at; at++) {
        if (*at == ' ')
            word = at + 1;
        if (*at != '=')
            continue;
        char *key = xasprintf("%.*s", (int)(at - word), word);
        well_formed &= text_find(keys, key) >= 0 && at[1] && at[1] != ' ';
        has_common_name |= text_equal(key, "CN");
        free(key);
    }
    if (well_formed && has_common_name && strcspn(text, "=") < strcspn(text, " "))
        return 0;
    return error_invalid(err, "write the subject as \"C=CA O=Example CN=root\": CN is needed, and "
                              "the other keys are C, ST, L, O and OU");
}

int starlingx_options_read_day(const char *day, int64_t *wall_ms, struct error *err)
{
    char *midnight = xasprintf("%sT00:00:00Z", day);
    int rc = time_parse(midnight, wall_ms, err);
    free(midnight);
    /* Writing it again shows up "2035-2-30", which the C library takes for a day in March. */
    if (rc < 0 || strncmp(time_text(*wall_ms).text, day, strlen(day)) != 0)
        return error_invalid(err, "\"%.40s\" is not a date such as 2035-01-31", day);
    return 0;
}

static int check_day(json_t **value, struct error *err)
{
    int64_t wall_ms;
    return starlingx_options_read_day(json_string_value(*value), &wall_ms, err);
}

static const char *const instance_actions[] = {"migrate", "stop-start", NULL};
static const char *const alarm_restrictions[] = {"relaxed", "strict", NULL};

const struct field starlingx_option_fields[] = {
    {.name = "hosts_at_once", .type = FIELD_COUNT, .min = 1, .max = ROLLOUT_LIMIT_MAX},
    {.name = "parallel_storage", .type = FIELD_FLAG},
    {.name = "instance_action", .type = FIELD_WORD, .words = instance_actions},
    {.name = "alarm_restrictions", .type = FIELD_WORD, .words = alarm_restrictions},
    {.name = "root_subject", .max = SUBJECT_BYTES_MAX, .check = check_subject},
    {.name = "root_expiry", .check = check_day},
    {0},
};

int starlingx_options_read_by_subcloud(json_t **value, struct error *err)
{
    if (!json_is_object(*value))
        return error_invalid(err, "expected a mapping from subclouds to their options");
    json_t *all = json_object(), *written;
    const char *name;
    json_object_foreach(*value, name, written) {
        json_t *options = schema_read(written, starlingx_option_fields, NULL, err);
        if (!options) {
            json_decref(all);
            return error_within(err, name);
        }
        json_put(all, name, options);
    }
    json_decref(*value);
    *value = all;
    return 0;
}
