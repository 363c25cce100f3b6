#include "worker/channel.h"

#include "probes/worker_protocol.h"
#include "sys/file.h"

int channel_send(json_t *message)
{
    struct buf line = {0};
    json_write(&line, message);
    buf_add_char(&line, '\n');
    int rc = fd_write_all(WORKER_CHANNEL_FD, line.data, line.length);
    buf_fini(&line);
    json_decref(message);
    return rc;
}

json_t *channel_failure(const char *error_class, const char *text)
{
    return json_pack("{ssso}", "error_class", error_class, "error", json_text(text));
}
