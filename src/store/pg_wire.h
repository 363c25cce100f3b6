/* Wraps libpq with a bound on every wait, which its own blocking calls lack. Each failure but a
 * refusal of the statement itself closes the connection, and is ERROR_UNAVAILABLE. */
#ifndef STORE_PG_WIRE_H
#define STORE_PG_WIRE_H
#include <libpq-fe.h>

#include "store/db.h"

struct pg_wire {
    PGconn *connection; /* Or NULL. */
    int64_t timeout_ms;
    size_t unanswered; /* Statements in the pipeline. */
};

/* Check the URL, and return HOST:PORT/NAME, to be freed. */
char *pg_wire_name(const char *url, struct error *err);

/* Connect to the first of the URL's servers that accepts writes. A server that is up and refuses us
 * gives ERROR_DENIED. */
int pg_wire_connect(struct pg_wire *wire, const char *url, const char *name, struct error *err);
void pg_wire_close(struct pg_wire *wire);

/* Whether an idle connection still looks alive. */
bool pg_wire_is_sound(const struct pg_wire *wire);

/* As db_query(). Without `values`, `sql` may be several statements. */
int64_t pg_wire_query(struct pg_wire *wire, const char *sql, const struct db_value *values,
                      db_visitor *visit, void *context, struct error *err);

/* Send a statement without waiting for its answer. pg_wire_drain() waits for them all. */
int pg_wire_queue(struct pg_wire *wire, const char *sql, const struct db_value *values,
                  struct error *err);
int pg_wire_drain(struct pg_wire *wire, struct error *err);
#endif
