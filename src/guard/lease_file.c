/* The file has a fixed size and is overwritten in place, so that a full disk cannot stop a save.
 * It holds three slots, each a checksum and a JSON object with a serial number; the highest number
 * that is intact counts. Durable saves alternate between the first two, so a power cut tears at
 * most one of those. The other saves go to the third. */
#include "guard/lease_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/clock.h"
#include "sys/file.h"

#define LEASE_FILE "%s/lease"
#define SLOT_BYTES ((size_t)32768)
#define SLOT_COUNT 3
#define UNSYNCED_SLOT 2

/* A new lease leaves this much of its slot for what is added later, such as an error. */
#define SLOT_MARGIN_BYTES 4096

/* A copy-on-write filesystem needs room even to overwrite. Deleting this file makes some. */
#define RESERVE_FILE "%s/lease.reserve"
#define RESERVE_BYTES ((size_t)256 << 10)

/* The lock is held for one write to the disk at most, unless its holder has been stopped. */
#define LOCK_WAIT_MS (10 * SECOND_MS)
#define LOCK_POLL_MS 1

static const char *const state_words[] = {
    [TRIAL_NONE] = "none",
    [TRIAL_RUNNING] = "on-trial",
    [TRIAL_KEPT] = "kept",
    [TRIAL_UNDOING] = "undoing",
    [TRIAL_UNDONE] = "undone",
    [TRIAL_UNDO_FAILED] = "undo-failed",
    NULL,
};

bool trial_is_unsettled(enum trial_state state)
{
    return state == TRIAL_RUNNING || state == TRIAL_UNDOING;
}

bool trial_was_lost(enum trial_state state)
{
    return state == TRIAL_UNDOING || state == TRIAL_UNDONE || state == TRIAL_UNDO_FAILED;
}

void lease_file_restart(struct lease_file *lease)
{
    lease->deadline_ms = clock_mono_ms() + lease->term_ms;
}

static json_t *record_new(const struct lease_file *lease, int64_t serial)
{
    json_t *record = json_pack("{sO* sO*}", "host", lease->host, "after", lease->after);
    json_put_int(record, "serial", serial);
    json_put_text(record, "state", state_words[lease->state]);
    json_put_text(record, "step", lease->step);
    json_put_int(record, "term_ms", lease->term_ms);
    json_put_int(record, "deadline_ms", lease->deadline_ms);
    json_put_text(record, "boot_id", lease->boot_id);
    json_put_int(record, "boots", lease->boots);
    json_put_text(record, "fix", lease->fix);
    json_put_flag(record, "fix_is_undo", lease->fix_is_undo);
    json_put_int(record, "undo_timeout_ms", lease->undo_timeout_ms);
    json_put_int(record, "undo_tries", lease->undo_tries);
    json_put_flag(record, "after_has_begun", lease->after_has_begun);
    json_put_text(record, "error", lease->error);
    return record;
}

static void take_record(struct lease_file *lease, const json_t *record)
{
    int state = text_find(state_words, json_get_text_or(record, "state", ""));
    lease->file.serial = json_get_int(record, "serial", 0);
    lease->state = state < 0 ? TRIAL_NONE : (enum trial_state)state;
    xstrset(&lease->step, json_get_text_or(record, "step", ""));
    lease->term_ms = json_get_int(record, "term_ms", 0);
    lease->deadline_ms = json_get_int(record, "deadline_ms", 0);
    xstrset(&lease->boot_id, json_get_text(record, "boot_id"));
    lease->boots = json_get_int(record, "boots", 0);
    xstrset(&lease->fix, json_get_text(record, "fix"));
    lease->fix_is_undo = json_get_flag(record, "fix_is_undo");
    json_set_ref(&lease->host, json_object_get(record, "host"));
    json_set_ref(&lease->after, json_object_get(record, "after"));
    lease->undo_timeout_ms = json_get_int(record, "undo_timeout_ms", 0);
    lease->undo_tries = json_get_int(record, "undo_tries", 0);
    lease->after_has_begun = json_get_flag(record, "after_has_begun");
    xstrset(&lease->error, json_get_text(record, "error"));
}

