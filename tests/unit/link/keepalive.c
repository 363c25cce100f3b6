#include "unit.h"

#include "base/buf.h"
#include "link/transport/keepalive.h"

/* From `now_ms` to `until_ms`: '.' for a pulse, '?' for one that wants an echo, 'X' on giving up.
 */
static void expect(struct keepalive *keepalive, int64_t heard_ms, int64_t now_ms, int64_t until_ms,
                   const char *expected)
{
    struct buf trace = {0};
    for (; now_ms <= until_ms; now_ms = keepalive_due_ms(keepalive)) {
        struct pulse pulse;
        enum keepalive_step step = keepalive_step(keepalive, heard_ms, now_ms, &pulse);
        if (step == KEEPALIVE_GIVE_UP) {
            buf_printf(&trace, "X at %d", (int)now_ms);
            break;
        }
        if (step == KEEPALIVE_PULSE)
            buf_add_char(&trace, pulse.wants_echo ? '?' : '.');
    }
    assert_string_equal(buf_text(&trace), expected);
    buf_fini(&trace);
}

static struct keepalive started(void)
{
    struct keepalive keepalive = {0};
    keepalive_configure(&keepalive, 100, 800, 0);
    return keepalive;
}

static void silence_is_questioned_at_half_time_and_ends_the_link(NO_STATE)
{
    struct keepalive keepalive = started();
    expect(&keepalive, 0, 0, 5000, "....????X at 800");
    assert_int_equal(keepalive.counter, 8);
}

static void anything_heard_starts_the_wait_afresh(NO_STATE)
{
    struct keepalive keepalive = started();
    expect(&keepalive, 0, 0, 700, "....????");
    expect(&keepalive, 750, 800, 5000, "....????X at 1550");
}

static void after_its_own_stall_it_asks_before_it_gives_up(NO_STATE)
{
    struct keepalive keepalive = started();
    expect(&keepalive, 0, 0, 100, "..");
    expect(&keepalive, 0, 60000, 70000, "??X at 60200");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(silence_is_questioned_at_half_time_and_ends_the_link),
        cmocka_unit_test(anything_heard_starts_the_wait_afresh),
        cmocka_unit_test(after_its_own_stall_it_asks_before_it_gives_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
