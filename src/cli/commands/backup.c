#include "cli/commands/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backupfile/backup_file.h"
#include "cli/output/terminal.h"
#include "sys/file.h"

static const char *volatile draft_path;

static void remove_draft_and_die(int number)
{
    if (draft_path)
        unlink(draft_path);
    signal(number, SIG_DFL);
    raise(number);
}

static void remove_draft_on_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        if (signal(numbers[i], remove_draft_and_die) == SIG_IGN)
            signal(numbers[i], SIG_IGN); /* As under nohup. */
    }
}

static int fetch(struct call *call, int fd, const char *path, struct backup_head *head)
{
    struct error *err = call->err;
    if (client_download(call->client, "/backup", fd, err) < 0)
        return -1;
    progress_show("Verifying %s", path);
    if (backup_verify(fd, head, err) < 0)
        return error_prefix(err, "what the controller sent");
    if (fsync(fd) < 0 || rename(draft_path, path) < 0 || file_sync_parent(path) < 0)
        return error_from_errno(err, errno, "cannot save it");
    return 0;
}

static void report(const struct call *call, const char *path, json_t *manifest)
{
    json_put_text(manifest, "file", path);
    if (call->json) {
        print_json(manifest);
        return;
    }
    print_line("Saved %s and %s in %s. Keep it as secret as the CA's key, which it holds.",
               count_of((uint64_t)json_get_int(manifest, "records", 0), "record").text,
               count_of((uint64_t)json_get_int(manifest, "files", 0), "stored file").text, path);
}

static int run_backup(struct call *call)
{
    const char *path = call_argument(call, 0);
    struct stat status;
    if (!*path || text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return usage_error(call->err, "a backup goes to a regular file, which \"%s\" is not", path);

    struct backup_head head = {0};
    char *draft = xasprintf("%s.partial-XXXXXX", path);
    remove_draft_on_signals();
    int fd = mkostemp(draft, O_CLOEXEC); /* With mode 0600. */
    draft_path = fd < 0 ? NULL : draft;
    int rc = fd < 0 ? error_from_errno(call->err, errno, "cannot create it")
                    : fetch(call, fd, path, &head);
    progress_clear();
    if (rc == 0)
        report(call, path, head.manifest);
    else
        error_prefix(call->err, "cannot back up to %s", path);
    if (fd >= 0) {
        unlink(draft);
        close(fd);
    }
    draft_path = NULL;
    free(draft);
    backup_head_fini(&head);
    return rc;
}

const struct command backup_commands[] = {
    {"backup", "FILE", "Save all of the controller's state, for `musterd --restore`",
     "muster backup muster-backup.tar", NULL, run_backup},
    {0},
};
