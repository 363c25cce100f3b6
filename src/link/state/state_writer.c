#include "link/state/state_writer.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "sys/file.h"

/* It has copies of all that the pool's thread reads. */
struct state_write {
    struct job job;
    struct state_writer *writer;
    char *folder;
    file_saver *save;
    char *texts[STATE_FILE_COUNT]; /* NULL for a file that is left alone. */
    bool stops_at_failure;
    struct state_written outcome;
};

static int write_file(const struct state_write *write, size_t file, struct error *err)
{
    static const char *const names[STATE_FILE_COUNT] = {KEY_FILE, EPOCH_FILE, CREDENTIALS_FILE,
                                                        CONTROLLERS_FILE};
    char *path = xasprintf("%s/%s", write->folder, names[file]);
    int rc = write->save(path, write->texts[file], strlen(write->texts[file]), 0600, err);
    free(path);
    /* The key is written again only after a loss, when the folder itself may be new. */
    if (rc == 0 && 1U << file == STATE_KEY && file_sync_parent(write->folder) < 0)
        return error_from_errno(err, errno, "cannot make the folder %s", write->folder);
    return rc;
}

static void write_files(struct job *job)
{
    struct state_write *write = CONTAINER_OF(job, struct state_write, job);
    struct state_written *outcome = &write->outcome;
    for (size_t i = 0; i < STATE_FILE_COUNT; i++) {
        if (write->texts[i] && write_file(write, i, &outcome->errors[i]) < 0)
            outcome->failed |= 1U << i;
        if (outcome->failed && write->stops_at_failure)
            return;
    }
}

static void write_next(struct state_writer *writer, bool stops_at_failure);

static void on_written(struct job *job)
{
    struct state_write *write = CONTAINER_OF(job, struct state_write, job);
    struct state_writer *writer = write->writer;
    struct state_written *outcome = &write->outcome;
    outcome->newly_failed = outcome->failed & ~writer->failed;
    writer->failed = (writer->failed & ~outcome->files) | outcome->failed;
    writer->written(writer->context, outcome);
    for (size_t i = 0; i < STATE_FILE_COUNT; i++)
        free(write->texts[i]);
    free(write->folder);
    free(write);
    writer->is_busy = false;
    write_next(writer, false);
}

static unsigned find_lost(const struct state_writer *writer)
{
    bool has_controllers = known_controllers_are_stored(writer->controllers, writer->credentials);
    return credentials_find_lost(writer->credentials) | (has_controllers ? 0 : STATE_CONTROLLERS);
}

static char *text_of(const struct state_writer *writer, enum state_file file)
{
    return file == STATE_CONTROLLERS ? json_dumps(writer->controllers->lists, JSON_INDENT(2))
                                     : credentials_file_text(writer->credentials, file);
}

static void write_next(struct state_writer *writer, bool stops_at_failure)
{
    if (writer->is_busy || (!writer->wanted && !writer->wants_repair))
        return;
    unsigned lost = writer->wants_repair ? find_lost(writer) : 0;
    struct state_write *write = NEW(struct state_write);
    *write = (struct state_write){
        .job = {.work = write_files, .done = on_written},
        .writer = writer,
        .folder = xstrdup(writer->credentials->folder),
        .save = writer->credentials->save,
        .stops_at_failure = stops_at_failure,
        .outcome = {.files = writer->wanted | lost,
                    .is_repair = writer->wants_repair,
                    .lost = lost},
    };
    for (size_t i = 0; i < STATE_FILE_COUNT; i++) {
        if (write->outcome.files & 1U << i)
            write->texts[i] = text_of(writer, (enum state_file)(1U << i));
    }
    writer->wanted = 0;
    writer->wants_repair = false;
    writer->is_busy = true;
    if (writer->disk && write->outcome.files) {
        pool_submit(writer->disk, &write->job);
    } else {
        write_files(&write->job);
        on_written(&write->job);
    }
}

void state_writer_save(struct state_writer *writer, unsigned files)
{
    writer->wanted |= files;
    write_next(writer, false);
}

/* The folder may have the epoch of another controller, which the new identity must not meet. */
void state_writer_save_join(struct state_writer *writer)
{
    assert(!writer->is_busy); /* There was nothing to write before the join. */
    writer->wanted = STATE_EPOCH | STATE_IDENTITY;
    write_next(writer, true);
}

void state_writer_repair(struct state_writer *writer)
{
    writer->wants_repair = true;
    write_next(writer, false);
}

const struct error *state_written_error(const struct state_written *written, unsigned files)
{
    for (size_t i = 0; i < STATE_FILE_COUNT; i++) {
        if (written->failed & files & 1U << i)
            return &written->errors[i];
    }
    return NULL;
}
