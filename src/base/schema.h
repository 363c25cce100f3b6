/* Reads a mapping that a person wrote against a table of its keys.
 *
 * YAML scalars arrive as text, so that `0644` and `1.10` keep their digits; the table says which
 * are numbers or flags. The result is canonical: equal meanings give equal JSON. */
#ifndef BASE_SCHEMA_H
#define BASE_SCHEMA_H
#include "base/json.h"

/* What people write is kept in memory and sent to hosts, so a longer text or list is refused. A
 * field may set its own `max` for a text. */
#define FIELD_TEXT_BYTES_MAX 4096
#define FIELD_LIST_ITEMS_MAX 256

enum field_type {
    FIELD_TEXT,     /* Not empty, unless FIELD_MAY_BE_EMPTY. */
    FIELD_WORD,     /* One of `words`. */
    FIELD_FLAG,     /* true or false; also yes, no, on, off. */
    FIELD_COUNT,    /* A whole number from `min` to `max`. */
    FIELD_DURATION, /* From `min` to `max` (if not 0) milliseconds. Stays text. */
    FIELD_LIST,     /* Texts, or `words` if given; one alone counts as a list of one. */
    FIELD_ARGV,     /* A command: a list of texts, never one string. */
    FIELD_MAP,      /* Names to texts; at most `max` (if not 0) of them. */
    FIELD_MAPPING,  /* A mapping with `fields` of its own. */
    FIELD_ANY,      /* Left to `check`. */
};

enum field_flag {
    FIELD_REQUIRED = 1 << 0,
    FIELD_MAY_BE_EMPTY = 1 << 1,
    /* The rest mean something only in a check. */
    FIELD_INPUT = 1 << 2,    /* Says what to look at, so it is sent to the probe. */
    FIELD_VERBATIM = 1 << 3, /* ${variables} are not expanded in it. */
    FIELD_PRIVATE = 1 << 4,  /* Hidden from readers. */
    /* Added after its kind was released, so an older agent would ignore it. A check that has it
     * asks for its probe and its fix as "KIND+KEY", which such an agent does not know. */
    FIELD_ADDED = 1 << 5,
    /* With this key, a clash with another check is refused, and not only warned of. */
    FIELD_REFUSES_CLASH = 1 << 6,
    FIELD_TAKES_SECRETS = 1 << 7, /* ${secrets.NAME} expands in it. */
    FIELD_CONCEALS = 1 << 8,      /* With this key, the probe may hash the file of another check. */
};

/* A table ends with a row that has no name. */
struct field {
    const char *name;
    enum field_type type;
    unsigned flags;
    int64_t min, max;
    const char *const *words;
    const struct field *fields;
    /* Optional: a further test of the canonical value, which it may replace. */
    int (*check)(json_t **value, struct error *err);
};

/* The canonical form of `mapping`, whose keys come from `fields` or else `more_fields` (which may
 * be NULL). A null mapping is an empty one, and a null value an omitted one. On failure returns
 * NULL, with err->pointer at the key to blame. */
json_t *schema_read(json_t *mapping, const struct field *fields, const struct field *more_fields,
                    struct error *err);

/* The canonical form of one value, by the field's type alone; or NULL. */
json_t *schema_read_value(const struct field *field, json_t *value, struct error *err);

const struct field *schema_find(const struct field *fields, const char *name);
#endif
