#include "cli/fleet/fleet_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fleet/fleet_candidates.h"
#include "cli/fleet/yaml_search.h"

struct loader {
    struct fleet_files *files;
    const json_t *paths;
    bool prunes;
    struct candidate *candidates;
    size_t count, capacity;
    size_t folder;  /* As in struct candidate, for those that are being added. */
    json_t *chosen; /* For each place, the index of the candidate by whose path it is read. */
    struct error *err;
};

static void warn(struct fleet_files *files, const char *text)
{
    if (json_array_size(files->warnings) < FLEET_WARNINGS_MAX)
        json_array_append_new(files->warnings, json_text(text));
}

static struct candidate *add_candidate(struct loader *loader, const struct yaml_find *find)
{
    if (loader->count == loader->capacity) {
        loader->capacity = 2 * loader->capacity + 16;
        loader->candidates =
            xreallocarray(loader->candidates, loader->capacity, sizeof(struct candidate));
    }
    struct candidate *candidate = &loader->candidates[loader->count++];
    *candidate = (struct candidate){.path = xstrdup(find->path),
                                    .places = xcalloc(find->place_count, sizeof(char *)),
                                    .place_count = find->place_count,
                                    .fault = xstrdup(find->fault),
                                    .folder = loader->folder};
    for (size_t i = 0; i < find->place_count; i++)
        candidate->places[i] = xstrdup(find->places[i]);
    return candidate;
}

static void candidate_fini(struct candidate *candidate)
{
    for (size_t i = 0; i < candidate->place_count; i++)
        free(candidate->places[i]);
    free(candidate->places);
    free(candidate->fault);
    free(candidate->path);
    yaml_file_free(candidate->file);
}

/* It may be content, which need not be valid and may be plentiful. So neither an error nor a file
 * with no bearing on the choice is kept; one that is chosen after all is read again. */
static void add_found(void *loader, const struct yaml_find *find)
{
    struct error unheeded;
    struct yaml_file *file = find->fault ? NULL : yaml_file_load_fleet(find->path, &unheeded);
    if (file && !fleet_file_has_only_sections(file) && !yaml_file_has(file, "/checks")) {
        yaml_file_free(file);
        file = NULL;
    }
    add_candidate(loader, find)->file = file;
}

/* A file that is given by name is a fleet file, whoever names it. */
static int add_given(struct loader *loader, const char *path)
{
    char *real = text_equal(path, "-") ? NULL : realpath(path, NULL);
    const char *place = real ? real : path; /* A pipe lies nowhere. */
    struct candidate *candidate = add_candidate(loader, &(struct yaml_find){path, &place, 1, NULL});
    free(real);
    candidate->role = ROLE_FLEET_FILE;
    candidate->file = yaml_file_load_fleet(path, loader->err);
    return candidate->file ? 0 : -1;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return !text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int gather(struct loader *loader)
{
    bool has_folder = false;
    for (size_t i = 0; i < json_array_size(loader->paths); i++) {
        const char *path = json_string_value(json_array_get(loader->paths, i));
        loader->folder = is_folder(path) ? i + 1 : 0;
        has_folder |= loader->folder > 0;
        if ((loader->folder ? yaml_search(path, add_found, loader, loader->err)
                            : add_given(loader, path)) < 0)
            return -1;
    }
    return has_folder ? candidates_decide(loader->candidates, loader->count, loader->err) : 0;
}

static struct candidate *chosen_for(const struct loader *loader, const struct candidate *candidate)
{
    const json_t *index = json_object_get(loader->chosen, candidate_place(candidate));
    return index ? &loader->candidates[json_integer_value(index)] : NULL;
}

/* The path matters, since `source` starts at its folder. One that was given goes before one that
 * was found, and then the one through the fewest links. */
static void choose_paths(struct loader *loader)
{
    for (size_t i = 0; i < loader->count; i++) {
        const struct candidate *candidate = &loader->candidates[i];
        const struct candidate *rival = chosen_for(loader, candidate);
        bool is_better =
            !rival ||
            (rival->folder && (!candidate->folder || candidate->place_count < rival->place_count));
        if (candidate->role == ROLE_FLEET_FILE && is_better)
            json_object_set_new_nocheck(loader->chosen, candidate_place(candidate),
                                        json_integer((json_int_t)i));
    }
}

static int load_found(struct candidate *candidate, struct error *err)
{
    if (candidate->fault)
        return error_invalid(err, "cannot read %s: %s", candidate->path, candidate->fault);
    if (!candidate->file)
        candidate->file = yaml_file_load_fleet(candidate->path, err);
    return candidate->file ? 0 : -1;
}

/* What a broken fleet file names is not known to be content, and may fail too. So all failures are
 * shown, the last as the error. */
static int load_chosen(struct loader *loader)
{
    int rc = 0;
    for (size_t i = 0; i < loader->count; i++) {
        struct candidate *candidate = &loader->candidates[i];
        struct error failure;
        if (chosen_for(loader, candidate) != candidate || load_found(candidate, &failure) == 0)
            continue;
        if (rc < 0)
            warn(loader->files, loader->err->text);
        *loader->err = failure;
        rc = -1;
    }
    return rc;
}

/* Of a file that is passed over, but perhaps should not be. */
static int warn_or_refuse(struct loader *loader, const struct error *doubt)
{
    if (loader->prunes)
        return error_invalid(loader->err, "will not prune: %s", doubt->text);
    char *warning = xasprintf("warning: %s", doubt->text);
    warn(loader->files, warning);
    free(warning);
    return 0;
}

static int doubt_content(struct loader *loader, const struct candidate *content)
{
    if (!content->named_by.is_wide || !content->file || chosen_for(loader, content) ||
        !fleet_file_has_only_sections(content->file))
        return 0;
    struct error doubt;
    error_invalid(&doubt,
                  "%s looks like a fleet file, but is not applied, since this `%s` takes it in; "
                  "move what is meant for hosts to a folder of its own, or rename the file",
                  content->path, content->named_by.key);
    naming_blame(&content->named_by, &doubt);
    return warn_or_refuse(loader, &doubt);
}

/* A generator that fails leaves an empty file. Comments show that somebody meant it. */
static int doubt_blank(struct loader *loader, const struct candidate *candidate)
{
    if (!yaml_file_is_blank(candidate->file))
        return 0;
    struct error doubt;
    error_invalid(&doubt, "%s is empty; if that is meant, delete it or put a comment in it",
                  candidate->path);
    return warn_or_refuse(loader, &doubt);
}

/* A list or a text is not: it is refused later, as it would be if it was given by name. */
static bool is_idle(const struct candidate *candidate)
{
    const json_t *root = yaml_file_root(candidate->file);
    return candidate->folder && !fleet_file_declares(candidate->file) &&
           (json_is_object(root) || json_is_null(root));
}

static int check_passed_over(struct loader *loader)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < loader->count; i++) {
        const struct candidate *candidate = &loader->candidates[i];
        if (candidate->role == ROLE_CONTENT)
            rc = doubt_content(loader, candidate);
        else if (chosen_for(loader, candidate) == candidate && is_idle(candidate))
            rc = doubt_blank(loader, candidate);
    }
    return rc;
}

