/* Pulls stored files from the controller into a folder, one chunk at a time, and keeps what it has
 * of each so that a later try goes on from there. It knows nothing of the link's state. */
#ifndef AGENT_FETCHER_H
#define AGENT_FETCHER_H
#include "base/json.h"
#include "link/wire/frame.h"
#include "sys/pool.h"

/* All members are borrowed. The callbacks come from the loop. */
struct fetcher_config {
    struct event_base *loop;
    struct pool *pool; /* With one thread. */
    const char *folder;

    void (*ask)(void *context, const char *sha256, uint64_t offset, size_t length);
    void (*finished)(void *context, const struct error *err); /* NULL if all are there, checked. */
    void *context;
};

struct fetcher *fetcher_new(const struct fetcher_config *config);

/* Shut-down: fetcher_stop() ends the callbacks; free it after the pool. */
void fetcher_stop(struct fetcher *fetcher);
void fetcher_free(struct fetcher *fetcher);

/* `files` is a list of hashes that is not empty. Do not call this again until `finished`. */
void fetcher_start(struct fetcher *fetcher, json_t *files, int64_t deadline_ms);

void fetcher_set_rate(struct fetcher *fetcher, int64_t bytes_per_second); /* 0: no limit. */

/* What came of `ask`: a chunk, a refusal, or a new link on which to ask again. */
void fetcher_take(struct fetcher *fetcher, const struct chunk *chunk);
void fetcher_refused(struct fetcher *fetcher, const char *sha256, const char *why, bool again);
void fetcher_ask_again(struct fetcher *fetcher);
#endif
