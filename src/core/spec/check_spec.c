#include "core/spec/check_spec.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/json_size.h"
#include "core/spec/catalogue.h"
#include "core/spec/check_size.h"
#include "core/spec/entry.h"
#include "core/spec/expand.h"
#include "core/spec/owned.h"

/* Rendering and hashing this much of a template takes about as long as a plain visit, and so does
 * writing and hashing this much of the other keys. */
#define TEMPLATE_BYTES_PER_VISIT 1024
#define JSON_BYTES_PER_VISIT 128
#define VISITS_PER_CATALOGUE_ITEM 3
#define VISITS_PER_BINDING 4 /* Of a check that has variables. */

#define PHASES_MAX 16 /* A check with more is refused. */

const char *const reboot_names[] = {"false", "if-needed", "true", NULL};

enum reboot reboot_decode(const json_t *value)
{
    int place = json_is_string(value) ? text_find(reboot_names, json_string_value(value)) : -1;
    return place >= 0 ? (enum reboot)place : json_is_true(value) ? REBOOT_ALWAYS : REBOOT_NEVER;
}

/* Read `*value` again, as a field of another type. */
static int read_as(json_t **value, enum field_type type, struct error *err)
{
    const struct field field = {.type = type};
    json_t *read = schema_read_value(&field, *value, err);
    json_decref(*value);
    *value = read;
    return read ? 0 : -1;
}

static int read_reboot(json_t **value, struct error *err)
{
    if (reboot_decode(*value) == REBOOT_IF_NEEDED)
        return 0;
    char *word = xstrdup(json_string_value(*value));
    int rc = read_as(value, FIELD_FLAG, err);
    if (rc < 0)
        error_unknown_word(err, "value", word, reboot_names);
    free(word);
    return rc;
}

static int read_undo(json_t **value, struct error *err)
{
    if (json_is_true(*value) || text_equal(json_string_value(*value), "true"))
        return error_invalid(err, "on a check this is the command that reverses its `fix`, as a "
                                  "list; `undo: true` belongs in a policy");
    bool is_empty = json_is_array(*value) && json_array_size(*value) == 0;
    return is_empty ? 0 : read_as(value, FIELD_ARGV, err);
}

static int check_phases(json_t **value, struct error *err)
{
    static const struct field phase = {.type = FIELD_ARGV};
    size_t count = json_array_size(*value);
    if (count == 0 || count > PHASES_MAX)
        return error_invalid(err, "expected a list of 1 to %d commands, each a list", PHASES_MAX);
    json_t *phases = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *argv = schema_read_value(&phase, json_array_get(*value, i), err);
        if (json_array_append_new(phases, argv) < 0) {
            json_decref(phases);
            err->pointer[0] = '\0';
            return error_within(err, count_text(i).text);
        }
    }
    json_decref(*value);
    *value = phases;
    return 0;
}

static const struct field common_fields[] = {
    {.name = "kind", .type = FIELD_TEXT, .flags = FIELD_REQUIRED},
    {.name = "select",
     .type = FIELD_TEXT,
     .flags = FIELD_MAY_BE_EMPTY | FIELD_VERBATIM,
     .check = selector_check},
    {.name = "interval", .type = FIELD_DURATION, .min = 100, .max = 366 * DAY_MS},
    {.name = "timeout", .type = FIELD_DURATION, .min = 10, .max = DAY_MS},
    {.name = "retry_max", .type = FIELD_DURATION, .min = 100, .max = 366 * DAY_MS},
    {.name = "from",
     .type = FIELD_WORD,
     .words = (const char *const[]){"agent", "controller", NULL}},
    {.name = "fix", .type = FIELD_ARGV, .flags = FIELD_PRIVATE},
    {.name = "phases", .type = FIELD_ANY, .flags = FIELD_PRIVATE, .check = check_phases},
    {.name = "fix_timeout", .type = FIELD_DURATION, .min = 100, .max = DAY_MS},
    {.name = "undo", .type = FIELD_ANY, .flags = FIELD_PRIVATE, .check = read_undo},
    {.name = "reboot", .type = FIELD_TEXT, .check = read_reboot},
    {.name = "needs", .type = FIELD_LIST, .flags = FIELD_VERBATIM},
    {.name = "enforce", .type = FIELD_TEXT, .flags = FIELD_VERBATIM},
    {.name = "degrade", .type = FIELD_FLAG},
    {0},
};

static void refuse_kind(const char *name, struct error *err)
{
    size_t count = 0;
    while (check_kinds[count])
        count++;
    const char **names = xcalloc(count + 1, sizeof(*names));
    for (size_t i = 0; i < count; i++)
        names[i] = check_kinds[i]->name;
    error_unknown_word(err, "kind", name, names);
    error_within(err, "kind");
    free(names);
}

