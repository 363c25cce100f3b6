/* The messages and chunks that wait for their turn on a connection. Small ones pass large ones, and
 * neither kind starves the other. Does no I/O. */
#ifndef LINK_TRANSPORT_OUTBOX_H
#define LINK_TRANSPORT_OUTBOX_H
#include "base/json.h"
#include "base/list.h"
#include "link/wire/frame.h"

/* A larger payload joins the large ones, and is sent in parts. This is also how many bytes of small
 * ones may pass before a large one gets a turn. */
#define OUTBOX_SMALL_BYTES_MAX 8192

struct outbox {
    struct list small, large; /* Each oldest first. */
    struct outgoing *by_subject;
    size_t bytes;      /* Of the payloads that it holds as bytes. */
    size_t small_lead; /* Bytes of small ones that have left since any of a large one did. */
};

void outbox_init(struct outbox *outbox);
void outbox_fini(struct outbox *outbox);

/* Takes over the payload, which must fit a frame. */
void outbox_put(struct outbox *outbox, enum frame_type type, struct buf *payload);

/* As outbox_put(), for the text of `message`. What is left of an earlier message on this subject is
 * withdrawn, so the two cannot arrive out of order. A long queue keeps a reference instead of the
 * text, so a large input for a whole fleet is in memory once; nobody may change `message`. */
void outbox_put_latest(struct outbox *outbox, const char *subject, json_t *message,
                       struct buf *text);

bool outbox_has(const struct outbox *outbox, const char *subject);
bool outbox_is_empty(const struct outbox *outbox);

/* Append the next frame to `out`; there must be one. Of a large payload that is a part of up to
 * `part_bytes`, or all of it if that is 0. */
void outbox_take(struct outbox *outbox, size_t part_bytes, struct buf *out);
#endif
