/* Nobody sees a process start, so each service has a record in the agent's state folder:
 *   boot      the boot id, to which all the times belong
 *   clock_ms  the wall clock less the boot clock, at the last look
 *   seen      {PATH: {"content", "since_ms"}}: what the file last held, and from when
 *   run       [pid, start] of the last process seen
 *   loaded    {PATH: content}: what that process started with; null if the file changed too soon
 *   unit      {"read": the digest of the unit's files when systemd last had them as they were,
 *              "awaits_reload": whether it did not at the last look}
 *   run_unit  that digest for the process; null if systemd may have had files that we never saw
 * `loaded` is settled from `seen` at the first sight of a process. From then on only content
 * counts, so neither a rewrite, nor a reversal, nor the wall clock can mislead. */
#include "probes/service/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/duration.h"
#include "probes/fs/hash.h"
#include "probes/service/unit.h"
#include "sys/file.h"

#define MISSING "missing" /* The content of a file that is not there. */

/* A record keeps the paths that its check no longer watches, so it can grow. Beyond either bound it
 * starts afresh, and the files' time stamps decide. */
#define RECORD_BYTES_MAX (16 << 20)
#define RECORD_PATHS_MAX 1024

/* A smaller difference is the error in reading two clocks, and not a step of the wall clock. */
#define CLOCK_STEP_MS_MIN 5

struct files_review {
    const struct probe_context *context;
    json_t *input;
    const struct unit_state *unit;
    const struct service_run *run; /* Or NULL. */
    int64_t clock_ms, last_clock_ms;
    json_t *seen, *loaded; /* Borrowed from the record. */
};

static int64_t timespec_ms(struct timespec time)
{
    return time.tv_sec * SECOND_MS + time.tv_nsec / 1000000;
}

static int64_t read_clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_ms(now);
}

/* A file as it is now. Times are those of ctime, which no program can set back. */
struct file_snapshot {
    struct digest content;
    int64_t changed_wall_ms; /* Of the file and of the links that lead to it. */
    int64_t folder_wall_ms;  /* Of the last folder on the way. */
};

static void note_name(void *context, int folder, const char *name)
{
    struct file_snapshot *snapshot = context;
    struct stat status;
    if (fstat(folder, &status) == 0)
        snapshot->folder_wall_ms = timespec_ms(status.st_ctim);
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode))
        snapshot->changed_wall_ms = max_ms(snapshot->changed_wall_ms, timespec_ms(status.st_ctim));
}

