#include "api/frame/answer.h"

#include <errno.h>

#include "api/frame/request.h"

int answer_with(struct buf *out, json_t *value)
{
    json_write(out, value);
    buf_add_char(out, '\n');
    json_decref(value);
    return 0;
}

int answer_deleted(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const char *name = request->names[1] ? request->names[1] : request->names[0];
    return answer_with(out, json_pack("{ss}", "deleted", name));
}

void answer_finish_report(struct request *request)
{
    json_put_flag(request->report, "dry_run", json_get_flag(request->query, "dry_run"));
    json_put_int(request->report, "revision", (int64_t)core_fleet(request->core)->revision);
}

int answer_report(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    answer_finish_report(request);
    return answer_with(out, json_incref(request->report));
}

void api_reply_error(struct http_exchange *exchange, const struct error *err)
{
    static const unsigned statuses[] = {
        [ERROR_FAILED] = 500,   [ERROR_INVALID] = 400, [ERROR_NOT_FOUND] = 404,
        [ERROR_CONFLICT] = 409, [ERROR_DENIED] = 403,  [ERROR_UNAVAILABLE] = 503,
    };
    bool is_temporary = error_is_shortage(err) || err->errnum == ENOSPC || err->errnum == EDQUOT;
    http_reply_error(exchange, statuses[is_temporary ? ERROR_UNAVAILABLE : err->kind], err);
}
