#include "link/transport/outbox.h"

#include <stdlib.h>
#include <uthash.h>

/* Once the outbox has this much, a message on a subject is kept as a reference, and is written
 * again when its turn comes. */
#define TEXTS_KEPT_BYTES_MAX 65536

struct outgoing {
    struct list link;
    enum frame_type type;
    struct buf payload;
    json_t *message; /* In place of the payload, until its turn comes. */
    size_t sent;     /* Of the payload, in parts. */
    char *subject;   /* Or NULL. */
    UT_hash_handle hh;
};

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){0};
    list_init(&outbox->small);
    list_init(&outbox->large);
}

static void drop(struct outbox *outbox, struct outgoing *outgoing)
{
    if (outgoing->subject)
        HASH_DEL(outbox->by_subject, outgoing);
    list_remove(&outgoing->link);
    outbox->bytes -= outgoing->payload.length;
    buf_fini(&outgoing->payload);
    json_decref(outgoing->message);
    free(outgoing->subject);
    free(outgoing);
}

void outbox_fini(struct outbox *outbox)
{
    for (struct list *link; (link = list_pop(&outbox->small)) || (link = list_pop(&outbox->large));)
        drop(outbox, CONTAINER_OF(link, struct outgoing, link));
}

static struct outgoing *add(struct outbox *outbox, enum frame_type type, struct buf *payload)
{
    struct outgoing *outgoing = NEW(struct outgoing);
    *outgoing = (struct outgoing){.type = type, .payload = *payload};
    list_append(payload->length <= OUTBOX_SMALL_BYTES_MAX ? &outbox->small : &outbox->large,
                &outgoing->link);
    outbox->bytes += payload->length;
    *payload = (struct buf){0};
    return outgoing;
}

void outbox_put(struct outbox *outbox, enum frame_type type, struct buf *payload)
{
    add(outbox, type, payload);
}

static struct outgoing *find(const struct outbox *outbox, const char *subject)
{
    struct outgoing *outgoing;
    HASH_FIND_STR(outbox->by_subject, subject, outgoing);
    return outgoing;
}

void outbox_put_latest(struct outbox *outbox, const char *subject, json_t *message,
                       struct buf *text)
{
    struct outgoing *earlier = find(outbox, subject);
    if (earlier)
        drop(outbox, earlier);

    struct outgoing *outgoing = add(outbox, FRAME_MESSAGE, text);
    outgoing->subject = xstrdup(subject);
    HASH_ADD_STR(outbox->by_subject, subject, outgoing);
    if (outbox->bytes > TEXTS_KEPT_BYTES_MAX) {
        outbox->bytes -= outgoing->payload.length;
        buf_fini(&outgoing->payload);
        outgoing->message = json_incref(message);
    }
}

bool outbox_has(const struct outbox *outbox, const char *subject)
{
    return find(outbox, subject) != NULL;
}

bool outbox_is_empty(const struct outbox *outbox)
{
    return list_is_empty(&outbox->small) && list_is_empty(&outbox->large);
}

/* The oldest in the queue, with its payload. */
static struct outgoing *first_of(struct outbox *outbox, const struct list *queue)
{
    struct outgoing *outgoing = CONTAINER_OF(queue->next, struct outgoing, link);
    if (outgoing->message) {
        json_write(&outgoing->payload, outgoing->message);
        json_set_ref(&outgoing->message, NULL);
        outbox->bytes += outgoing->payload.length;
    }
    return outgoing;
}

static void take_whole(struct outbox *outbox, struct outgoing *outgoing, struct buf *out)
{
    const struct buf *payload = &outgoing->payload;
    frame_write(out, &(struct frame){(uint8_t)outgoing->type, payload->data, payload->length});
    drop(outbox, outgoing);
}

static void take_part(struct outbox *outbox, struct outgoing *outgoing, size_t part_bytes,
                      struct buf *out)
{
    size_t left = outgoing->payload.length - outgoing->sent;
    const struct part part = {.is_first = outgoing->sent == 0,
                              .is_last = left <= part_bytes,
                              .type = (uint8_t)outgoing->type,
                              .data = outgoing->payload.data + outgoing->sent,
                              .length = left <= part_bytes ? left : part_bytes};
    part_write_frame(out, &part);
    outgoing->sent += part.length;
    if (part.is_last)
        drop(outbox, outgoing);
}

/* Small payloads go first, but a stream of them must not keep a large one back for ever. */
static bool is_turn_of_small(const struct outbox *outbox)
{
    return !list_is_empty(&outbox->small) &&
           (list_is_empty(&outbox->large) || outbox->small_lead < OUTBOX_SMALL_BYTES_MAX);
}

void outbox_take(struct outbox *outbox, size_t part_bytes, struct buf *out)
{
    if (is_turn_of_small(outbox)) {
        struct outgoing *small = first_of(outbox, &outbox->small);
        if (!list_is_empty(&outbox->large))
            outbox->small_lead += small->payload.length;
        take_whole(outbox, small, out);
        return;
    }
    outbox->small_lead = 0;
    if (part_bytes > 0)
        take_part(outbox, first_of(outbox, &outbox->large), part_bytes, out);
    else
        take_whole(outbox, first_of(outbox, &outbox->large), out);
}
