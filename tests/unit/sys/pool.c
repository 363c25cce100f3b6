#include "unit.h"

#include <semaphore.h>

#include "sys/pool.h"

struct blocking_job {
    struct job job;
    sem_t started, released;
    bool done;
};

static void wait_for_release(struct job *job)
{
    struct blocking_job *blocking = CONTAINER_OF(job, struct blocking_job, job);
    sem_post(&blocking->started);
    sem_wait(&blocking->released);
}

static void note_done(struct job *job)
{
    CONTAINER_OF(job, struct blocking_job, job)->done = true;
}

static void submit(struct pool *pool, struct blocking_job *blocking)
{
    *blocking = (struct blocking_job){.job = {.work = wait_for_release, .done = note_done}};
    sem_init(&blocking->started, 0, 0);
    sem_init(&blocking->released, 0, 0);
    pool_submit(pool, &blocking->job);
}

static void only_a_job_that_has_not_begun_can_be_withdrawn(NO_STATE)
{
    struct error err;
    struct blocking_job running, queued;
    struct event_base *loop = event_base_new();
    struct pool *pool = pool_new(loop, 1, &err);
    submit(pool, &running);
    submit(pool, &queued);
    sem_wait(&running.started);

    assert_false(pool_withdraw(pool, &running.job));
    assert_true(pool_withdraw(pool, &queued.job));
    sem_post(&running.released);
    pool_free(pool);
    assert_true(running.done);
    assert_false(queued.done);
    event_base_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_job_that_has_not_begun_can_be_withdrawn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
