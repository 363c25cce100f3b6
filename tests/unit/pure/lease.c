#include "pure/lease.h"

#include <stdio.h>

#include "base/rng.h"
#include "unit.h"

#define CONTROLLERS 3
#define TICK_MS 50

/* Each try is a question, its effect on the row and an answer, with any delay between them. */
struct controller {
    struct lease lease;
    enum { RESTING, ASKING, ANSWERED } stage;
    bool takes, granted;
    int64_t sent_ms, due_ms;
    struct lease_row row;
};

static void reach_database(struct controller *controller, struct lease_row *row)
{
    const struct lease *lease = &controller->lease;
    controller->granted = controller->takes ? row->beat == controller->row.beat
                                            : lease->epoch && row->epoch == lease->epoch;
    row->beat += controller->granted;
    if (controller->granted && controller->takes) {
        row->epoch++;
        row->duration_ms = lease->duration_ms;
        memcpy(row->holder, lease->name, sizeof(row->holder));
    }
    controller->row = *row;
}

static void hear_answer(struct controller *controller, int64_t now_ms)
{
    struct lease *lease = &controller->lease;
    bool took = controller->takes;
    controller->takes = false;
    if (controller->granted)
        lease_granted(lease, controller->row.epoch, controller->sent_ms);
    else if (lease->epoch)
        lease_denied(lease);
    else if (!took)
        controller->takes = lease_look(lease, &controller->row, now_ms);
}

static void step(struct controller *controller, struct lease_row *row, int64_t now_ms, bool lost)
{
    if (lost && controller->stage != RESTING) {
        lease_unreachable(&controller->lease);
        controller->takes = false;
    } else if (controller->stage == RESTING) {
        controller->sent_ms = now_ms;
        controller->stage = ASKING;
        return;
    } else if (controller->stage == ASKING) {
        reach_database(controller, row);
        controller->stage = ANSWERED;
        return;
    } else {
        hear_answer(controller, now_ms);
    }
    controller->stage = RESTING;
    controller->due_ms = now_ms + lease_pause_ms(&controller->lease);
}

static void never_two_lead_and_one_does_once_the_faults_stop(NO_STATE)
{
    int64_t takeovers = 0;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct rng rng = {seed};
        struct lease_row row = {0};
        struct controller controllers[CONTROLLERS] = {0};
        for (size_t i = 0; i < CONTROLLERS; i++) {
            snprintf(controllers[i].lease.name, sizeof(controllers[i].lease.name), "%zu", i);
            controllers[i].lease.duration_ms = rng_between(&rng, 2 * SECOND_MS, 8 * SECOND_MS);
        }
        size_t leaders = 0;
        for (int64_t now_ms = 0; now_ms < 4 * MINUTE_MS; now_ms += TICK_MS) {
            bool faulty = now_ms < 3 * MINUTE_MS;
            leaders = 0;
            for (struct controller *each = controllers; each < controllers + CONTROLLERS; each++) {
                if (now_ms >= each->due_ms)
                    step(each, &row, now_ms, faulty && rng_between(&rng, 0, 100) == 0);
                if (faulty && rng_between(&rng, 0, 400) == 0)
                    each->due_ms = now_ms + rng_between(&rng, 0, 15 * SECOND_MS);
                leaders += lease_is_ours(&each->lease, now_ms);
            }
            assert_true(leaders <= 1);
        }
        assert_int_equal(leaders, 1);
        takeovers += row.epoch - 1;
    }
    assert_true(takeovers > 200);
}

static void a_free_or_own_lease_is_taken_at_once_and_an_outage_starts_the_wait_again(NO_STATE)
{
    struct lease lease = {.name = "us", .duration_ms = 1000};
    const struct lease_row theirs = {.beat = 7, .holder = "them", .duration_ms = 6000};
    assert_true(lease_look(&lease, &(struct lease_row){.duration_ms = 6000}, 0));
    assert_true(lease_look(&lease, &(struct lease_row){.holder = "us", .duration_ms = 6000}, 0));
    assert_false(lease_look(&lease, &theirs, 100));
    assert_false(lease_look(&lease, &theirs, 6099));
    lease_unreachable(&lease);
    assert_false(lease_look(&lease, &theirs, 9000));
    assert_true(lease_look(&lease, &theirs, 15000));
}

static void a_takeover_whose_answer_is_lost_is_still_one(NO_STATE)
{
    struct lease lease = {.name = "us"};
    assert_true(lease_look(&lease, &(struct lease_row){.holder = "them"}, 0));
    lease_unreachable(&lease);
    assert_true(lease_look(&lease, &(struct lease_row){.beat = 1, .holder = "us"}, 1));
    assert_true(lease.took_over);
    assert_true(lease_look(&lease, &(struct lease_row){.beat = 2}, 2));
    assert_false(lease.took_over);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(never_two_lead_and_one_does_once_the_faults_stop),
        cmocka_unit_test(a_free_or_own_lease_is_taken_at_once_and_an_outage_starts_the_wait_again),
        cmocka_unit_test(a_takeover_whose_answer_is_lost_is_still_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
