#include "api/frame/page.h"

#include <stdlib.h>
#include <string.h>

#define PAGE_ITEMS_DEFAULT 100

/* These two bound the memory of a page. One that reaches either ends early, and its `next` leads to
 * the rest. */
#define PAGE_ITEMS_MAX 1000

#define PAGE_BYTES_ENOUGH ((size_t)2 << 20)

/* A list of so few pages is counted anew for each, so its total is always of the present. */
#define SHORT_LIST_ITEMS_MAX ((size_t)2 * PAGE_ITEMS_DEFAULT)

void page_begin(struct page *page, const struct request *request, struct buf *out)
{
    int64_t limit = json_get_int(request->query, "limit", PAGE_ITEMS_DEFAULT);
    *page = (struct page){
        .out = out,
        .cursor = json_get_text_or(request->query, "cursor", ""),
        .limit = limit < PAGE_ITEMS_MAX ? (size_t)limit : PAGE_ITEMS_MAX,
    };
    buf_add_text(out, "{\"items\":[");
}

static bool is_full(const struct page *page)
{
    return page->count == page->limit || page->out->length >= PAGE_BYTES_ENOUGH;
}

bool page_offer(struct page *page, bool after_cursor)
{
    page->total += !page->knows_total;
    if (!after_cursor)
        return false;
    page->more = is_full(page);
    return !page->more;
}

bool page_is_complete(const struct page *page)
{
    return page->knows_total && page->more;
}

bool page_host_is_after(const struct page *page, const char *subcloud, const char *host)
{
    size_t length = strcspn(page->cursor, "/");
    int order = strncmp(subcloud, page->cursor, length);
    if (order != 0 || subcloud[length])
        return order >= 0;
    return strcmp(host, page->cursor + length + (page->cursor[length] == '/')) > 0;
}

void page_add(struct page *page, json_t *item, char *cursor)
{
    if (page->count++ > 0)
        buf_add_char(page->out, ',');
    json_write(page->out, item);
    json_decref(item);
    free(page->last);
    page->last = cursor;
}

int page_end(struct page *page)
{
    json_t *next = json_text(page->more ? page->last : NULL);
    buf_printf(page->out, "],\"total\":%zu,\"next\":", page->total);
    json_write(page->out, next);
    buf_add_text(page->out, "}\n");
    json_decref(next);
    xstrset(&page->last, NULL);
    return 0;
}

static const struct list_memo *recall(const struct page *page, const struct request *request)
{
    return page->cursor[0] ? list_memo_find(request) : NULL;
}

void page_recall_total(struct page *page, const struct request *request)
{
    const struct list_memo *memo = recall(page, request);
    page->serial = ++request->api->pages_begun;
    page->knows_total = memo != NULL;
    page->total = memo ? memo->total : 0;
}

/* NULL for a short list. */
static struct list_memo *memo_new(const struct page *page)
{
    if (page->total <= SHORT_LIST_ITEMS_MAX)
        return NULL;
    struct list_memo *memo = NEW(struct list_memo);
    memo->total = page->total;
    return memo;
}

void page_remember_total(const struct page *page, const struct request *request)
{
    if (!page->knows_total)
        list_memo_replace(request, page->serial, memo_new(page));
}

static void free_page(void *context)
{
    struct page *page = context;
    entries_fini(&page->rows.keys);
    free(page->after);
    free(page->last);
    free(page);
}

struct page *page_resume(struct request *request, struct buf *out)
{
    if (!request->progress) {
        page_begin(request_keep(request, NEW(struct page), free_page), request, out);
        page_recall_total(request->progress, request);
    }
    return request->progress;
}

static void seek_cursor(struct request *request, const char *cursor, bool has_parts)
{
    size_t length = has_parts ? strcspn(cursor, "/") : strlen(cursor);
    char *item = xstrndup(cursor, length);
    walk_seek(request, item, has_parts ? cursor + length + (cursor[length] == '/') : NULL);
    free(item);
}

int page_walk(struct request *request, struct walk walk)
{
    struct page *page = request->progress;
    if (!page->has_begun_walk && page->knows_total)
        seek_cursor(request, page->cursor, walk.parts_of != NULL);
    page->has_begun_walk = true;
    if (!walk_advance(request, walk))
        return ANSWER_UNFINISHED;
    page_remember_total(page, request);
    return page_end(page);
}

/* A copy of `text` with `to` for each `from`; a plain copy if either is 0. */
static char *respell(const char *text, char from, char to)
{
    char *copy = xstrdup(text);
    for (char *c = copy; from && to && (c = strchr(c, from));)
        *c = to;
    return copy;
}