/* Returns NULL for a slot that is unused or torn. */
static json_t *parse_slot(const char *slot)
{
    size_t length = strnlen(slot, SLOT_BYTES);
    if (length <= DIGEST_HEX_LENGTH)
        return NULL;
    const char *text = slot + DIGEST_HEX_LENGTH;
    length -= DIGEST_HEX_LENGTH;
    struct error ignored;
    bool intact = memcmp(slot, digest_of(text, length).hex, DIGEST_HEX_LENGTH) == 0;
    return intact ? json_parse(text, length, &ignored) : NULL;
}

static int read_slot(struct lease_file *lease, int slot, struct error *err)
{
    char *text = xcalloc(1, SLOT_BYTES);
    int rc = pread(lease->file.fd, text, SLOT_BYTES, (off_t)SLOT_BYTES * slot) < 0
                 ? error_from_errno(err, errno, "cannot read " LEASE_FILE, lease->file.folder)
                 : 0;
    json_t *record = parse_slot(text);
    if (json_get_int(record, "serial", 0) > lease->file.serial) {
        take_record(lease, record);
        if (slot != UNSYNCED_SLOT)
            lease->file.spare_slot = 1 - slot;
    }
    json_decref(record);
    free(text);
    return rc;
}

static int open_file(const char *state, int flags, struct error *err)
{
    char *path = xasprintf(LEASE_FILE, state);
    int fd = open(path, flags | O_CLOEXEC);
    if (fd < 0) {
        error_from_errno(err, errno, "cannot open %s", path);
        if (err->errnum == ENOENT || err->errnum == ENOTDIR)
            err->kind = ERROR_NOT_FOUND;
    }
    free(path);
    return fd;
}

static int lock_file(int fd, const char *state, struct error *err)
{
    int64_t until_ms = clock_mono_ms() + LOCK_WAIT_MS;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || clock_mono_ms() >= until_ms)
            return error_from_errno(err, errno, "cannot lock " LEASE_FILE, state);
        poll(NULL, 0, LOCK_POLL_MS);
    }
    return 0;
}

/* It is opened for writing only to be saved, since systemd starts a guard at each such close. */
int lease_file_open(struct lease_file *lease, const char *state, struct error *err)
{
    *lease = (struct lease_file){.file = {.folder = state, .fd = open_file(state, O_RDONLY, err)}};
    if (lease->file.fd < 0)
        return -1;
    int rc = lock_file(lease->file.fd, state, err);
    for (int slot = 0; rc == 0 && slot < SLOT_COUNT; slot++)
        rc = read_slot(lease, slot, err);
    if (rc < 0)
        lease_file_close(lease);
    return rc;
}

void lease_file_close(struct lease_file *lease)
{
    flock(lease->file.fd, LOCK_UN); /* A child that is being started may share the descriptor. */
    close(lease->file.fd);
    free(lease->step);
    free(lease->boot_id);
    free(lease->fix);
    free(lease->error);
    json_decref(lease->host);
    json_decref(lease->after);
}

/* With O_DSYNC the write and the sync are one call, so no kill leaves a state that others can read
 * and a power cut would take back. */
static int write_slot(const char *state, int slot, const struct buf *text, struct error *err)
{
    int fd = open_file(state, O_WRONLY | (slot == UNSYNCED_SLOT ? 0 : O_DSYNC), err);
    if (fd < 0)
        return -1;
    int rc = 0;
    off_t offset = (off_t)SLOT_BYTES * slot;
    if (lseek(fd, offset, SEEK_SET) < 0 || fd_write_all(fd, text->data, text->length + 1) < 0) {
        rc = error_from_errno(err, errno, "cannot write " LEASE_FILE, state);
        /* The text may be in the page cache all the same. */
        if (pwrite(fd, "", 1, offset) < 0)
            err->errnum = errno;
    }
    close(fd);
    return rc;
}