static bool folder_declares(const struct loader *loader, size_t folder)
{
    for (size_t i = 0; i < loader->count; i++) {
        const struct candidate *chosen = loader->candidates[i].folder == folder
                                             ? chosen_for(loader, &loader->candidates[i])
                                             : NULL;
        if (chosen && !is_idle(chosen))
            return true;
    }
    return false;
}

/* A folder with nothing in it is most likely the wrong one, or a checkout that failed. */
static int check_folders(const struct loader *loader)
{
    for (size_t i = 0; i < json_array_size(loader->paths); i++) {
        const char *path = json_string_value(json_array_get(loader->paths, i));
        if (is_folder(path) && !folder_declares(loader, i + 1))
            return error_invalid(loader->err,
                                 "%s: nothing to apply; the folder has no .yaml or .yml file that "
                                 "declares anything",
                                 path);
    }
    return 0;
}

static void take_file(struct fleet_files *files, struct candidate *candidate)
{
    size_t i;
    json_t *warning;
    json_array_foreach(yaml_file_warnings(candidate->file), i, warning)
        warn(files, json_string_value(warning));
    files->inputs[files->count++] = (struct fleet_input){xstrdup(candidate->path), candidate->file};
    candidate->file = NULL;
}

static int load(struct loader *loader)
{
    if (gather(loader) < 0)
        return -1;
    choose_paths(loader);
    if (load_chosen(loader) < 0 || check_passed_over(loader) < 0 || check_folders(loader) < 0)
        return -1;

    loader->files->inputs = xcalloc(loader->count, sizeof(struct fleet_input));
    for (size_t i = 0; i < loader->count; i++) {
        struct candidate *candidate = &loader->candidates[i];
        if (chosen_for(loader, candidate) == candidate && !is_idle(candidate))
            take_file(loader->files, candidate);
    }
    return 0;
}

int fleet_files_load(struct fleet_files *files, const json_t *paths, bool prunes, struct error *err)
{
    *files = (struct fleet_files){.warnings = json_array()};
    json_t *distinct = json_array(), *path; /* Standard input can be read only once. */
    size_t i;
    json_array_foreach(paths, i, path) {
        if (!json_list_has(distinct, json_string_value(path)))
            json_array_append(distinct, path);
    }
    struct loader loader = {
        .files = files, .paths = distinct, .prunes = prunes, .chosen = json_object(), .err = err};
    int rc = load(&loader);
    for (i = 0; i < loader.count; i++)
        candidate_fini(&loader.candidates[i]);
    free(loader.candidates);
    json_decref(loader.chosen);
    json_decref(distinct);
    return rc;
}

void fleet_files_fini(struct fleet_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        yaml_file_free(files->inputs[i].file);
        free(files->inputs[i].path);
    }
    free(files->inputs);
    json_decref(files->warnings);
    *files = (struct fleet_files){0};
}

const struct yaml_file *fleet_files_find(const struct fleet_files *files, const char *pointer)
{
    const char *end = strchrnul(pointer + 1, '/');
    if (*end)
        end = strchrnul(end + 1, '/');
    char *entry = xstrndup(pointer, (size_t)(end - pointer));
    const struct yaml_file *found = NULL;
    for (size_t i = 0; !found && i < files->count; i++) {
        if (yaml_file_has(files->inputs[i].file, entry))
            found = files->inputs[i].file;
    }
    free(entry);
    return found;
}

/* The controller may blame an entry that it has stored and no file declares. */
void fleet_files_blame(const struct fleet_files *files, struct error *err)
{
    if (!err->pointer[0])
        return;
    const struct yaml_file *file =
        files->count == 1 ? files->inputs[0].file : fleet_files_find(files, err->pointer);
    if (file)
        yaml_file_blame(file, err);
}
