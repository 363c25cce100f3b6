/* Going through a folder by descriptors, so that no link is followed even if someone changes the
 * folder meanwhile. Each function returns -1 with errno set. */
#ifndef PROBES_FS_FOLDER_H
#define PROBES_FS_FOLDER_H
#include <stdbool.h>
#include <sys/stat.h>

/* Call `visit` for each name in the folder, in no order, until it returns something other than 0.
 * Returns that. `folder` may be an O_PATH descriptor. */
typedef int folder_visitor(void *context, int folder, const char *name);
int folder_each(int folder, folder_visitor *visit, void *context);

struct folder_entry {
    int place; /* An O_PATH descriptor, which the caller closes. */
    struct stat status;
    bool is_mount; /* A bind mount and a subvolume count too. */
};

int folder_entry_open(struct folder_entry *entry, int folder, const char *name);

/* Delete a name and all that is below it; it need not exist. A mount point there is EBUSY, and
 * nothing in it is touched. Hundreds of levels are ENAMETOOLONG. */
int folder_delete_entry(int folder, const char *name);
#endif
