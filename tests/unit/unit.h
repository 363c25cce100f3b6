/* cmocka, with the headers that it wants first and the assertions that it lacks. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define assert_contains(text, part)                          \
    do {                                                     \
        if (!strstr((text), (part)))                         \
            fail_msg("\"%s\" lacks \"%s\"", (text), (part)); \
    } while (0)

/* The parameter of a cmocka test that has no fixture. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NO_STATE __attribute__((unused)) void **state

/* Leave out the tests whose names match the pattern in $SKIP_TESTS. */
__attribute__((constructor)) static void set_skip_filter(void)
{
    cmocka_set_skip_filter(getenv("SKIP_TESTS"));
}
#endif
