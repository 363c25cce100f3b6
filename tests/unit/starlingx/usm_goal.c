#include "starlingx/services/usm_goal.h"

#include "json_literal.h"

/* The release `id` is of the version 24.09.`id`. */
#define ROW(id, state, more) \
    "'" id "': {'release_id': '" id "', 'sw_version': '24.09." id "', 'state': '" state "'" more "}"
#define IN(id) ROW(id, "deployed", "")
#define OUT(id, required) ROW(id, "available", ", 'requires': ['" required "']")
#define ID(id) "{'id': '" id "'}"
#define PLAN(install, remove) "{'install': [" install "], 'remove': [" remove "]}"

struct example {
    const char *rows, *plan;
    const char *goal, *refusal; /* One of the two. */
};

static void expect(json_t *(*choose)(json_t *, json_t *, struct error *),
                   const struct example *example)
{
    struct error err = {0};
    json_t *rows = json_literal(example->rows), *plan = json_literal(example->plan);
    json_t *goal = choose(rows, plan, &err);
    assert_string_equal(json_get_text_or(goal, "release_id", ""),
                        example->goal ? example->goal : "");
    if (example->refusal)
        assert_contains(err.text, example->refusal);
    json_decref(rows);
    json_decref(plan);
}

static void a_deployment_goes_as_far_as_requirements_lead(NO_STATE)
{
    static const struct example examples[] = {
        {"{" IN("0") "," OUT("10", "9") "," OUT("9", "0") "}", PLAN(ID("10") "," ID("9"), ""),
         .goal = "10"},
        {"{" IN("0") "," OUT("10", "0") "," OUT("9", "0") "}", PLAN(ID("10") "," ID("9"), ""),
         .goal = "9"},
        {"{" IN("0") "," OUT("1", "0") "," OUT("2", "1") "}", PLAN(ID("1"), ""), .goal = "1"},
        {"{" IN("0") "," ROW("1", "deployed-partial", "") "}", PLAN(ID("1"), ""), .goal = "1"},
        {"{" IN("0") "," OUT("1", "0") "," IN("2") "}", PLAN(ID("1"), ""),
         .refusal = "cannot add 1 beneath the later release 2"},
    };
    for (size_t i = 0; i < ARRAY_LEN(examples); i++)
        expect(usm_goal_to_start, &examples[i]);
}

static void removals_come_first_and_only_from_the_top(NO_STATE)
{
    static const struct example examples[] = {
        {"{" IN("0") "," IN("1") "," IN("2") "}", PLAN("", ID("2") "," ID("1")), .goal = "0"},
        {"{" IN("0") "," IN("1") "," IN("2") "," OUT("3", "1") "}", PLAN(ID("3"), ID("2")),
         .goal = "1"},
        {"{" IN("0") "," IN("1") "," IN("2") "}", PLAN("", ID("1")),
         .refusal = "cannot remove 1 while the later release 2 stays"},
        {"{" IN("1") "}", PLAN("", ID("1")), .refusal = "no earlier release than 1"},
        {"{" IN("0") "," IN("1") "," ROW("2", "deployed", ", 'unremovable': true") "}",
         PLAN("", ID("2") "," ID("1")), .refusal = "2 is unremovable"},
    };
    for (size_t i = 0; i < ARRAY_LEN(examples); i++)
        expect(usm_goal_to_start, &examples[i]);
}

static void an_open_deployment_is_resumed_only_if_it_serves_the_plan(NO_STATE)
{
    static const struct example examples[] = {
        {"{" ROW("2", "deploying", "") "," ROW("1", "deploying", "") "," OUT("3", "2") "}",
         PLAN(ID("1") "," ID("2") "," ID("3"), ""), .goal = "2"},
        {"{" IN("0") "," IN("1") "," ROW("2", "removing", "") "}", PLAN("", ID("2")), .goal = "1"},
        {"{" IN("0") "," ROW("1", "deploying", "") "}", PLAN("", ID("1")),
         .refusal = "adds 1, which the catalogue does not ask for"},
        {"{" IN("0") "," ROW("1", "removing", "") "}", PLAN(ID("1"), ""),
         .refusal = "removes 1, which the catalogue does not ask for"},
        {"{" ROW("1", "removing", "") "}", PLAN("", ID("1")), .refusal = "no earlier release"},
    };
    for (size_t i = 0; i < ARRAY_LEN(examples); i++)
        expect(usm_goal_to_resume, &examples[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deployment_goes_as_far_as_requirements_lead),
        cmocka_unit_test(removals_come_first_and_only_from_the_top),
        cmocka_unit_test(an_open_deployment_is_resumed_only_if_it_serves_the_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
