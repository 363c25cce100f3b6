#include "probes/fs/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "probes/fs/root.h"

int hash_found_file(int place, struct digest *digest)
{
    int fd = open(descriptor_path(place).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -1;

    EVP_MD_CTX *context = digest_start();
    char chunk[65536];
    ssize_t got = 1;
    for (int64_t total = 0; got > 0 && total <= HASHED_BYTES_MAX; total += got) {
        got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
        digest_add(context, chunk, got > 0 ? (size_t)got : 0);
    }
    int cause = errno;
    *digest = digest_finish(context);
    if (got != 0)
        digest->hex[0] = '\0';
    close(fd);
    errno = cause;
    return got < 0 ? -1 : 0;
}
