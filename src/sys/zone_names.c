#include "sys/zone_names.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "sys/file.h"

/* tzdata.zi has a little over 100 KiB. If it is larger than this, the advice does without it. */
#define LIST_BYTES_MAX ((size_t)1 << 20)
#define EXAMPLE_ZONE "Europe/Berlin"
#define INSTALL_LEGACY "install tzdata-legacy on the controller"

/* What the list says of a name. The texts point into the list. */
struct zone_listing {
    bool listed;
    const char *present_name; /* If it is a link to another zone. */
    const char *of_city;      /* The zone whose last part it is. */
    struct guess guess;
};

static bool has_file(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* Read one line, which is cut up in place. The lines that matter are "Z NAME ..." and "L TARGET
 * NAME"; see zic(8). */
static void read_line(struct zone_listing *listing, char *line)
{
    const char *type = strsep(&line, " ");
    const char *target = text_equal(type, "L") ? strsep(&line, " ") : NULL;
    const char *name = target || text_equal(type, "Z") ? strsep(&line, " ") : NULL;
    if (!name)
        return;
    if (text_equal(name, listing->guess.word)) {
        listing->listed = true;
        listing->present_name = target;
    }
    const char *slash = strrchr(name, '/');
    if (slash && !listing->of_city && strcasecmp(slash + 1, listing->guess.word) == 0)
        listing->of_city = name;
    guess_offer(&listing->guess, name);
}

static char *advise(const char *folder, const char *name, const struct zone_listing *listing)
{
    const char *near = listing->of_city ? listing->of_city : listing->guess.best;
    if (listing->listed && has_file(folder, name))
        return xstrdup("its file cannot be read; install tzdata on the controller again");
    if (listing->present_name)
        return xasprintf("that is an old name, so write %s, or " INSTALL_LEGACY,
                         listing->present_name);
    if (listing->listed)
        return xstrdup("that is an old name, so write one such as " EXAMPLE_ZONE
                       ", or " INSTALL_LEGACY);
    return near ? xasprintf("did you mean \"%s\"?", near)
                : xstrdup("write one such as " EXAMPLE_ZONE);
}

char *zone_name_advice(const char *folder, const char *name)
{
    struct error ignored;
    struct buf list = {0};
    struct zone_listing listing = {.guess.word = name};
    char *path = xasprintf("%s/tzdata.zi", folder), *advice;
    if (file_read(path, LIST_BYTES_MAX, &list, &ignored) == 0) {
        for (char *rest = list.data; rest;)
            read_line(&listing, strsep(&rest, "\n"));
        advice = advise(folder, name, &listing);
    } else if (has_file(folder, EXAMPLE_ZONE)) {
        advice = xstrdup("write one such as " EXAMPLE_ZONE ", or for an old name " INSTALL_LEGACY);
    } else {
        advice = xstrdup("install tzdata on the controller");
    }
    buf_fini(&list);
    free(path);
    return advice;
}
