#include "probes/saved/saving.h"

#include <stdlib.h>

static void stop_saving(struct saving *saving)
{
    saved_step_close(saving->step);
    saving->step = NULL;
}

/* A step that has been undone has nothing left to add to, so it starts afresh. */
static int take_up_step(struct saving *saving, struct error *err)
{
    struct saved_step *step = saving->step;
    const char *unsaved = json_get_text(step->status, "unsaved");
    const char *undo = json_get_text(step->status, "undo");
    if (unsaved)
        return error_set(err, "%s", unsaved);
    if (undo && !text_equal(undo, "done")) {
        stop_saving(saving); /* Its copies stay, for the undo's next try. */
        return error_set(err, "the step has been partly undone");
    }
    if (undo) {
        json_object_clear(step->status);
        json_array_clear(step->entries);
        return saved_step_write(step, err);
    }
    return 0;
}

int saving_begin(struct saving *saving, const char *step_id, struct error *err)
{
    saving->step = saved_step_open(saving->state, step_id, true, err);
    int rc = saving->step ? take_up_step(saving, err) : -1;
    saving->entries_before = saving->step ? json_array_size(saving->step->entries) : 0;
    return rc < 0 ? saving_fall_short(saving, err) : 0;
}

static bool has_added(const struct saving *saving)
{
    return saving->step && json_array_size(saving->step->entries) > saving->entries_before;
}

void saving_fini(struct saving *saving)
{
    if (saving->untouched && has_added(saving)) {
        while (has_added(saving))
            json_array_remove(saving->step->entries, saving->entries_before);
        struct error ignored;
        if (saved_step_write(saving->step, &ignored) == 0 && saving->entries_before == 0)
            saved_step_drop_copies(saving->step);
    }
    stop_saving(saving);
    xstrset(&saving->unsaved, NULL);
}

int saving_claim_room(struct saving *saving, int64_t bytes, struct error *err)
{
    return saved_steps_make_room(saving->state, saving->limits, bytes, err);
}

int saving_add(struct saving *saving, const char *kind, json_t *entry, struct error *err)
{
    json_t *entries = saving->step->entries;
    json_put_text(entry, "kind", kind);
    json_array_append_new(entries, entry);
    if (saved_step_write(saving->step, err) == 0)
        return 0;
    json_array_remove(entries, json_array_size(entries) - 1);
    return -1;
}

int saving_fall_short(struct saving *saving, struct error *err)
{
    if (saving->is_required) {
        saving->untouched = !has_added(saving);
        return error_prefix(err, "cannot save what the fix would replace");
    }
    xstrset(&saving->unsaved, err->text);
    if (saving->step) {
        struct error ignored;
        saved_step_drop_copies(saving->step);
        json_object_clear(saving->step->status);
        saved_step_put_reason(saving->step, "unsaved", err->text);
        saved_step_write_status(saving->step, &ignored);
    }
    stop_saving(saving);
    return 0;
}

int saving_fail_untouched(struct saving *saving)
{
    saving->untouched = true;
    return -1;
}