const struct check_kind *check_kind_named(const char *name)
{
    for (size_t i = 0; check_kinds[i]; i++) {
        if (text_equal(check_kinds[i]->name, name))
            return check_kinds[i];
    }
    return NULL;
}

static const struct check_kind *find_kind(json_t *spec, struct error *err)
{
    const char *name = json_get_text(spec, "kind");
    const struct check_kind *kind = check_kind_named(name);
    if (kind)
        return kind;
    if (name) {
        refuse_kind(name, err);
        return NULL;
    }
    /* Perhaps `kind` itself is mistyped. */
    json_t *value;
    json_object_foreach(spec, name, value) {
        struct guess guess = {.word = name};
        guess_offer(&guess, "kind");
        if (guess.best && guess.distance <= 1 && !text_equal(name, "kind")) {
            error_unknown_word(err, "key", name, (const char *const[]){"kind", NULL});
            error_within(err, name);
            return NULL;
        }
    }
    error_invalid(err, "a check is a mapping with a \"kind\", such as {kind: file, path: ...}");
    return NULL;
}

static const struct field *field_of(const struct check_kind *kind, const char *key)
{
    const struct field *field = schema_find(kind->fields, key);
    return field ? field : schema_find(common_fields, key);
}

static int check_variables(const struct check_kind *kind, json_t *spec, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach(spec, key, value) {
        unsigned flags = field_of(kind, key)->flags;
        enum secret_form form = flags & FIELD_TAKES_SECRETS ? SECRETS_BY_NAME : SECRETS_REFUSED;
        if (!(flags & FIELD_VERBATIM) && expand_check(value, form, err) < 0) {
            error_prefix(err, "%s", key);
            return error_within(err, key);
        }
    }
    return 0;
}

static struct check_variables list_variables(const struct check_kind *kind, json_t *spec)
{
    json_t *names = json_object(), *value;
    const char *key;
    json_object_foreach(spec, key, value) {
        const struct field *field = field_of(kind, key);
        if (field && !(field->flags & FIELD_VERBATIM))
            expand_list_names(value, key, names);
    }
    return check_variables_new(spec, names);
}

static unsigned places_of(const struct check_kind *kind, json_t *spec)
{
    return kind->places_of ? kind->places_of(spec) : kind->places;
}

static int check_commands(json_t *spec, struct error *err)
{
    bool has_fix = json_object_get(spec, "fix"), has_phases = json_object_get(spec, "phases");
    if (has_fix && has_phases) {
        error_invalid(err, "give either `fix` or `phases`, not both");
        return error_within(err, "phases");
    }
    if (json_object_get(spec, "undo") && !has_fix && !has_phases) {
        error_invalid(err, "`undo` reverses a `fix` or `phases`, and this check has neither; the "
                           "fix of a kind has an undo of its own");
        return error_within(err, "undo");
    }
    return 0;
}

static int check_place(const struct check_kind *kind, json_t *spec, struct error *err)
{
    if (text_equal(json_get_text(spec, "from"), "agent") &&
        !(places_of(kind, spec) & CHECK_ON_AGENT)) {
        error_invalid(err,
                      "this %s check runs only through a subcloud's own API, never on an agent",
                      kind->name);
        return error_within(err, "from");
    }
    if (!text_equal(json_get_text(spec, "from"), "controller"))
        return 0;
    if (!(places_of(kind, spec) & (CHECK_ON_CONTROLLER | CHECK_THROUGH_API)))
        error_invalid(err, "a %s check runs only on hosts with an agent, never from the controller",
                      kind->name);
    else if (json_object_get(spec, "fix") || json_object_get(spec, "phases"))
        error_invalid(err, "a `fix` runs only on hosts with an agent, never from the controller");
    else
        return 0;
    return error_within(err, "from");
}

json_t *check_spec_read(json_t *written, struct error *err)
{
    const struct check_kind *kind = find_kind(written, err);
    json_t *spec = kind ? schema_read(written, common_fields, kind->fields, err) : NULL;
    if (spec && (check_commands(spec, err) < 0 || check_place(kind, spec, err) < 0 ||
                 check_size_validate(kind, spec, err) < 0 || check_variables(kind, spec, err) < 0 ||
                 (kind->validate && kind->validate(spec, err) < 0))) {
        json_decref(spec);
        return NULL;
    }
    return spec;
}

/* The pin leaves out the keys that change only when a check is audited, how it is reported, or
 * who starts its rollouts. */
