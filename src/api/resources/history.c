/* The history of changes: its entries page by page, and one entry with its values. Both replies are
 * written on a pool. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/frame/content_diff.h"
#include "api/frame/page.h"
#include "api/history/reader.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "core/record.h"

#define ENTRIES_PER_STEP 200 /* Then the archive's other readers get their turn. */

/* An entry is shown with no further values once it has this much of them. */
#define VALUES_BYTES_ENOUGH ((size_t)4 << 20)

/* To count the matches takes a reading of every entry. Only the first page does that: a cursor is
 * REVISION-TOTAL, the last revision given and that count. */
struct entry_list {
    struct history_reader reader;
    int64_t since_wall_ms, until_wall_ms;
    const char *user;
    int64_t known_total; /* -1 if it is being counted. */
    struct page page;
    uint64_t last_given;
};

static void free_list(void *reader)
{
    struct entry_list *list = CONTAINER_OF(reader, struct entry_list, reader);
    history_reader_fini(&list->reader);
    free(list);
}

static int offer_entry(void *context, const char *key, json_t *entry, struct error *err)
{
    (void)key;
    struct entry_list *list = context;
    int64_t wall_ms = 0;
    if (time_parse(json_get_text_or(entry, "time", ""), &wall_ms, err) < 0)
        return -1;
    bool matches = wall_ms >= list->since_wall_ms && wall_ms <= list->until_wall_ms &&
                   (!list->user || text_equal(json_get_text(entry, "user"), list->user));
    if (matches && page_offer(&list->page, true)) {
        list->last_given = (uint64_t)json_get_int(entry, "revision", 0);
        page_add(&list->page, json_incref(entry), NULL);
    }
    return 0;
}

/* A later page with no filter needs only its own entries, and one more to know that more follow. */
static size_t entries_to_read(const struct entry_list *list)
{
    bool is_filtered = list->user || list->since_wall_ms > 0 || list->until_wall_ms != NEVER;
    if (list->known_total < 0 || is_filtered || list->page.limit >= ENTRIES_PER_STEP)
        return ENTRIES_PER_STEP;
    return list->page.limit + 1;
}

static int read_entries(struct history_reader *reader, struct error *err)
{
    struct entry_list *list = CONTAINER_OF(reader, struct entry_list, reader);
    struct page *page = &list->page;
    size_t wanted = entries_to_read(list);
    int count = history_reader_visit(reader, wanted, offer_entry, list, err);
    if (count < 0)
        return -1;
    bool is_counting = list->known_total < 0;
    if ((size_t)count == wanted && (is_counting || !page->more))
        return 0;
    if (!is_counting)
        page->total = (size_t)list->known_total;
    page->last = xasprintf("%" PRIu64 "-%zu", list->last_given, page->total);
    reader->step = NULL;
    return page_end(page);
}

static int read_cursor(const char *cursor, int64_t *revision, int64_t *total, struct error *err)
{
    if (!cursor[0])
        return 0;
    const char *dash = strchr(cursor, '-');
    char *first = xstrndup(cursor, strcspn(cursor, "-"));
    bool valid = dash && text_to_count(first, 0, HISTORY_REVISION_MAX, revision, err) == 0 &&
                 text_to_count(dash + 1, 0, INT32_MAX, total, err) == 0;
    free(first);
    return valid ? 0
                 : error_invalid(err, "cursor must be the `next` of a page, not \"%.40s\"", cursor);
}

/* Leaves *wall_ms alone if the query has no such parameter. */
static int read_time(const struct request *request, const char *name, int64_t *wall_ms,
                     struct error *err)
{
    const char *text = json_get_text(request->query, name);
    if (text && time_parse_typed(text, core_now(request->core).wall_ms, wall_ms, err) < 0)
        return error_prefix(err, "%s", name);
    return 0;
}

static int begin_list(struct request *request, struct buf *out, struct error *err)
{
    struct entry_list *list = NEW(struct entry_list);
    *list = (struct entry_list){
        .until_wall_ms = NEVER, .user = json_get_text(request->query, "user"), .known_total = -1};
    history_reader_begin(&list->reader, request, &request->api->resources->history, read_entries,
                         free_list);
    page_begin(&list->page, request, out);
    int64_t after = 0;
    if (read_cursor(list->page.cursor, &after, &list->known_total, err) < 0 ||
        read_time(request, "since", &list->since_wall_ms, err) < 0 ||
        read_time(request, "until", &list->until_wall_ms, err) < 0)
        return -1;
    history_reader_seek(&list->reader, HISTORY_ENTRIES, (uint64_t)after,
                        core_fleet(request->core)->revision);
    return 0;
}

