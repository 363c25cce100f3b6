/* Where the controllers are, as the leader last told an agent. It is kept in controllers.json,
 * beside the credentials. */
#ifndef LINK_STATE_KNOWN_CONTROLLERS_H
#define LINK_STATE_KNOWN_CONTROLLERS_H
#include "link/state/credentials.h"

/* The most addresses kept of the leader, and again of the others. Further ones are ignored, since
 * each lengthens a round of dialling. */
#define KNOWN_CONTROLLERS_ADDRESSES_MAX 32

struct known_controllers {
    json_t *lists; /* "leader" and "others", each an array of HOST:PORT. */
};

/* A file that is missing or damaged counts as empty: the next leader will fill it. */
void known_controllers_init(struct known_controllers *controllers,
                            const struct credentials *credentials);
void known_controllers_fini(struct known_controllers *controllers);

/* Take up an "addresses" message, less whatever is no address or beyond the bound. Returns
 * whether the lists have changed. */
bool known_controllers_replace(struct known_controllers *controllers, const json_t *message);

bool known_controllers_are_stored(const struct known_controllers *controllers,
                                  const struct credentials *credentials);

/* A new array: the addresses that the agent joined with, then the further ones. */
json_t *known_controllers_addresses(const struct known_controllers *controllers,
                                    json_t *joined_with);
#endif
