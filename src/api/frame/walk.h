/* Goes through an index in slices (see slice.h), and through the parts of each item too: the hosts
 * of each subcloud, say. It can pause after any visit, so a large item is no stall. The request
 * keeps the place by name, so whatever stays in the index is visited exactly once. */
#ifndef API_FRAME_WALK_H
#define API_FRAME_WALK_H
#include "api/frame/request.h"

enum walk_next {
    WALK_ON,
    WALK_SKIP,  /* Leave out the item's parts, or the rest of them. */
    WALK_STOP,  /* The walk is finished. */
    WALK_PAUSE, /* Not for a part: the slice is over, so visit this item again in the next. */
};

/* An item is visited first by itself, with a NULL `part`, and then with each of its parts. */
typedef enum walk_next walk_visitor(void *context, const void *item, const void *part);

struct walk {
    const struct index *index;
    const struct index *(*parts_of)(const void *item); /* NULL if items have no parts. */
    walk_visitor *visit;
    void *context;
};

/* Over every subcloud; and over every subcloud with its hosts as the parts. */
struct walk walk_of_subclouds(const struct request *request, walk_visitor *visit, void *context);
struct walk walk_of_targets(const struct request *request, walk_visitor *visit, void *context);

/* Go on until the slice is over. Returns whether the walk is finished, and the request then free
 * to begin another. */
bool walk_advance(struct request *request, struct walk walk);

/* Have the walk go on after that part of that item; with a NULL `part`, after the whole item. */
void walk_seek(struct request *request, const char *item, const char *part);
#endif
