#include "agent/fetcher.h"

#include <stdlib.h>

#include "agent/download.h"
#include "sys/clock.h"

/* The one chunk on its way is all that can hold up the controller's other messages, so its size
 * follows the speed of the line. */
#define WINDOW_BYTES_MIN 4096
#define WINDOW_BYTES_FIRST 32768
#define WINDOW_QUICK_MS SECOND_MS
#define WINDOW_SLOW_MS (2 * SECOND_MS)

/* The pause before asking again for a chunk that the controller could not send just then. */
#define REFUSED_PAUSE_MS SECOND_MS

enum fetcher_state {
    FETCHER_IDLE,
    FETCHER_WRITING, /* The pool has the download. */
    FETCHER_PACING,
    FETCHER_ASKING,
};

struct fetcher {
    struct fetcher_config config;
    enum fetcher_state state;
    json_t *files;
    size_t position;
    int64_t deadline_ms;
    struct event *timer;

    int64_t rate;
    size_t window;
    int64_t asked_ms, next_ask_ms;

    struct job job;
    struct file_download download;
    bool failed;
    struct error err;
};

static void enter(struct fetcher *fetcher, enum fetcher_state state, int64_t until_ms)
{
    fetcher->state = state;
    struct timeval delay = clock_timeval(min_ms(until_ms, fetcher->deadline_ms) - clock_mono_ms());
    if (state == FETCHER_PACING || state == FETCHER_ASKING)
        evtimer_add(fetcher->timer, &delay);
    else
        evtimer_del(fetcher->timer);
}

static void finish(struct fetcher *fetcher, struct error *err)
{
    fetcher_stop(fetcher);
    if (err)
        error_prefix(err, "cannot fetch the file %.12s", fetcher->download.name.hex);
    fetcher->config.finished(fetcher->config.context, err);
}

static void ask(struct fetcher *fetcher)
{
    size_t length = fetcher->window;
    if (fetcher->rate > 0 && (uint64_t)fetcher->rate < length)
        length = (size_t)fetcher->rate;
    fetcher->asked_ms = clock_mono_ms();
    enter(fetcher, FETCHER_ASKING, NEVER);
    fetcher->config.ask(fetcher->config.context, fetcher->download.name.hex, fetcher->download.have,
                        length);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct fetcher *fetcher = context;
    if (fetcher->state == FETCHER_PACING && clock_mono_ms() < fetcher->deadline_ms) {
        ask(fetcher);
        return;
    }
    error_set(&fetcher->err, "only %s had come by the deadline; a retry goes on from there",
              count_of(fetcher->download.have, "byte").text);
    finish(fetcher, &fetcher->err);
}

static void work(struct job *job)
{
    struct fetcher *fetcher = CONTAINER_OF(job, struct fetcher, job);
    fetcher->failed = download_advance(&fetcher->download, &fetcher->err) < 0;
}

static void hand_to_pool(struct fetcher *fetcher)
{
    enter(fetcher, FETCHER_WRITING, NEVER);
    pool_submit(fetcher->config.pool, &fetcher->job);
}

static void begin_file(struct fetcher *fetcher)
{
    const char *sha256 = json_string_value(json_array_get(fetcher->files, fetcher->position));
    download_init(&fetcher->download, fetcher->config.folder, sha256 ? sha256 : "");
    hand_to_pool(fetcher);
}

static void worked(struct job *job)
{
    struct fetcher *fetcher = CONTAINER_OF(job, struct fetcher, job);
    if (fetcher->state == FETCHER_IDLE)
        return;
    if (fetcher->failed)
        finish(fetcher, &fetcher->err);
    else if (!fetcher->download.complete && fetcher->next_ask_ms <= clock_mono_ms())
        ask(fetcher);
    else if (!fetcher->download.complete)
        enter(fetcher, FETCHER_PACING, fetcher->next_ask_ms);
    else if (++fetcher->position < json_array_size(fetcher->files))
        begin_file(fetcher);
    else
        finish(fetcher, NULL);
}

void fetcher_start(struct fetcher *fetcher, json_t *files, int64_t deadline_ms)
{
    json_set_ref(&fetcher->files, files);
    fetcher->position = 0;
    fetcher->deadline_ms = deadline_ms;
    fetcher->window = WINDOW_BYTES_FIRST;
    begin_file(fetcher);
}

static bool awaits(const struct fetcher *fetcher, const char *sha256)
{
    return fetcher->state == FETCHER_ASKING && text_equal(fetcher->download.name.hex, sha256);
}

void fetcher_take(struct fetcher *fetcher, const struct chunk *chunk)
{
    if (!awaits(fetcher, chunk->name.hex) || chunk->offset != fetcher->download.have)
        return;
    int64_t took_ms = clock_mono_ms() - fetcher->asked_ms;
    if (took_ms < WINDOW_QUICK_MS && fetcher->window < CHUNK_BYTES_MAX)
        fetcher->window *= 2;
    else if (took_ms > WINDOW_SLOW_MS && fetcher->window > WINDOW_BYTES_MIN)
        fetcher->window /= 2;
    if (fetcher->rate > 0)
        fetcher->next_ask_ms =
            fetcher->asked_ms + (int64_t)chunk->length * SECOND_MS / fetcher->rate;

    fetcher->download.size = chunk->file_size;
    buf_add(&fetcher->download.arrived, chunk->data, chunk->length);
    if (clock_mono_ms() < fetcher->deadline_ms)
        hand_to_pool(fetcher);
    else
        buf_fini(&fetcher->download.arrived); /* The timer is about to fire. */
}

void fetcher_refused(struct fetcher *fetcher, const char *sha256, const char *why, bool again)
{
    if (!awaits(fetcher, sha256))
        return;
    if (again) {
        enter(fetcher, FETCHER_PACING, clock_mono_ms() + REFUSED_PAUSE_MS);
        return;
    }
    error_set(&fetcher->err, "%s", why);
    finish(fetcher, &fetcher->err);
}

void fetcher_ask_again(struct fetcher *fetcher)
{
    if (fetcher->state == FETCHER_ASKING)
        ask(fetcher);
}

void fetcher_set_rate(struct fetcher *fetcher, int64_t bytes_per_second)
{
    fetcher->rate = bytes_per_second;
}

struct fetcher *fetcher_new(const struct fetcher_config *config)
{
    struct fetcher *fetcher = NEW(struct fetcher);
    fetcher->config = *config;
    fetcher->timer = evtimer_new(config->loop, on_timer, fetcher);
    fetcher->job = (struct job){.work = work, .done = worked};
    return fetcher;
}

void fetcher_stop(struct fetcher *fetcher)
{
    enter(fetcher, FETCHER_IDLE, NEVER);
    json_set_ref(&fetcher->files, NULL);
}

void fetcher_free(struct fetcher *fetcher)
{
    event_free(fetcher->timer);
    free(fetcher);
}
