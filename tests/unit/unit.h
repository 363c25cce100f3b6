/* cmocka, with the headers that it wants first and the assertions that it lacks. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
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
#endif
