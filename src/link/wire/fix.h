/* What the two ends of the link say about a fix. */
#ifndef LINK_WIRE_FIX_H
#define LINK_WIRE_FIX_H
#include "base/duration.h"
#include "base/json.h"

/* An agent keeps the ids of its fixes on disk. A message with a longer id ends the connection. */
#define FIX_ID_LENGTH_MAX 128

/* How long a fix may be on its way before that comes off its timeout. It is half of what the
 * controller waits beyond the timeout; the rest is for ending the fix. */
#define FIX_TRANSIT_FREE_MS (5 * SECOND_MS)

#define FIX_WORD_DONE "done"
#define FIX_WORD_FAILED "failed"
#define FIX_WORD_INTERRUPTED "interrupted"
#define FIX_WORD_NOT_STARTED "not-started"

struct fix_request {
    const char *id;
    const char *check;
    const char *kind;
    json_t *input;
    int64_t timeout_ms;
    json_t *step; /* An object with a valid `id`, or NULL. The protocol's page has its keys. */
};

/* The step that the fix belongs to or, for the kind `undo`, takes back. Or NULL. */
static inline const char *fix_request_step_id(const struct fix_request *request)
{
    return text_equal(request->kind, "undo") ? json_get_text(request->input, "step")
                                             : json_get_text(request->step, "id");
}

struct fix_answer {
    const char *id;
    const char *outcome; /* One of the words above. */
    const char *error;   /* These two may be NULL. */
    const char *output;
    bool untouched;      /* It failed before it had changed anything. */
    const char *unsaved; /* Why its step cannot be undone, or NULL. */
};

/* For part of a stored file that the fix needs. */
struct fetch_request {
    const char *fix_id;
    const char *sha256;
    uint64_t offset;
    size_t length;
};
#endif