static bool release_reserve(const char *state, const struct error *err)
{
    char *path = xasprintf(RESERVE_FILE, state);
    bool released = (err->errnum == ENOSPC || err->errnum == EDQUOT) && unlink(path) == 0;
    if (released)
        file_sync_parent(path);
    free(path);
    return released;
}

static void format_slot(struct buf *out, const struct lease_file *lease, int64_t serial)
{
    struct buf text = {0};
    json_t *record = record_new(lease, serial);
    json_write(&text, record);
    json_decref(record);
    buf_printf(out, "%s%s", digest_of(text.data, text.length).hex, buf_text(&text));
    buf_fini(&text);
}

int lease_file_save(struct lease_file *lease, bool durable, struct error *err)
{
    const char *state = lease->file.folder;
    int slot = durable ? lease->file.spare_slot : UNSYNCED_SLOT;
    size_t bytes_max = SLOT_BYTES - (lease->fix && !lease->error ? SLOT_MARGIN_BYTES : 1);
    struct buf text = {0};
    format_slot(&text, lease, lease->file.serial + 1);

    int rc = text.length > bytes_max
                 ? error_invalid(err, "the hook `after` is too long to be saved")
                 : write_slot(state, slot, &text, err);
    if (rc < 0 && release_reserve(state, err))
        rc = write_slot(state, slot, &text, err);
    buf_fini(&text);
    if (rc < 0)
        return -1;
    lease->file.serial++;
    if (durable)
        lease->file.spare_slot = 1 - slot;
    return 0;
}

/* Takes over `path`. Random bytes take up their room on a filesystem that compresses too. */
static int make_unless_whole(char *path, size_t length, struct error *err)
{
    int rc = 0;
    struct stat status;
    if (stat(path, &status) < 0 || (size_t)status.st_size < length) {
        char *filling = xmalloc(length);
        random_fill(filling, length);
        rc = file_replace(path, filling, length, 0600, err);
        free(filling);
    }
    free(path);
    return rc;
}

int lease_file_prepare(const char *state, struct error *err)
{
    if (make_unless_whole(xasprintf(RESERVE_FILE, state), RESERVE_BYTES, err) < 0)
        return -1;
    return make_unless_whole(xasprintf(LEASE_FILE, state), SLOT_COUNT * SLOT_BYTES, err);
}

/* The kernel's id says whether the monotonic clock has started again. A root may have one of its
 * own as well, so that a container or a test can "reboot" by itself. */
char *lease_file_read_boot_id(const char *root)
{
    struct error err;
    struct buf ids = {0};
    char *own_path = xasprintf("%s" BOOT_ID_PATH, root);
    bool read = file_read(BOOT_ID_PATH, BOOT_ID_BYTES_MAX, &ids, &err) == 0;
    size_t kernel_length = ids.length;
    if (read && file_read(own_path, BOOT_ID_BYTES_MAX, &ids, &err) == 0)
        read = ids.length > kernel_length; /* Else it is being written. */
    char *id = read ? xstrdup(digest_of(buf_text(&ids), ids.length).hex) : NULL;
    free(own_path);
    buf_fini(&ids);
    return id;
}

/* The mark is a shared lock of the other kind than flock(), which can be tested without taking it.
 */
int lease_file_mark_guarded(const char *state, struct error *err)
{
    int fd = open_file(state, O_RDONLY, err);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0)
        return fd;
    return fd_close_after(fd, error_from_errno(err, errno, "cannot lock " LEASE_FILE, state));
}

bool lease_file_is_guarded(const char *state)
{
    struct error ignored;
    struct flock holder = {.l_type = F_WRLCK};
    int fd = open_file(state, O_RDONLY, &ignored);
    if (fd < 0)
        return false;
    bool guarded = fcntl(fd, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    close(fd);
    return guarded;
}
