#include "probes/package/deb_file.h"

#include "probes/package/tool.h"

int deb_identify(struct fix_context *context, const char *path, struct deb_identity *identity,
                 struct error *err)
{
    struct buf answer = {0};
    json_t *command =
        TOOL_ADD(tool_command(), "dpkg-deb", "--showformat=${Package} ${Architecture} ${Version}",
                 "--show", path);
    int status = tool_ask(context, command, &answer, err);
    const char *text = buf_text(&answer);
    bool read =
        status == 0 && text_is_ascii(text) &&
        sscanf(text, "%255s %63s %255s", identity->name, identity->arch, identity->version) == 3;
    buf_fini(&answer);
    return read ? 0 : status < 0 ? -1 : error_set(err, "it is not a Debian package");
}

/* dpkg-deb fails alike for a package that has no such list and for one that it cannot read. The
 * second is for the install to report. */
int deb_read_conffiles(struct fix_context *context, const char *path, struct buf *list,
                       struct error *err)
{
    json_t *command = TOOL_ADD(tool_command(), "dpkg-deb", "--info", path, "conffiles");
    return tool_ask_quietly(context, command, list, err) < 0 ? -1 : 0;
}

int deb_verify(struct fix_context *context, const char *path, struct error *err)
{
    struct buf listing = {0};
    int status =
        tool_ask(context, TOOL_ADD(tool_command(), "dpkg-deb", "--contents", path), &listing, err);
    buf_fini(&listing);
    return status == 0 ? 0 : -1;
}
