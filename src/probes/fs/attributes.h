/* A file's mode, owner and extended attributes. Files are given as O_PATH descriptors, and a
 * function that fails returns -1 with errno set. */
#ifndef PROBES_FS_ATTRIBUTES_H
#define PROBES_FS_ATTRIBUTES_H
#include <sys/stat.h>

#include "base/json.h"

/* -1, or NULL, in any of these keeps what the file has. */
struct attributes {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    json_t *extended; /* As attributes_read_extended() gives them; borrowed. */
};
#define ATTRIBUTES_KEPT ((struct attributes){(mode_t)-1, (uid_t)-1, (gid_t)-1, NULL})

/* `wanted`, with each member that is to be kept taken from `old`. */
struct attributes attributes_complete(struct attributes wanted, const struct stat *old);

/* Change the mode and owner so that nobody gains access meanwhile, and sync the file. */
int attributes_set(int found, struct attributes wanted);

/* Copy the extended attributes to the open file `draft`. Call this after setting its owner and
 * before setting its mode. */
int attributes_copy_extended(int old, int draft);

/* The extended attributes, as {NAME: base64}, or NULL with errno set. What an ACL shares with the
 * mode is left out, so a chmod does not change them. */
json_t *attributes_read_extended(int found);

/* Give a file these extended attributes. It loses any other ACL, such as one that it inherited.
 * Call this after setting its owner and before setting its mode. */
int attributes_write_extended(int found, json_t *extended);
#endif
