#include "store/pg_wire.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"

#define CONNECT_SECONDS "2"    /* For each of the URL's hosts; libpq allows no less. */
#define KEEPALIVE_SECONDS "30" /* Or a firewall forgets a connection that is seldom used. */
#define SETTINGS_MAX 128       /* libpq knows about 50. */

/* Bounds the memory for statements that are sent ahead of their answers. At the bound, the sender
 * waits for the answers. */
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

/* Returns NULL if the URL is malformed. A stray '@' or '/' in a password would make part of the
 * password the host, the port or the database, which are logged. */
static PQconninfoOption *parse(const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const char *ports = option_of(options, "port", "");
    if (!strchr(option_of(options, "host", ""), '@') && !ports[strspn(ports, "0123456789,")] &&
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

/* libpq indents the lines that are only hints. */
static void add_causes(struct buf *causes, const PGconn *connection)
{
    for (const char *line = PQerrorMessage(connection); *line;) {
        size_t length = strcspn(line, "\n");
        if (*line != '\t')
            buf_printf(causes, "%s%.*s", causes->length ? "; " : "", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

static int hang_up(struct pg_wire *wire, struct error *err)
{
    struct buf causes = {0};
    add_causes(&causes, wire->connection);
    error_as(err, ERROR_UNAVAILABLE, "%s", buf_text(&causes));
    buf_fini(&causes);
    pg_wire_close(wire);
    return -1;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

static size_t count_servers(const PQconninfoOption *options)
{
    size_t count = 1;
    for (const char *c = option_of(options, "host", option_of(options, "hostaddr", "")); *c; c++)
        count += *c == ',';
    return count;
}

/* A copy of the option's value for one of the servers. A list that is too short repeats its last.
 */
static char *value_for(const PQconninfoOption *option, size_t server)
{
    static const char *const lists[] = {"host", "hostaddr", "port", NULL};
    const char *value = option->val;
    if (text_find(lists, option->keyword) < 0)
        return xstrdup(value);
    for (const char *comma; server > 0 && (comma = strchr(value, ',')); server--)
        value = comma + 1;
    return xstrndup(value, strcspn(value, ","));
}

struct pg_settings {
    const char *keys[SETTINGS_MAX + 1];
    char *values[SETTINGS_MAX + 1];
    size_t count;
};

/* Takes over `value`. Of two for one key, libpq takes the later. */
static void add_setting(struct pg_settings *settings, const char *key, char *value)
{
    assert(settings->count < SETTINGS_MAX);
    settings->keys[settings->count] = key;
    settings->values[settings->count++] = value;
}

static PGconn *connect_to(const PQconninfoOption *options, size_t server, const char *name)
{
    struct pg_settings settings = {0};
    add_setting(&settings, "connect_timeout", xstrdup(CONNECT_SECONDS));
    add_setting(&settings, "keepalives_idle", xstrdup(KEEPALIVE_SECONDS));
    add_setting(&settings, "target_session_attrs", xstrdup("read-write"));
    for (; options && options->keyword; options++) {
        if (options->val)
            add_setting(&settings, options->keyword, value_for(options, server));
    }
    add_setting(&settings, "application_name", xstrdup(name));
    add_setting(&settings, "client_encoding", xstrdup("UTF8"));
    PGconn *connection =
        PQconnectdbParams(settings.keys, (const char *const *)settings.values, false);
    for (size_t i = 0; i < settings.count; i++)
        free(settings.values[i]);
    return connection;
}

/* libpq gives no code here. Only a mistake in the settings is worth giving up for. */
static bool is_denial(const char *message)
{
    return strstr(message, "password") || strstr(message, "does not exist") ||
           strstr(message, "pg_hba.conf") || strstr(message, "authentication failed");
}

/* libpq would walk the list itself, but stops for good at a server that accepts and then hangs up,
 * as a proxy in front of a dead one does. */
int pg_wire_connect(struct pg_wire *wire, const char *url, const char *name, struct error *err)
{
    PQconninfoOption *options = parse(url);
    struct buf causes = {0};
    bool denied = false;
    pg_wire_close(wire);
    for (size_t i = 0; !wire->connection && !denied && i < count_servers(options); i++) {
        wire->connection = connect_to(options, i, name);
        if (PQstatus(wire->connection) == CONNECTION_OK &&
            PQsetnonblocking(wire->connection, 1) == 0)
            break;
        denied = is_denial(PQerrorMessage(wire->connection));
        add_causes(&causes, wire->connection);
        pg_wire_close(wire);
    }
    if (wire->connection)
        PQsetNoticeProcessor(wire->connection, ignore_notice, NULL);
    else
        error_as(err, denied ? ERROR_DENIED : ERROR_UNAVAILABLE, "%s", buf_text(&causes));
    buf_fini(&causes);
    PQconninfoFree(options);
    return wire->connection ? 0 : -1;
}

/* A server says nothing unasked but its goodbye, so input on an idle connection means its end. */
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
        ready = poll(&socket, 1, (int)wire->timeout_ms);
    while (ready < 0 && errno == EINTR);
    if (ready > 0)
        return PQconsumeInput(wire->connection) ? 0 : hang_up(wire, err);
    pg_wire_close(wire);
    return error_as(err, ERROR_UNAVAILABLE, "no answer within %s",
                    duration_text(wire->timeout_ms).text);
}

static int flush(struct pg_wire *wire, struct error *err)
{
    for (int unsent; (unsent = PQflush(wire->connection)) != 0;) {
        if (unsent < 0)
            return hang_up(wire, err);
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

/* The classes of SQLSTATE that tell of the server's present state, not of the statement: read-only
 * now, a deadlock, too few resources, a lock, a timeout or cancellation, an I/O error. */
static bool is_transient(const char *state)
{
    static const char *const classes[] = {"25", "40", "53", "55", "57", "58"};
    for (size_t i = 0; state && i < ARRAY_LEN(classes); i++) {
        if (text_starts_with(state, classes[i]))
            return true;
    }
    return false;
}

/* The details are left out, as they may quote a record. */
static int explain(struct pg_wire *wire, const PGresult *result, struct error *err)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!message)
        return hang_up(wire, err);
    if (text_equal(PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED), "ERROR") &&
        !is_transient(PQresultErrorField(result, PG_DIAG_SQLSTATE)))
        return error_set(err, "%s", message);
    pg_wire_close(wire); /* The next connection may find a better server. */
    return error_as(err, ERROR_UNAVAILABLE, "%s", message);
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
        return hang_up(wire, err);
    bool failed = flush(wire, err) < 0;
    /* Those after a failed one come back as skipped, so `err` keeps the cause. */
    for (; wire->connection && wire->unanswered > 0; wire->unanswered -= wire->unanswered > 0)
        failed |= read_rows(wire, NULL, NULL, err) < 0;
    PGresult *sync = NULL;
    if (!wire->connection || next_result(wire, &sync, err) < 0)
        return -1;
    PQclear(sync);
    if (!PQexitPipelineMode(wire->connection))
        return hang_up(wire, err);
    return failed ? -1 : 0;
}

int pg_wire_queue(struct pg_wire *wire, const char *sql, const struct db_value *values,
                  struct error *err)
{
    if (!PQenterPipelineMode(wire->connection) || !send_statement(wire, sql, values))
        return hang_up(wire, err);
    return ++wire->unanswered < PIPELINE_MAX ? 0 : pg_wire_drain(wire, err);
}

int64_t pg_wire_query(struct pg_wire *wire, const char *sql, const struct db_value *values,
                      db_visitor *visit, void *context, struct error *err)
{
    if (pg_wire_drain(wire, err) < 0)
        return -1;
    if (!send_statement(wire, sql, values))
        return hang_up(wire, err);
    PQsetSingleRowMode(wire->connection); /* Or libpq would hold the whole answer. */
    return flush(wire, err) < 0 ? -1 : read_rows(wire, visit, context, err);
}
