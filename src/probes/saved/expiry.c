#include "probes/saved/expiry.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/saved/step.h"
#include "sys/clock.h"
#include "sys/file.h"

/* A step takes this name before it is deleted, so that a crash cannot leave a part of it. */
#define EXPIRED_NAME "expired"

/* Each step costs a visit whenever the steps are listed, however small it is. */
#define STEPS_MAX 1000

/* The start of 2025. A host with no battery for its clock boots with an earlier date. */
#define CLOCK_UNSET_BEFORE_WALL_MS INT64_C(1735689600000)

struct listed_step {
    char id[SAVED_STEP_ID_LENGTH + 1];
    struct timespec written;
    int64_t bytes;
    bool must_stay;
};

struct listing {
    char *folder;
    struct listed_step *steps; /* The oldest first. */
    size_t count;
    int64_t bytes, bytes_staying;
};

/* Returns -1 for a step that is open. */
static int lock_step(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0 ? fd : fd_close_after(fd, -1);
}

static void list_step(struct listing *listing, const char *id, const char *on_trial)
{
    char *path = xasprintf("%s/%s", listing->folder, id);
    struct stat status;
    if (stat(path, &status) == 0) {
        int lock = lock_step(path);
        struct listed_step step = {.written = status.st_mtim,
                                   .bytes = tree_bytes(path),
                                   .must_stay = lock < 0 || text_equal(id, on_trial)};
        if (lock >= 0)
            close(lock);
        memcpy(step.id, id, sizeof(step.id));
        listing->steps = xreallocarray(listing->steps, listing->count + 1, sizeof(step));
        listing->steps[listing->count++] = step;
        listing->bytes += step.bytes;
        listing->bytes_staying += step.must_stay ? step.bytes : 0;
    }
    free(path);
}

static int compare_ages(const void *a, const void *b)
{
    struct timespec first = ((const struct listed_step *)a)->written;
    struct timespec second = ((const struct listed_step *)b)->written;
    if (first.tv_sec != second.tv_sec)
        return first.tv_sec < second.tv_sec ? -1 : 1;
    return (first.tv_nsec > second.tv_nsec) - (first.tv_nsec < second.tv_nsec);
}

static void delete_expired(const struct listing *listing)
{
    char *path = xasprintf("%s/" EXPIRED_NAME, listing->folder);
    tree_remove(path);
    free(path);
}

static void listing_init(struct listing *listing, const char *state, const char *on_trial)
{
    *listing = (struct listing){.folder = saved_steps_folder(state)};
    delete_expired(listing);
    DIR *folder = opendir(listing->folder);
    for (struct dirent *item; folder && (item = readdir(folder));) {
        if (saved_step_id_is_valid(item->d_name))
            list_step(listing, item->d_name, on_trial);
    }
    if (folder)
        closedir(folder);
    if (listing->count > 1)
        qsort(listing->steps, listing->count, sizeof(*listing->steps), compare_ages);
}

static void listing_fini(struct listing *listing)
{
    free(listing->steps);
    free(listing->folder);
}

static void expire(struct listing *listing, const struct listed_step *step)
{
    char *path = xasprintf("%s/%s", listing->folder, step->id);
    char *expired = xasprintf("%s/" EXPIRED_NAME, listing->folder);
    int lock = step->must_stay ? -1 : lock_step(path);
    if (lock >= 0 && fd_close_after(lock, rename(path, expired)) == 0) {
        file_sync_parent(expired);
        delete_expired(listing);
        listing->bytes -= step->bytes;
    }
    free(expired);
    free(path);
}

/* A step that a wrong clock has dated grows old from the moment at which the clock is right. */
static int64_t age_ms(const struct listing *listing, const struct listed_step *step)
{
    int64_t now_ms = clock_now().wall_ms;
    int64_t written_ms =
        (int64_t)step->written.tv_sec * SECOND_MS + step->written.tv_nsec / 1000000;
    if (now_ms < CLOCK_UNSET_BEFORE_WALL_MS)
        return 0;
    if (written_ms >= CLOCK_UNSET_BEFORE_WALL_MS && written_ms <= now_ms + MINUTE_MS)
        return now_ms - written_ms;
    char *path = xasprintf("%s/%s", listing->folder, step->id);
    utimensat(AT_FDCWD, path, NULL, 0);
    free(path);
    return 0;
}

void saved_steps_expire(const char *state, struct saved_limits limits, const char *on_trial)
{
    struct listing listing;
    listing_init(&listing, state, on_trial);
    for (size_t i = 0; i < listing.count; i++) {
        if (age_ms(&listing, &listing.steps[i]) > limits.age_ms || listing.bytes > limits.bytes ||
            listing.count - i > STEPS_MAX)
            expire(&listing, &listing.steps[i]);
    }
    listing_fini(&listing);
}

static int check_room(const struct listing *listing, struct saved_limits limits, int64_t bytes,
                      int64_t bytes_freed, struct error *err)
{
    int64_t total = listing->bytes - bytes_freed + bytes;
    if (total > limits.bytes)
        return error_set(err, "the copies need %s, and the agent's --saved-size allows %s",
                         count_of((uint64_t)total, "byte").text,
                         count_text((uint64_t)limits.bytes).text);
    return bytes <= bytes_freed
               ? 0
               : folder_check_room(listing->folder, (uint64_t)(bytes - bytes_freed), err);
}

int saved_steps_make_room(const char *state, struct saved_limits limits, int64_t bytes,
                          struct error *err)
{
    struct listing listing;
    listing_init(&listing, state, NULL);
    int rc = check_room(&listing, limits, bytes, listing.bytes - listing.bytes_staying, err);
    for (size_t i = 0; rc == 0 && i < listing.count; i++) {
        struct error lacking;
        if (check_room(&listing, limits, bytes, 0, &lacking) == 0)
            break;
        expire(&listing, &listing.steps[i]);
    }
    if (rc == 0)
        rc = check_room(&listing, limits, bytes, 0, err);
    listing_fini(&listing);
    return rc;
}
