#include "core/draft/plan_id.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/model/state.h"
#include "core/rollout/pin.h"

#define HASH_DIGITS 12
#define HASH_MASK ((UINT64_C(1) << 4 * HASH_DIGITS) - 1)

static size_t count_needing_fix(const struct rollout *draft)
{
    return draft->counts[STEP_PENDING] + draft->counts[STEP_DEFERRED];
}

/* Labels can change what hosts would receive while the checks stay as they are. */
static uint64_t checks_hash(const struct core *core, const struct rollout *draft)
{
    json_t *both =
        json_pack("[O?O]", json_object_get(draft->stored.json, "pins"), draft->stored.checks);
    uint64_t hash = json_hash(both);
    json_decref(both);
    bool varies = rollout_varies_by_target(core, draft);
    for (size_t i = 0; varies && i < draft->lanes.count; i++) {
        const struct lane *lane = index_at(&draft->lanes, i);
        INDEX_FOREACH(const struct step, step, &lane->steps)
            hash += strtoull(step->stored.pin, NULL, 16);
    }
    return hash & HASH_MASK;
}

static uint64_t policy_hash(const struct rollout *draft)
{
    static const char *const others[] = {"plan", "pins", "checks", "hook_timeout_ms", "by_policy"};
    json_t *settings = json_copy(draft->stored.json);
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        json_object_del(settings, others[i]);
    uint64_t hash = json_hash(settings);
    json_decref(settings);
    return hash & HASH_MASK;
}

struct phrase plan_id(const struct core *core, const struct rollout *draft)
{
    struct phrase id;
    snprintf(id.text, sizeof(id.text), "%0*" PRIx64 "%0*" PRIx64 "-%zu", HASH_DIGITS,
             checks_hash(core, draft), HASH_DIGITS, policy_hash(draft), count_needing_fix(draft));
    return id;
}

int plan_id_verify(const struct core *core, const struct rollout *draft, const char *id,
                   struct error *err)
{
    const size_t hashes = 2 * (size_t)HASH_DIGITS;
    struct phrase present = plan_id(core, draft);
    int64_t planned;
    if (strspn(id, "0123456789abcdef") != hashes || id[hashes] != '-' ||
        text_to_count(id + hashes + 1, 0, INT32_MAX, &planned, err) < 0)
        return error_invalid(err, "\"%.60s\" is not the id of a plan; a dry run gives one", id);
    if (memcmp(id, present.text, HASH_DIGITS) != 0)
        return error_as(err, ERROR_CONFLICT,
                        "the checks have changed since that plan was made; make another dry run");
    if (memcmp(id, present.text, hashes) != 0)
        return error_as(
            err, ERROR_CONFLICT,
            "the policy or the options are not those of that plan; make another dry run");
    if (count_needing_fix(draft) > (size_t)planned)
        return error_as(err, ERROR_CONFLICT,
                        "more hosts need fixing than in that plan: %zu, up from %" PRId64
                        "; make another dry run",
                        count_needing_fix(draft), planned);
    return 0;
}
