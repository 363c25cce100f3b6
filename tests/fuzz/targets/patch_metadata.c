/* A patch's metadata.xml. What is read can be written, and reads back the same. */
#include "fuzz.h"
#include "patchfile/metadata.h"

void fuzz(struct input input)
{
    struct error err = {0};
    json_t *item = metadata_parse(input.bytes, input.length, &err);
    if (!succeeded(item, &err))
        return;
    assert(name_check("patch", json_get_text(item, "id"), &err) == 0);

    struct buf xml = {0};
    metadata_write(&xml, item);
    json_t *again = metadata_parse(xml.data, xml.length, &err);
    json_put_text(item, "payload", "muster"); /* We write no other. */
    json_object_del(item, "packages");
    json_object_del(item, "metapackages");
    assert(json_equal(again, item));
    json_decref(again);
    json_decref(item);
    buf_fini(&xml);
}
