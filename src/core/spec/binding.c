#include "core/spec/binding.h"

#include <stdlib.h>
#include <string.h>

#include "core/spec/bound_spec.h"
#include "core/spec/conceal.h"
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

/* What the bindings of one check have in common. */
struct binding_family {
    size_t references;
    const struct check_kind *kind;
    const struct digest_key *key;
    json_t *spec;   /* The first one's, against which the others are packed. */
    json_t *judged; /* The same, or if it is concealed, a copy whose digests are keyed too. */
    struct tree_cache *trees;        /* Once any is packed. */
    struct cached_verdict *verdicts; /* If the first serves every target. */
};

/* A new reference to what the judge is given. */
static json_t *judged_form(const struct binding_family *family, json_t *spec)
{
    return family->key ? conceal_digests(spec, family->key) : json_incref(spec);
}

static json_t *take_out(json_t *spec, const char *key)
{
    json_t *value = json_incref(json_object_get(spec, key));
    json_object_del(spec, key);
    return value;
}

/* A check can be concealed for another's sake, which changes nothing that its hosts receive. */
static uint64_t hash_spec(const struct check_spec *check, const struct binding_family *family,
                          json_t *bound)
{
    json_t *spec =
        json_get_flag(bound, CHECK_HAS_SECRET) ? judged_form(family, bound) : json_incref(bound);
    json_t *unhashed = take_out(spec, CHECK_UNHASHED), *concealed = take_out(spec, CHECK_CONCEALED);
    uint64_t hash = check_spec_hash(check, spec);
    json_object_set_new(spec, CHECK_UNHASHED, unhashed);
    json_object_set_new(spec, CHECK_CONCEALED, concealed);
    json_decref(spec);
    return hash;
}

/* Most checks vary only in what they expect. */
static uint64_t hash_input(const struct check_spec *check, json_t *spec)
{
    json_t *input = check_input_of(check->kind, spec);
    uint64_t hash = json_equal(input, check->written_input) ? check->written_input_hash
                                                            : check_spec_hash(check, input);
    json_decref(input);
    return hash;
}

/* A new spec as binding_spec() describes it, or NULL. Fills in the hashes. */
static json_t *make_spec(const struct check_spec *check, const struct target_info *target,
                         struct binding *head, struct error *err)
{
    json_t *spec = bound_spec_new(check, target, SECRETS_KEYED, err);
    if (!spec)
        return NULL;
    if (check->variables.template)
        json_object_del(spec, CHECK_CONTENT);
    head->spec_hash = hash_spec(check, head->family, spec);
    head->input_hash = hash_input(check, spec);

    /* Only now, so that the hashes stay those that rollouts have stored. */
    if (expand_is_needed(json_object_get(check->json, CHECK_CONTENT)))
        json_put_flag(spec, CHECK_CONTENT, true);
    if (check->deleted)
        json_object_set(spec, "deleted", check->deleted);
    return spec;
}

static struct binding *make_binding(const struct check_spec *check,
                                    const struct target_info *target, struct binding_family *family)
{
    struct error err;
    struct buf text = {0};
    struct binding head = {.family = family, .references = 1};
    json_t *spec = make_spec(check, target, &head, &err);
    head.failed = !spec;
    if (!spec) {
        buf_add_text(&text, err.text);
    } else if (family->spec) {
        packed_write(&text, spec, family->spec);
    } else {
        family->spec = json_incref(spec);
        family->judged = judged_form(family, spec);
    }

    struct binding *binding = xmalloc(sizeof(head) + text.length + 1);
    *binding = head;
    memcpy(binding->text, buf_text(&text), text.length + 1);
    if (spec && text.length > 0)
        packed_keep_tree(spec, &binding->tree, family->trees);
    family->references++;
    json_decref(spec);
    buf_fini(&text);
    return binding;
}

struct binding *binding_new(const struct check_spec *check, const struct target_info *target)
{
    struct binding_family *family = NEW(struct binding_family);
    family->kind = check->kind;
    family->key = check->concealed ? target->fleet->key : NULL;
    return make_binding(check, target, family);
}

struct binding *binding_new_packed(const struct check_spec *check, const struct target_info *target,
                                   const struct binding *sibling, struct tree_cache *trees)
{
    sibling->family->trees = trees;
    return make_binding(check, target, sibling->family);
}

struct binding *binding_new_shared(const struct check_spec *check, const struct fleet_values *fleet)
{
    if (bound_spec_varies(check))
        return NULL;
    struct binding *binding = binding_new(check, &(struct target_info){.fleet = fleet});
    binding->family->verdicts = xcalloc(CACHED_VERDICTS, sizeof(struct cached_verdict));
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
    struct binding_family *family = binding->family;
    packed_drop_tree(&binding->tree);
    free(binding);
    if (--family->references > 0)
        return;
    json_decref(family->spec);
    json_decref(family->judged);
    free(family->verdicts);
    free(family);
}

const struct check_kind *binding_kind(const struct binding *binding)
{
    return binding->family->kind;
}

const char *binding_error(const struct binding *binding)
{
    return binding->failed ? binding->text : NULL;
}

const struct digest_key *binding_key(const struct binding *binding)
{
    return binding->family->key;
}

json_t *binding_spec(const struct binding *binding)
{
    struct cached_tree **tree = (struct cached_tree **)&binding->tree; /* Only a cache. */
    const struct binding_family *family = binding->family;
    return binding->failed ? NULL : packed_read(binding->text, family->spec, tree, family->trees);
}

/* Facts are concealed as they arrive, but a dry run judges present ones by a planned binding. */
static void judge(const struct binding *binding, json_t *facts, bool concealed, int64_t wall_ms,
                  struct verdict *verdict)
{
    const struct binding_family *family = binding->family;
    json_t *spec =
        binding->text[0] ? judged_form(family, binding_spec(binding)) : json_incref(family->judged);
    json_t *seen = concealed ? json_incref(facts) : judged_form(family, facts);
    *verdict = (struct verdict){.status = STATUS_UNKNOWN, .valid_until_wall_ms = NEVER};
    family->kind->judge(spec, seen, wall_ms, verdict);
    json_decref(seen);
    json_decref(spec);
}

void binding_judge_value(const struct binding *binding, json_t *facts, int64_t wall_ms,
                         struct verdict *verdict)
{
    judge(binding, facts, false, wall_ms, verdict);
}

void binding_judge(const struct binding *binding, const struct facts *facts, int64_t wall_ms,
                   struct verdict *verdict)
{
    if (!binding->family->verdicts) {
        judge(binding, facts_value(facts), facts_are_concealed(facts), wall_ms, verdict);
        return;
    }
    struct cached_verdict *cached = &binding->family->verdicts[facts_hash(facts) % CACHED_VERDICTS];
    if (cached->facts_hash != facts_hash(facts) || cached->facts_at != (uintptr_t)facts->seen ||
        cached->wall_ms != wall_ms) {
        cached->facts_at = (uintptr_t)facts->seen;
        cached->facts_hash = facts_hash(facts);
        cached->wall_ms = wall_ms;
        judge(binding, facts_value(facts), facts_are_concealed(facts), wall_ms, &cached->verdict);
    }
    *verdict = cached->verdict;
}
