/* The kind `load`: the software release of a StarlingX subcloud. No input.
 * Facts: "version", and the state of the "upgrade" if one is under way. */
#include "checks/judge.h"
#include "checks/kinds.h"

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    const char *wanted = json_get_text(spec, "version"), *seen = json_get_text(facts, "version");
    const char *upgrade = json_get_text(facts, "upgrade");
    if (!seen) {
        verdict_garbled(verdict);
        return;
    }
    if (upgrade)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "an upgrade is under way (%s)", upgrade);
    else if (!text_equal(seen, wanted))
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "it runs release %s, expected %s", seen, wanted);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "it runs release %s", seen);
    verdict_add_expected_seen(verdict, wanted, seen);
}

static const struct field fields[] = {
    {.name = "version", .flags = FIELD_REQUIRED, .max = NAME_LENGTH_MAX},
    {0},
};

const struct check_kind load_kind = {
    .name = "load",
    .fields = fields,
    .places = CHECK_THROUGH_API,
    .judge = judge,
};
