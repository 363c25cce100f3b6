#include "sys/pool.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct pool {
    pthread_t *threads;
    size_t thread_count;
    size_t jobs_out; /* Submitted and not yet done. Only the loop uses it. */
    int wake_fd;
    struct event *wake;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t work_to_do;
    struct list waiting, finished;
    bool stopping;
};

static void *serve(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        struct list *link = list_pop(&pool->waiting);
        if (!link) {
            pthread_cond_wait(&pool->work_to_do, &pool->lock);
            continue;
        }
        struct job *job = CONTAINER_OF(link, struct job, link);
        job->begun = true;
        pthread_mutex_unlock(&pool->lock);
        job->work(job);
        pthread_mutex_lock(&pool->lock);
        list_append(&pool->finished, link);
        eventfd_write(pool->wake_fd, 1);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void collect(evutil_socket_t fd, short what, void *argument)
{
    (void)what;
    struct pool *pool = argument;
    eventfd_t ignored;
    eventfd_read(fd, &ignored);
    for (;;) {
        pthread_mutex_lock(&pool->lock);
        struct list *link = list_pop(&pool->finished);
        pthread_mutex_unlock(&pool->lock);
        if (!link)
            return;
        struct job *job = CONTAINER_OF(link, struct job, link);
        pool->jobs_out--;
        job->done(job);
    }
}

/* Returns an errno value. The threads block every signal, which leaves those to the loop. */
static int start_threads(struct pool *pool, size_t count)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = 0;
    while (cause == 0 && pool->thread_count < count) {
        cause = pthread_create(&pool->threads[pool->thread_count], NULL, serve, pool);
        pool->thread_count += cause == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

struct pool *pool_new(struct event_base *loop, size_t threads, struct error *err)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        error_from_errno(err, errno, "cannot make an eventfd");
        return NULL;
    }
    struct pool *pool = NEW(struct pool);
    pool->threads = xcalloc(threads, sizeof(pthread_t));
    pool->wake_fd = wake_fd;
    pool->wake = event_new(loop, wake_fd, EV_READ | EV_PERSIST, collect, pool);
    event_add(pool->wake, NULL);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_to_do, NULL);
    list_init(&pool->waiting);
    list_init(&pool->finished);

    int cause = start_threads(pool, threads);
    if (cause != 0) {
        error_from_errno(err, cause, "cannot start a thread");
        pool_free(pool);
        return NULL;
    }
    return pool;
}

void pool_submit(struct pool *pool, struct job *job)
{
    pool->jobs_out++;
    job->begun = false;
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->waiting, &job->link);
    pthread_cond_signal(&pool->work_to_do);
    pthread_mutex_unlock(&pool->lock);
}

bool pool_withdraw(struct pool *pool, struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    bool waiting = !job->begun;
    if (waiting) {
        list_remove(&job->link);
        pool->jobs_out--;
    }
    pthread_mutex_unlock(&pool->lock);
    return waiting;
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    while (pool->jobs_out > 0) {
        poll(&(struct pollfd){.fd = pool->wake_fd, .events = POLLIN}, 1, -1);
        collect(pool->wake_fd, EV_READ, pool);
    }
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work_to_do);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);

    pthread_cond_destroy(&pool->work_to_do);
    pthread_mutex_destroy(&pool->lock);
    event_free(pool->wake);
    close(pool->wake_fd);
    free(pool->threads);
    free(pool);
}
