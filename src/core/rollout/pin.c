#include "core/rollout/pin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/model/state.h"
#include "core/rollout/target.h"
#include "core/spec/expand.h"

struct phrase pin_text(uint64_t pin)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof(phrase.text), "%016" PRIx64, pin);
    return phrase;
}

static int pin_checks(json_t *pins, const struct fleet *fleet, json_t *names, struct error *err)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct check *check =
            fleet_check(fleet, json_string_value(json_array_get(names, i)), err);
        if (!check)
            return -1;
        json_put(pins, check->name,
                 json_pack("{ss sI}", "hash", pin_text(check_spec_pin(&check->spec)).text, "phases",
                           (json_int_t)json_array_size(check->spec.phases)));
    }
    return 0;
}

/* {CHECK: {hash, phases}}; NULL if a check or a gate is gone. */
static json_t *rollout_pins(const struct fleet *fleet, json_t *record, struct error *err)
{
    json_t *pins = json_object();
    json_t *gates = json_get_flag(record, "enforces") ? NULL : json_object_get(record, "gates");
    if (pin_checks(pins, fleet, json_object_get(record, "checks"), err) < 0 ||
        pin_checks(pins, fleet, gates, err) < 0) {
        json_decref(pins);
        return NULL;
    }
    return pins;
}

static void add_group_values(json_t *values, const struct fleet *fleet, const char *name)
{
    INDEX_FOREACH(const struct group, group, &fleet->groups) {
        json_t *value = json_object_get(group->spec.vars, name + strlen(VARS_PREFIX));
        if (value)
            json_object_set(json_object_within(values, group->name), name, value);
    }
}

uint64_t values_pin(const struct fleet *fleet, const struct check_spec *spec)
{
    const struct target_info anywhere = {.fleet = &fleet->values};
    json_t *values = json_object(), *place; /* By group, with "" for the fleet. */
    const char *name;
    json_object_foreach(spec->variables.all, name, place) {
        struct error ignored;
        struct buf value = {0};
        if (variable_add(&value, name, &anywhere, SECRETS_KEYED, &ignored) == 0)
            json_put_text(json_object_within(values, ""), name, buf_text(&value));
        if (text_starts_with(name, VARS_PREFIX))
            add_group_values(values, fleet, name);
        buf_fini(&value);
    }
    uint64_t pin = json_object_size(values) > 0 ? json_hash(values) : 0;
    json_decref(values);
    return pin;
}

/* A label can change what a check means on one host while the check itself stays as it was. */
static uint64_t audit_pin(const struct audit *audit)
{
    const struct check_spec *spec = &audit->check->spec;
    json_t *commands = spec->fix ? spec->fix : spec->phases;
    if (!expand_is_needed(commands))
        return audit->binding->spec_hash;
    struct error ignored;
    struct target_info info = fleet_target_info(audit->subcloud, audit->host);
    json_t *expanded = expand(commands, &info, &ignored);
    uint64_t pin = audit->binding->spec_hash ^ (expanded ? json_hash(expanded) : 0);
    json_decref(expanded);
    return pin;
}

static uint64_t target_pin(const struct rollout *rollout, const struct target *target)
{
    uint64_t pin = 0;
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        pin = pin * 31 + (audit ? audit_pin(audit) : 0);
    }
    return pin;
}

struct phrase step_pin(const struct rollout *rollout, const struct target *target)
{
    return pin_text(target_pin(rollout, target));
}

void step_remember_pin(const struct core *core, struct step *step, const struct target *target)
{
    if (step->present_pin_in != core->rollouts.spec_version)
        step->present_pin = target_pin(step->lane->rollout, target);
    step->present_pin_in = core->rollouts.spec_version;
}

struct phrase step_present_pin(const struct core *core, const struct step *step,
                               const struct target *target)
{
    return step->present_pin_in == core->rollouts.spec_version
               ? pin_text(step->present_pin)
               : step_pin(step->lane->rollout, target);
}

static int check_fixable(const struct check *check, json_t *record, struct error *err)
{
    const struct check_spec *spec = &check->spec;
    const struct check_kind *kind = spec->kind;
    bool prestage = json_get_flag(record, "prestage"), finalize = json_get_flag(record, "finalize");
    if (prestage && finalize)
        return error_invalid(err, "a rollout can prestage or finalize, but not both");
    if (finalize && !(kind->starlingx && kind->starlingx->finalizes))
        return error_invalid(err, "%s is a %s check, which has nothing to finalize", check->name,
                             kind->name);
    if (prestage)
        return kind->prestage_input
                   ? 0
                   : error_invalid(err, "%s is a %s check, which has nothing to prestage",
                                   check->name, kind->name);
    struct policy policy = policy_spec_decode(record);
    if (check_spec_require_fix(spec, check->name, err) < 0)
        return -1;
    return policy_admit_check(&policy, check->name, spec, err);
}

