/* The disk's side of fetching a file. It blocks, so it runs on the pool. Nothing is synced: a file
 * is checked against its name before each use. */
#ifndef AGENT_DOWNLOAD_H
#define AGENT_DOWNLOAD_H
#include "base/digest.h"
#include "base/json.h"

#define DOWNLOAD_SIZE_UNKNOWN UINT64_MAX

struct file_download {
    const char *folder;
    struct digest name;

    /* Set by the caller from each chunk. */
    uint64_t size;
    struct buf arrived;

    uint64_t have;
    bool resumed;  /* Some of it is from an earlier try. */
    bool complete; /* The whole file is there, and has the right hash. */
};

void download_init(struct file_download *download, const char *folder, const char *sha256);

/* While the size is unknown, find how much is there already. After that, write out and empty
 * `arrived`. `have` may fall back to 0, if what an earlier try left turns out to be damaged. */
int download_advance(struct file_download *download, struct error *err);

/* Delete the downloads that `files`, a list of hashes, names. */
void downloads_remove(const char *folder, json_t *files);
#endif
