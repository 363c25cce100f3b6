#include "store/pg_wire.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"

#define CONNECT_SECONDS "2" /* For each of the URL's hosts; libpq allows no less. */
#define PIPELINE_MAX 512
#define BYTEA_OID 17

static const char *option_of(const PQconninfoOption *options, const char *keyword,
                             const char *fallback)
{
    for (; options && options->keyword; options++) {
        if (text_equal(options->keyword, keyword) && options->val && *options->val)
            return options->val;
    }
    return fallback;
}

/* NULL if it is malformed. A stray '@' or '/' in a password would make the rest of that the host or
 * the database, whose names are logged. */
static PQconninfoOption *parse(const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (!strchr(option_of(options, "host", ""), '@') &&
        !strchr(option_of(options, "dbname", ""), '@'))
        return options;
    PQconninfoFree(options);
    return NULL;
}

char *pg_wire_name(const char *url, struct error *err)
{
    PQconninfoOption *options = parse(url);
    if (!options) { /* libpq's own complaint would quote the URL. */
        error_invalid(err, "the database's URL is malformed; expected postgresql://USER:PASSWORD@"
                           "HOST:PORT/NAME, with punctuation in the password percent-encoded");
        return NULL;
    }
    char *name = xasprintf("%s:%s/%s", option_of(options, "host", "localhost"),
                           option_of(options, "port", "5432"), option_of(options, "dbname", ""));
    PQconninfoFree(options);
    return name;
}

void pg_wire_close(struct pg_wire *wire)
{
    PQfinish(wire->connection);
    wire->connection = NULL;
    wire->unanswered = 0;
}

