#include "dcmanager/common/rows.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/frame/walk.h"

#define ID_DIGITS 19 /* Of any int64_t. */

bool dc_rows_begin(struct buf *out, const char *key)
{
    if (out->length > 0)
        return false;
    buf_printf(out, "{\"%s\":[", key);
    return true;
}

void dc_rows_add(struct buf *out, json_t *row)
{
    if (!row)
        return;
    if (out->data[out->length - 1] != '[')
        buf_add_char(out, ',');
    answer_with(out, row);
}

int dc_rows_end(struct buf *out)
{
    buf_add_text(out, "]}\n");
    return 0;
}

struct row_order {
    struct index keys; /* Entries with no body, each named by an object's id and then its name. */
    bool is_whole;
};

struct row_walk {
    const struct fleet *fleet;
    const struct dc_listing *listing;
    struct row_order *order;
    struct buf *out;
};

static void free_order(void *context)
{
    struct row_order *order = context;
    entries_fini(&order->keys);
    free(order);
}

static enum walk_next add_key(void *context, const void *object, const void *part)
{
    (void)part;
    const struct row_walk *walk = context;
    const struct dc_listing *listing = walk->listing;
    if (listing->group && ((const struct subcloud *)object)->group != listing->group)
        return WALK_ON;
    const char *name = *(const char *const *)object; /* As in every index. */
    int64_t id = dc_id(walk->fleet, listing->kind, name);
    if (listing->shows_ids && id == 0)
        return WALK_ON;
    char key[ID_DIGITS + NAME_LENGTH_MAX + 1];
    snprintf(key, sizeof(key), "%0*" PRId64 "%s", ID_DIGITS, id, name);
    index_add(&walk->order->keys, entry_new(key, NULL));
    return WALK_ON;
}

static enum walk_next write_row(void *context, const void *item, const void *part)
{
    (void)part;
    const struct row_walk *walk = context;
    const struct dc_listing *listing = walk->listing;
    const struct entry *key = item;
    const char *name = key->name + ID_DIGITS;
    const void *object = index_find(dc_objects(walk->fleet, listing->kind), name);
    if (object && (!listing->shows_ids || dc_id(walk->fleet, listing->kind, name) > 0))
        dc_rows_add(walk->out, listing->view(walk->fleet, object));
    return WALK_ON;
}

int dc_rows_list(struct request *request, const struct dc_listing *listing, struct buf *out)
{
    if (dc_rows_begin(out, listing->key))
        request_keep(request, NEW(struct row_order), free_order);
    struct row_order *order = request->progress;
    struct row_walk walk = {core_fleet(request->core), listing, order, out};
    const struct index *objects = dc_objects(walk.fleet, listing->kind);
    if (!order->is_whole)
        order->is_whole = walk_advance(request, (struct walk){objects, NULL, add_key, &walk});
    if (!order->is_whole ||
        !walk_advance(request, (struct walk){&order->keys, NULL, write_row, &walk}))
        return ANSWER_UNFINISHED;
    return dc_rows_end(out);
}
