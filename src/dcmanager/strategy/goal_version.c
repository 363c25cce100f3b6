#include "dcmanager/strategy/goal_version.h"

#include <stdlib.h>
#include <string.h>

#include "core/plan.h"
#include "dcmanager/strategy/progress.h"

static const char *version_of(const struct check *check)
{
    return json_get_text_or(check->spec.json, "version", "");
}

static bool expects(const struct check *check, const char *version)
{
    const char *own = version_of(check);
    return text_equal(own + (*own == 'v'), version + (*version == 'v'));
}

static int put_version(const struct check *check, const char *version, struct change *change,
                       struct error *err)
{
    json_t *written = json_copy(check->spec.json);
    json_put_text(written, "version", version);
    json_t *spec = check_spec_read(written, err);
    json_decref(written);
    if (spec)
        batch_put(&change->batch, spec, "check/%s", check->name);
    return spec ? 0 : -1;
}

int dc_version_set(const struct core *core, const struct check *check, const char *version,
                   json_t *replaced, struct change *change, struct error *err)
{
    if (!version || expects(check, version))
        return 0;
    if (strchr(version_of(check), '$') || strchr(version, '$'))
        return error_as(err, ERROR_CONFLICT,
                        "the version of the check %s would differ by subcloud; set it in the fleet "
                        "file, and leave --to-version out",
                        check->name);
    bool lacks_v = *version >= '0' && *version <= '9';
    char *spelt = xasprintf("%s%s", lacks_v ? "v" : "", version);
    int rc = put_version(check, spelt, change, err);
    free(spelt);
    json_put(replaced, check->name,
             json_pack("{ss sI}", "version", version_of(check), "next_rollout",
                       (json_int_t)rollouts_next_id(core)));
    return rc;
}

int dc_version_check(const struct check *check, const char *version, struct error *err)
{
    if (!version || expects(check, version))
        return 0;
    return error_as(err, ERROR_CONFLICT,
                    "the check %s has been set to %s since the strategy was created for %s; delete "
                    "the strategy and create it again",
                    check->name, version_of(check), version);
}

static bool has_begun_a_fix(const struct rollout *rollout)
{
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step->stored.started_wall_ms)
                return true;
        }
    }
    return false;
}

/* Kubernetes cannot be downgraded, so a version must stay once any rollout may have acted on it:
 * the strategy's own, an operator's or an automatic one. */
static bool is_relied_on(const struct core *core, const struct check *check, int64_t first_id)
{
    INDEX_FOREACH(const struct rollout, rollout, core_rollouts(core)) {
        if (strtoll(rollout_id(rollout), NULL, 10) >= first_id &&
            json_list_has(rollout->stored.checks, check->name) &&
            (rollout->state != ROLLOUT_ABORTED || has_begun_a_fix(rollout)))
            return true;
    }
    return false;
}

bool dc_version_restore(const struct core *core, const json_t *note, struct change *change)
{
    const char *version = json_get_text(json_object_get(note, "extra"), "to-version"), *name;
    if (json_object_get(note, "rollout") && !dc_strategy_rollout(core, note))
        return false; /* What a forgotten rollout did is not known. */
    bool restored = false;
    json_t *old;
    json_object_foreach(json_object_get(note, "replaced"), name, old) {
        struct error now_invalid;
        const struct check *check = index_find(&core_fleet(core)->checks, name);
        if (check && expects(check, version) &&
            !is_relied_on(core, check, json_get_int(old, "next_rollout", 0)))
            restored |=
                put_version(check, json_get_text(old, "version"), change, &now_invalid) == 0;
    }
    return restored;
}
