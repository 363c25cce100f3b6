/* Judging facts by a spec, both written as JSON with ' for ". */
#ifndef TESTS_VERDICT_OF_H
#define TESTS_VERDICT_OF_H
#include "checks/kinds.h"
#include "json_literal.h"
#include "unit.h"

static inline void assert_verdict(const struct check_kind *kind, const char *keys,
                                  const char *found, enum status status, const char *words)
{
    json_t *spec = json_literal(keys), *facts = json_literal(found);
    struct verdict verdict = {0};
    kind->judge(spec, facts, 0, &verdict);
    json_decref(facts);
    json_decref(spec);
    assert_contains(verdict.reason, words);
    assert_int_equal(verdict.status, status);
}
#endif