static struct page *resume_listing(struct request *request, const struct page_source *listing,
                                   struct buf *out)
{
    struct page *page = page_resume(request, out);
    if (!page->after)
        page->after = respell(page->cursor, '/', listing->key_separator);
    return page;
}

struct listing_walk {
    struct request *request;
    const struct page_source *listing;
};

static enum walk_next offer_item(void *context, const void *each, const void *part)
{
    (void)part;
    const struct listing_walk *walk = context;
    const struct page_source *listing = walk->listing;
    struct page *page = walk->request->progress;
    const char *key = *(const char *const *)each; /* Every item of an index starts so. */
    const void *item = listing->find ? listing->find(key, walk->request) : each;
    if (!item || (listing->matches && !listing->matches(item, listing->filter)))
        return WALK_ON;

    bool after_cursor = page->more || strcmp(key, page->after) > 0;
    json_t *view = NULL;
    if (after_cursor && !is_full(page) && !(view = listing->view(item, walk->request)))
        return WALK_PAUSE;
    if (page_offer(page, after_cursor))
        page_add(page, view, respell(key, listing->key_separator, '/'));
    return page_is_complete(page) ? WALK_STOP : WALK_ON;
}

int page_list(struct request *request, const struct page_source *listing, struct buf *out)
{
    struct page *page = resume_listing(request, listing, out);
    if (!listing->matches) {
        page->knows_total = true;
        page->total = listing->index->count;
    }
    struct listing_walk context = {request, listing};
    return page_walk(request, (struct walk){listing->index, NULL, offer_item, &context});
}

/* Most clients ask only for a first page, so only a later one ranks more than it shows. */
void page_rank(struct request *request, const char *key)
{
    struct page *page = request->progress;
    struct index *keys = &page->rows.keys;
    page->total++;
    if (strcmp(key, page->after) <= 0)
        return;
    if (keys->count == (page->after[0] ? LIST_MEMO_ROWS_MAX : page->limit)) {
        struct entry *last = index_last(keys);
        page->rows.is_cut = true;
        if (strcmp(key, last->name) > 0)
            return;
        index_remove(keys, last);
        entry_free(last);
    }
    index_add(keys, entry_new(key, NULL));
}

/* Copy those of `rows` that may be on the page. */
static void take_rows(struct page *page, const struct list_rows *rows)
{
    size_t next = index_after(&rows->keys, page->after);
    while (next < rows->keys.count && page->rows.keys.count < page->limit) {
        const struct entry *row = index_at(&rows->keys, next++);
        index_add(&page->rows.keys, entry_new(row->name, NULL));
    }
    page->rows.is_cut = rows->is_cut || next < rows->keys.count;
}

static bool recall_rows(struct page *page, const struct request *request)
{
    const struct list_memo *memo = recall(page, request);
    if (!memo || !memo->after || strcmp(memo->after, page->after) > 0)
        return false;
    const struct index *keys = &memo->rows.keys;
    if (memo->rows.is_cut && keys->count - index_after(keys, page->after) < page->limit)
        return false;
    page->total = memo->total;
    take_rows(page, &memo->rows);
    return true;
}

static void remember_rows(struct page *page, const struct request *request)
{
    struct list_memo *memo = memo_new(page);
    if (memo && page->after[0]) {
        memo->after = xstrdup(page->after);
        memo->rows = page->rows;
        page->rows = (struct list_rows){0};
        take_rows(page, &memo->rows);
    }
    list_memo_replace(request, page->serial, memo);
}

/* Returns whether the page has its rows and its total. */
static bool rank(struct page *page, struct request *request, struct walk ranking)
{
    if (!page->has_begun_walk) {
        page->has_begun_walk = page->knows_total = true;
        page->total = 0; /* page_rank() counts, and the offers do not. */
        page->is_ranked = recall_rows(page, request);
    }
    if (!page->is_ranked && walk_advance(request, ranking)) {
        page->is_ranked = true;
        remember_rows(page, request);
    }
    return page->is_ranked;
}

int page_list_sorted(struct request *request, struct walk ranking,
                     const struct page_source *listing, struct buf *out)
{
    struct page *page = resume_listing(request, listing, out);
    struct listing_walk context = {request, listing};
    if (!rank(page, request, ranking) ||
        !walk_advance(request, (struct walk){&page->rows.keys, NULL, offer_item, &context}))
        return ANSWER_UNFINISHED;
    if (!page->more && page->rows.is_cut) {
        const struct entry *last = index_last(&page->rows.keys);
        free(page->last);
        page->last = respell(last->name, listing->key_separator, '/');
        page->more = true;
    }
    return page_end(page);
}
