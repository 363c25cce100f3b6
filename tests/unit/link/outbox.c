#include "unit.h"

#include <string.h>

#include "link/transport/outbox.h"

static void put(struct outbox *outbox, const char *subject, char letter, size_t length)
{
    struct buf letters = {0}, text = {0};
    while (letters.length < length)
        buf_add_char(&letters, letter);
    json_t *message = json_string(letters.data);
    json_write(&text, message);
    outbox_put_latest(outbox, subject, message, &text);
    json_decref(message);
    buf_fini(&letters);
}

/* Take up to so many frames, and note the letter of each message that is then whole. */
static void carry(struct outbox *outbox, size_t frames, struct buf *parts, struct buf *letters)
{
    for (; frames > 0 && !outbox_is_empty(outbox); frames--) {
        struct error err;
        struct frame frame;
        struct buf wire = {0};
        outbox_take(outbox, 4096, &wire);
        assert_int_equal(frame_read(wire.data, wire.length, FRAME_BYTES_MAX, &frame, &err), 0);
        if (frame.type != FRAME_PART || part_gather(parts, FRAME_BYTES_MAX, &frame, &err) == 1) {
            assert_int_equal(strspn(frame.payload + 1, (char[]){frame.payload[1], 0}),
                             frame.length - 2);
            buf_add_char(letters, frame.payload[1]);
        }
        buf_fini(&wire);
    }
}

static void small_messages_pass_and_a_later_one_replaces_what_was_begun(NO_STATE)
{
    struct outbox outbox;
    struct buf parts = {0}, letters = {0};
    outbox_init(&outbox);
    put(&outbox, "first", 'A', 100000);
    put(&outbox, "second", 'B', 100000);
    assert_int_equal(outbox.bytes, 0); /* Both are held by reference. */
    carry(&outbox, 3, &parts, &letters);
    put(&outbox, "third", 'c', 10);
    put(&outbox, "first", 'a', 10);
    carry(&outbox, SIZE_MAX, &parts, &letters);
    assert_string_equal(letters.data, "caB");
    assert_false(outbox_has(&outbox, "second"));
    assert_int_equal(outbox.bytes, 0);
    buf_fini(&parts);
    buf_fini(&letters);
}

static void a_stream_of_small_messages_does_not_starve_a_large_one(NO_STATE)
{
    struct outbox outbox;
    struct buf parts = {0}, letters = {0};
    outbox_init(&outbox);
    put(&outbox, "large", 'L', 10000);
    for (int i = 0; i < 40; i++) {
        put(&outbox, "small", 's', 1000);
        carry(&outbox, 1, &parts, &letters);
    }
    assert_non_null(strchr(letters.data, 'L'));
    outbox_fini(&outbox);
    buf_fini(&parts);
    buf_fini(&letters);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_messages_pass_and_a_later_one_replaces_what_was_begun),
        cmocka_unit_test(a_stream_of_small_messages_does_not_starve_a_large_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
