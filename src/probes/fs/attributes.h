/* A file's mode, owner and extended attributes. Files are given as O_PATH descriptors, and a
 * function that fails returns -1 with errno set. */
#ifndef PROBES_FS_ATTRIBUTES_H
#define PROBES_FS_ATTRIBUTES_H
#include <sys/stat.h>

/* -1 in any of these keeps what the file has. */
struct attributes {
    mode_t mode;
    uid_t uid;
    gid_t gid;
};
#define ATTRIBUTES_KEPT ((struct attributes){(mode_t)-1, (uid_t)-1, (gid_t)-1})

/* `wanted`, with each member that is to be kept taken from `old`. */
struct attributes attributes_complete(struct attributes wanted, const struct stat *old);

/* Change the mode and owner so that nobody gains access meanwhile, and sync the file. */
int attributes_set(int found, struct attributes wanted);

/* Copy the extended attributes to the open file `draft`. Call this after setting its owner and
 * before setting its mode. */
int attributes_copy_extended(int old, int draft);
#endif
