/* Reads history (core/record/history.h) from the database for a request. The work is cut into steps
 * that run on a pool, so that neither the loop nor another reader waits for all of it. */
#ifndef API_HISTORY_READER_H
#define API_HISTORY_READER_H
#include "base/json.h"

struct pool;
struct request;
struct history_reader;

/* It borrows `key` and `body`. */
typedef int history_visitor(void *context, const char *key, json_t *body, struct error *err);

/* The first `limit` records between two keys, which are both left out. */
struct history_range {
    char *after, *before;
    size_t limit;
};

/* Called on the archive's pool: visit the records of a range in order of key. */
typedef int archive_read_history(void *context, const struct history_range *range,
                                 history_visitor *visit, void *visit_context, struct error *err);

struct history_source {
    struct pool *pool;
    archive_read_history *read;
    void *context;
};

/* A step must not touch the core. It is repeated until it fails, or puts another or NULL in
 * reader->step. */
typedef int history_step(struct history_reader *reader, struct error *err);

/* It lives inside a struct of the route's, all of which belongs to the pool during a step. */
struct history_reader {
    struct request *request;
    history_step *step;
    bool is_done_reading; /* A step sets it to leave the archive's one thread to others. */

    /* For reader.c alone. */
    const struct history_source *source;
    struct history_range left;
    bool failed;
    struct error err;
};

/* Have the request keep the reader, as request->fetched. `free_owner` is given the reader, and must
 * call history_reader_fini(). */
void history_reader_begin(struct history_reader *reader, struct request *request,
                          const struct history_source *source, history_step *first,
                          void (*free_owner)(void *reader));
void history_reader_fini(struct history_reader *reader);

/* Start the next step of the request's reader. Returns ANSWER_WAITS, or 0 if no step is left. */
int history_reader_advance(struct request *request, struct error *err);

/* Choose the records to read: those under `folder` of the revisions above `after`, up to `last`. */
void history_reader_seek(struct history_reader *reader, const char *folder, uint64_t after,
                         uint64_t last);

/* In a step: visit the next `limit` of those, or as many as are left. Returns how many. */
int history_reader_visit(struct history_reader *reader, size_t limit, history_visitor *visit,
                         void *context, struct error *err);

/* In a step: seek, and put the first record in *body, which stays as it is if there is none. */
int history_reader_first(struct history_reader *reader, const char *folder, uint64_t after,
                         uint64_t last, json_t **body, struct error *err);
#endif
