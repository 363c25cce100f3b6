/* Bounds what one of an agent's messages may cost to parse, and counts what they have cost. The
 * core keeps each host's budget. */
#ifndef CONTROLLER_AGENTS_MESSAGE_METER_H
#define CONTROLLER_AGENTS_MESSAGE_METER_H
#include "link/wire/message.h"

/* A zeroed meter is ready for use. */
struct message_meter {
    size_t values; /* The JSON values that have been parsed since the owner last cleared this. */

    /* While a handler runs: why it was given only the message's outermost fields; or NULL. */
    const struct error *excess;
};

/* As message_dispatch(). Of a message that is too dear to parse, only the outermost fields are
 * read. That is enough to fail the one check that it answers, and spares the link and the host's
 * other checks. */
int message_meter_dispatch(struct message_meter *meter, const struct message_handler *handlers,
                           const struct frame *frame, void *context, struct error *err);
#endif
