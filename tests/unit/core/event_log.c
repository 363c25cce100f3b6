/* The event of a change is recorded once, even if other events fill the journal during its commit
 * and the controller then crashes. */
#include "running_core.h"

#include "core/model/event_recorder.h"
#include "core/model/state.h"
#include "core/plan.h"

#define FLOOD_EVENTS (EVENTS_MAX + 10)
#define SEQ_MAX (FLOOD_EVENTS + 10)

struct store {
    json_t *events; /* Their records, by key. */
    json_t *revision;
    bool floods; /* During the next commit. */
};

static void keep(struct store *store, const struct record *record)
{
    if (text_equal(record->key, REVISION_KEY))
        json_set_ref(&store->revision, record->body);
    else if (text_starts_with(record->key, "event/") && record->body)
        json_object_set(store->events, record->key, record->body);
    else
        json_object_del(store->events, record->key);
}

static void commit(struct core *core, const struct action *action, void *context)
{
    struct store *store = context;
    if (action->type != ACTION_COMMIT)
        return;
    for (size_t i = 0; i < action->commit.batch->count; i++)
        keep(store, &action->commit.batch->records[i]);
    for (size_t i = 0; store->floods && i < FLOOD_EVENTS; i++)
        event_record(core, "alarm-raised", CONTROLLER_ENTITY, "something");
    store->floods = false;
    writer_committed(core, COMMIT_DONE, NULL, NOW);
}

static int plan_create(struct write *write, const struct core *core, struct change *change,
                       struct error *err)
{
    (void)write, (void)core, (void)err;
    batch_put(&change->batch, json_object(), SUBCLOUD_KEY, "oslo");
    change_describe(change, "subcloud-created", "subcloud=oslo", "created");
    return 0;
}

static void expect_success(struct write *write, const struct error *err)
{
    (void)write;
    assert_null(err);
}

static size_t changes_by_user(const struct core *core)
{
    size_t count = 0;
    for (size_t i = 0; i < core->events.count; i++)
        count += text_equal(event_log_at(&core->events, i)->user, "ann");
    return count;
}

static struct core *start(struct store *store)
{
    struct error err;
    struct core *core = core_new(1, NOW);
    for (uint64_t seq = 1; seq <= SEQ_MAX; seq++) { /* In order, as a store gives them. */
        char *key = xasprintf(EVENT_KEY, seq);
        json_t *body = json_object_get(store->events, key);
        if (body)
            assert_int_equal(core_load(core, key, body, &err), 0);
        free(key);
    }
    if (store->revision)
        assert_int_equal(core_load(core, REVISION_KEY, store->revision, &err), 0);
    core_start(core, NOW);
    run(core, commit, store);
    return core;
}

static void crash_after_overtaken_change(bool saves_first)
{
    struct error err;
    struct store store = {.events = json_object()};
    struct core *core = start(&store);
    struct write write = {.user = "ann", .plan = plan_create, .done = expect_success};
    assert_int_equal(writer_submit(core, &write, &err), 0);
    store.floods = true;
    run(core, commit, &store);
    assert_int_equal(changes_by_user(core), 1);

    size_t stored = json_object_size(store.events);
    if (saves_first) {
        writer_hurry(core);
        run(core, commit, &store);
        assert_true(json_object_size(store.events) > stored);
    }
    core_free(core);

    core = start(&store);
    assert_int_equal(changes_by_user(core), 1);
    core_free(core);
    json_decref(store.events);
    json_decref(store.revision);
}

static void an_event_that_only_the_revision_holds_returns(NO_STATE)
{
    crash_after_overtaken_change(false);
}

static void an_event_that_was_saved_is_not_added_again(NO_STATE)
{
    crash_after_overtaken_change(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_that_only_the_revision_holds_returns),
        cmocka_unit_test(an_event_that_was_saved_is_not_added_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
