#include "probes/fs/boot_id.h"

#include "sys/file.h"

int boot_id_read(const struct root *root, struct phrase *boot_id, struct error *err)
{
    FILE *file = root_read(root, BOOT_ID_PATH, err);
    if (!file)
        return -1;
    char bytes[sizeof(boot_id->text) - 1];
    size_t length = fread(bytes, 1, sizeof(bytes), file);
    fclose(file);
    const char *text = text_trim(bytes, &length);
    text_clean(boot_id->text, sizeof(boot_id->text), text, length);
    return length > 0 ? 0 : error_set(err, BOOT_ID_PATH " is empty");
}
