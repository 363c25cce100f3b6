/* `muster revert`: reads what history has after a revision, and applies the fleet file that takes
 * that back (core/plan/revert.h). */
#include <inttypes.h>
#include <stdlib.h>

#include "api/history/reader.h"
#include "api/resources/apply.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "core/record.h"

#define PARTS_PER_STEP 8 /* Then the archive's other readers get their turn. */

struct revert {
    struct history_reader reader;
    uint64_t revision;
    uint64_t read_at; /* The fleet's revision when the reading began. It reads nothing later. */
    json_t *earlier;
};

static struct revert *revert_of(const struct request *request)
{
    return CONTAINER_OF(request->fetched, struct revert, reader);
}

static void free_revert(void *reader)
{
    struct revert *revert = CONTAINER_OF(reader, struct revert, reader);
    history_reader_fini(&revert->reader);
    json_decref(revert->earlier);
    free(revert);
}

static int check_not_expired(struct revert *revert, struct error *err)
{
    json_t *oldest = NULL;
    int rc =
        history_reader_first(&revert->reader, HISTORY_ENTRIES, 0, revert->read_at, &oldest, err);
    uint64_t earliest =
        oldest ? (uint64_t)json_get_int(oldest, "revision", 1) - 1 : revert->read_at;
    json_decref(oldest);
    if (rc < 0 || revert->revision >= earliest)
        return rc;
    return error_as(err, ERROR_CONFLICT,
                    "history does not go back to revision %" PRIu64
                    "; the earliest that can be reverted to is %" PRIu64,
                    revert->revision, earliest);
}

/* Somebody may have noted a revision that came after a backup which has since been restored. */
static int check_not_lost(struct revert *revert, struct error *err)
{
    json_t *restore = NULL;
    int rc = history_reader_first(&revert->reader, HISTORY_RESTORES, revert->revision,
                                  revert->read_at, &restore, err);
    uint64_t backed_up = (uint64_t)json_get_int(restore, "backup_revision", HISTORY_REVISION_MAX);
    json_decref(restore);
    if (rc < 0 || revert->revision <= backed_up)
        return rc;
    return error_as(err, ERROR_CONFLICT,
                    "history does not have revision %" PRIu64
                    ", since the controller was restored from a backup of revision %" PRIu64,
                    revert->revision, backed_up);
}

static int make_file(struct history_reader *reader, struct error *err)
{
    struct revert *revert = CONTAINER_OF(reader, struct revert, reader);
    struct fleet_file *file = fleet_file_for_revert(revert->earlier, revert->revision);
    json_set_ref(&revert->earlier, NULL);
    reader->step = NULL;
    return apply_prepare(reader->request, file, err);
}

static int gather_part(void *earlier, const char *key, json_t *part, struct error *err)
{
    (void)key, (void)err;
    revert_gather(earlier, part);
    return 0;
}

static int read_values(struct history_reader *reader, struct error *err)
{
    struct revert *revert = CONTAINER_OF(reader, struct revert, reader);
    int count = history_reader_visit(reader, PARTS_PER_STEP, gather_part, revert->earlier, err);
    if (count < 0 || count == PARTS_PER_STEP)
        return count;
    reader->step = make_file;
    reader->is_done_reading = true;
    return check_not_expired(revert, err); /* Once more: entries may have expired meanwhile. */
}

static int check_revision(struct history_reader *reader, struct error *err)
{
    struct revert *revert = CONTAINER_OF(reader, struct revert, reader);
    if (revert->revision > revert->read_at)
        return error_as(err, ERROR_CONFLICT,
                        "there is no revision %" PRIu64 " yet; the present one is %" PRIu64,
                        revert->revision, revert->read_at);
    if (check_not_expired(revert, err) < 0 || check_not_lost(revert, err) < 0)
        return -1;
    history_reader_seek(reader, HISTORY_VALUES, revert->revision, revert->read_at);
    reader->step = read_values;
    return 0;
}

static int fetch(struct request *request, struct error *err)
{
    if (!request->fetched) {
        struct revert *revert = NEW(struct revert);
        *revert = (struct revert){.revision = (uint64_t)json_get_int(request->body, "revision", 0),
                                  .read_at = core_fleet(request->core)->revision,
                                  .earlier = json_object()};
        history_reader_begin(&revert->reader, request, &request->api->resources->history,
                             check_revision, free_revert);
    }
    return history_reader_advance(request, err);
}

static int plan(struct request *request, const struct core *core, struct change *change,
                struct error *err)
{
    if (revert_check_current(core, revert_of(request)->read_at, err) < 0)
        return -1;
    return apply_plan(request, core, change, err);
}

static const struct field query[] = {DRY_RUN_PARAMETER, MESSAGE_PARAMETER, {0}};

static const struct field keys[] = {
    {.name = "revision", .type = FIELD_COUNT, .flags = FIELD_REQUIRED, .max = HISTORY_REVISION_MAX},
    {0},
};

/* The body is small, but what is prepared for it can be a whole fleet, to be freed on the pool. */
const struct route revert_routes[] = {
    {"POST", "/api/v1/revert", ROLE_ADMIN, .query = query, .body = BODY_LARGE, .keys = keys,
     .fetch = fetch, .plan = plan, .answer = apply_answer},
    {0},
};
