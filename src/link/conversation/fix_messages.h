/* The agent's end of the messages about fixes and their leases: reading the controller's requests,
 * and sending results, fetches of stored files and requests to sign. */
#ifndef LINK_CONVERSATION_FIX_MESSAGES_H
#define LINK_CONVERSATION_FIX_MESSAGES_H
#include "link/transport/channel.h"
#include "link/wire/fix.h"
#include "link/wire/lease.h"

/* The controller's latest "fix_delayed": a fix had to wait for a thin line, and the controller does
 * not count that time against it. {0} is no delay. */
struct fix_delay {
    char *id;
    int64_t delay_ms;
};

int fix_delay_read(struct fix_delay *delay, const json_t *message, struct error *err);
void fix_delay_fini(struct fix_delay *delay); /* Leaves it as {0}. */

/* The id in a message about a fix, borrowed from the message. */
const char *fix_read_id(const json_t *message, struct error *err);

enum fix_arrival {
    FIX_MALFORMED = -1,
    FIX_IN_TIME,
    FIX_TOO_LATE, /* It lost over half its timeout on the way, and might be cut off midway. */
};

/* Read a "fix" message. *request borrows from it, and its timeout is less the time lost. */
enum fix_arrival fix_read_request(const json_t *message, const struct fix_delay *delay,
                                  struct fix_request *request, struct error *err);

/* Read a "lease" message. *request borrows from it. */
int fix_read_lease(const json_t *message, struct lease_request *request, struct error *err);

void fix_send_lease_state(struct channel *channel, const struct lease_answer *answer);
void fix_send_answer(struct channel *channel, const struct fix_answer *answer);
void fix_send_fetch(struct channel *channel, const struct fetch_request *request);
void fix_send_csr(struct channel *channel, const char *fix_id, const char *csr);
#endif
