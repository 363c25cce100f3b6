/* The unified diff of two versions of a file, by diffutils' `diff -u`, or a summary where lines
 * cannot be shown. No content touches the disk. Everything here blocks, so it is for the pool. */
#ifndef API_FRAME_TEXT_DIFF_H
#define API_FRAME_TEXT_DIFF_H
#include "base/duration.h"
#include "base/json.h"
#include "sys/file_store.h"

/* A larger file, or a longer diff, is summarised. */
#define DIFF_FILE_BYTES_MAX ((size_t)1 << 20)
#define DIFF_BYTES_MAX ((size_t)256 << 10)

/* One reply compares no further file once it has reached any of these. */
#define DIFFS_MAX 200
#define DIFFS_BYTES_MAX ((size_t)2 << 20)
#define DIFFS_MS_MAX (5 * SECOND_MS)

enum diff_side_state {
    DIFF_SIDE_ABSENT, /* There is no such file. */
    DIFF_SIDE_READ,   /* `bytes` holds it. */
    DIFF_SIDE_SIZED,  /* Only its `size` is known. */
    DIFF_SIDE_LOST,   /* It exists, but nothing more is known. */
};

/* One version of a file. It starts as {.label = ...}, which is absent. */
struct diff_side {
    const char *label; /* To follow a size: "before", "on the host". */
    enum diff_side_state state;
    uint64_t size;
    const char *why_unread; /* With DIFF_SIDE_SIZED, unless it is simply too large. */
    struct buf bytes;
};

void diff_side_set(struct diff_side *side, const char *bytes, size_t length);
void diff_side_set_size(struct diff_side *side, uint64_t size, const char *why_unread);
void diff_side_load(struct diff_side *side, struct file_store *files, const char *sha256);

/* False if `base64` is NULL or malformed. */
bool diff_side_decode(struct diff_side *side, const char *base64);
void diff_side_fini(struct diff_side *side);

/* What one reply has spent. Start with {0}. */
struct diff_budget {
    size_t diffs;
    size_t bytes;
    int64_t deadline_ms;
};

bool diff_budget_is_spent(const struct diff_budget *budget);

/* Append {path, diff} or {path, summary} to the list `diffs`, unless the two are equal. In `diff`,
 * a byte that is not UTF-8 is written as <E9>. */
void text_diff_add(json_t *diffs, const char *path, const struct diff_side *from,
                   const struct diff_side *to, struct diff_budget *budget);

void diff_summary_add(json_t *diffs, const char *path, const char *format, ...) PRINTF_LIKE(3, 4);

/* The summary for files at or below `path` that a bound has left out. */
void diff_left_out_add(json_t *diffs, const char *path, size_t count);
#endif
