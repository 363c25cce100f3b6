#include "store/db.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/driver.h"

static const struct db_value no_values[1];

struct db_number db_number(int64_t number)
{
    struct db_number written;
    snprintf(written.text, sizeof(written.text), "%" PRId64, number);
    return written;
}

int64_t db_value_number(struct db_value value)
{
    return value.data ? strtoll(value.data, NULL, 10) : 0;
}

bool db_is_postgresql(const char *location)
{
    return text_starts_with(location, "postgresql://") || text_starts_with(location, "postgres://");
}

int db_blame(const struct db *db, struct error *err)
{
    return error_prefix(err, "database %s", db->name);
}

static int keep_number(void *number, const struct db_value *row, struct error *err)
{
    (void)err;
    *(int64_t *)number = db_value_number(row[0]);
    return 0;
}

int db_read_number(struct db *db, const char *sql, int64_t *number, struct error *err)
{
    int64_t rows = db_query(db, sql, NULL, keep_number, number, err);
    return rows < 0 ? -1 : rows == 1 ? 0 : error_set(err, "damaged; " DAMAGE_ADVICE);
}

static int keep_text(void *texts, const struct db_value *row, struct error *err)
{
    (void)err;
    return json_array_append_new(texts, json_text(row[0].data));
}

json_t *db_read_texts(struct db *db, const char *sql, const struct db_value *values,
                      struct error *err)
{
    json_t *texts = json_array();
    if (db_query(db, sql, values, keep_text, texts, err) >= 0)
        return texts;
    json_decref(texts);
    db_blame(db, err);
    return NULL;
}

void db_close(struct db *db)
{
    if (!db)
        return;
    free(db->name);
    db->driver->destroy(db);
}

int64_t db_query(struct db *db, const char *sql, const struct db_value *values, db_visitor *visit,
                 void *context, struct error *err)
{
    return db->driver->query(db, sql, values ? values : no_values, visit, context, err);
}

int db_begin(struct db *db, struct error *err)
{
    return db->driver->begin(db, err);
}

int db_write(struct db *db, const char *sql, const struct db_value *values, struct error *err)
{
    return db->driver->write(db, sql, values ? values : no_values, err);
}

enum commit_outcome db_commit(struct db *db, struct error *err)
{
    return db->driver->commit(db, err);
}

void db_rollback(struct db *db)
{
    db->driver->rollback(db);
}

int db_settle(struct db *db, struct error *err)
{
    return db->driver->settle(db, err);
}

int db_evict(struct db *db, const char *owner, struct error *err)
{
    return db->driver->evict ? db->driver->evict(db, owner, err) : 0;
}