static int check_all_fixable(const struct fleet *fleet, json_t *record, struct error *err)
{
    json_t *names = json_object_get(record, "checks");
    if (json_array_size(names) == 0)
        return error_invalid(err, "name at least one check to fix");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct check *check =
            fleet_check(fleet, json_string_value(json_array_get(names, i)), err);
        if (!check || check_fixable(check, record, err) < 0)
            return -1;
        for (size_t j = 0; j < i; j++) {
            if (json_equal(json_array_get(names, j), json_array_get(names, i)))
                return error_invalid(err, "the check %s is named twice", check->name);
        }
    }
    return 0;
}

static int64_t longest_fix_timeout_ms(const struct fleet *fleet, const json_t *names)
{
    int64_t longest_ms = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct check *check =
            index_find(&fleet->checks, json_string_value(json_array_get(names, i)));
        longest_ms = max_ms(longest_ms, check->spec.fix_timeout_ms);
    }
    return longest_ms;
}

int rollout_pin(const struct fleet *fleet, json_t *record, struct error *err)
{
    json_t *pins =
        check_all_fixable(fleet, record, err) == 0 ? rollout_pins(fleet, record, err) : NULL;
    if (!pins)
        return -1;
    json_put(record, "pins", pins);
    json_put_int(record, "hook_timeout_ms",
                 longest_fix_timeout_ms(fleet, json_object_get(record, "checks")));
    return 0;
}

/* Steps remember their place by number, so the list of tasks cannot change under them. */
static int check_same_phases(const struct rollout *rollout, json_t *record, struct error *err)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct task *task = &rollout->tasks[i];
        json_t *pinned = json_object_get(json_object_get(record, "pins"), task->check);
        if ((size_t)json_get_int(pinned, "phases", 0) != task->phases)
            return error_as(err, ERROR_CONFLICT, "the check %s now has another number of phases",
                            task->check);
    }
    return 0;
}

int rollout_pin_again(const struct core *core, const struct rollout *rollout, json_t *record,
                      struct error *err)
{
    if (rollout->stored.undoes)
        return 0; /* It puts back what was saved, whatever the checks now say. */
    return rollout_pin(&core->fleet, record, err) < 0 ? -1
                                                      : check_same_phases(rollout, record, err);
}

int rollout_check_resumable(const struct core *core, const struct rollout *rollout,
                            struct error *err)
{
    json_t *record = json_copy(rollout->stored.json);
    int rc = rollout_pin_again(core, rollout, record, err);
    json_decref(record);
    return rc;
}

static bool is_as_pinned(const struct core *core, const char *name, const json_t *pin)
{
    const struct check *check = index_find(&core->fleet.checks, name);
    return check &&
           check_spec_pin(&check->spec) == strtoull(json_get_text_or(pin, "hash", ""), NULL, 16);
}

const char *rollout_changed_check(const struct core *core, const struct rollout *rollout)
{
    if (rollout->pins_seen_in == core->rollouts.spec_version && !rollout->pins_changed)
        return NULL;
    const char *name;
    json_t *pin;
    json_object_foreach(json_object_get(rollout->stored.json, "pins"), name, pin) {
        if (!is_as_pinned(core, name, pin))
            return name;
    }
    return NULL;
}

bool rollout_has_a_present_spec(const struct core *core, const struct rollout *rollout)
{
    const json_t *pins = json_object_get(rollout->stored.json, "pins");
    for (size_t i = 0; i < rollout->task_count; i++) {
        const char *name = rollout->tasks[i].check;
        if (is_as_pinned(core, name, json_object_get(pins, name)))
            return true;
    }
    return false;
}

bool rollout_varies_by_target(const struct core *core, const struct rollout *rollout)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct check *check = index_find(&core->fleet.checks, rollout->tasks[i].check);
        if (check && (!check->binder.shared || expand_is_needed(check->spec.fix) ||
                      expand_is_needed(check->spec.phases)))
            return true;
    }
    return false;
}

bool rollouts_share_pin(const struct rollout *a, const struct rollout *b, const char *check)
{
    return json_equal(json_object_get(json_object_get(a->stored.json, "pins"), check),
                      json_object_get(json_object_get(b->stored.json, "pins"), check));
}

bool rollouts_agree(const struct rollout *a, const struct rollout *b)
{
    for (size_t i = 0; i < a->task_count; i++) {
        const char *check = a->tasks[i].check;
        if (rollout_fixes(b, check) && !rollouts_share_pin(a, b, check))
            return false;
    }
    return true;
}

bool rollout_has_specs_of(const struct rollout *rollout, const struct rollout *other)
{
    for (size_t i = 0; i < other->task_count; i++) {
        const char *check = other->tasks[i].check;
        if (!rollout_fixes(rollout, check) || !rollouts_share_pin(rollout, other, check))
            return false;
    }
    return true;
}
