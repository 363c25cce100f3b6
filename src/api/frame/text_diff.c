#include "api/frame/text_diff.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/base64.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/process_run.h"

#define EXIT_FILES_DIFFER 1
#define UTF8_SEQUENCE_MAX 4
#define LABEL_BYTES_MAX 512

void diff_side_set(struct diff_side *side, const char *bytes, size_t length)
{
    diff_side_set_size(side, length, NULL);
    if (length > DIFF_FILE_BYTES_MAX)
        return;
    side->state = DIFF_SIDE_READ;
    buf_add(&side->bytes, bytes, length);
}

void diff_side_set_size(struct diff_side *side, uint64_t size, const char *why_unread)
{
    side->why_unread = why_unread;
    side->state = DIFF_SIDE_SIZED;
    side->size = size;
}

void diff_side_load(struct diff_side *side, struct file_store *files, const char *sha256)
{
    struct error ignored;
    struct stat status;
    side->state = DIFF_SIDE_LOST;
    int fd = digest_is_valid(sha256) ? file_store_read(files, sha256, &ignored) : -1;
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0)
        diff_side_set_size(side, (uint64_t)status.st_size,
                           "the controller cannot read the content");
    if (side->state == DIFF_SIDE_SIZED && side->size <= DIFF_FILE_BYTES_MAX &&
        fd_read_all(fd, DIFF_FILE_BYTES_MAX, &side->bytes, &ignored) == 0)
        side->state = DIFF_SIDE_READ;
    close(fd);
}

bool diff_side_decode(struct diff_side *side, const char *base64)
{
    struct error ignored;
    struct buf bytes = {0};
    bool decoded = base64 && base64_decode(base64, &bytes, &ignored) == 0;
    if (decoded)
        diff_side_set(side, bytes.data, bytes.length);
    buf_fini(&bytes);
    return decoded;
}

void diff_side_fini(struct diff_side *side)
{
    buf_fini(&side->bytes);
}

bool diff_budget_is_spent(const struct diff_budget *budget)
{
    return budget->diffs >= DIFFS_MAX || budget->bytes >= DIFFS_BYTES_MAX ||
           (budget->deadline_ms && clock_mono_ms() >= budget->deadline_ms);
}

void diff_summary_add(json_t *diffs, const char *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *summary = xvasprintf(format, args);
    va_end(args);
    json_array_append_new(
        diffs, json_pack("{so so}", "path", json_text(path), "summary", json_text(summary)));
    free(summary);
}

void diff_left_out_add(json_t *diffs, const char *path, size_t count)
{
    diff_summary_add(diffs, path, "%s left out, since one reply holds no more diffs",
                     count_of(count, "file").text);
}

static struct phrase size_in_words(const struct diff_side *side)
{
    if (side->state == DIFF_SIDE_ABSENT)
        return (struct phrase){"no file"};
    return side->state == DIFF_SIDE_LOST ? (struct phrase){"unknown size"}
                                         : count_of(side->size, "byte");
}

/* Why this side's lines cannot be shown, or NULL. */
static const char *why_no_lines(const struct diff_side *side)
{
    if (side->state == DIFF_SIDE_LOST)
        return "the controller does not have the content";
    if (side->size > DIFF_FILE_BYTES_MAX)
        return "too large to compare by line";
    if (side->state == DIFF_SIDE_SIZED)
        return side->why_unread;
    return memchr(buf_text(&side->bytes), '\0', side->bytes.length) ? "binary" : NULL;
}

/* A file in memory with this side's bytes. */
static int open_side(const struct diff_side *side, struct error *err)
{
    int fd = memfd_create("diff", MFD_CLOEXEC);
    if (fd >= 0 && fd_write_all(fd, side->bytes.data, side->bytes.length) < 0)
        fd = fd_close_after(fd, -1);
    return fd < 0 ? error_from_errno(err, errno, "cannot make a file in memory") : fd;
}

/* The path is cleaned, since a newline in it would pass for a line of the diff. */
static char *label_option(const char *path, const struct diff_side *side)
{
    char clean[LABEL_BYTES_MAX];
    text_clean(clean, sizeof(clean), path, strlen(path));
    return xasprintf("--label=%s (%s%s)", clean, side->state == DIFF_SIDE_ABSENT ? "no file " : "",
                     side->label);
}

