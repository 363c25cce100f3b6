/* Hashing a file that has been found in the root. */
#ifndef PROBES_FS_HASH_H
#define PROBES_FS_HASH_H
#include <stdint.h>

#include "base/digest.h"

/* An audit must end within its timeout, so the content of a larger file is left unknown. */
#define HASHED_BYTES_MAX (INT64_C(4) << 30)

/* Hash the regular file that the O_PATH descriptor `place` stands for, whatever has its name by
 * now. The digest of a file that is too large is empty. Returns -1 with errno set. */
int hash_found_file(int place, struct digest *digest);
#endif
