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

static struct list_memo *memo_of(struct list *link)
{
    return CONTAINER_OF(link, struct list_memo, link);
}

static void memo_free(struct list_memo *memo)
{
    if (!memo)
        return;
    list_remove(&memo->link);
    entries_fini(&memo->rows.keys);
    free(memo->after);
    free(memo->key);
    free(memo);
}

static bool oldest_must_go(const struct list *memos)
{
    size_t count = 0, rows = 0;
    LIST_EACH(link, memos) {
        count++;
        rows += memo_of(link)->rows.keys.count;
    }
    return count > MEMOS_MAX || rows > ALL_ROWS_MAX ||
           (count > 0 && memo_of(memos->next)->expires_ms <= clock_mono_ms());
}

static void prune(struct list *memos)
{
    while (oldest_must_go(memos))
        memo_free(memo_of(list_pop(memos)));
}

static struct list_memo *find(const struct request *request)
{
    struct list *memos = &request->api->list_memos;
    prune(memos);
    if (list_is_empty(memos))
        return NULL;
    char *key = list_key(request);
    struct list *link = memos->next;
    while (link != memos && !text_equal(memo_of(link)->key, key))
        link = link->next;
    free(key);
    return link != memos ? memo_of(link) : NULL;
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
    memo_free(present);
    if (!memo)
        return;
    memo->serial = serial;
    memo->key = list_key(request);
    memo->expires_ms = clock_mono_ms() + MEMO_LIFETIME_MS;
    list_append(&request->api->list_memos, &memo->link);
    prune(&request->api->list_memos);
}

void list_memos_free(struct api *api)
{
    for (struct list *link; (link = list_pop(&api->list_memos));)
        memo_free(memo_of(link));
}
