#include "probes/fs/transaction.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "probes/fs/file_undo.h"
#include "probes/fs/hash.h"
#include "probes/fs/replace.h"
#include "probes/fs/swap.h"
#include "sys/file.h"

#define JSON_MODE 0644

/* What a direct transaction writes back if it fails. */
struct old_text {
    struct old_text *earlier;
    char *path, *text;
};

struct transaction {
    const struct root *root;
    struct file_plan *plan;     /* NULL in a direct transaction. */
    struct saving *saving;      /* NULL in a journalled one. */
    struct old_text *old_texts; /* The latest first. */
};

struct transaction *transaction_new_direct(const struct root *root, struct saving *saving)
{
    struct transaction *transaction = NEW(struct transaction);
    *transaction = (struct transaction){.root = root, .saving = saving};
    return transaction;
}

struct transaction *transaction_new_journalled(struct file_plan *plan)
{
    struct transaction *transaction = NEW(struct transaction);
    *transaction = (struct transaction){.root = file_plan_journal(plan)->root, .plan = plan};
    return transaction;
}

static const struct journal *journal_of(const struct transaction *transaction)
{
    assert(transaction->plan);
    return file_plan_journal(transaction->plan);
}

static int save(struct transaction *transaction, struct file_change change, struct error *err)
{
    assert(!transaction->plan);
    return saved_file_add(transaction->saving, transaction->root, &change, err);
}

static int overwrite(struct transaction *transaction, const char *path, FILE *content,
                     struct attributes wanted, struct error *err)
{
    if (saved_file_begin_overwrite(transaction->saving, transaction->root, path, err) < 0)
        return -1;
    int rc = replace_in_place(transaction->root, path, content, wanted);
    if (rc < 0)
        error_from_errno(err, errno, "cannot write %.400s", path);
    saved_file_end_overwrite(transaction->saving, transaction->root, path);
    return rc;
}

int transaction_write(struct transaction *transaction, const char *path, FILE *content,
                      struct attributes wanted, struct error *err)
{
    if (transaction->plan)
        return swap_stage_file(journal_of(transaction), path, wanted, content_from_stream, content,
                               err);
    if (save(transaction, (struct file_change){path, FILE_WRITE, content, wanted, NULL}, err) < 0)
        return -1;
    int rc = replace_content(transaction->root, path, content, wanted);
    if (rc < 0)
        return error_from_errno(err, errno, "cannot write %.400s", path);
    return rc > 0 ? overwrite(transaction, path, content, wanted, err) : 0;
}

int transaction_write_text(struct transaction *transaction, const char *path, const char *text,
                           struct attributes wanted, struct error *err)
{
    FILE *content = fmemopen((char *)text, strlen(text), "r");
    if (!content)
        return error_from_errno(err, errno, "cannot write %.400s", path);
    int rc = transaction_write(transaction, path, content, wanted, err);
    fclose(content);
    return rc;
}

int transaction_save_for_text(struct transaction *transaction, const char *path, const char *text,
                              struct attributes wanted, struct error *err)
{
    FILE *content = fmemopen((char *)text, strlen(text), "r");
    if (!content)
        return error_from_errno(err, errno, "cannot write %.400s", path);
    int rc = save(transaction, (struct file_change){path, FILE_WRITE, content, wanted, NULL}, err);
    fclose(content);
    return rc;
}

int transaction_set_attributes(struct transaction *transaction, const char *path,
                               struct attributes wanted, struct error *err)
{
    if (save(transaction, (struct file_change){path, FILE_SET_ATTRIBUTES, NULL, wanted, NULL},
             err) < 0)
        return -1;
    if (replace_attributes(transaction->root, path, wanted) < 0)
        return error_from_errno(err, errno, "cannot set the mode or owner of %.400s", path);
    return 0;
}

int transaction_remove(struct transaction *transaction, const char *path, struct error *err)
{
    if (save(transaction, (struct file_change){.path = path, .type = FILE_REMOVE}, err) < 0)
        return -1;
    if (replace_with_nothing(transaction->root, path) < 0)
        return error_from_errno(err, errno, "cannot remove %.400s", path);
    return 0;
}

void transaction_restore_on_failure(struct transaction *transaction, const char *path,
                                    const char *text)
{
    assert(!transaction->plan);
    struct old_text *old = NEW(struct old_text);
    *old = (struct old_text){transaction->old_texts, xstrdup(path), xstrdup(text)};
    transaction->old_texts = old;
}

