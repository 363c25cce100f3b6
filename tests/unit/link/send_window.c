#include "unit.h"

#include "link/transport/send_window.h"

#define MARKS_MAX 1024

/* A sender that always has more, on a line that buffers without limit. */
struct line {
    struct send_window window;
    int64_t now_ms, free_ms;
    struct pace_mark marks[MARKS_MAX];
    int64_t back_ms[MARKS_MAX];
    size_t marks_sent, marks_back;
};

/* Returns the bytes a second that it achieved. */
static int64_t run(struct line *line, int64_t rate, int64_t round_trip_ms, int64_t seconds)
{
    struct send_window *window = &line->window;
    uint64_t before = window->received;
    for (int64_t end_ms = line->now_ms + seconds * SECOND_MS; line->now_ms < end_ms;) {
        size_t next = line->marks_sent % MARKS_MAX, oldest = line->marks_back % MARKS_MAX;
        if (send_window_mark(window, line->now_ms, &line->marks[next])) {
            line->back_ms[next] = line->free_ms + round_trip_ms;
            line->marks_sent++;
        } else if (send_window_is_open(window)) {
            size_t bytes = send_window_part_bytes(window);
            window->sent += bytes;
            line->free_ms = max_ms(line->free_ms, line->now_ms) + (int64_t)bytes * SECOND_MS / rate;
        } else {
            assert_true(line->marks_back++ < line->marks_sent);
            line->now_ms = max_ms(line->now_ms, line->back_ms[oldest]);
            assert_true(send_window_take_receipt(window, line->marks[oldest], true, line->now_ms));
        }
    }
    return (int64_t)(window->received - before) / seconds;
}

static void it_fills_a_line_and_keeps_its_queue_short_when_the_rate_falls(NO_STATE)
{
    static struct line line;
    send_window_init(&line.window);
    assert_in_range(run(&line, 250000, 600, 60), 200000, 260000);
    run(&line, 4000, 600, 300);
    assert_in_range(run(&line, 4000, 600, 60), 3500, 4200);
    assert_true(line.free_ms - line.now_ms < 2 * SECOND_MS);
}

static void a_receipt_for_what_was_never_sent_is_ignored(NO_STATE)
{
    struct send_window window;
    send_window_init(&window);
    window.sent = window.marked = 100;
    assert_false(send_window_take_receipt(&window, (struct pace_mark){101, 5}, true, 10));
    assert_false(send_window_take_receipt(&window, (struct pace_mark){100, INT64_MIN}, true, 10));
    assert_true(send_window_take_receipt(&window, (struct pace_mark){100, 5}, true, 10));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_fills_a_line_and_keeps_its_queue_short_when_the_rate_falls),
        cmocka_unit_test(a_receipt_for_what_was_never_sent_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
