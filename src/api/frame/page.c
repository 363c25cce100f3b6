#include "api/frame/page.h"

#include <stdlib.h>
#include <string.h>

#include "api/frame/slice.h"

#define PAGE_ITEMS_DEFAULT 100

/* These two bound the time for which a page keeps the loop busy. A page that reaches either ends
 * early, and its `next` leads to the rest. */
#define PAGE_ITEMS_MAX 1000

#define PAGE_BYTES_ENOUGH ((size_t)2 << 20)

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

bool page_offer(struct page *page, bool after_cursor)
{
    page->total++;
    if (!after_cursor)
        return false;
    page->more = page->count == page->limit || page->out->length >= PAGE_BYTES_ENOUGH;
    return !page->more;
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

static void free_page(void *context)
{
    struct page *page = context;
    free(page->last);
    free(page->paused_at);
    free(page);
}

struct page *page_resume(struct request *request, struct buf *out)
{
    if (!request->progress)
        page_begin(request_keep(request, NEW(struct page), free_page), request, out);
    return request->progress;
}

int page_list(struct request *request, const struct page_source *listing, struct buf *out)
{
    const struct index *index = listing->index;
    struct page *page = page_resume(request, out);
    size_t first = index_after(index, page->cursor);
    for (size_t i = page->paused_at ? index_after(index, page->paused_at) : 0; i < index->count;
         i++) {
        char *const *item = index_at(index, i); /* Every item of an index starts with its name. */
        if ((!listing->matches || listing->matches(item, listing->filter)) &&
            page_offer(page, i >= first))
            page_add(page, listing->view(item, request), xstrdup(*item));
        if (slice_is_over(request)) {
            xstrset(&page->paused_at, *item);
            return ANSWER_UNFINISHED;
        }
    }
    return page_end(page);
}
