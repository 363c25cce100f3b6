#include "probes/updates/lists.h"

#include <stdlib.h>

#include "probes/package/lock.h"
#include "sys/clock.h"
#include "sys/file.h"

/* In the state folder. The note is {"wall_ms", "sources"}, the second a hash. */
#define LOCK "/package-lists.lock"
#define NOTE "/package-lists.json"
#define NOTE_BYTES_MAX 256

/* A third of the time is left over, so that a mirror which hangs cannot hide what is known. */
#define RESERVE_DIVISOR 3

int lists_lock(const struct fix_context *context, struct error *err)
{
    struct fix_context in_state = {.host = context->host};
    if (!context->host.state)
        return error_invalid(err, "the request names no state folder");
    if (root_init(&in_state.host.root, context->host.state, err) < 0)
        return -1;
    int lock = package_lock(&in_state, LOCK, err);
    root_fini(&in_state.host.root);
    buf_fini(&in_state.output);
    return lock;
}

/* 0 on failure. A read-only agent has lists of its own, which say nothing of the host's. */
static int64_t hash_sources(struct fix_context *context, const struct manager *manager)
{
    struct error ignored;
    json_t *sources =
        json_pack("[bo]", context->host.read_only, manager->describe_sources(context, &ignored));
    int64_t hash = sources ? (int64_t)json_hash(sources) : 0;
    json_decref(sources);
    return hash;
}

static json_t *read_note(const char *state)
{
    struct error ignored;
    struct buf text = {0};
    char *path = xasprintf("%s" NOTE, state);
    json_t *note = file_read(path, NOTE_BYTES_MAX, &text, &ignored) < 0
                       ? NULL
                       : json_parse(buf_text(&text), text.length, &ignored);
    free(path);
    buf_fini(&text);
    return note;
}

/* A note from the future means that the clock was set back, by who knows how much. */
bool lists_are_fresh(struct fix_context *context, const struct manager *manager, int64_t max_age_ms)
{
    json_t *note = read_note(context->host.state);
    int64_t noted_ms = json_get_int(note, "wall_ms", 0), sources = json_get_int(note, "sources", 0);
    json_decref(note);
    int64_t now_ms = clock_now().wall_ms;
    return sources != 0 && noted_ms <= now_ms && noted_ms > now_ms - max_age_ms &&
           sources == hash_sources(context, manager);
}

/* A note that cannot be written only costs another refresh. */
static void write_note(struct fix_context *context, const struct manager *manager, int64_t wall_ms)
{
    struct error ignored;
    char *path = xasprintf("%s" NOTE, context->host.state);
    json_t *note = json_pack("{sI sI}", "wall_ms", (json_int_t)wall_ms, "sources",
                             (json_int_t)hash_sources(context, manager));
    file_replace_json(path, note, &ignored);
    json_decref(note);
    free(path);
}

int lists_refresh(struct fix_context *context, const struct manager *manager, struct error *err)
{
    struct instant start = clock_now();
    int64_t deadline_ms = context->host.deadline_ms;
    context->host.deadline_ms -= (deadline_ms - start.mono_ms) / RESERVE_DIVISOR;
    int rc = manager->refresh(context, err);
    context->host.deadline_ms = deadline_ms;
    if (rc < 0)
        return error_prefix(err, "the package lists cannot be refreshed");
    write_note(context, manager, start.wall_ms);
    return 0;
}
