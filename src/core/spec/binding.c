#include "core/spec/binding.h"

#include <stdlib.h>

#include "core/spec/catalogue.h"
#include "core/spec/conceal.h"
#include "core/spec/expand.h"
#include "core/spec/template.h"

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

static bool binding_varies(const struct check_spec *check)
{
    for (const struct field *field = check->kind->fields; field->name; field++) {
        if (!(field->flags & FIELD_VERBATIM) &&
            expand_is_needed(json_object_get(check->json, field->name)))
            return true;
    }
    return check->variables.in_templates ||
           names_have_prefix(check->variables.in_keys, VARS_PREFIX) ||
           catalogue_varies(check->catalogue);
}

/* What a spec is bound to, and how. */
struct bind_terms {
    const struct check_spec *check;
    const struct target_info *target;
    enum secret_form form;
};

/* A template's digest must be that of the real file, so a keyed binding renders it in clear. */
static int render_template(json_t *spec, const struct bind_terms *terms, struct error *err)
{
    const char *file = json_get_text(spec, CHECK_TEMPLATE);
    const char *text = json_get_text(json_object_get(spec, CHECK_TEMPLATES), file);
    if (!text)
        return error_invalid(err,
                             "the template %.300s was not there at the last apply; create it "
                             "beside the fleet file and apply again",
                             file);
    enum secret_form form = terms->form == SECRETS_KEYED ? SECRETS_IN_CLEAR : terms->form;
    json_t *content = template_render(text, terms->target, form, err);
    if (!content)
        return error_prefix(err, "%.300s", file);

    json_put(spec, CHECK_CONTENT, content);
    json_object_del(spec, CHECK_TEMPLATES);
    json_t *names = json_object_get(terms->check->variables.by_template, file);
    if (names_have_prefix(names, SECRETS_PREFIX))
        json_put_flag(spec, CHECK_HAS_SECRET, true);
    return 0;
}

static int expand_fields(json_t *spec, const struct bind_terms *terms, struct error *err)
{
    for (const struct field *field = terms->check->kind->fields; field->name; field++) {
        json_t *value = json_object_get(terms->check->json, field->name);
        if (!value)
            continue;
        value = field->flags & FIELD_VERBATIM
                    ? json_incref(value)
                    : expand_with_secrets(value, terms->target, terms->form, err);
        if (!value)
            return error_prefix(err, "%s", field->name);
        json_put(spec, field->name, value);
    }
    return 0;
}

static int fill_spec(json_t *spec, const struct bind_terms *terms, struct error *err)
{
    const struct check_spec *check = terms->check;
    const char *missing = check_variables_missing(&check->variables, terms->target);
    if (missing)
        return error_invalid(err, "${%s} has no value here", missing);
    if (expand_fields(spec, terms, err) < 0 ||
        (check->variables.template && render_template(spec, terms, err) < 0))
        return -1;
    if (check->has_secret && names_have_prefix(check->variables.in_keys, SECRETS_PREFIX))
        json_put_flag(spec, CHECK_HAS_SECRET, true);
    if (check->concealed)
        json_put_flag(spec, CHECK_CONCEALED, true);
    if (check->kind->catalogue)
        json_put(spec, "catalogue", catalogue_bind(check->catalogue, terms->target));
    return check->kind->bind ? check->kind->bind(spec, err) : 0;
}

/* A source may be named after the host as its inventory spells it, so its aliases are tried too.
 * The error is that for its own name. */
json_t *binding_spec_in_full(const struct check_spec *check, const struct target_info *target,
                             enum secret_form form, struct error *err)
{
    json_t *spec = json_object();
    int rc = fill_spec(spec, &(struct bind_terms){check, target, form}, err);
    for (size_t i = 0; rc < 0 && i < json_array_size(target->host_aliases); i++) {
        struct error ignored;
        struct target_info respelled = *target;
        respelled.host = json_string_value(json_array_get(target->host_aliases, i));
        json_object_clear(spec);
        rc = fill_spec(spec, &(struct bind_terms){check, &respelled, form}, &ignored);
    }
    if (rc < 0)
        json_set_ref(&spec, NULL);
    return spec;
}

