#include "api/frame/list_memo.h"

#include <stdlib.h>

#include "sys/clock.h"

#define MEMO_LIFETIME_MS (10 * SECOND_MS)

/* Beyond either bound the oldest memo goes, which costs its list one more look at the fleet. */
#define MEMOS_MAX 256
#define ALL_ROWS_MAX ((size_t)4 * LIST_MEMO_ROWS_MAX)

char *list_key(const struct request *request)
{
    json_t *filters = json_copy(request->query);
    json_object_del(filters, "cursor");
    json_object_del(filters, "limit");
    struct buf key = {0};
    buf_add_text(&key, http_path(request->exchange));
    json_write(&key, filters);
    json_decref(filters);
    return buf_take(&key);
}

static void memo_free(struct list_memo *memo)
{
    if (!memo)
        return;
    entries_fini(&memo->rows.keys);
    free(memo->after);
    free(memo->key);
    free(memo);
}

static void forget(struct index *memos, struct list_memo *memo)
{
    index_remove(memos, memo);
    memo_free(memo);
}

/* The oldest memo, if it has expired or there are too many; else NULL. */
static struct list_memo *find_excess(const struct index *memos)
{
    struct list_memo *oldest = NULL;
    size_t rows = 0;
    INDEX_FOREACH(struct list_memo, memo, memos) {
        rows += memo->rows.keys.count;
        if (!oldest || memo->expires_ms < oldest->expires_ms)
            oldest = memo;
    }
    bool too_many = memos->count > MEMOS_MAX || rows > ALL_ROWS_MAX;
    return oldest && (too_many || oldest->expires_ms <= clock_mono_ms()) ? oldest : NULL;
}

static struct list_memo *find(const struct request *request)
{
    struct index *memos = &request->api->list_memos;
    for (struct list_memo *excess; (excess = find_excess(memos));)
        forget(memos, excess);
    char *key = list_key(request);
    struct list_memo *memo = index_find(memos, key);
    free(key);
    return memo;
}

const struct list_memo *list_memo_find(const struct request *request)
{
    return find(request);
}

void list_memo_replace(const struct request *request, uint64_t serial, struct list_memo *memo)
{
    /* Rows from before a client's first page might lack an item that the client has added. */
    struct list_memo *present = find(request);
    if (present && present->serial > serial) {
        memo_free(memo);
        return;
    }
    if (present)
        forget(&request->api->list_memos, present);
    if (!memo)
        return;
    memo->serial = serial;
    memo->key = list_key(request);
    memo->expires_ms = clock_mono_ms() + MEMO_LIFETIME_MS;
    index_add(&request->api->list_memos, memo);
}

void list_memos_free(struct api *api)
{
    INDEX_FOREACH(struct list_memo, memo, &api->list_memos)
        memo_free(memo);
    index_fini(&api->list_memos);
}