static uint64_t pin_of(json_t *json)
{
    static const char *const harmless[] = {"interval", "timeout", "retry_max", "degrade",
                                           "enforce"};
    json_t *rest = json_copy(json);
    for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
        json_object_del(rest, harmless[i]);
    uint64_t pin = json_hash(rest);
    json_decref(rest);
    return pin;
}

static char *probe_name_of(const struct check_kind *kind, json_t *json)
{
    struct buf name = {0};
    buf_add_text(&name, kind->name);
    for (const struct field *field = kind->fields; field->name; field++) {
        if (field->flags & FIELD_ADDED && json_object_get(json, field->name))
            buf_printf(&name, "+%s", field->name);
    }
    return buf_take(&name);
}

json_t *check_input_of(const struct check_kind *kind, json_t *spec)
{
    json_t *input = json_object();
    for (const struct field *field = kind->fields; field->name; field++) {
        json_t *value = field->flags & FIELD_INPUT ? json_object_get(spec, field->name) : NULL;
        if (value)
            json_object_set(input, field->name, value);
        if (value && field->flags & FIELD_TAKES_SECRETS && json_get_flag(spec, CHECK_HAS_SECRET))
            json_put_flag(input, CHECK_HAS_SECRET, true);
    }
    return input;
}

uint64_t check_spec_hash(const struct check_spec *check, json_t *value)
{
    json_t *pair = json_pack("[sO]", check->probe_name, value);
    uint64_t hash = json_hash(pair);
    json_decref(pair);
    return hash;
}

static int64_t duration_of(json_t *json, const char *key, int64_t kind_ms, int64_t usual_ms)
{
    return json_get_duration_ms(json, key, kind_ms ? kind_ms : usual_ms);
}

static const char *key_with_flag(const struct check_spec *spec, unsigned flag)
{
    for (const struct field *field = spec->kind->fields; field->name; field++) {
        if (field->flags & flag && json_object_get(spec->json, field->name))
            return field->name;
    }
    return NULL;
}

static size_t bytes_without_templates(json_t *json)
{
    json_t *rest = json_copy(json);
    json_object_del(rest, CHECK_TEMPLATES);
    size_t bytes = json_size_of(rest).bytes;
    json_decref(rest);
    return bytes;
}

int check_spec_decode(json_t *json, struct check_spec *spec, struct error *err)
{
    struct selector *select;
    const struct check_kind *kind = find_kind(json, err);
    if (!kind || selector_parse(json_get_text(json, "select"), &select, err) < 0)
        return -1;
    *spec = (struct check_spec){
        .json = json_incref(json),
        .kind = kind,
        .probe_name = probe_name_of(kind, json),
        .places = places_of(kind, json),
        .select = select,
        .interval_ms = duration_of(json, "interval", kind->interval_ms, MINUTE_MS),
        .timeout_ms = duration_of(json, "timeout", kind->timeout_ms, 30 * SECOND_MS),
        .retry_max_ms = duration_of(json, "retry_max", kind->retry_max_ms, 3 * MINUTE_MS),
        .fix = json_object_get(json, "fix"),
        .phases = json_object_get(json, "phases"),
        .undo = json_object_get(json, "undo"),
        .reboot = reboot_decode(json_object_get(json, "reboot")),
        .needs = json_object_get(json, "needs"),
        .enforce = json_get_text(json, "enforce"),
        .fix_timeout_ms = duration_of(json, "fix_timeout", kind->fix_timeout_ms, 10 * MINUTE_MS),
        .from = json_get_text(json, "from"),
        .degrade = json_get_flag(json, "degrade"),
        .variables = list_variables(kind, json),
        .written_input = check_input_of(kind, json),
    };
    spec->written_input_hash = check_spec_hash(spec, spec->written_input);
    spec->key_bytes = json_object_size(spec->variables.all) > 0 ? bytes_without_templates(json) : 0;
    spec->has_secret = names_have_prefix(spec->variables.all, SECRETS_PREFIX);
    spec->concealed = spec->has_secret || key_with_flag(spec, FIELD_CONCEALS);
    return 0;
}

void check_spec_set_catalogue(struct check_spec *spec, const struct index *catalogues)
{
    if (!spec->kind->catalogue)
        return;
    json_decref(spec->catalogue);
    spec->catalogue = catalogue_active(catalogue_find(catalogues, spec->kind->catalogue));
    json_set_ref(&spec->deleted, catalogue_find_deleted(catalogues, spec->kind->catalogue));
    spec->own_pin = 0;
}

