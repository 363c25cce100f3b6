/* Finding the controller. A round tries each of its addresses, and all that each resolves to,
 * starting with the address that last worked. Callbacks come from the loop, never from these calls.
 */
#ifndef LINK_TRANSPORT_DIAL_H
#define LINK_TRANSPORT_DIAL_H
#include <event2/event.h>
#include <openssl/types.h>

#include "base/json.h"
#include "base/list.h"
#include "sys/udp.h"

/* The rounds that one process has in progress; further dials wait their turn. A swarm's agents
 * share one thread, and more handshakes at once would make them all time out. */
#define DIALER_ROUNDS_MAX 64

/* What the dials of one process share. Free it after them. */
struct dialer {
    struct event_base *loop;
    SSL_CTX *tls;
    struct pool *resolver; /* Made when a name is first looked up. */
    size_t rounds;         /* In progress. */
    struct list waiting;

    struct udp_sender udp; /* These two are for UDP pulses, and made on first use. */
    EVP_MAC_CTX *mac;
};

/* `library` is NULL or sys/tls_lean.h's, whose memory only a swarm's many handshakes repay. */
struct dialer *dialer_new(struct event_base *loop, OSSL_LIB_CTX *library, struct error *err);
void dialer_free(struct dialer *dialer); /* Accepts NULL. */

struct dial_handlers {
    /* Take over this socket, which is connecting; later call dial_next() or dial_end(). */
    void (*connecting)(void *context, int fd);

    /* The round is over. `why` gives a cause for each address, and is ERROR_DENIED if all were. */
    void (*exhausted)(void *context, const struct error *why);
};

/* `addresses` is an array of HOST:PORT, not empty. */
struct dial *dial_new(struct dialer *dialer, json_t *addresses,
                      const struct dial_handlers *handlers, void *context);
void dial_free(struct dial *dial);

void dial_start(struct dial *dial);
void dial_next(struct dial *dial, const struct error *why); /* The last socket came to nothing. */
void dial_end(struct dial *dial);                           /* Harmless outside a round. */

/* Call these two only between rounds. The address that worked stays first if it is still listed. */
void dial_set_addresses(struct dial *dial, json_t *addresses);

/* The controller that worked has fallen silent, so try it last, at any of its `aliases` too. */
void dial_pass_over(struct dial *dial, const json_t *aliases);
bool dial_is_at_passed_over(const struct dial *dial);

bool dial_has_choice(const struct dial *dial);     /* Of more than one address. */
const char *dial_address(const struct dial *dial); /* The one being tried, or that worked. */
#endif
