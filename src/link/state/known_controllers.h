/* Where the controllers are, as the leader last told an agent. It is kept in controllers.json,
 * beside the identity. */
#ifndef LINK_STATE_KNOWN_CONTROLLERS_H
#define LINK_STATE_KNOWN_CONTROLLERS_H
#include "link/state/credentials.h"

#define DIRECTORY_ADDRESSES_MAX 32 /* Of the leader, and again of the others. */

struct directory {
    json_t *lists; /* "leader" and "others", each an array of HOST:PORT. */
    bool unsaved;
};

/* A file that is missing or damaged counts as empty: the next leader will fill it. */
void directory_init(struct directory *directory, const struct identity *identity);
void directory_fini(struct directory *directory);

/* Take up an "addresses" message, less whatever is no address or beyond the bound. */
void directory_replace(struct directory *directory, const json_t *message);

/* Does nothing unless it is unsaved. */
int directory_save(struct directory *directory, const struct identity *identity, struct error *err);

/* Save it again if the file no longer has it, and the disk allows. */
void directory_restore(struct directory *directory, const struct identity *identity);

/* A new array: the addresses that the agent joined with, then the further ones. */
json_t *directory_addresses(const struct directory *directory, json_t *joined_with);
#endif
