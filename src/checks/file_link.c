#include "checks/file_link.h"

#include <stdlib.h>

#include "checks/file_attributes.h"
#include "checks/judge.h"
#include "checks/validate.h"

int file_link_validate(json_t *spec, const char *content_key, struct error *err)
{
    /* A link has no mode, and in every other check `owner` is that of what the link leads to. */
    const char *other = content_key                      ? content_key
                        : json_object_get(spec, "mode")  ? "mode"
                        : json_object_get(spec, "owner") ? "owner"
                                                         : NULL;
    return other && json_object_get(spec, "link") ? refuse_key_pair("link", other, err) : 0;
}

/* A check with content would be judged and fixed through the link, and so would overwrite whatever
 * that leads to. */
static bool displaces_content(json_t *spec, json_t *other)
{
    return json_object_get(spec, "link") && json_object_get(other, "sha256");
}

bool file_link_contradicts(json_t *spec, json_t *other)
{
    return specs_differ_in(spec, other, "link") || displaces_content(spec, other) ||
           displaces_content(other, spec);
}

/* A final slash would lead through the link. */
void file_link_bind(json_t *spec)
{
    if (!json_object_get(spec, "link"))
        return;
    char *tidy = path_tidy(json_get_text(spec, "path"));
    json_put_text(spec, "path", tidy);
    free(tidy);
}

void file_link_judge(json_t *spec, json_t *facts, struct verdict *verdict)
{
    const char *path = json_get_text(spec, "path"), *target = json_get_text(spec, "link");
    const char *seen = json_get_text(facts, "link"), *type = json_get_text(facts, "type");
    if (text_equal(seen, target))
        verdict_give(verdict, STATUS_IN_SYNC, "%.200s is a link to %.140s%s", path, target,
                     text_equal(type, "broken-link") ? ", which does not exist" : "");
    else if (seen)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.200s is a link to %.140s, expected %.140s",
                     path, seen, target);
    else
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.200s is %s, expected a link to %.140s", path,
                     file_type_in_words(type), target);
    verdict_add_expected_seen(verdict, target, seen ? seen : file_type_in_words(type));
}

json_t *file_link_fix_input(json_t *spec)
{
    return json_pack("{sO sO}", "path", json_object_get(spec, "path"), "link",
                     json_object_get(spec, "link"));
}
