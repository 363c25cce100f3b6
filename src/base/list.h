/* A circular list whose links live inside its members. A member can leave without knowing which
 * list it is on, and a zeroed link is on none. */
#ifndef BASE_LIST_H
#define BASE_LIST_H
#include <stdbool.h>

#include "base/mem.h"

struct list {
    struct list *prev, *next;
};

/* Visit each link; the body must not remove any. */
#define LIST_EACH(link, head) \
    for (struct list * (link) = (head)->next; (link) != (head); (link) = (link)->next)

static inline void list_init(struct list *head)
{
    head->prev = head->next = head;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_is_linked(const struct list *link)
{
    return link->next != NULL;
}

static inline void list_remove(struct list *link)
{
    if (list_is_linked(link)) {
        link->prev->next = link->next;
        link->next->prev = link->prev;
        link->prev = link->next = NULL;
    }
}

/* Move `link` from wherever it is to just before `place`; before a head is its list's end. */
static inline void list_append(struct list *place, struct list *link)
{
    list_remove(link);
    link->prev = place->prev;
    link->next = place;
    place->prev->next = link;
    place->prev = link;
}

/* Remove and return the first link, or NULL. */
static inline struct list *list_pop(struct list *head)
{
    struct list *first = head->next;
    if (first == head)
        return NULL;
    head->next = first->next;
    first->next->prev = head;
    first->prev = first->next = NULL;
    return first;
}
#endif
