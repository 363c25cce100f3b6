#include "formats/inventory.h"

#include <string.h>

#include "formats/inventory_ini.h"
#include "formats/inventory_model.h"
#include "formats/inventory_text.h"
#include "formats/inventory_yaml.h"
#include "formats/yaml_text.h"

static bool has_extension(const char *name, const char *const *extensions)
{
    const char *dot = strrchr(name, '.');
    return dot && text_find(extensions, dot + 1) >= 0;
}

/* The first word that is not in a comment decides. An IPv6 address may end in two colons. */
static bool looks_like_yaml(const char *text)
{
    while (*(text += strspn(text, " \t\r\n")) == '#')
        text += strcspn(text, "\r\n");
    size_t length = strcspn(text, " \t\r\n");
    if (*text == '{' || *text == '%' || text_starts_with(text, "---"))
        return true;
    return *text != ';' && length > 1 && text[length - 1] == ':' && text[length - 2] != ':';
}

static int read_text(struct inventory *inventory, const char *name, const struct buf *text,
                     struct error *err)
{
    static const char *const yaml[] = {"yml", "yaml", "json", NULL}, *const ini[] = {"ini", NULL};
    if (text_starts_with(text->data, "#!"))
        return error_invalid(err,
                             "%s:1: this is a script; import what `ansible-inventory --list` "
                             "prints for it",
                             name);
    struct buf as_yaml = inventory_text_plain(text, true), as_ini = {0};
    int rc;
    if (has_extension(name, yaml) || (!has_extension(name, ini) && looks_like_yaml(as_yaml.data))) {
        rc = inventory_read_yaml(inventory, name, &as_yaml, err);
    } else {
        as_ini = inventory_text_plain(text, false);
        rc = inventory_read_ini(inventory, name, &as_ini, err);
    }
    buf_fini(&as_yaml);
    buf_fini(&as_ini);
    return rc;
}

json_t *inventory_parse(const char *name, const char *bytes, size_t length, struct error *err)
{
    struct buf text = {0};
    struct inventory inventory;
    json_t *result = NULL;
    inventory_init(&inventory);
    if (yaml_text_decode(name, bytes, length, &text, err) == 0 &&
        read_text(&inventory, name, &text, err) == 0) {
        result = inventory_resolve(&inventory, err);
        if (!result)
            error_prefix(err, "%s", name);
    }
    inventory_fini(&inventory);
    buf_fini(&text);
    return result;
}

json_t *inventory_load(const char *path, struct error *err)
{
    struct buf bytes = {0};
    const char *name = yaml_text_load(path, &bytes, err);
    json_t *result = name ? inventory_parse(name, buf_text(&bytes), bytes.length, err) : NULL;
    buf_fini(&bytes);
    return result;
}
