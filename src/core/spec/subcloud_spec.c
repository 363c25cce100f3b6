#include "core/spec/subcloud_spec.h"

#include <stdlib.h>
#include <string.h>

#include "base/host_form.h"
#include "base/schema.h"
#include "core/spec/group_spec.h"
#include "core/spec/variables.h"

#define LABEL_VALUE_BYTES_MAX 253 /* As for a name. A longer value is refused. */
#define CA_BYTES_MAX (1 << 20)    /* As for a check's: room for a system's whole bundle. */

const char *const access_names[] = {"agent", "starlingx", "none", NULL};
const char *const management_names[] = {"managed", "observed", "unmanaged", NULL};

bool access_is_polled(enum access access)
{
    return access != ACCESS_AGENT && access != ACCESS_NONE;
}

static int check_group(json_t **value, struct error *err)
{
    return name_check("group", json_string_value(*value), err);
}

static int check_secret_name(json_t **value, struct error *err)
{
    return name_check("secret", json_string_value(*value), err);
}

/* A DNS name or an IP address. Brackets around an IPv6 one are dropped, and a name is kept in
 * ASCII. */
static int check_address(json_t **value, struct error *err)
{
    const char *text = json_string_value(*value);
    size_t length = strlen(text);
    if (length > 2 && text[0] == '[' && text[length - 1] == ']') {
        json_t *bare = json_stringn(text + 1, length - 2);
        json_decref(*value);
        *value = bare;
        text = json_string_value(bare);
    }
    char *ascii = host_to_ascii(text, err);
    if (!ascii)
        return -1;
    json_decref(*value);
    *value = json_text(ascii);
    free(ascii);
    text = json_string_value(*value);
    if (host_name_check(text, err) < 0)
        return error_invalid(err, "\"%.100s\" is not a DNS name or an IP address (give no port)",
                             text);
    return 0;
}

/* A timezone's name becomes a path under the zoneinfo folder, so it must not lead out of that. */
static int check_timezone(json_t **value, struct error *err)
{
    const char *text = json_string_value(*value);
    size_t plain =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/_+-");
    if (text[plain] || text[0] == '/' || plain > 64)
        return error_invalid(err, "\"%.64s\" is not a timezone such as Europe/Berlin", text);
    return 0;
}

static int check_label(const char *key, const char *text, struct error *err)
{
    if (text_find((const char *const[]){"subcloud", "group", "host", NULL}, key) >= 0)
        return error_invalid(err, "\"%s\" cannot be a label, as selectors already have that key",
                             key);
    char clean[LABEL_VALUE_BYTES_MAX + 1];
    text_clean(clean, sizeof(clean), text, strlen(text));
    if (strcmp(clean, text) != 0)
        return error_invalid(err, "the value of \"%s\" must be one line of at most %d bytes", key,
                             LABEL_VALUE_BYTES_MAX);
    return 0;
}

static int check_labels(json_t **value, struct error *err)
{
    const char *key;
    json_t *text;
    json_object_foreach(*value, key, text) {
        if (check_label(key, json_string_value(text), err) < 0)
            return error_within(err, key);
    }
    return 0;
}

static const struct field host_fields[] = {
    {.name = "address", .type = FIELD_TEXT, .check = check_address},
    {.name = "labels", .type = FIELD_MAP, .max = LABELS_MAX, .check = check_labels},
    VARS_FIELD,
    {0},
};

/* The keys that a subcloud has besides those of a host. */
static const struct field subcloud_fields[] = {
    {.name = "group", .type = FIELD_TEXT, .check = check_group},
    {.name = "access", .type = FIELD_WORD, .words = access_names},
    {.name = "management", .type = FIELD_WORD, .words = management_names},
    {.name = "timezone", .type = FIELD_TEXT, .check = check_timezone},
    {.name = "description", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY, .max = 1024},
    {.name = "credentials", .type = FIELD_TEXT, .check = check_secret_name},
    {.name = "issuer", .type = FIELD_TEXT, .check = check_secret_name},
    {.name = "ca", .type = FIELD_TEXT, .max = CA_BYTES_MAX},
    {.name = "port", .type = FIELD_COUNT, .min = 1, .max = UINT16_MAX},
    {.name = "region", .type = FIELD_TEXT, .max = 255},
    {0},
};

static json_t *without_empty_mappings(json_t *spec)
{
    for (const struct field *field = host_fields; field->name; field++) {
        if (field->type == FIELD_MAP && json_object_size(json_object_get(spec, field->name)) == 0)
            json_object_del(spec, field->name);
    }
    return spec;
}

json_t *subcloud_spec_read(json_t *written, struct error *err)
{
    json_t *spec = schema_read(written, subcloud_fields, host_fields, err);
    if (json_object_get(spec, "issuer") &&
        !text_equal(json_get_text(spec, "access"), access_names[ACCESS_STARLINGX])) {
        json_decref(spec);
        error_invalid(err, "`issuer` is only for a subcloud with `access: starlingx`");
        error_within(err, "issuer");
        return NULL;
    }
    return without_empty_mappings(spec);
}

json_t *host_spec_read(json_t *written, struct error *err)
{
    return without_empty_mappings(schema_read(written, host_fields, NULL, err));
}

json_t *host_spec_declared(json_t *record)
{
    json_t *declared = json_object();
    for (const struct field *field = host_fields; field->name; field++)
        json_object_set(declared, field->name, json_object_get(record, field->name));
    return declared;
}

json_t *host_spec_replace(json_t *record, json_t *declared)
{
    json_t *result = record ? json_copy(record) : json_object();
    for (const struct field *field = host_fields; field->name; field++)
        json_object_del(result, field->name);
    json_object_update(result, declared);
    return result;
}

/* The first word is the default. */
static int word_of(json_t *json, const char *key, const char *const *words)
{
    int place = text_find(words, json_get_text(json, key));
    return place < 0 ? 0 : place;
}

struct subcloud_spec subcloud_spec_decode(json_t *json)
{
    return (struct subcloud_spec){
        .json = json_incref(json),
        .group = json_get_text_or(json, "group", DEFAULT_GROUP),
        .access = (enum access)word_of(json, "access", access_names),
        .management = (enum management)word_of(json, "management", management_names),
        .address = json_get_text(json, "address"),
        .timezone = json_get_text(json, "timezone"),
        .labels = json_object_get(json, "labels"),
        .vars = json_object_get(json, "vars"),
    };
}

struct host_spec host_spec_decode(json_t *json)
{
    return (struct host_spec){
        .json = json_incref(json),
        .address = json_get_text(json, "address"),
        .labels = json_object_get(json, "labels"),
        .vars = json_object_get(json, "vars"),
        .aliases = json_object_get(json, "aliases"),
        .locked = json_get_flag(json, "locked"),
        .key = json_get_text(json, "key"),
        .joined_at = json_get_text(json, "joined_at"),
    };
}
