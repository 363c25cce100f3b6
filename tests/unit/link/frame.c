#include "unit.h"

#include "link/wire/message.h"

static void a_frame_is_whole_only_with_its_last_byte(NO_STATE)
{
    struct error err;
    struct frame frame = {0};
    struct buf wire = {0};
    frame_write(&wire, &(struct frame){.type = 200, .payload = "abc", .length = 3});
    assert_int_equal(wire.length, 8);
    assert_memory_equal(wire.data, "\0\0\0\3\310abc", 8);

    static const int missing[] = {5, 4, 3, 2, 1, 3, 2, 1, 0};
    for (size_t have = 0; have < ARRAY_LEN(missing); have++)
        assert_int_equal(frame_read(wire.data, have, 3, &frame, &err), missing[have]);
    assert_int_equal(frame.type, 200);
    assert_int_equal(frame.length, 3);
    assert_memory_equal(frame.payload, "abc", 3);
    buf_fini(&wire);
}

static void an_oversized_frame_is_refused_by_its_header(NO_STATE)
{
    struct error err;
    struct frame frame;
    assert_int_equal(frame_read("\0\0\0\4\1", 5, 3, &frame, &err), -1);
    assert_int_equal(frame_read("\377\377\377\377\1", 5, FRAME_BYTES_MAX, &frame, &err), -1);
    assert_contains(err.text, "4,294,967,295 bytes is larger than the limit of 2,097,152");
}

static void a_pulse_may_grow_but_not_shrink(NO_STATE)
{
    struct error err;
    struct pulse pulse;
    char payload[PULSE_BYTES + 4] = {0};
    pulse_write(payload, (struct pulse){.counter = 0x0102030405060708, .wants_echo = true});
    assert_memory_equal(payload, "\1\2\3\4\5\6\7\10\1", PULSE_BYTES);

    struct frame frame = {FRAME_PULSE, payload, sizeof(payload)};
    assert_int_equal(pulse_read(&frame, &pulse, &err), 0);
    assert_int_equal(pulse.counter, 0x0102030405060708);
    assert_true(pulse.wants_echo);
    frame.length = PULSE_BYTES - 1;
    assert_int_equal(pulse_read(&frame, &pulse, &err), -1);
}

static int add(void *total, json_t *message, struct error *err)
{
    (void)err;
    *(int64_t *)total += json_get_int(message, "n", 0);
    return 0;
}

static int dispatch(const char *text, int64_t *total)
{
    static const struct message_handler handlers[] = {{"add", add}, {0}};
    struct error err;
    return message_dispatch(handlers, &(struct frame){FRAME_MESSAGE, text, strlen(text)}, total,
                            &err);
}

static void unknown_messages_pass_and_malformed_ones_fail(NO_STATE)
{
    int64_t total = 0;
    assert_int_equal(dispatch("{\"type\": \"add\", \"n\": 2, \"new\": []}", &total), 0);
    assert_int_equal(dispatch("{\"type\": \"later\", \"n\": 5}", &total), 0);
    assert_int_equal(dispatch("{\"n\": 5}", &total), -1);
    assert_int_equal(dispatch("[\"add\"]", &total), -1);
    assert_int_equal(dispatch("", &total), -1);
    assert_int_equal(total, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_whole_only_with_its_last_byte),
        cmocka_unit_test(an_oversized_frame_is_refused_by_its_header),
        cmocka_unit_test(a_pulse_may_grow_but_not_shrink),
        cmocka_unit_test(unknown_messages_pass_and_malformed_ones_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
