#include "probes/file/undo.h"

#include "probes/fs/file_undo.h"

int file_check_entry(struct fix_context *context, json_t *entry, struct error *err)
{
    return file_undo_check(&context->host.root, context->undoing, entry, err);
}

int file_restore_entry(struct fix_context *context, json_t *entry, struct error *err)
{
    return file_undo_restore(&context->host.root, context->undoing, entry, err);
}
