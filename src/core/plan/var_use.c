#include "core/plan/var_use.h"

#include <stdlib.h>
#include <string.h>

#include "core/spec/expand.h"

/* A check, group or policy that names variables. */
struct user {
    enum section section;
    const char *name;
    bool changes;
    json_t *names;                     /* As in struct check_variables. */
    const struct planned_check *check; /* Or NULL. */
    json_t *lacking;                   /* {NAME: {hosts, first}} */
};

struct var_use {
    const struct planned_fleet *fleet;
    struct user *users;
    size_t count;
    json_t *defined, *defined_before; /* The keys of all `vars`, at any level. */
};

/* Whether every target has all the variables and secrets, with no need to look at any. */
static bool are_all_fleet_wide(const struct planned_fleet *fleet, json_t *names)
{
    const char *name;
    json_t *place;
    json_object_foreach(names, name, place) {
        const struct index *defined = text_starts_with(name, VARS_PREFIX) ? &fleet->vars
                                      : text_starts_with(name, SECRETS_PREFIX)
                                          ? &fleet->present->secrets
                                          : NULL;
        if (defined && !index_find(defined, strchr(name, '.') + 1))
            return false;
    }
    return true;
}

/* Takes over user.names. */
static void add_user(struct var_use *use, struct user user)
{
    bool is_concerned = user.changes || use->fleet->changes_targets;
    if (!is_concerned || are_all_fleet_wide(use->fleet, user.names)) {
        json_decref(user.names);
        return;
    }
    user.lacking = json_object();
    use->users = xreallocarray(use->users, use->count + 1, sizeof(user));
    use->users[use->count++] = user;
}

/* Of a group or a policy, only the commands have variables. */
static void add_commands(struct var_use *use, enum section section, const char *name, json_t *spec,
                         bool changes)
{
    static const char *const commands[] = {"on_failure", "before", "after"};
    json_t *names = json_object();
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        expand_list_names(json_object_get(spec, commands[i]), commands[i], names);
    add_user(use,
             (struct user){.section = section, .name = name, .changes = changes, .names = names});
}

static void add_groups_and_policies(struct var_use *use)
{
    const struct fleet *present = use->fleet->present;
    json_t *groups = use->fleet->specs[SECTION_GROUPS];
    json_t *policies = use->fleet->specs[SECTION_POLICIES], *spec;
    const char *name;
    json_object_foreach(groups, name, spec) {
        add_commands(use, SECTION_GROUPS, name, spec, true);
        json_object_update(use->defined, json_object_get(spec, "vars"));
    }
    INDEX_FOREACH(const struct group, group, &present->groups) {
        json_object_update(use->defined_before, group->spec.vars);
        if (json_object_get(groups, group->name))
            continue;
        add_commands(use, SECTION_GROUPS, group->name, group->spec.json, false);
        json_object_update(use->defined, group->spec.vars);
    }
    json_object_foreach(policies, name, spec)
        add_commands(use, SECTION_POLICIES, name, spec, true);
    INDEX_FOREACH(const struct entry, policy, &present->policies) {
        if (!json_object_get(policies, policy->name))
            add_commands(use, SECTION_POLICIES, policy->name, policy->body, false);
    }
}

struct var_use *var_use_new(const struct planned_fleet *fleet)
{
    struct var_use *use = NEW(struct var_use);
    *use =
        (struct var_use){.fleet = fleet, .defined = json_object(), .defined_before = json_object()};
    INDEX_FOREACH(const struct planned_check, check, &fleet->checks)
        add_user(use, (struct user){.section = SECTION_CHECKS,
                                    .name = check->name,
                                    .changes = check->changes,
                                    .names = json_incref(check->spec.variables.all),
                                    .check = check});
    add_groups_and_policies(use);
    INDEX_FOREACH(const struct entry, var, &fleet->vars)
        json_put_flag(use->defined, var->name, true);
    INDEX_FOREACH(const struct entry, var, &fleet->present->vars)
        json_put_flag(use->defined_before, var->name, true);
    if (use->count > 0)
        return use;
    var_use_free(use);
    return NULL;
}

static void count_lacking(struct user *user, const struct planned_target *target)
{
    const struct check_spec *spec = &user->check->spec;
    const struct target_info *info = &target->info;
    const char *missing = check_spec_applies(spec, target->spec->access, info)
                              ? check_variables_missing(&spec->variables, info)
                              : NULL;
    if (!missing)
        return;
    json_t *lack = json_object_within(user->lacking, missing);
    if (!json_object_get(lack, "first"))
        json_put(lack, "first",
                 json_sprintf("%s%s%s", info->subcloud, info->host ? "/" : "",
                              info->host ? info->host : ""));
    json_put_int(lack, "hosts", json_get_int(lack, "hosts", 0) + 1);
}

