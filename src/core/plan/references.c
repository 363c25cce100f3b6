#include "core/plan/references.h"

#include <stdlib.h>

#include "core/draft/check_order.h"
#include "core/spec/policy_spec.h"

/* The specs that the fleet will have, by name. */
struct future {
    json_t *checks, *policies;
    const struct fleet *present;
    json_t *acyclic; /* The checks from which `needs` is known to lead into no circle. */
    struct error *err;
};

static void add_entries(json_t *specs, const struct index *entries)
{
    INDEX_FOREACH(const struct entry, entry, entries)
        json_object_set(specs, entry->name, entry->body);
}

static int blame(struct future *future, enum section section, const char *name, const char *key)
{
    error_prefix(future->err, "%s", key);
    error_within(future->err, key);
    return section_blame_entry(section, name, future->err);
}

static int require(const struct future *future, enum section section, const char *name)
{
    json_t *specs = section == SECTION_CHECKS ? future->checks : future->policies;
    struct error *err = future->err;
    if (json_object_get(specs, name))
        return 0;
    if (fleet_declared(future->present, section, name))
        return error_invalid(err, "there would be no %s \"%s\", since this change deletes it",
                             section_noun(section), name);
    struct guess guess = {.word = name};
    const char *known;
    json_t *spec;
    json_object_foreach(specs, known, spec)
        guess_offer(&guess, known);
    if (guess.best)
        return error_invalid(err, "there is no %s \"%.253s\"; did you mean \"%s\"?",
                             section_noun(section), name, guess.best);
    return error_invalid(err, "there is no %s \"%.253s\"", section_noun(section), name);
}

static int require_checks(struct future *future, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (require(future, SECTION_CHECKS, name) < 0)
            return -1;
    }
    return 0;
}

static int refuse_circle(json_t *path, const char *again, struct error *err)
{
    struct buf circle = {0};
    const char *name;
    json_t *unused;
    json_object_foreach(path, name, unused) {
        if (circle.length > 0 || text_equal(name, again))
            buf_printf(&circle, "%s needs ", name);
    }
    error_invalid(err, "these checks need each other in a circle: %s%s", buf_text(&circle), again);
    buf_fini(&circle);
    return -1;
}

/* The keys of `path` are the checks that lead here. It is no longer than CHECKS_MAX. */
static int follow_needs(struct future *future, const char *name, json_t *path)
{
    if (json_object_get(future->acyclic, name))
        return 0;
    if (json_object_get(path, name))
        return refuse_circle(path, name, future->err);
    json_t *needs = json_object_get(json_object_get(future->checks, name), "needs");
    json_put_flag(path, name, true);
    for (size_t i = 0; i < json_array_size(needs); i++) {
        if (follow_needs(future, json_string_value(json_array_get(needs, i)), path) < 0)
            return -1;
    }
    json_object_del(path, name);
    json_put_flag(future->acyclic, name, true);
    return 0;
}

static int validate_needs(struct future *future, const char *name, json_t *json)
{
    if (require_checks(future, json_object_get(json, "needs")) < 0)
        return -1;
    json_t *path = json_object();
    int rc = follow_needs(future, name, path);
    json_decref(path);
    return rc;
}

static int validate_enforce(struct future *future, const char *name, json_t *json)
{
    const char *policy_name = json_get_text(json, "enforce");
    struct check_spec spec;
    if (!policy_name)
        return 0;
    if (!json_object_get(future->policies, policy_name) &&
        (text_equal(policy_name, "true") || text_equal(policy_name, "false")))
        return error_invalid(future->err, "name a policy, such as `default`, or leave the key out");
    if (require(future, SECTION_POLICIES, policy_name) < 0 ||
        check_spec_decode(json, &spec, future->err) < 0)
        return -1;
    struct policy policy = policy_spec_decode(json_object_get(future->policies, policy_name));
    int rc = check_spec_require_fix(&spec, name, future->err) < 0
                 ? -1
                 : policy_admit_check(&policy, name, &spec, future->err);
    check_spec_fini(&spec);
    return rc;
}

/* As much of a check as check_watches() reads, and its policy. */
static struct check sketch_check(const char *name, json_t *json)
{
    return (struct check){.name = (char *)name,
                          .spec = {.json = json,
                                   .kind = check_kind_named(json_get_text(json, "kind")),
                                   .enforce = json_get_text(json, "enforce")}};
}

static void warn_of_unread_file(const struct check *file, const struct check *watcher,
                                json_t *warnings)
{
    if (!text_equal(watcher->spec.enforce, file->spec.enforce) &&
        json_array_size(warnings) < APPLY_WARNINGS_MAX && check_watches(watcher, file))
        json_array_append_new(
            warnings, json_sprintf("%s is enforced without %s, which watches it, so the file goes "
                                   "everywhere without being tried; give both `enforce: %s`",
                                   file->name, watcher->name, file->spec.enforce));
}

static void warn_of_unread_files(const struct future *future, const struct index *written,
                                 json_t *warnings)
{
    struct check *watchers = xcalloc(json_object_size(future->checks) + 1, sizeof(*watchers));
    size_t count = 0;
    const char *name;
    json_t *json;
    json_object_foreach(future->checks, name, json) {
        struct check check = sketch_check(name, json);
        const char *key = check.spec.kind ? check.spec.kind->watch_key : NULL;
        if (key && json_object_get(json, key))
            watchers[count++] = check;
    }
    INDEX_FOREACH(const struct entry, entry, written) {
        struct check file = sketch_check(entry->name, entry->body);
        for (size_t i = 0; file.spec.kind && file.spec.enforce && i < count; i++)
            warn_of_unread_file(&file, &watchers[i], warnings);
    }
    free(watchers);
}

static int validate_all(struct future *future)
{
    const char *name;
    json_t *json;
    json_object_foreach(future->policies, name, json) {
        if (require_checks(future, json_object_get(json, "gates")) < 0)
            return blame(future, SECTION_POLICIES, name, "gates");
    }
    json_object_foreach(future->checks, name, json) {
        if (validate_needs(future, name, json) < 0)
            return blame(future, SECTION_CHECKS, name, "needs");
        if (validate_enforce(future, name, json) < 0)
            return blame(future, SECTION_CHECKS, name, "enforce");
    }
    return 0;
}

int references_validate(const struct fleet *fleet, const struct fleet_file *file, bool prune,
                        json_t *warnings, struct error *err)
{
    struct future future = {json_object(), json_object(), fleet, json_object(), err};
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (!fleet_file_deletes(file, prune, SECTION_CHECKS, check->name))
            json_object_set(future.checks, check->name, check->spec.json);
        else if (check_built_in(check->name))
            json_put(future.checks, check->name, json_object());
    }
    INDEX_FOREACH(const struct entry, policy, &fleet->policies) {
        if (!fleet_file_deletes(file, prune, SECTION_POLICIES, policy->name))
            json_object_set(future.policies, policy->name, policy->body);
    }
    add_entries(future.checks, &file->sections[SECTION_CHECKS].entries);
    add_entries(future.policies, &file->sections[SECTION_POLICIES].entries);

    int rc = validate_all(&future);
    warn_of_unread_files(&future, &file->sections[SECTION_CHECKS].entries, warnings);
    json_decref(future.checks);
    json_decref(future.policies);
    json_decref(future.acyclic);
    return rc;
}
