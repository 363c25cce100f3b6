/* One page of a list: {"items": [...], "total": N, "next": CURSOR or null}.
 *
 * A cursor names the last item given, not a position, so whatever is added or deleted between two
 * pages, an item that stays is listed exactly once. Items are written out one at a time. */
#ifndef API_FRAME_PAGE_H
#define API_FRAME_PAGE_H
#include "api/frame/request.h"

struct page {
    struct buf *out;
    const char *cursor; /* Where the page before ended; empty for the first. */
    size_t limit, count, total;
    char *last;
    bool more;
    char *paused_at; /* The cursor of the last item that an earlier slice looked at, or NULL. */
};

void page_begin(struct page *page, const struct request *request, struct buf *out);

/* Count an item that matches, and say whether it belongs on this page. Offer them in order. */
bool page_offer(struct page *page, bool after_cursor);

/* For lists of hosts, which go by subcloud and then by name, with SUBCLOUD/HOST as the cursor. */
bool page_host_is_after(const struct page *page, const char *subcloud, const char *host);

/* Takes over `item` and `cursor`. */
void page_add(struct page *page, json_t *item, char *cursor);

int page_end(struct page *page);

/* Instead of page_begin(), for a list that is gone through in slices (see slice.h): the request's
 * page, which is begun in the first slice. */
struct page *page_resume(struct request *request, struct buf *out);

/* A list of the objects in one index. It is answered in slices. */
struct page_source {
    const struct index *index;
    bool (*matches)(const void *item, const void *filter); /* If NULL, every item matches. */
    const void *filter;
    json_t *(*view)(const void *item, const struct request *request);
};

int page_list(struct request *request, const struct page_source *listing, struct buf *out);
#endif
