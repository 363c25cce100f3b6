/* A check and a peer's facts for its judge, each as one line of JSON. */
#include "checks/patch.h"
#include "core/fleet.h"
#include "example_host.h"
#include "fuzz.h"

#define NOW_WALL_MS INT64_C(1800000000000)

static const char catalogue[] =
    "{\"a\": {\"state\": \"Committed\", \"payload\": \"muster\", \"content\": \"A\", "
    "\"sha256\": \"1\"},"
    " \"b\": {\"state\": \"Applied\", \"payload\": \"muster\", \"content\": \"B\", "
    "\"sha256\": \"2\", \"requires\": [\"a\"], \"select\": \"region=eu\"},"
    " \"c\": {\"state\": \"Available\", \"payload\": \"muster\", \"requires\": [\"b\"]},"
    " \"d\": {\"state\": \"Applied\", \"payload\": \"ostree\", \"sw_version\": \"24.09\"}}";

static json_t *parse(const char *text)
{
    return json_parse(text, strlen(text), &(struct error){0});
}

/* The core judges again only when told to, so nothing may change sooner. */
static void expect_stable(const struct binding *binding, json_t *facts, const struct verdict *now)
{
    struct verdict later;
    assert(now->valid_until_wall_ms > NOW_WALL_MS);
    binding_judge_value(binding, facts, min_ms(now->valid_until_wall_ms - 1, 2 * NOW_WALL_MS),
                        &later);
    assert(later.status == now->status && later.certificate.expiry == now->certificate.expiry);
}

static void try_judge(const struct binding *binding, json_t *facts)
{
    const struct check_kind *kind = binding_kind(binding);
    json_t *facts_before = json_deep_copy(facts),
           *spec_before = json_deep_copy(binding_spec(binding));
    struct verdict verdict;
    binding_judge_value(binding, facts, NOW_WALL_MS, &verdict);
    assert(verdict.status < STATUS_COUNT && verdict.reason[0]);
    expect_stable(binding, facts, &verdict);

    if (verdict.status == STATUS_OUT_OF_SYNC && kind->fix_input &&
        !(kind->why_no_fix && kind->why_no_fix(binding_spec(binding))))
        json_decref(kind->fix_input(binding_spec(binding), facts));
    if (verdict.status == STATUS_OUT_OF_SYNC && kind->prestage_input)
        json_decref(kind->prestage_input(binding_spec(binding), facts));
    assert(json_equal(facts, facts_before) && json_equal(binding_spec(binding), spec_before));
    json_decref(facts_before);
    json_decref(spec_before);
}

static void try_check(json_t *spec, json_t *facts)
{
    struct check_spec check;
    int rc = check_spec_decode(spec, &check, &(struct error){0});
    assert(rc == 0);
    if (check.kind == &patch_kind) {
        check.catalogue = parse(catalogue);
        check.deleted = parse("{\"x\": {}, \"y\": {}}");
    }
    struct binding *binding = binding_new(&check, example_host());
    if (!binding_error(binding))
        try_judge(binding, facts);
    binding_unref(binding);
    check_spec_fini(&check);
}

void fuzz(struct input input)
{
    struct error err = {0};
    json_t *written = parse(next_line(&input.text)), *facts = parse(next_line(&input.text));
    if (written && json_is_object(facts)) {
        json_t *spec = check_spec_read(written, &err);
        if (succeeded(spec, &err))
            try_check(spec, facts);
        json_decref(spec);
    }
    json_decref(written);
    json_decref(facts);
}
