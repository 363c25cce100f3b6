#include "api/page.h"

#include <stdlib.h>
#include <string.h>

#define PAGE_ITEMS_DEFAULT 100
#define PAGE_ITEMS_MAX 1000
#define PAGE_BYTES_ENOUGH ((size_t)2 << 20) /* Bounds the time that a page holds up the loop. */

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
    free(page->last);
    return 0;
}

int page_list(const struct request *request, const struct listing *listing, struct buf *out)
{
    struct page page;
    page_begin(&page, request, out);
    size_t first = index_after(listing->index, page.cursor);
    for (size_t i = 0; i < listing->index->count; i++) {
        const void *item = index_at(listing->index, i);
        if (listing->matches && !listing->matches(item, listing->filter))
            continue;
        if (page_offer(&page, i >= first))
            page_add(&page, listing->view(item, request), xstrdup(*(char *const *)item));
    }
    return page_end(&page);
}