static json_t *take_out(json_t *spec, const char *key)
{
    json_t *value = json_incref(json_object_get(spec, key));
    json_object_del(spec, key);
    return value;
}

/* A check can be concealed for another's sake, which changes nothing that its hosts receive. */
static uint64_t hash_spec(const struct check_spec *check, const struct binding *binding)
{
    json_t *spec = json_get_flag(binding->spec, CHECK_HAS_SECRET) ? binding->judged : binding->spec;
    json_t *unhashed = take_out(spec, CHECK_UNHASHED), *concealed = take_out(spec, CHECK_CONCEALED);
    uint64_t hash = check_spec_hash(check, spec);
    json_object_set_new(spec, CHECK_UNHASHED, unhashed);
    json_object_set_new(spec, CHECK_CONCEALED, concealed);
    return hash;
}

/* Most checks vary only in what they expect, so their bindings can share one input. */
static void set_input(struct binding *binding, const struct check_spec *check)
{
    binding->input = check_input_of(check->kind, binding->spec);
    if (json_equal(binding->input, check->written_input)) {
        json_set_ref(&binding->input, check->written_input);
        binding->input_hash = check->written_input_hash;
    } else {
        binding->input_hash = check_spec_hash(check, binding->input);
    }
}

struct binding *binding_new(const struct check_spec *check, const struct target_info *target)
{
    struct error err;
    struct binding *binding = NEW(struct binding);
    binding->references = 1;
    binding->kind = check->kind;
    binding->key = check->concealed ? target->fleet->key : NULL;

    json_t *spec = binding->spec = binding_spec_in_full(check, target, SECRETS_KEYED, &err);
    if (!spec) {
        binding->error = xstrdup(err.text);
        return binding;
    }
    if (check->variables.template)
        json_object_del(spec, CHECK_CONTENT);
    binding->judged = binding->key ? conceal_digests(spec, binding->key) : json_incref(spec);
    binding->spec_hash = hash_spec(check, binding);
    set_input(binding, check);
    if (check->deleted) /* Only now, so that spec_hash does not cover it. */
        json_object_set(spec, "deleted", check->deleted);
    return binding;
}

struct binding *binding_new_shared(const struct check_spec *check, const struct fleet_values *fleet)
{
    if (binding_varies(check))
        return NULL;
    struct binding *binding = binding_new(check, &(struct target_info){.fleet = fleet});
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
    json_decref(binding->judged);
    json_decref(binding->input);
    free(binding->verdict_cache);
    free(binding->error);
    free(binding);
}

/* Facts are concealed as they arrive, but a dry run judges present ones by a planned binding. */
static void judge_uncached(const struct binding *binding, const struct facts *facts,
                           int64_t wall_ms, struct verdict *verdict)
{
    *verdict = (struct verdict){.status = STATUS_UNKNOWN, .valid_until_wall_ms = NEVER};
    json_t *seen = binding->key && !facts->concealed ? conceal_digests(facts->value, binding->key)
                                                     : json_incref(facts->value);
    binding->kind->judge(binding->judged, seen, wall_ms, verdict);
    json_decref(seen);
}

void binding_judge(const struct binding *binding, const struct facts *facts, int64_t wall_ms,
                   struct verdict *verdict)
{
    if (!binding->verdict_cache) {
        judge_uncached(binding, facts, wall_ms, verdict);
        return;
    }
    struct cached_verdict *cached_verdict = &binding->verdict_cache[facts->hash % CACHED_VERDICTS];
    if (cached_verdict->facts_hash != facts->hash ||
        cached_verdict->facts_at != (uintptr_t)facts->value || cached_verdict->wall_ms != wall_ms) {
        cached_verdict->facts_at = (uintptr_t)facts->value;
        cached_verdict->facts_hash = facts->hash;
        cached_verdict->wall_ms = wall_ms;
        judge_uncached(binding, facts, wall_ms, &cached_verdict->verdict);
    }
    *verdict = cached_verdict->verdict;
}
