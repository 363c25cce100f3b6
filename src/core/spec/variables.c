#include "core/spec/variables.h"

#include <string.h>

#include "core/spec/entry.h"

#define LABELS_PREFIX "labels."

/* What follows the prefix, if anything does; else NULL. */
static const char *key_after(const char *name, const char *prefix)
{
    return text_starts_with(name, prefix) && name[strlen(prefix)] ? name + strlen(prefix) : NULL;
}

bool variable_is_known(const char *name)
{
    return text_find((const char *const[]){"address", "subcloud", "host", NULL}, name) >= 0 ||
           key_after(name, LABELS_PREFIX) || key_after(name, VARS_PREFIX) ||
           key_after(name, SECRETS_PREFIX);
}

static const char *entry_value(const struct index *entries, const char *name)
{
    const struct entry *entry = index_find(entries, name);
    return entry ? json_get_text(entry->body, "value") : NULL;
}

const char *target_var(const struct target_info *target, const char *key)
{
    json_t *const narrowest_first[] = {target->host_vars, target->subcloud_vars,
                                       target->group_vars};
    for (size_t i = 0; i < ARRAY_LEN(narrowest_first); i++) {
        const char *value = json_get_text(narrowest_first[i], key);
        if (value)
            return value;
    }
    return target->fleet ? entry_value(target->fleet->vars, key) : NULL;
}

static const char *value_of(const char *name, const struct target_info *target)
{
    const char *key;
    if ((key = key_after(name, VARS_PREFIX)))
        return target_var(target, key);
    if ((key = key_after(name, LABELS_PREFIX)))
        return target_label(target, key);
    if ((key = key_after(name, SECRETS_PREFIX)))
        return target->fleet ? entry_value(target->fleet->secrets, key) : NULL;
    return text_equal(name, "address")    ? target->address
           : text_equal(name, "subcloud") ? target->subcloud
                                          : target->host;
}

/* A secret is stored as it was saved, with any byte order mark, and with the newline that `echo` or
 * an editor puts at the end. */
static void add_secret(struct buf *out, const char *value, enum secret_form form,
                       const struct digest_key *key)
{
    if (text_starts_with(value, BYTE_ORDER_MARK))
        value += strlen(BYTE_ORDER_MARK);
    size_t length = strlen(value);
    if (length > 0 && value[length - 1] == '\n')
        length -= length > 1 && value[length - 2] == '\r' ? 2 : 1;
    if (form == SECRETS_IN_CLEAR)
        buf_add(out, value, length);
    else
        buf_add_text(out, digest_keyed(key, value, length).hex);
}

static int refuse_unknown(const char *name, struct error *err)
{
    error_unknown_word(
        err, "variable", name,
        (const char *const[]){"address", "subcloud", "host", "labels.KEY", "vars.KEY", NULL});
    return error_invalid(err, "%s (for a plain ${ write $${)", err->text);
}

int variable_add(struct buf *out, const char *name, const struct target_info *target,
                 enum secret_form form, struct error *err)
{
    bool is_secret = key_after(name, SECRETS_PREFIX) != NULL;
    if (!variable_is_known(name))
        return refuse_unknown(name, err);
    if (is_secret && form == SECRETS_REFUSED)
        return error_invalid(err,
                             "${%.300s} cannot be used here: a secret expands only in a "
                             "`template` and in `env`",
                             name);
    if (!target)
        return 0;

    const char *value = value_of(name, target);
    if (!value && !target->is_generic)
        return error_invalid(err, "${%.300s} has no value here", name);
    if (target->is_generic || (is_secret && form == SECRETS_BY_NAME))
        buf_printf(out, "${%s}", name);
    else if (is_secret)
        add_secret(out, value, form, target->fleet->key);
    else if (text_equal(name, "address") && strchr(value, ':'))
        buf_printf(out, "[%s]", value);
    else
        buf_add_text(out, value);
    return 0;
}

json_t *var_spec_read(json_t *written, struct error *err)
{
    static const struct field text = {.type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY};
    json_t *value = schema_read_value(&text, written, err);
    return value ? json_pack("{so}", "value", value) : NULL;
}
