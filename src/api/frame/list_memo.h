/* What one page of a long list leaves for the next: its total and, if the list is sorted, the order
 * of what follows. Each takes a look at the whole fleet, so without a memo the cost of all pages
 * would grow with the square of the fleet. A first page never uses a memo, and replaces it. */
#ifndef API_FRAME_LIST_MEMO_H
#define API_FRAME_LIST_MEMO_H
#include "api/frame/request.h"

#define LIST_MEMO_ROWS_MAX 50000

/* The keys of a sorted list (see page.h) that follow some key, each a `struct entry` with no body.
 */
struct list_rows {
    struct index keys;
    bool is_cut; /* The list goes on after the last of them. */
};

/* In api.list_memos. Whoever makes one sets `total`, `after` and `rows`. */
struct list_memo {
    char *key; /* From list_key(). */
    uint64_t serial;
    int64_t expires_ms;

    size_t total;
    char *after; /* The key that `rows` follow; NULL if there are no rows. */
    struct list_rows rows;
};

/* What all pages of the request's list have in common: its path and its filters. To be freed. */
char *list_key(const struct request *request);

/* The memo of the request's list, or NULL. It lasts until the next call into this module. */
const struct list_memo *list_memo_find(const struct request *request);

/* Takes over `memo`, or with NULL only ends the earlier one. A page that began later has a higher
 * `serial`, and its memo is not replaced. */
void list_memo_replace(const struct request *request, uint64_t serial, struct list_memo *memo);

void list_memos_free(struct api *api);
#endif
