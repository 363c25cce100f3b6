#include "core/site_options.h"

#include <stdlib.h>
#include <string.h>

#include "core/core.h"

#define SUBJECT_BYTES_MAX 512

/* As in "O=Example, CN=edge". sysinv splits only at spaces, and would name the root "Example,". */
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

static int read_day(const char *day, int64_t *wall_ms, struct error *err)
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
    return read_day(json_string_value(*value), &wall_ms, err);
}

static const char *const instance_actions[] = {"migrate", "stop-start", NULL};
static const char *const alarm_restrictions[] = {"relaxed", "strict", NULL};

const struct field site_option_fields[] = {
    {.name = "hosts_at_once", .type = FIELD_COUNT, .min = 1, .max = ROLLOUT_LIMIT_MAX},
    {.name = "parallel_storage", .type = FIELD_FLAG},
    {.name = "instance_action", .type = FIELD_WORD, .words = instance_actions},
    {.name = "alarm_restrictions", .type = FIELD_WORD, .words = alarm_restrictions},
    {.name = "root_subject", .max = SUBJECT_BYTES_MAX, .check = check_subject},
    {.name = "root_expiry", .check = check_day},
    {0},
};

int site_options_read_by_subcloud(json_t **value, struct error *err)
{
    if (!json_is_object(*value))
        return error_invalid(err, "expected a mapping from subclouds to their options");
    json_t *all = json_object(), *written;
    const char *name;
    json_object_foreach(*value, name, written) {
        json_t *options = schema_read(written, site_option_fields, NULL, err);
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

static bool any_check_takes(const struct core *core, const struct rollout *rollout,
                            enum check_site_options wanted)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct check *check = index_find(&core->fleet.checks, rollout->tasks[i].check);
        if (check->spec.kind->site_options & wanted)
            return true;
    }
    return false;
}

static int check_options(const struct core *core, const struct rollout *rollout, json_t *options,
                         struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach(options, key, value) {
        bool of_root = strncmp(key, "root_", strlen("root_")) == 0;
        if (!any_check_takes(core, rollout, of_root ? CHECK_MAKES_ROOT : CHECK_UPDATES_HOSTS))
            return error_invalid(err, "%s means nothing to these checks; it is for %s", key,
                                 of_root ? "kube-rootca" : "patches, kubernetes and kube-rootca");
    }
    const char *day = json_get_text(options, "root_expiry");
    int64_t ends_wall_ms;
    if (day && read_day(day, &ends_wall_ms, err) == 0 && ends_wall_ms < core->now.wall_ms + DAY_MS)
        return error_invalid(err, "root_expiry must be at least a day from now, and %s is not",
                             day);
    return 0;
}

static bool has_polled_step(const struct lane *lane)
{
    return lane && index_find(&lane->steps, WHOLE_NAME);
}

int site_options_check(const struct core *core, const struct rollout *rollout, struct error *err)
{
    json_t *options = json_object_get(rollout->stored.json, "site_options");
    bool any_polled = false;
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes)
        any_polled |= has_polled_step(lane);
    if (json_object_size(options) > 0 && !any_polled)
        return error_invalid(err, "%s is for StarlingX subclouds, and this rollout has none",
                             json_object_iter_key(json_object_iter(options)));
    if (check_options(core, rollout, options, err) < 0)
        return -1;

    const char *name;
    json_object_foreach(json_object_get(rollout->stored.json, "site_options_by_subcloud"), name,
                        options) {
        if (!has_polled_step(index_find(&rollout->lanes, name)))
            return error_invalid(err,
                                 "%.100s has options, but is no StarlingX subcloud of this "
                                 "rollout",
                                 name);
        if (check_options(core, rollout, options, err) < 0)
            return -1;
    }
    return 0;
}

json_t *site_options_for(const struct rollout *rollout, const char *subcloud)
{
    json_t *record = rollout->stored.json;
    json_t *own = json_object_get(json_object_get(record, "site_options_by_subcloud"), subcloud);
    json_t *options = json_pack("{sI}", "hosts_at_once", (json_int_t)rollout->stored.hosts_at_once);
    json_object_update(options, own ? own : json_object_get(record, "site_options"));
    return options;
}
