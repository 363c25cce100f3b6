#include "cli/commands/rollout_request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What no shell treats specially inside a word. */
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

int rollout_request_check(struct call *call)
{
    bool all = json_get_flag(call->flags, "all");
    if (!all && !call_argument(call, 0))
        return usage_error(call->err, "CHECK... is missing; name the checks to fix, or give --all");
    if (all && call_argument(call, 0))
        return usage_error(call->err, "name the checks or give --all, but not both");
    if (json_get_flag(call->flags, "undo") && json_get_flag(call->flags, "no-undo"))
        return usage_error(call->err, "give --undo or --no-undo, but not both");
    return 0;
}

/* Copy the flags that were given, each under its name with "_" for "-". */
static json_t *flags_as_keys(const struct call *call, const char *const *flags)
{
    json_t *keys = json_object();
    for (; *flags; flags++) {
        char *key = xstrdup(*flags);
        for (char *dash = key; (dash = strchr(dash, '-'));)
            *dash = '_';
        json_t *value = json_object_get(call->flags, *flags);
        if (value)
            json_object_set(keys, key, value);
        free(key);
    }
    return keys;
}

json_t *rollout_request_body(const struct call *call)
{
    json_t *body = flags_as_keys(call, WORDS("all", "select", "policy", "plan", "waves", "first",
                                             "soak", "undo", "confirm-within", "min-available",
                                             "max-parallel", "hosts-at-once", "delay", "canary",
                                             "max-failures", "force", "prestage", "finalize"));
    json_t *options =
        flags_as_keys(call, WORDS("parallel-storage", "instance-action", "alarm-restrictions",
                                  "root-subject", "root-expiry"));
    json_t *gates = json_object_get(call->flags, "gate");
    if (call_argument(call, 0))
        json_object_set(body, "checks", call->arguments);
    if (json_get_flag(call->flags, "no-undo"))
        json_put_flag(body, "undo", false);
    if (gates)
        json_object_set(body, "gates", gates);
    if (json_object_size(options) > 0)
        json_object_set(body, "site_options", options);
    json_decref(options);
    return body;
}

static void add_word(struct buf *line, const char *word)
{
    if (*word && word[strspn(word, PLAIN_CHARACTERS)] == '\0') {
        buf_printf(line, " %s", word);
        return;
    }
    buf_add_text(line, " '");
    for (; *word; word++) {
        if (*word == '\'')
            buf_add_text(line, "'\\''");
        else
            buf_add_char(line, *word);
    }
    buf_add_char(line, '\'');
}

static void add_flag(struct buf *line, const char *name, const json_t *value)
{
    buf_printf(line, " --%s", name);
    if (json_is_integer(value))
        buf_printf(line, " %" PRId64, (int64_t)json_integer_value(value));
    else if (json_is_string(value))
        add_word(line, json_string_value(value));
}

char *rollout_request_command(const struct call *call, const char *plan)
{
    struct buf line = {0};
    buf_printf(&line, "muster %s", call->command->name);
    for (size_t i = 0; call_argument(call, i); i++)
        add_word(&line, call_argument(call, i));
    for (const struct flag *flag = call->command->flags; flag->name; flag++) {
        const json_t *value = json_object_get(call->flags, flag->name);
        if (!value || text_find(WORDS("dry-run", "plan"), flag->name) >= 0)
            continue;
        for (size_t i = 0; i < json_array_size(value); i++)
            add_flag(&line, flag->name, json_array_get(value, i));
        if (!json_is_array(value))
            add_flag(&line, flag->name, value);
    }
    buf_add_text(&line, " --plan");
    add_word(&line, plan);
    return buf_take(&line);
}
