#include "api/frame/walk.h"

#include "api/frame/slice.h"

static const char *name_of(const void *item)
{
    return *(const char *const *)item; /* As in every index. */
}

static const struct index *hosts_of(const void *item)
{
    const struct subcloud *subcloud = item;
    return &subcloud->hosts;
}

struct walk walk_of_subclouds(const struct request *request, walk_visitor *visit, void *context)
{
    return (struct walk){&core_fleet(request->core)->subclouds, NULL, visit, context};
}

struct walk walk_of_targets(const struct request *request, walk_visitor *visit, void *context)
{
    return (struct walk){&core_fleet(request->core)->subclouds, hosts_of, visit, context};
}

void walk_seek(struct request *request, const char *item, const char *part)
{
    xstrset(&request->place.item, item);
    xstrset(&request->place.part, part);
}

static enum walk_next pause_after(struct request *request, const void *item, const char *part)
{
    walk_seek(request, item ? name_of(item) : NULL, part);
    return WALK_PAUSE;
}

static enum walk_next visit_parts(struct request *request, const struct walk *walk,
                                  const void *item, size_t first)
{
    const struct index *parts = walk->parts_of(item);
    for (size_t i = first; i < parts->count; i++) {
        const void *part = index_at(parts, i);
        enum walk_next next = walk->visit(walk->context, item, part);
        if (next != WALK_ON)
            return next;
        if (i + 1 < parts->count && slice_is_over(request))
            return pause_after(request, item, name_of(part));
    }
    return WALK_ON;
}

static enum walk_next visit_item(struct request *request, const struct walk *walk, size_t position)
{
    const void *item = index_at(walk->index, position);
    enum walk_next next = walk->visit(walk->context, item, NULL);
    if (next == WALK_PAUSE)
        return pause_after(request, position > 0 ? index_at(walk->index, position - 1) : NULL,
                           NULL);
    if (next == WALK_ON && walk->parts_of)
        next = visit_parts(request, walk, item, 0);
    if (next == WALK_STOP || next == WALK_PAUSE)
        return next;
    bool pauses = position + 1 < walk->index->count && slice_is_over(request);
    return pauses ? pause_after(request, item, NULL) : WALK_ON;
}

bool walk_advance(struct request *request, struct walk walk)
{
    const char *item = request->place.item, *part = request->place.part;
    size_t position = item ? index_after(walk.index, item) : 0;
    const void *begun = item && part && walk.parts_of ? index_find(walk.index, item) : NULL;
    enum walk_next next = WALK_ON;
    if (begun)
        next = visit_parts(request, &walk, begun, index_after(walk.parts_of(begun), part));
    for (; next != WALK_STOP && next != WALK_PAUSE && position < walk.index->count; position++)
        next = visit_item(request, &walk, position);
    if (next == WALK_PAUSE)
        return false;
    walk_seek(request, NULL, NULL);
    return true;
}