static int hash_file(int place, const char *path, struct file_snapshot *snapshot, struct error *err)
{
    struct stat status;
    if (fstat(place, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, "%.400s is not a regular file; watch files one by one", path);
    /* The time is read last, so that it covers a write during the hashing. */
    if (hash_found_file(place, &snapshot->content) < 0 || fstat(place, &status) < 0)
        return error_from_errno(err, errno, "cannot read %.400s", path);
    if (!snapshot->content.hex[0])
        return error_set(err, "%.400s is too large for the agent to hash", path);
    snapshot->changed_wall_ms = max_ms(snapshot->changed_wall_ms, timespec_ms(status.st_ctim));
    return 0;
}

static int examine_file(const struct root *root, const char *path, struct file_snapshot *snapshot,
                        struct error *err)
{
    *snapshot = (struct file_snapshot){.content = {MISSING}};
    int place = root_walk(root, path, true, note_name, snapshot);
    if (place < 0)
        return errno_is_missing() ? 0 : error_from_errno(err, errno, "cannot read %.400s", path);
    int rc = hash_file(place, path, snapshot, err);
    close(place);
    return rc;
}

/* If the wall clock was stepped since the last look, a time stamp may be from either side of the
 * step. Take the later reading that is not in the future. */
static int64_t boot_time_of(const struct files_review *review, int64_t wall_ms)
{
    int64_t now_ms = read_clock_ms(CLOCK_BOOTTIME);
    int64_t earlier_ms = wall_ms - max_ms(review->clock_ms, review->last_clock_ms);
    int64_t later_ms = wall_ms - min_ms(review->clock_ms, review->last_clock_ms);
    return min_ms(now_ms, later_ms <= now_ms + CLOCK_STEP_MS_MIN ? later_ms : earlier_ms);
}

/* Returns the time from which the file has held what it holds now. */
static int64_t note_snapshot(struct files_review *review, const char *path,
                             const struct file_snapshot *now)
{
    json_t *last = json_object_get(review->seen, path);
    if (text_equal(json_get_text(last, "content"), now->content.hex))
        return json_get_int(last, "since_ms", NEVER);

    /* A file that vanished left its time only on its folder, and so did each of its neighbours. */
    bool vanished = last && text_equal(now->content.hex, MISSING);
    int64_t since_ms =
        boot_time_of(review, max_ms(now->changed_wall_ms, vanished ? now->folder_wall_ms : 0));
    json_put(review->seen, path,
             json_pack("{sssI}", "content", now->content.hex, "since_ms", (json_int_t)since_ms));
    return since_ms;
}

/* Within one clock tick the order is unknown. Writing a file and then starting its reader is
 * common, and a process so young has hardly read anything, so the file counts as first. */
static bool came_before(int64_t since_ms, const struct service_run *run)
{
    return since_ms <= run->started_ms + SECOND_MS / sysconf(_SC_CLK_TCK);
}

static int review_file(struct files_review *review, const char *path, json_t *changed,
                       struct error *err)
{
    struct file_snapshot now;
    if (examine_file(&review->context->root, path, &now, err) < 0)
        return -1;
    int64_t since_ms = note_snapshot(review, path, &now);
    if (!review->run)
        return 0;
    if (!json_object_get(review->loaded, path))
        json_put_text(review->loaded, path,
                      came_before(since_ms, review->run) ? now.content.hex : NULL);
    if (!text_equal(json_get_text(review->loaded, path), now.content.hex))
        json_array_append_new(changed, json_string(path));
    return 0;
}

static json_t *member_object(json_t *record, const char *key)
{
    if (!json_is_object(json_object_get(record, key)))
        json_put(record, key, json_object());
    return json_object_get(record, key);
}

/* The digest of the unit that a process was started from, at our first sight of it; or NULL. */
static const char *unit_at_start(const struct files_review *review, json_t *unit,
                                 const char *present)
{
    /* systemd may have read, and started it from, files that came and went since the last look. */
    if (review->unit->awaits_reload)
        return NULL;
    bool started_before_reload =
        json_get_flag(unit, "awaits_reload") &&
        service_last_reload_us(review->context) > review->unit->activated_us;
    return started_before_reload ? json_get_text(unit, "read") : present;
}

/* A unit's own files count whether they are watched or not. They take a reload and then a restart,
 * so the time at which they were written says nothing. */
static int review_unit(const struct files_review *review, json_t *record, json_t *changed,
                       struct error *err)
{
    struct digest now;
    if (service_digest_unit(review->context, json_get_text(review->input, "unit"), &now, err) < 0)
        return -1;
    if (!now.hex[0])
        return 0;

    json_t *unit = member_object(record, "unit");
    if (review->run && !json_object_get(record, "run_unit"))
        json_put_text(record, "run_unit", unit_at_start(review, unit, now.hex));
    if (!review->unit->awaits_reload)
        json_put_text(unit, "read", now.hex);
    json_put_flag(unit, "awaits_reload", review->unit->awaits_reload);

    if (review->run && !text_equal(json_get_text(record, "run_unit"), now.hex))
        json_array_append_new(changed, json_string(UNIT_FILES));
    return 0;
}

/* What was seen in an earlier boot is older than every process of this one. */
static void enter_boot(json_t *record, const char *boot)
{
    if (text_equal(json_get_text(record, "boot"), boot))
        return;
    json_t *seen = member_object(record, "seen"), *snapshot;
    const char *path;
    json_object_foreach(seen, path, snapshot)
        json_object_set_new(snapshot, "since_ms", json_integer(0));
    json_object_del(record, "run");
    json_object_del(record, "unit");
    json_object_del(record, "clock_ms");
    json_put_text(record, "boot", boot);
}

static void enter_run(json_t *record, const struct service_run *run)
{
    json_t *name = json_pack("[II]", (json_int_t)run->pid, (json_int_t)run->started_ms);
    if (!json_equal(name, json_object_get(record, "run"))) {
        json_object_del(record, "loaded");
        json_object_del(record, "run_unit");
    }
    json_put(record, "run", name);
}

static json_t *review_record(json_t *record, struct files_review *review, struct error *err)
{
    review->clock_ms = read_clock_ms(CLOCK_REALTIME) - read_clock_ms(CLOCK_BOOTTIME);
    review->last_clock_ms = json_get_int(record, "clock_ms", review->clock_ms);
    if (llabs(review->clock_ms - review->last_clock_ms) < CLOCK_STEP_MS_MIN)
        review->clock_ms = review->last_clock_ms;
    json_put_int(record, "clock_ms", review->clock_ms);

    if (review->run)
        enter_run(record, review->run);
    review->seen = member_object(record, "seen");
    review->loaded = member_object(record, "loaded");

    json_t *changed = json_array(), *paths = json_object_get(review->input, "watch");
    for (size_t i = 0; changed && i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if (path && review_file(review, path, changed, err) < 0)
            json_set_ref(&changed, NULL);
    }
    if (changed && review->unit->is_loaded && review_unit(review, record, changed, err) < 0)
        json_set_ref(&changed, NULL);
    return changed;
}

/* A record that is damaged, or has outgrown its bound, gives way to the files' time stamps. */
static json_t *load_record(const char *path)
{
    struct error ignored;
    struct buf text = {0};
    json_t *record = file_read(path, RECORD_BYTES_MAX, &text, &ignored) < 0
                         ? NULL
                         : json_parse(buf_text(&text), text.length, &ignored);
    buf_fini(&text);
    if (json_is_object(record) &&
        json_object_size(json_object_get(record, "seen")) <= RECORD_PATHS_MAX)
        return record;
    json_decref(record);
    return json_object();
}

/* Not synced: a restart would wait for the disk, and a power cut ends the process anyway. */
static int save_record(const char *path, json_t *record, struct error *err)
{
    char *draft = xasprintf("%s.tmp", path);
    int rc = json_dump_file(record, draft, JSON_COMPACT) < 0 || rename(draft, path) < 0
                 ? error_from_errno(err, errno, "cannot record the watched files in %s", path)
                 : 0;
    free(draft);
    return rc;
}

static json_t *review_locked(const char *folder, struct files_review *review, struct error *err)
{
    struct buf boot = {0};
    json_t *changed = NULL;
    char *path = xasprintf("%s/record.json", folder);
    json_t *stored = load_record(path), *record = json_deep_copy(stored);

    if (file_read(BOOT_ID_PATH, BOOT_ID_BYTES_MAX, &boot, err) == 0) {
        enter_boot(record, buf_text(&boot));
        changed = review_record(record, review, err);
    }
    if (changed && !json_equal(record, stored) && save_record(path, record, err) < 0)
        json_set_ref(&changed, NULL);

    json_decref(record);
    json_decref(stored);
    free(path);
    buf_fini(&boot);
    return changed;
}

/* An audit and a fix of one service may run at once. */
static int lock_record(const char *folder, struct error *err)
{
    if (folder_make(folder, 0700, err) < 0)
        return -1;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0)
        return fd;
    error_from_errno(err, errno, "cannot lock %s", folder);
    if (fd >= 0)
        close(fd);
    return -1;
}

json_t *service_review_files(const struct probe_context *context, json_t *input,
                             const struct service_state *state, struct error *err)
{
    if (json_array_size(json_object_get(input, "watch")) == 0 && !state->unit.is_loaded)
        return json_array();
    if (!context->state) {
        error_invalid(err, "the request names no state folder");
        return NULL;
    }

    /* Named after the service and not the check, so that editing a check forgets nothing. */
    json_t *name =
        json_pack("[O?O?]", json_object_get(input, "unit"), json_object_get(input, "pid"));
    char *folder = xasprintf("%s/services/%016" PRIx64, context->state, json_hash(name));
    json_decref(name);

    struct files_review review = {.context = context,
                                  .input = input,
                                  .unit = &state->unit,
                                  .run = state->running ? &state->run : NULL};
    int lock = lock_record(folder, err);
    json_t *changed = lock < 0 ? NULL : review_locked(folder, &review, err);
    if (lock >= 0)
        close(lock);
    free(folder);
    return changed;
}
