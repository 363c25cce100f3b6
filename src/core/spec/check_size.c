#include "core/spec/check_size.h"

/* The size of the keys that travel in one message. */
struct load {
    size_t bytes;
    const char *largest_key;
    size_t largest_bytes;
};

static void load_add(struct load *load, const char *key, const json_t *value)
{
    size_t bytes = value ? json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) : 0;
    load->bytes += bytes;
    if (bytes > load->largest_bytes) {
        load->largest_key = key;
        load->largest_bytes = bytes;
    }
}

static int load_check(const struct load *load, const char *what, struct error *err)
{
    if (load->bytes <= CHECK_MESSAGE_BYTES_MAX)
        return 0;
    error_invalid(err,
                  "%s: the %s takes %s as JSON, and an agent can be sent at most %s; put the bulk "
                  "in a file on the host",
                  load->largest_key, what, count_of(load->bytes, "byte").text,
                  count_text(CHECK_MESSAGE_BYTES_MAX).text);
    return error_within(err, load->largest_key);
}

static int check_command(const char *key, const json_t *argv, const char *what, struct error *err)
{
    struct load load = {0};
    load_add(&load, key, argv);
    return load_check(&load, what, err);
}

int check_size_validate(const struct check_kind *kind, json_t *spec, struct error *err)
{
    /* A kind's own fix gets what its probe does, and its commands. */
    struct load probe = {0}, own_fix = {0};
    for (const struct field *field = kind->fields; field->name; field++) {
        const json_t *value = json_object_get(spec, field->name);
        if (field->flags & FIELD_INPUT)
            load_add(&probe, field->name, value);
        if (kind->fix_input && (field->flags & FIELD_INPUT || field->type == FIELD_ARGV))
            load_add(&own_fix, field->name, value);
    }
    if (load_check(&probe, "probe", err) < 0)
        return -1;

    const json_t *fix = json_object_get(spec, "fix"), *phases = json_object_get(spec, "phases");
    if (check_command("undo", json_object_get(spec, "undo"), "undo", err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(phases); i++) {
        if (check_command("phases", json_array_get(phases, i), "command of one phase", err) < 0)
            return -1;
    }
    return fix || phases ? check_command("fix", fix, "fix", err) : load_check(&own_fix, "fix", err);
}

int check_size_validate_hook(const json_t *argv, struct error *err)
{
    if (json_dumpb(argv, NULL, 0, JSON_COMPACT) <= HOOK_BYTES_MAX)
        return 0;
    return error_invalid(err,
                         "a hook can take at most %s as JSON; put the bulk in a file on the host",
                         count_of(HOOK_BYTES_MAX, "byte").text);
}
