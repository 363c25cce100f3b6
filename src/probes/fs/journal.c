#include "probes/fs/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "probes/fs/draft.h"
#include "probes/fs/file_state.h"
#include "probes/fs/folder.h"
#include "probes/fs/replace.h"
#include "sys/file.h"

#define TOKEN_BYTES 8

/* The files in the work folder that mark the phases. */
#define SWAPPING_MARKER "swapping"
#define COMMITTED_MARKER "committed"

void journal_init(struct journal *journal, const struct root *root,
                  const struct journal_config *config, const char *id)
{
    unsigned char random[TOKEN_BYTES] = {0};
    char token[2 * TOKEN_BYTES + 1];
    RAND_bytes(random, sizeof(random));
    hex_encode(token, random, sizeof(random));
    json_t *document = json_pack("{ss ss s{} s{} s{} s{}}", "id", id, "token", token, "paths",
                                 "made", "pruned", "amended");
    *journal = (struct journal){root, config, document};
}

void journal_fini(struct journal *journal)
{
    json_decref(journal->document);
}

json_t *journal_section(const struct journal *journal, const char *name)
{
    return json_object_get(journal->document, name);
}

static const struct root *home_of(const struct root *root, const struct journal_config *config)
{
    return config->home ? config->home : root;
}

int journal_write(const struct journal *journal, struct error *err)
{
    const char *path = journal->config->path;
    struct buf text = {0};
    json_write(&text, journal->document);
    FILE *content = fmemopen(text.data, text.length, "r");
    int rc = content ? replace_content(home_of(journal->root, journal->config), path, content,
                                       ATTRIBUTES_KEPT)
                     : -1;
    if (rc < 0)
        error_from_errno(err, errno, "cannot write %s", path);
    if (content)
        fclose(content);
    buf_fini(&text);
    return rc;
}

int journal_amend_folders(const struct journal *journal, const char *side, struct error *err)
{
    const char *path;
    json_t *sides;
    json_object_foreach(journal_section(journal, "amended"), path, sides) {
        json_t *state = json_object_get(sides, side);
        int folder = state ? root_open_folder(journal->root, path) : -1;
        if (!state || (folder < 0 && errno_is_missing()))
            continue;
        if (folder < 0 ||
            fd_close_after(folder, attributes_set(folder, file_state_attributes(state))) < 0)
            return error_from_errno(err, errno, "cannot set the mode or owner of %s", path);
    }
    return 0;
}

int journal_enter_phase(const struct journal *journal, enum journal_phase phase, struct error *err)
{
    const char *path = journal->config->work_folder;
    int work = root_open_folder(home_of(journal->root, journal->config), path);
    if (work < 0)
        return error_from_errno(err, errno, "cannot open %s", path);
    int rc = phase == JOURNAL_COMMITTED ? renameat(work, SWAPPING_MARKER, work, COMMITTED_MARKER)
                                        : mknodat(work, SWAPPING_MARKER, S_IFREG | S_IRUSR, 0);
    if (fd_close_after(work, rc < 0 ? rc : fsync(work)) < 0)
        return error_from_errno(err, errno, "cannot write in %s", path);
    return 0;
}

/* A spare name starts with a dot, so that programs that read a whole folder pass over it. */
static struct phrase spare_name(const struct journal *journal, json_t *plan, const char *ending)
{
    struct phrase name;
    snprintf(name.text, sizeof(name.text), ".muster-%.16s-%" PRId64 ".%s",
             json_get_text_or(journal->document, "token", ""), json_get_int(plan, "number", 0),
             ending);
    return name;
}

int journal_slot_open(struct journal_slot *slot, const struct journal *journal, const char *path)
{
    slot->path = path;
    slot->plan = json_object_get(journal_section(journal, "paths"), path);
    slot->new_name = spare_name(journal, slot->plan, "new");
    slot->old_name = spare_name(journal, slot->plan, "old");
    slot->folder = root_open_parent(journal->root, path, &slot->name);
    return slot->folder < 0 ? -1 : 0;
}