/* A check may be megabytes, and most that are decoded are never rolled out. */
uint64_t check_spec_pin(const struct check_spec *spec)
{
    uint64_t *cached = (uint64_t *)&spec->own_pin;
    if (!*cached)
        *cached = pin_of(spec->json) ^ (spec->catalogue ? json_hash(spec->catalogue) : 0);
    return *cached ^ spec->values_pin;
}

void check_spec_fini(struct check_spec *spec)
{
    json_decref(spec->catalogue);
    json_decref(spec->deleted);
    json_decref(spec->json);
    check_variables_fini(&spec->variables);
    json_decref(spec->written_input);
    free(spec->probe_name);
    selector_free(spec->select);
    *spec = (struct check_spec){0};
}

bool check_spec_names_secret(const struct check_spec *spec, const char *secret)
{
    char *name = xasprintf(SECRETS_PREFIX "%s", secret);
    bool names = json_object_get(spec->variables.all, name) != NULL;
    free(name);
    return names;
}

bool check_spec_note_secret_path(struct check_spec *spec, const char *path)
{
    if (spec->concealed || !spec->kind->hashes_files)
        return false;
    json_t *things = owned_things(spec->kind, spec->json);
    spec->concealed = owned_may_cover(spec->kind, things, path);
    json_decref(things);
    return spec->concealed;
}

void check_spec_note_secret_paths(struct check_spec *spec, const struct index *paths)
{
    INDEX_FOREACH(const struct entry, entry, paths)
        check_spec_note_secret_path(spec, json_get_text_or(entry->body, "path", ""));
}

size_t check_spec_visits(const struct check_spec *spec)
{
    if (json_object_size(spec->variables.all) == 0 && !catalogue_varies(spec->catalogue))
        return 1;
    return VISITS_PER_BINDING + spec->key_bytes / JSON_BYTES_PER_VISIT +
           spec->variables.template_bytes / TEMPLATE_BYTES_PER_VISIT +
           json_object_size(spec->catalogue) * VISITS_PER_CATALOGUE_ITEM;
}

const char *check_spec_strict_key(const struct check_spec *spec)
{
    return key_with_flag(spec, FIELD_REFUSES_CLASH);
}

bool check_spec_applies(const struct check_spec *spec, enum access access,
                        const struct target_info *target)
{
    bool on_controller = spec->from ? text_equal(spec->from, "controller") : access != ACCESS_AGENT;
    unsigned remote = CHECK_ON_CONTROLLER | (access_is_polled(access) ? CHECK_THROUGH_API : 0);
    bool placed = target->host ? !on_controller && spec->places & CHECK_ON_AGENT
                               : on_controller && spec->places & remote;
    if (spec->kind->built_in && access == ACCESS_NONE)
        return false;
    return placed && selector_matches(spec->select, target);
}

int check_spec_require_fix(const struct check_spec *spec, const char *name, struct error *err)
{
    const struct check_kind *kind = spec->kind;
    if (spec->fix || spec->phases || (!kind->fix_input && spec->places & CHECK_FIXED_THROUGH_API))
        return 0;
    const char *lack = !kind->fix_input   ? "its kind has none of its own"
                       : kind->why_no_fix ? kind->why_no_fix(spec->json)
                                          : NULL;
    if (lack && (!(spec->places & CHECK_ON_AGENT) || text_equal(spec->from, "controller")))
        return error_invalid(err,
                             "the check %s has no fix: Muster only audits it, as a `fix` needs a "
                             "check that runs on hosts with an agent",
                             name);
    if (lack)
        return error_invalid(err, "the check %s has no fix: %s; give it `fix: [command, ...]`",
                             name, lack);
    return 0;
}

const char *check_spec_why_no_undo(const struct check_spec *spec)
{
    if (spec->fix || spec->phases)
        return spec->undo ? NULL
                          : "it has no `undo`; give it `undo: [command, ...]`, or `undo: []` if "
                            "nothing needs undoing";
    return spec->kind->fix_input ? NULL : "its fix goes through a subcloud's own API";
}

json_t *check_spec_redact(const struct check_spec *spec)
{
    json_t *copy = json_object(), *value;
    const char *key;
    json_object_foreach(spec->json, key, value) {
        const struct field *field = field_of(spec->kind, key);
        if (field && !(field->flags & FIELD_PRIVATE))
            json_object_set(copy, key, value);
    }
    return copy;
}

const struct check_kind *check_built_in(const char *name)
{
    for (size_t i = 0; check_kinds[i]; i++) {
        if (text_equal(check_kinds[i]->built_in, name))
            return check_kinds[i];
    }
    return NULL;
}
