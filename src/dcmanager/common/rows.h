/* dcmanager's lists, {KEY: [ROW, ...]}. They have no pages, so they are written in slices. */
#ifndef DCMANAGER_COMMON_ROWS_H
#define DCMANAGER_COMMON_ROWS_H
#include "api/frame/request.h"
#include "dcmanager/common/notes.h"

/* Open the list, unless an earlier slice has. Returns whether it did. */
bool dc_rows_begin(struct buf *out, const char *key);
void dc_rows_add(struct buf *out, json_t *row); /* Takes over `row`, and leaves out NULL. */
int dc_rows_end(struct buf *out);

/* A list of subclouds or of groups, in order of id. */
struct dc_listing {
    const char *key;
    enum dc_kind kind;
    const struct group *group; /* If set, only its subclouds. */
    json_t *(*view)(const struct fleet *fleet, const void *object);
    bool shows_ids; /* So it leaves out what has been added since dc_plan_numbers(). */
};

/* The answer step's result. */
int dc_rows_list(struct request *request, const struct dc_listing *listing, struct buf *out);
#endif
