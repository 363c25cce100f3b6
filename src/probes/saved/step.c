#include "probes/saved/step.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/file.h"

#define STEP_FILE "step"

/* A disk writes one sector whole or not at all. */
#define STATUS_BYTES 512
#define REASON_BYTES_MAX 240

/* Far more than the entries of any step. A larger file is neither written nor read. */
#define STEP_BYTES_MAX (16 << 20)

bool saved_step_id_is_valid(const char *id)
{
    return id && strlen(id) == SAVED_STEP_ID_LENGTH &&
           strspn(id, "0123456789abcdef") == SAVED_STEP_ID_LENGTH;
}

char *saved_steps_folder(const char *state)
{
    return xasprintf("%s/saved", state);
}

char *saved_step_path(const struct saved_step *step, const char *name)
{
    return xasprintf("%s/%s", step->folder, name);
}

static int parse(struct saved_step *step, const struct buf *text, struct error *err)
{
    if (text->length > STATUS_BYTES) {
        step->status = json_loadb(text->data, STATUS_BYTES, 0, NULL);
        step->entries = json_loads(text->data + STATUS_BYTES, 0, NULL);
    }
    if (json_is_object(step->status) && json_is_array(step->entries))
        return 0;
    return error_set(err, "%s/" STEP_FILE " is damaged", step->folder);
}

static int load(struct saved_step *step, struct error *err)
{
    struct buf text = {0};
    char *path = saved_step_path(step, STEP_FILE);
    int rc = file_read(path, STEP_BYTES_MAX, &text, err);
    if (rc == 0) {
        rc = parse(step, &text, err);
    } else if (err->kind == ERROR_NOT_FOUND) {
        step->status = json_object();
        step->entries = json_array();
        rc = 0;
    }
    free(path);
    buf_fini(&text);
    return rc;
}

static int lock_folder(struct saved_step *step, struct error *err)
{
    step->lock = open(step->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* The folder may have expired while we waited for the lock. */
    if (step->lock >= 0 && TEMP_FAILURE_RETRY(flock(step->lock, LOCK_SH)) == 0 &&
        access(step->folder, F_OK) == 0)
        return 0;
    if (errno == ENOENT)
        return error_as(err, ERROR_NOT_FOUND,
                        "this host has no copies from that step: they have expired, or were never "
                        "made");
    return error_from_errno(err, errno, "cannot open %s", step->folder);
}

struct saved_step *saved_step_open(const char *state, const char *id, bool create,
                                   struct error *err)
{
    if (!saved_step_id_is_valid(id)) {
        error_invalid(err, "the request names no valid step");
        return NULL;
    }
    char *all = saved_steps_folder(state);
    struct saved_step *step = NEW(struct saved_step);
    *step = (struct saved_step){.folder = xasprintf("%s/%s", all, id), .lock = -1};
    bool failed = create && (folder_make(all, S_IRWXU, err) < 0 ||
                             folder_make(step->folder, S_IRWXU, err) < 0);
    free(all);
    if (failed || lock_folder(step, err) < 0 || load(step, err) < 0) {
        saved_step_close(step);
        return NULL;
    }
    return step;
}

struct saved_step *saved_step_open_by_status(const char *state, const char *key, const char *text)
{
    char *path = saved_steps_folder(state);
    DIR *folder = opendir(path);
    free(path);
    struct saved_step *found = NULL;
    for (struct dirent *item; !found && folder && (item = readdir(folder));) {
        struct error ignored;
        struct saved_step *step = saved_step_open(state, item->d_name, false, &ignored);
        if (step && text_equal(json_get_text(step->status, key), text))
            found = step;
        else
            saved_step_close(step);
    }
    if (folder)
        closedir(folder);
    return found;
}

void saved_step_close(struct saved_step *step)
{
    if (!step)
        return;
    if (step->lock >= 0)
        close(step->lock);
    json_decref(step->status);
    json_decref(step->entries);
    free(step->folder);
    free(step);
}

json_t *saved_step_find(const struct saved_step *step, const char *kind, const char *key,
                        const char *text)
{
    size_t i;
    json_t *entry;
    json_array_foreach(step->entries, i, entry) {
        if (text_equal(json_get_text(entry, "kind"), kind) &&
            (!key || text_equal(json_get_text(entry, key), text)))
            return entry;
    }
    return NULL;
}

static int format_status(const struct saved_step *step, struct buf *text)
{
    json_write(text, step->status);
    errno = EOVERFLOW;
    if (text->length >= STATUS_BYTES)
        return -1;
    buf_printf(text, "%*s\n", (int)(STATUS_BYTES - 1 - text->length), "");
    return 0;
}

int saved_step_write(struct saved_step *step, struct error *err)
{
    struct buf text = {0};
    bool fits = format_status(step, &text) == 0;
    json_write(&text, step->entries);
    char *path = saved_step_path(step, STEP_FILE);
    int rc = !fits || text.length > STEP_BYTES_MAX
                 ? error_set(err, "the step changes more than can be recorded")
                 : file_replace(path, text.data, text.length, S_IRUSR | S_IWUSR, err);
    free(path);
    buf_fini(&text);
    return rc;
}

int saved_step_write_status(struct saved_step *step, struct error *err)
{
    int fd = openat(step->lock, STEP_FILE, O_WRONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return saved_step_write(step, err);

    struct buf text = {0};
    int rc = fd < 0 || format_status(step, &text) < 0 ||
                     fd_write_all(fd, text.data, text.length) < 0 || fdatasync(fd) < 0
                 ? error_from_errno(err, errno, "cannot write %s/" STEP_FILE, step->folder)
                 : 0;
    buf_fini(&text);
    return fd < 0 ? rc : fd_close_after(fd, rc);
}

void saved_step_put_reason(struct saved_step *step, const char *key, const char *reason)
{
    char text[REASON_BYTES_MAX];
    text_clean(text, sizeof(text), reason, strlen(reason));
    /* JSON would escape these, and the status has no room for that. */
    for (char *at = text; (at = strpbrk(at, "\"\\"));)
        *at = '\'';
    json_put_text(step->status, key, text);
}

void saved_step_drop_copies(const struct saved_step *step)
{
    DIR *folder = opendir(step->folder);
    for (struct dirent *item; folder && (item = readdir(folder));) {
        if (!text_equal(item->d_name, STEP_FILE) && !text_equal(item->d_name, ".") &&
            !text_equal(item->d_name, "..")) {
            char *path = saved_step_path(step, item->d_name);
            tree_remove(path);
            free(path);
        }
    }
    if (folder)
        closedir(folder);
}
