#include "core/spec/binding.h"

#include <stdlib.h>

#include "core/spec/catalogue.h"
#include "core/spec/expand.h"

/* A fleet has few different facts for one check. Those that miss the cache are just judged
 * again. */
#define CACHED_VERDICTS 8

/* A recent verdict, in the slot that the hash of its facts picks. No hash is 0. */
struct cached_verdict {
    uintptr_t facts_at; /* Equal facts share one copy (facts.h); a hash alone can collide. */
    uint64_t facts_hash;
    int64_t wall_ms;
    struct verdict verdict;
};

bool binding_varies(const struct check_spec *check)
{
    for (const struct field *field = check->kind->fields; field->name; field++) {
        if (!(field->flags & FIELD_VERBATIM) &&
            expand_is_needed(json_object_get(check->json, field->name)))
            return true;
    }
    return catalogue_varies(check->catalogue);
}

static int fill_spec(json_t *spec, const struct check_spec *check, const struct target_info *target,
                     struct error *err)
{
    for (const struct field *field = check->kind->fields; field->name; field++) {
        json_t *value = json_object_get(check->json, field->name);
        if (!value)
            continue;
        value = field->flags & FIELD_VERBATIM ? json_incref(value) : expand(value, target, err);
        if (!value)
            return error_prefix(err, "%s", field->name);
        json_put(spec, field->name, value);
    }
    if (check->kind->catalogue)
        json_put(spec, "catalogue", catalogue_bind(check->catalogue, target));
    return check->kind->bind ? check->kind->bind(spec, err) : 0;
}

/* A source may be named after the host as its inventory spells it, so its aliases are tried too.
 * The error is that for its own name. */
static int fill_spec_by_any_name(json_t *spec, const struct check_spec *check,
                                 const struct target_info *target, struct error *err)
{
    int rc = fill_spec(spec, check, target, err);
    for (size_t i = 0; rc < 0 && target && i < json_array_size(target->host_aliases); i++) {
        struct error ignored;
        struct target_info respelled = *target;
        respelled.host = json_string_value(json_array_get(target->host_aliases, i));
        json_object_clear(spec);
        rc = fill_spec(spec, check, &respelled, &ignored);
    }
    return rc;
}

static json_t *input_of(const struct check_kind *kind, json_t *spec)
{
    json_t *input = json_object();
    for (const struct field *field = kind->fields; field->name; field++) {
        json_t *value = json_object_get(spec, field->name);
        if (value && field->flags & FIELD_INPUT)
            json_object_set(input, field->name, value);
    }
    return input;
}

static uint64_t hash_with_kind(const struct check_spec *check, json_t *value)
{
    json_t *pair = json_pack("[sO]", check->probe_name, value);
    uint64_t hash = json_hash(pair);
    json_decref(pair);
    return hash;
}

struct binding *binding_new(const struct check_spec *check, const struct target_info *target)
{
    struct error err;
    struct binding *binding = NEW(struct binding);
    binding->references = 1;
    binding->kind = check->kind;

    json_t *spec = json_object();
    if (fill_spec_by_any_name(spec, check, target, &err) < 0) {
        binding->error = xstrdup(err.text);
        json_decref(spec);
        return binding;
    }
    binding->spec = spec;
    binding->input = input_of(check->kind, spec);
    json_t *unhashed = json_incref(json_object_get(spec, CHECK_UNHASHED));
    json_object_del(spec, CHECK_UNHASHED);
    binding->spec_hash = hash_with_kind(check, spec);
    json_object_set_new(spec, CHECK_UNHASHED, unhashed);
    binding->input_hash = hash_with_kind(check, binding->input);
    if (check->deleted) /* Only now, so that spec_hash does not cover it. */
        json_object_set(spec, "deleted", check->deleted);
    if (!target)
        binding->verdict_cache = xcalloc(CACHED_VERDICTS, sizeof(struct cached_verdict));
    return binding;
}

struct binding *binding_ref(struct binding *binding)
{
    binding->references++;
    return binding;
}

void binding_unref(struct binding *binding)
{
    if (!binding || --binding->references > 0)
        return;
    json_decref(binding->spec);
    json_decref(binding->input);
    free(binding->verdict_cache);
    free(binding->error);
    free(binding);
}

static void judge_uncached(const struct binding *binding, json_t *facts, int64_t wall_ms,
                           struct verdict *verdict)
{
    *verdict = (struct verdict){.status = STATUS_UNKNOWN, .valid_until_wall_ms = NEVER};
    binding->kind->judge(binding->spec, facts, wall_ms, verdict);
}

void binding_judge(const struct binding *binding, const struct facts *facts, int64_t wall_ms,
                   struct verdict *verdict)
{
    if (!binding->verdict_cache) {
        judge_uncached(binding, facts->value, wall_ms, verdict);
        return;
    }
    struct cached_verdict *cached_verdict = &binding->verdict_cache[facts->hash % CACHED_VERDICTS];
    if (cached_verdict->facts_hash != facts->hash ||
        cached_verdict->facts_at != (uintptr_t)facts->value || cached_verdict->wall_ms != wall_ms) {
        cached_verdict->facts_at = (uintptr_t)facts->value;
        cached_verdict->facts_hash = facts->hash;
        cached_verdict->wall_ms = wall_ms;
        judge_uncached(binding, facts->value, wall_ms, &cached_verdict->verdict);
    }
    *verdict = cached_verdict->verdict;
}
