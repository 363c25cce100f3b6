#include "dcmanager/common/format.h"

#include <string.h>

const char *const dc_apply_types[] = {"parallel", "serial", NULL};

json_t *dc_time(const char *rfc3339)
{
    struct error unreadable;
    int64_t wall_ms;
    if (!rfc3339 || time_parse(rfc3339, &wall_ms, &unreadable) < 0)
        return json_null();
    struct phrase time = time_text(wall_ms);
    return json_sprintf("%.10s %.12s000", time.text, time.text + strlen("YYYY-MM-DDT"));
}

void dc_put_times(json_t *view, const json_t *note)
{
    json_put(view, "created-at", dc_time(json_get_text(note, "created_at")));
    json_put(view, "updated-at", dc_time(json_get_text(note, "updated_at")));
}

int dc_answer_null(struct request *request, struct buf *out, struct error *err)
{
    (void)request, (void)err;
    buf_add_text(out, "null\n");
    return 0;
}