static int run_diff(const char *path, const struct diff_side *from, const struct diff_side *to,
                    int64_t deadline_ms, struct process_result *result, struct error *err)
{
    int from_fd = open_side(from, err);
    if (from_fd < 0)
        return -1;
    int to_fd = open_side(to, err);
    if (to_fd < 0)
        return fd_close_after(from_fd, -1);

    char *from_label = label_option(path, from), *to_label = label_option(path, to);
    const struct process_spec spec = {
        .argv = (const char *const[]){"diff", "-u", "--text", from_label, to_label,
                                      "/proc/self/fd/3", "/proc/self/fd/4", NULL},
    };
    const struct process_limits limits = {
        .deadline_ms = deadline_ms,
        .output_bytes_max = DIFF_BYTES_MAX,
        .inputs = (const int[]){from_fd, to_fd},
        .input_count = 2,
    };
    int rc = process_run(&spec, &limits, result, err);
    free(from_label);
    free(to_label);
    close(from_fd);
    close(to_fd);
    return rc < 0 ? error_prefix(err, "diff, of the package diffutils") : 0;
}

/* JSON holds only UTF-8, but a file in Latin-1 still has lines worth showing. */
static json_t *escape_bad_bytes(const struct buf *text)
{
    struct buf escaped = {0};
    for (size_t at = 0; at < text->length;) {
        size_t left = text->length - at, width = 1;
        while (width <= left && width <= UTF8_SEQUENCE_MAX && !text_is_utf8(text->data + at, width))
            width++;
        if (width <= left && width <= UTF8_SEQUENCE_MAX) {
            buf_add(&escaped, text->data + at, width);
            at += width;
        } else {
            buf_printf(&escaped, "<%02X>", (unsigned char)text->data[at++]);
        }
    }
    json_t *value = json_string(buf_text(&escaped));
    buf_fini(&escaped);
    return value;
}

/* The diff's text; or NULL, with the few words that start a summary in `err`. */
static json_t *compare_lines(const char *path, const struct diff_side *from,
                             const struct diff_side *to, int64_t deadline_ms, struct error *err)
{
    const char *why = why_no_lines(from) ? why_no_lines(from) : why_no_lines(to);
    if (!why && from->size == 0 && to->size == 0)
        why = "empty";
    if (why) {
        error_set(err, "%s", why);
        return NULL;
    }

    struct process_result result = {0};
    if (run_diff(path, from, to, deadline_ms, &result, err) < 0)
        return NULL;
    json_t *diff = NULL;
    if (result.ending == PROCESS_EXITED && result.code == EXIT_FILES_DIFFER)
        diff = escape_bad_bytes(&result.output);
    else if (result.ending == PROCESS_OVERFLOWED)
        error_set(err, "too many lines differ to show");
    else
        error_set(err, "diff %s", process_ending_text(result.ending, result.code).text);
    process_result_fini(&result);
    return diff;
}

static bool are_equal(const struct diff_side *a, const struct diff_side *b)
{
    if (a->state != b->state || a->size != b->size)
        return false;
    return a->state == DIFF_SIDE_ABSENT ||
           (a->state == DIFF_SIDE_READ &&
            memcmp(buf_text(&a->bytes), buf_text(&b->bytes), a->bytes.length) == 0);
}

void text_diff_add(json_t *diffs, const char *path, const struct diff_side *from,
                   const struct diff_side *to, struct diff_budget *budget)
{
    if (!budget->deadline_ms)
        budget->deadline_ms = clock_mono_ms() + DIFFS_MS_MAX;
    budget->diffs++;
    if (are_equal(from, to))
        return;

    struct error why;
    json_t *diff = compare_lines(path, from, to, budget->deadline_ms, &why);
    if (!diff) {
        diff_summary_add(diffs, path, "%s (%s %s, %s %s)", why.text, size_in_words(from).text,
                         from->label, size_in_words(to).text, to->label);
        return;
    }
    budget->bytes += json_string_length(diff);
    json_array_append_new(diffs, json_pack("{so so}", "path", json_text(path), "diff", diff));
}