static int hang_up(struct pg_wire *wire, enum error_kind kind, struct error *err)
{
    const char *message = PQerrorMessage(wire->connection);
    error_as(err, kind, "%.*s", (int)strcspn(message, "\n"), message);
    pg_wire_close(wire);
    return -1;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

int pg_wire_connect(struct pg_wire *wire, const char *url, const char *name, struct error *err)
{
    /* The URL may override what stands before it. */
    const char *const keys[] = {"connect_timeout",  "target_session_attrs", "dbname",
                                "application_name", "client_encoding",      NULL};
    const char *const values[] = {CONNECT_SECONDS, "read-write", url, name, "UTF8", NULL};
    pg_wire_close(wire);
    wire->connection = PQconnectdbParams(keys, values, true);
    if (PQstatus(wire->connection) != CONNECTION_OK) {
        /* libpq gives no code here. Only a mistake in the settings is worth giving up for. */
        const char *message = PQerrorMessage(wire->connection);
        bool denied = strstr(message, "password") || strstr(message, "does not exist") ||
                      strstr(message, "pg_hba.conf") || strstr(message, "authentication failed");
        return hang_up(wire, denied ? ERROR_DENIED : ERROR_UNAVAILABLE, err);
    }
    PQsetNoticeProcessor(wire->connection, ignore_notice, NULL);
    return PQsetnonblocking(wire->connection, 1) == 0 ? 0 : hang_up(wire, ERROR_UNAVAILABLE, err);
}

/* A server says nothing unasked but its goodbye. */
bool pg_wire_is_sound(const struct pg_wire *wire)
{
    return wire->connection &&
           poll(&(struct pollfd){.fd = PQsocket(wire->connection), .events = POLLIN}, 1, 0) == 0;
}

static int await_socket(struct pg_wire *wire, short events, struct error *err)
{
    struct pollfd socket = {.fd = PQsocket(wire->connection), .events = events};
    int ready;
    do
        ready = poll(&socket, 1, (int)wire->patience_ms);
    while (ready < 0 && errno == EINTR);
    if (ready > 0)
        return PQconsumeInput(wire->connection) ? 0 : hang_up(wire, ERROR_UNAVAILABLE, err);
    pg_wire_close(wire);
    return error_as(err, ERROR_UNAVAILABLE, "no answer within %s",
                    duration_text(wire->patience_ms).text);
}

static int flush(struct pg_wire *wire, struct error *err)
{
    for (int unsent; (unsent = PQflush(wire->connection)) != 0;) {
        if (unsent < 0)
            return hang_up(wire, ERROR_UNAVAILABLE, err);
        if (await_socket(wire, POLLIN | POLLOUT, err) < 0)
            return -1;
    }
    return 0;
}

/* *result is NULL after a statement's last. */
static int next_result(struct pg_wire *wire, PGresult **result, struct error *err)
{
    while (PQisBusy(wire->connection)) {
        if (await_socket(wire, POLLIN, err) < 0)
            return -1;
    }
    *result = PQgetResult(wire->connection);
    return 0;
}

static int send_statement(struct pg_wire *wire, const char *sql, const struct db_value *values)
{
    if (!values)
        return PQsendQuery(wire->connection, sql);
    const char *data[DB_VALUES_MAX] = {0};
    int count = 0, lengths[DB_VALUES_MAX] = {0}, formats[DB_VALUES_MAX] = {0};
    for (; count < DB_VALUES_MAX && values[count].data; count++) {
        data[count] = values[count].data;
        lengths[count] = (int)values[count].length;
        formats[count] = values[count].binary;
    }
    return PQsendQueryParams(wire->connection, sql, count, NULL, data, lengths, formats, 0);
}

/* The details are left out, as they may quote a record. */
static int explain(struct pg_wire *wire, const PGresult *result, struct error *err)
{
    if (!text_equal(PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED), "ERROR"))
        return hang_up(wire, ERROR_UNAVAILABLE, err);
    return error_set(err, "%s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
}

static int visit_row(const PGresult *result, db_visitor *visit, void *context, struct error *err)
{
    struct db_value row[DB_VALUES_MAX] = {0};
    unsigned char *decoded[DB_VALUES_MAX] = {0};
    for (int i = 0; i < PQnfields(result) && i < DB_VALUES_MAX; i++) {
        row[i] = (struct db_value){PQgetvalue(result, 0, i), (size_t)PQgetlength(result, 0, i),
                                   PQftype(result, i) == BYTEA_OID};
        if (row[i].binary) {
            decoded[i] = PQunescapeBytea((const unsigned char *)row[i].data, &row[i].length);
            row[i].data = (const char *)decoded[i];
        }
    }
    int rc = visit(context, row, err);
    for (size_t i = 0; i < DB_VALUES_MAX; i++)
        PQfreemem(decoded[i]);
    return rc;
}

/* Take all of one statement's results, even after a failure, so that the next can be read. */
static int64_t read_rows(struct pg_wire *wire, db_visitor *visit, void *context, struct error *err)
{
    int64_t rows = 0;
    int rc = 0;
    while (wire->connection) {
        PGresult *result = NULL;
        if (next_result(wire, &result, err) < 0)
            return -1;
        if (!result)
            break;
        ExecStatusType status = PQresultStatus(result);
        rows += status == PGRES_SINGLE_TUPLE;
        if (rc == 0 && status == PGRES_SINGLE_TUPLE && visit)
            rc = visit_row(result, visit, context, err);
        else if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
            rc = explain(wire, result, err);
        PQclear(result);
    }
    return rc < 0 ? -1 : rows;
}

int pg_wire_drain(struct pg_wire *wire, struct error *err)
{
    if (wire->unanswered == 0)
        return 0;
    if (!PQpipelineSync(wire->connection))
        return hang_up(wire, ERROR_UNAVAILABLE, err);
    bool failed = flush(wire, err) < 0;
    /* Those after a failed one come back as skipped, so `err` keeps the cause. */
    for (; wire->connection && wire->unanswered > 0; wire->unanswered -= wire->unanswered > 0)
        failed |= read_rows(wire, NULL, NULL, err) < 0;
    PGresult *sync = NULL;
    if (!wire->connection || next_result(wire, &sync, err) < 0)
        return -1;
    PQclear(sync);
    if (!PQexitPipelineMode(wire->connection))
        return hang_up(wire, ERROR_UNAVAILABLE, err);
    return failed ? -1 : 0;
}

int pg_wire_queue(struct pg_wire *wire, const char *sql, const struct db_value *values,
                  struct error *err)
{
    if (!PQenterPipelineMode(wire->connection) || !send_statement(wire, sql, values))
        return hang_up(wire, ERROR_UNAVAILABLE, err);
    return ++wire->unanswered < PIPELINE_MAX ? 0 : pg_wire_drain(wire, err);
}

int64_t pg_wire_query(struct pg_wire *wire, const char *sql, const struct db_value *values,
                      db_visitor *visit, void *context, struct error *err)
{
    if (pg_wire_drain(wire, err) < 0)
        return -1;
    if (!send_statement(wire, sql, values))
        return hang_up(wire, ERROR_UNAVAILABLE, err);
    PQsetSingleRowMode(wire->connection); /* Or libpq would hold the whole answer. */
    return flush(wire, err) < 0 ? -1 : read_rows(wire, visit, context, err);
}
