/* One page of a list: {"items": [...], "total": N, "next": CURSOR or null}.
 *
 * A cursor names the last item given, not a position, so whatever is added or deleted between two
 * pages, an item that stays is listed exactly once. Items are written out one at a time. */
#ifndef API_FRAME_PAGE_H
#define API_FRAME_PAGE_H
#include "api/frame/list_memo.h"
#include "api/frame/walk.h"

struct page {
    struct buf *out;
    const char *cursor; /* Where the page before ended; empty for the first. */
    size_t limit, count, total;
    char *last;
    bool more;
    bool knows_total; /* So nothing is counted, and only this page's items need be offered. */
    uint64_t serial;  /* For list_memo_replace(). */

    /* For page.c alone. */
    bool has_begun_walk, is_ranked;
    char *after; /* `cursor`, as a key of the listing. */
    struct list_rows rows;
};

void page_begin(struct page *page, const struct request *request, struct buf *out);

/* Count an item that matches, and say whether it belongs on this page. Offer them in order. */
bool page_offer(struct page *page, bool after_cursor);

/* For lists of hosts, which go by subcloud and then by name, with SUBCLOUD/HOST as the cursor. */
bool page_host_is_after(const struct page *page, const char *subcloud, const char *host);

/* Takes over `item` and `cursor`. */
void page_add(struct page *page, json_t *item, char *cursor);

int page_end(struct page *page);

/* For a list that counts its matches: just after page_begin(), take the total from an earlier page
 * if it is known; and before page_end(), leave it for later ones. See list_memo.h. */
void page_recall_total(struct page *page, const struct request *request);
void page_remember_total(const struct page *page, const struct request *request);

/* Whether further offers would change nothing. */
bool page_is_complete(const struct page *page);

/* Instead of page_begin(), for a list that is gone through in slices: the request's page, which is
 * begun in the first slice. */
struct page *page_resume(struct request *request, struct buf *out);

/* The answer step's result, for a walk whose visitor offers to page_resume()'s page. The cursors
 * are the items' names, or ITEM/PART if the walk has parts. */
int page_walk(struct request *request, struct walk walk);

/* A list of the objects in one index. It is answered in slices. */
struct page_source {
    const struct index *index;
    bool (*matches)(const void *item, const void *filter); /* If NULL, every item matches. */
    const void *filter;

    /* It may return NULL once the slice is over, to be called again in the next. */
    json_t *(*view)(const void *item, struct request *request);

    /* Instead of `index`, for page_list_sorted(): the item with this key, or NULL. */
    const void *(*find)(const char *key, const struct request *request);

    /* A key is its item's cursor, but for this byte, if any, in place of each '/'. */
    char key_separator;
};

int page_list(struct request *request, const struct page_source *listing, struct buf *out);

/* A list in an order that no index has. The visitor of `ranking` calls page_rank() for each item
 * that matches, with a key that sorts as the list does. */
int page_list_sorted(struct request *request, struct walk ranking,
                     const struct page_source *listing, struct buf *out);
void page_rank(struct request *request, const char *key);
#endif
