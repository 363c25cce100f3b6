/* Reads the query and the body that a client sent, and checks them against the route. */
#ifndef API_FRAME_INPUT_H
#define API_FRAME_INPUT_H
#include "api/frame/route.h"

/* The canonical form of the query's parameters, or NULL. */
json_t *input_read_query(const struct route *route, json_t *given, struct error *err);

/* The body, canonical if the route names its keys; or NULL. Safe on any thread. */
json_t *input_read_body(const struct route *route, const struct buf *text, struct error *err);

/* Put one part of a form into the object `parts`, as text. */
int input_add_part(json_t *parts, const char *name, const struct buf *content, struct error *err);

/* The place in `words` of the query's value for `name`, or -1 if it has none. */
int input_choice(const json_t *query, const char *name, const char *const *words);

/* Whether a filter that input_choice() gave lets the value through. */
static inline bool input_allows(int choice, unsigned value)
{
    return choice < 0 || (unsigned)choice == value;
}

/* The row for a selector, in a table of parameters or keys. */
#define SELECT_PARAMETER                                                  \
    {                                                                     \
        .name = "select", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY \
    }
#endif