static int copy_in(const struct journal_slot *slot, FILE *content)
{
    struct stat status;
    if (fstat(fileno(content), &status) < 0)
        return -1;
    struct attributes wanted = {status.st_mode & ALLPERMS, status.st_uid, status.st_gid, NULL};
    int old = openat(slot->folder, slot->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return old < 0 ? -1 : fd_close_after(old, overwrite_in_place(old, content, wanted));
}

int journal_slot_move_in(const struct journal_slot *slot, const char *spare)
{
    int rc = renameat(slot->folder, spare, slot->folder, slot->name);
    if (rc == 0 || errno != EBUSY)
        return rc;
    int fd = openat(slot->folder, spare, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        errno = errno == ELOOP ? EBUSY : errno; /* A link cannot be copied into a file. */
        return -1;
    }
    FILE *content = fdopen(fd, "r");
    if (!content)
        return fd_close_after(fd, -1);
    rc = copy_in(slot, content);
    int cause = errno;
    fclose(content);
    errno = cause;
    return rc;
}

/* Sync each folder that is a key of `members`. Its value is a path in that folder. */
static int sync_folders(const struct root *root, json_t *members, struct error *err)
{
    const char *folder, *name;
    json_t *member;
    json_object_foreach(members, folder, member) {
        int fd = root_open_parent(root, json_string_value(member), &name);
        if (fd < 0 || fd_close_after(fd, fsync(fd)) < 0)
            return error_from_errno(err, errno, "cannot sync %s/", folder);
    }
    return 0;
}

int journal_each_slot(const struct journal *journal, journal_slot_action *act, struct error *err)
{
    json_t *members = json_object(), *plan;
    const char *path;
    int rc = 0;
    json_object_foreach(journal_section(journal, "paths"), path, plan) {
        struct journal_slot slot;
        if (journal_slot_open(&slot, journal, path) == 0) {
            rc = fd_close_after(slot.folder, act(journal->root, &slot, err));
            json_object_setn_new(members, path, (size_t)(slot.name - path), json_string(path));
        } else if (!errno_is_missing()) {
            rc = error_from_errno(err, errno, "cannot open the folder of %s", path);
        }
        if (rc < 0)
            break;
    }
    rc = rc < 0 ? rc : sync_folders(journal->root, members, err);
    json_decref(members);
    return rc;
}

static int delete_name(const struct journal_slot *slot, const char *name, struct error *err)
{
    if (unlinkat(slot->folder, name, 0) == 0 || errno == ENOENT)
        return 0;
    return error_from_errno(err, errno, "cannot delete %s beside %s", name, slot->path);
}

/* The old one may be a whole folder. */
static int drop_spares(const struct root *root, const struct journal_slot *slot, struct error *err)
{
    (void)root;
    if (folder_delete_entry(slot->folder, slot->old_name.text) < 0)
        return error_from_errno(err, errno, "cannot delete %s beside %s", slot->old_name.text,
                                slot->path);
    return delete_name(slot, slot->new_name.text, err);
}

/* Before the swap, all that has been moved is what made way for a folder. */
static int drop_unswapped(const struct root *root, const struct journal_slot *slot,
                          struct error *err)
{
    return json_get_flag(slot->plan, "makes_way") ? 0 : drop_spares(root, slot, err);
}

static bool has_name(const struct journal_slot *slot, const char *name)
{
    return faccessat(slot->folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A folder cannot be renamed over the file that took its place. */
static int move_old_in(const struct journal_slot *slot)
{
    int rc = journal_slot_move_in(slot, slot->old_name.text);
    if (rc < 0 && errno == ENOTDIR && unlinkat(slot->folder, slot->name, 0) == 0)
        rc = journal_slot_move_in(slot, slot->old_name.text);
    return rc;
}

static int put_back(const struct root *root, const struct journal_slot *slot, struct error *err)
{
    if (has_name(slot, slot->old_name.text)) {
        if (move_old_in(slot) < 0)
            return error_from_errno(err, errno, "cannot put back %s", slot->path);
    } else if (!json_get_flag(slot->plan, "existed") && !has_name(slot, slot->new_name.text) &&
               delete_name(slot, slot->name, err) < 0) {
        return -1;
    }
    return drop_spares(root, slot, err);
}

static int put_back_swapped(const struct root *root, const struct journal_slot *slot,
                            struct error *err)
{
    return json_get_flag(slot->plan, "makes_way") ? 0 : put_back(root, slot, err);
}

static int put_back_displaced(const struct root *root, const struct journal_slot *slot,
                              struct error *err)
{
    return json_get_flag(slot->plan, "makes_way") ? put_back(root, slot, err) : 0;
}

/* Delete the folders, children first. A folder in which something else has put files stays. */
static void delete_folders(const struct root *root, json_t *folders)
{
    size_t count = json_object_size(folders), i = 0;
    const char **paths = xcalloc(count + 1, sizeof(*paths)), *path, *name;
    json_t *value;
    json_object_foreach(folders, path, value)
        paths[i++] = path;
    while (i > 0) {
        int parent = root_open_parent(root, paths[--i], &name);
        if (parent >= 0)
            fd_close_after(parent, unlinkat(parent, name, AT_REMOVEDIR) < 0 ? -1 : fsync(parent));
    }
    free(paths);
}

static int empty_work_folder(const struct root *root, const char *path, struct error *err)
{
    int fd = root_open_folder(root, path);
    if (fd < 0)
        return errno_is_missing() ? 0 : error_from_errno(err, errno, "cannot open %s", path);
    struct dirent **entries = NULL;
    int count = scandirat(fd, ".", &entries, NULL, NULL), cause = count < 0 ? errno : 0;
    for (int i = 0; i < count; i++) {
        if (unlinkat(fd, entries[i]->d_name, 0) < 0 && errno != EISDIR)
            cause = errno;
        free(entries[i]);
    }
    free(entries);
    if (!cause && count > 2 && fsync(fd) < 0)
        cause = errno;
    close(fd);
    return cause ? error_from_errno(err, cause, "cannot empty %s", path) : 0;
}

static int find_marker(const struct journal *journal, const char *marker, bool *found,
                       struct error *err)
{
    char *path = xasprintf("%s/%s", journal->config->work_folder, marker);
    int fd = root_find(home_of(journal->root, journal->config), path, false);
    *found = fd >= 0;
    int rc =
        *found || errno_is_missing() ? 0 : error_from_errno(err, errno, "cannot open %s", path);
    if (fd >= 0)
        close(fd);
    free(path);
    return rc;
}

static int finish(const struct journal *journal, struct error *err)
{
    if (journal_each_slot(journal, drop_spares, err) < 0)
        return -1;
    delete_folders(journal->root, journal_section(journal, "pruned"));
    return 0;
}

static int reverse(const struct journal *journal, bool swapping, struct error *err)
{
    if (journal_each_slot(journal, swapping ? put_back_swapped : drop_unswapped, err) < 0)
        return -1;
    delete_folders(journal->root, journal_section(journal, "made"));
    if (journal_each_slot(journal, put_back_displaced, err) < 0)
        return -1;
    return journal_amend_folders(journal, "old", err);
}

static int finish_or_reverse(const struct journal *journal, struct error *err)
{
    bool swapping, committed;
    if (find_marker(journal, SWAPPING_MARKER, &swapping, err) < 0 ||
        find_marker(journal, COMMITTED_MARKER, &committed, err) < 0 ||
        (committed ? finish(journal, err) : reverse(journal, swapping, err)) < 0)
        return -1;
    if (replace_with_nothing(home_of(journal->root, journal->config), journal->config->path) < 0)
        return error_from_errno(err, errno, "cannot delete %s", journal->config->path);
    return 0;
}

int journal_settle(const struct root *root, const struct journal_config *config, struct error *err)
{
    const struct root *home = home_of(root, config);
    struct journal journal = {root, config, root_read_object(home, config->path, err)};
    if (!journal.document)
        return -1;
    int rc = json_object_size(journal.document) > 0 ? finish_or_reverse(&journal, err) : 0;
    journal_fini(&journal);
    return rc < 0 ? -1 : empty_work_folder(home, config->work_folder, err);
}

int journal_read_id(const struct root *root, const struct journal_config *config, char **id,
                    struct error *err)
{
    json_t *document = root_read_object(home_of(root, config), config->path, err);
    if (!document)
        return -1;
    *id = xstrdup(json_get_text(document, "id"));
    json_decref(document);
    return 0;
}