int transaction_begin(struct transaction *transaction, struct error *err)
{
    assert(transaction->plan);
    return file_plan_prepare(transaction->plan, err);
}

int transaction_write_from(struct transaction *transaction, const char *path, mode_t mode,
                           content_writer *fill, void *context, struct error *err)
{
    struct attributes wanted = ATTRIBUTES_KEPT;
    wanted.mode = mode;
    return swap_stage_file(journal_of(transaction), path, wanted, fill, context, err);
}

struct verified_content {
    FILE *stream;
    const char *sha256;
};

static int write_verified(void *context, int fd, struct error *err)
{
    const struct verified_content *content = context;
    struct digest written;
    if (content_from_stream(content->stream, fd, err) < 0)
        return -1;
    if (hash_found_file(fd, &written) < 0)
        return error_from_errno(err, errno, "cannot read the copy");
    return text_equal(written.hex, content->sha256)
               ? 0
               : error_set(err, "it changed during the fix; try again");
}

int transaction_write_verified(struct transaction *transaction, const char *path, FILE *content,
                               const char *sha256, struct attributes wanted, struct error *err)
{
    return swap_stage_file(journal_of(transaction), path, wanted, write_verified,
                           &(struct verified_content){content, sha256}, err);
}

int transaction_write_json(struct transaction *transaction, const char *path, json_t *object,
                           struct error *err)
{
    return transaction_write_from(transaction, path, JSON_MODE, content_from_json, object, err);
}

int transaction_write_link(struct transaction *transaction, const char *path, const char *target,
                           struct error *err)
{
    if (transaction->plan)
        return swap_stage_link(journal_of(transaction), path, target, err);
    const struct file_change change = {.path = path, .type = FILE_LINK, .target = target};
    if (save(transaction, change, err) < 0)
        return -1;
    int rc = replace_with_link(transaction->root, path, target, ATTRIBUTES_KEPT);
    if (rc < 0 && errno == EISDIR && replace_folder_with_nothing(transaction->root, path) == 0)
        rc = replace_with_link(transaction->root, path, target, ATTRIBUTES_KEPT);
    return rc < 0 ? error_from_errno(err, errno, "cannot make the link %.400s", path) : 0;
}

int transaction_write_work_file(struct transaction *transaction, const char *path,
                                content_writer *fill, void *context, struct error *err)
{
    assert(text_starts_with(path, journal_of(transaction)->config->work_folder));
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    const char *name;
    int work = root_open_parent(transaction->root, path, &name);
    int fd = work < 0 ? -1 : fd_close_after(work, openat(work, name, flags, S_IRWXU));
    if (fd < 0)
        return error_from_errno(err, errno, "cannot write %s", path);
    return fd_close_after(fd, fill(context, fd, err)) < 0 ? error_prefix(err, "%s", path) : 0;
}

int transaction_swap(struct transaction *transaction, struct error *err)
{
    return swap_all(journal_of(transaction), err);
}

int transaction_commit(struct transaction *transaction, struct error *err)
{
    return journal_enter_phase(journal_of(transaction), JOURNAL_COMMITTED, err);
}

static int end_direct(struct transaction *transaction, int rc)
{
    for (struct old_text *old; (old = transaction->old_texts);) {
        struct error ignored;
        if (rc < 0)
            transaction_write_text(transaction, old->path, old->text, ATTRIBUTES_KEPT, &ignored);
        transaction->old_texts = old->earlier;
        free(old->path);
        free(old->text);
        free(old);
    }
    if (rc < 0)
        transaction->saving->untouched =
            file_undo_is_needless(transaction->root, transaction->saving);
    return rc;
}

static int end_journalled(const struct journal *journal, int rc, struct error *err)
{
    struct error unsettled;
    if (journal_settle(journal->root, journal->config, rc < 0 ? &unsettled : err) == 0)
        return rc;
    if (rc < 0) {
        struct error first = *err;
        error_as(err, first.kind, "%s; and not all is as it was: %s", first.text, unsettled.text);
    }
    return -1;
}

int transaction_end(struct transaction *transaction, int rc, struct error *err)
{
    rc = transaction->plan ? end_journalled(journal_of(transaction), rc, err)
                           : end_direct(transaction, rc);
    free(transaction);
    return rc;
}