static int list_entries(struct request *request, struct buf *out, struct error *err)
{
    if (!request->fetched && begin_list(request, out, err) < 0)
        return -1;
    return history_reader_advance(request, err);
}

struct shown_entry {
    struct history_reader reader;
    uint64_t revision;
    json_t *entry;
    size_t filled; /* How many of its changes have been given their values. */
    size_t values_bytes;
};

static void free_shown(void *reader)
{
    struct shown_entry *shown = CONTAINER_OF(reader, struct shown_entry, reader);
    history_reader_fini(&shown->reader);
    json_decref(shown->entry);
    free(shown);
}

static json_t *finish_entry(struct request *request)
{
    struct shown_entry *shown = CONTAINER_OF(request->fetched, struct shown_entry, reader);
    json_t *entry = shown->entry;
    int64_t total = json_get_int(entry, "created", 0) + json_get_int(entry, "changed", 0) +
                    json_get_int(entry, "deleted", 0);
    json_put_int(entry, "values_left_out", total - (int64_t)shown->filled);
    content_diffs_add(request->api->files, json_object_get(entry, "changes"), NULL);
    shown->entry = NULL; /* So that it is freed on the pool too. */
    return entry;
}

static bool wants_values(const struct shown_entry *shown)
{
    return shown->filled < json_array_size(json_object_get(shown->entry, "changes")) &&
           shown->values_bytes < VALUES_BYTES_ENOUGH;
}

/* The parts list the changes in the same order as the entry. */
static int fill_in_values(void *context, const char *key, json_t *part, struct error *err)
{
    (void)key, (void)err;
    struct shown_entry *shown = context;
    json_t *changes = json_object_get(part, "changes");
    for (size_t i = 0; i < json_array_size(changes) && wants_values(shown); i++) {
        json_t *change = json_array_get(changes, i);
        json_array_set(json_object_get(shown->entry, "changes"), shown->filled++, change);
        shown->values_bytes += json_dumpb(change, NULL, 0, JSON_COMPACT);
    }
    return 0;
}

static int read_values(struct history_reader *reader, struct error *err)
{
    struct shown_entry *shown = CONTAINER_OF(reader, struct shown_entry, reader);
    int count = history_reader_visit(reader, 1, fill_in_values, shown, err);
    if (count == 0 || !wants_values(shown))
        reader->step = NULL;
    return count;
}

static int refuse_revision(uint64_t revision, struct error *err)
{
    return error_as(err, ERROR_NOT_FOUND,
                    "history has no entry for revision %" PRIu64
                    "; `muster history` lists the changes that users made in the last %" PRId64
                    " days",
                    revision, HISTORY_AGE_MAX_MS / DAY_MS);
}

static int read_entry(struct history_reader *reader, struct error *err)
{
    struct shown_entry *shown = CONTAINER_OF(reader, struct shown_entry, reader);
    uint64_t after = shown->revision - 1, last = shown->revision;
    if (history_reader_first(reader, HISTORY_ENTRIES, after, last, &shown->entry, err) < 0)
        return -1;
    if (!shown->entry)
        return refuse_revision(shown->revision, err);
    history_reader_seek(reader, HISTORY_VALUES, after, last);
    reader->step = read_values;
    return 0;
}

static int begin_show(struct request *request, struct error *err)
{
    int64_t revision = 0;
    if (text_to_count(request->names[0], 0, HISTORY_REVISION_MAX, &revision, err) < 0)
        return error_invalid(err, "a revision is a whole number, not \"%.40s\"", request->names[0]);
    if (revision == 0)
        return refuse_revision(0, err);
    struct shown_entry *shown = NEW(struct shown_entry);
    *shown = (struct shown_entry){.revision = (uint64_t)revision};
    history_reader_begin(&shown->reader, request, &request->api->resources->history, read_entry,
                         free_shown);
    return 0;
}

static int show_entry(struct request *request, struct buf *out, struct error *err)
{
    (void)out;
    if (!request->fetched && begin_show(request, err) < 0)
        return -1;
    int rc = history_reader_advance(request, err);
    return rc == 0 ? request_reply_from_pool(request, finish_entry, err) : rc;
}

static const struct field query[] = {
    {.name = "since", .type = FIELD_TEXT},
    {.name = "until", .type = FIELD_TEXT},
    {.name = "user", .type = FIELD_TEXT},
    {0},
};

const struct route history_routes[] = {
    {"GET", "/api/v1/history", ROLE_ADMIN, .query = query, .paged = true, .answer = list_entries},
    {"GET", "/api/v1/history/{revision}", ROLE_ADMIN, .answer = show_entry},
    {0},
};