/* The walk does not come to the hosts that would be deleted. */
static void note_defined_before(struct var_use *use, const struct subcloud *subcloud)
{
    json_object_update_missing(use->defined_before, subcloud->spec.vars);
    INDEX_FOREACH(const struct host, host, &subcloud->hosts)
        json_object_update_missing(use->defined_before, host->spec.vars);
}

size_t var_use_visit(struct var_use *use, const struct planned_target *target)
{
    const struct target_info *info = &target->info;
    json_object_update_missing(use->defined, info->host ? info->host_vars : info->subcloud_vars);
    if (!info->host && target->subcloud)
        note_defined_before(use, target->subcloud);

    for (size_t i = 0; target->spec && i < use->count; i++) {
        if (use->users[i].check)
            count_lacking(&use->users[i], target);
    }
    return use->count;
}

static int refuse_variable(const struct var_use *use, const char *key, struct error *err)
{
    struct guess guess = {.word = key};
    const char *known;
    json_t *value;
    json_object_foreach(use->defined, known, value)
        guess_offer(&guess, known);
    if (json_object_get(use->defined_before, key))
        return error_invalid(err, "${vars.%s} would no longer be defined anywhere", key);
    if (guess.best)
        return error_invalid(err, "${vars.%s} is defined nowhere; did you mean ${vars.%s}?", key,
                             guess.best);
    return error_invalid(err,
                         "${vars.%s} is defined nowhere; give it a value in the `vars` of the "
                         "fleet, a group, a subcloud or a host",
                         key);
}

/* A variable whose last host was deleted must not block every later apply, so what does not change
 * is refused only if this change takes the variable away. */
static int require_defined(const struct var_use *use, const struct user *user, const char *name,
                           struct error *err)
{
    const char *key = strchr(name, '.') + 1;
    if (text_starts_with(name, VARS_PREFIX))
        return json_object_get(use->defined, key) ||
                       (!user->changes && !json_object_get(use->defined_before, key))
                   ? 0
                   : refuse_variable(use, key, err);
    if (fleet_entry(&use->fleet->present->secrets, "secret", key, err))
        return 0;
    return error_invalid(err, "%s%s `muster secret set %s` first", err->text,
                         strchr(err->text, '?') ? " If not, run" : "; run", key);
}

static int require_all_defined(const struct var_use *use, const struct user *user,
                               struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach(user->names, name, value) {
        const char *place = json_string_value(value);
        bool is_defined_here =
            text_starts_with(name, VARS_PREFIX) || text_starts_with(name, SECRETS_PREFIX);
        if (!is_defined_here || require_defined(use, user, name, err) == 0)
            continue;
        error_prefix(err, "%s", place);
        error_within(err, strchr(place, ':') ? CHECK_TEMPLATE : place);
        return section_blame_entry(user->section, user->name, err);
    }
    return 0;
}

static void report_lacking(const struct user *user, json_t *report)
{
    json_t *listed = json_object_get(report, "lacking"), *lack;
    const char *name;
    json_object_foreach(user->lacking, name, lack) {
        int64_t hosts = json_get_int(lack, "hosts", 0);
        if (json_array_size(listed) < APPLY_WARNINGS_MAX)
            json_array_append_new(
                json_object_get(report, "warnings"),
                json_sprintf("check %s: ${%s} has no value on %s (%s%s), where the check will be "
                             "unknown",
                             user->name, name, count_of((uint64_t)hosts, "host").text,
                             json_get_text(lack, "first"), hosts > 1 ? ", ..." : ""));
        json_array_append_new(listed,
                              json_pack("{ss ss sI}", "check", user->name, "variable",
                                        name + strlen(VARS_PREFIX), "hosts", (json_int_t)hosts));
    }
}

int var_use_conclude(struct var_use *use, json_t *report, struct error *err)
{
    for (size_t i = 0; i < use->count; i++) {
        if (require_all_defined(use, &use->users[i], err) < 0)
            return -1;
        report_lacking(&use->users[i], report);
    }
    return 0;
}

void var_use_free(struct var_use *use)
{
    if (!use)
        return;
    for (size_t i = 0; i < use->count; i++) {
        json_decref(use->users[i].names);
        json_decref(use->users[i].lacking);
    }
    free(use->users);
    json_decref(use->defined);
    json_decref(use->defined_before);
    free(use);
}
