/* The keys that authenticate agents' UDP pulses. A host's key outlasts its connection, until a
 * pulse comes under a newer key or the host is deleted. There are at most two keys for each host of
 * the fleet. */
#ifndef CONTROLLER_PULSES_PULSE_KEYS_H
#define CONTROLLER_PULSES_PULSE_KEYS_H
#include "api/resources/stats.h"
#include "core/core.h"
#include "link/wire/datagram.h"

struct pulse_keys *pulse_keys_new(struct core *core);
void pulse_keys_free(struct pulse_keys *keys); /* Accepts NULL. */

/* Add the key of a connection whose hello the core has just accepted. */
void pulse_keys_add(struct pulse_keys *keys, const struct hello *hello,
                    const struct datagram_key *key);

/* Judge a datagram from anyone. Only an authentic and new pulse reaches the core. */
enum datagram_result pulse_keys_receive(struct pulse_keys *keys, const unsigned char *data,
                                        size_t length, struct instant now);
#endif
