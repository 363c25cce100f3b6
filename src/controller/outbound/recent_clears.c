#include "controller/outbound/recent_clears.h"

#include "controller/outbound/alertmanager.h"

#define NOTE_NAME "recent-clears"

/* They are all one record, which must stay small. Beyond this the oldest is forgotten; if it never
 * arrived, its alert expires. */
#define CLEARS_MAX 1000

static void save(struct unsaved *unsaved, struct batch *batch)
{
    const struct recent_clears *recent = CONTAINER_OF(unsaved, struct recent_clears, unsaved);
    batch_put(batch, json_pack("{so}", "clears", json_copy(recent->clears)), "note/" NOTE_NAME);
}

static void trim(json_t *clears, int64_t now_wall_ms)
{
    for (json_t *oldest; (oldest = json_array_get(clears, 0)); json_array_remove(clears, 0)) {
        bool is_recent = now_wall_ms - json_get_int(oldest, "wall_ms", 0) < ALERT_LIFETIME_MS;
        if (is_recent && json_array_size(clears) <= CLEARS_MAX)
            break;
    }
}

void recent_clears_init(struct recent_clears *recent, struct core *core)
{
    const struct entry *note = index_find(&core_fleet(core)->notes, NOTE_NAME);
    *recent = (struct recent_clears){.core = core, .clears = json_array(), .unsaved.save = save};
    if (note)
        json_array_extend(recent->clears, json_object_get(note->body, "clears"));
    trim(recent->clears, core_last_alive_wall_ms(core)); /* Our own clock is not yet confirmed. */
}

void recent_clears_fini(struct recent_clears *recent)
{
    list_remove(&recent->unsaved.link);
    json_decref(recent->clears);
}

void recent_clears_add(struct recent_clears *recent, json_t *alarm, int64_t wall_ms)
{
    json_array_append_new(recent->clears,
                          json_pack("{sO sI}", "alarm", alarm, "wall_ms", (json_int_t)wall_ms));
    trim(recent->clears, core_expiry_wall_ms(recent->core));
    core_save_behind(recent->core, &recent->unsaved);
}
