#include "probes/certificate/reload.h"

#include "probes/certificate/files.h"
#include "probes/certificate/install.h"
#include "probes/frame/execute.h"

int certificate_reload(struct fix_context *context, json_t *input, struct error *err)
{
    json_t *command = json_object_get(input, "reload");
    if (command && fix_execute_list(context, "the reload command", command, err) < 0)
        return -1;
    certificate_note_reloaded(&context->host, input);
    return 0;
}

/* With no certificate to go back to, a reload would at best fail, and at worst stop the service. */
int certificate_undo_reload(struct fix_context *context, json_t *entry, struct error *err)
{
    struct buf text = {0};
    const char *path = json_get_text_or(entry, "cert_file", "");
    int rc = certificate_read(&context->host.root, path, &text, err);
    if (rc == 0 && text.length > 0)
        rc = certificate_reload(context, entry, err);
    else if (rc == 0)
        certificate_note_reloaded(&context->host, entry);
    buf_fini(&text);
    return rc < 0 ? error_prefix(err, "%.400s", path) : 0;
}
