#include "cli/client/upload.h"

#include <stdlib.h>

#include "cli/output/terminal.h"

static int upload(struct client *client, const char *path, const char *sha256, struct error *err)
{
    char *route = xasprintf("/files/%s", sha256);
    json_t *reply = client_send_file(client, "PUT", route, path, err);
    int rc = reply ? 0 : error_prefix(err, "cannot upload %s", path);
    json_decref(reply);
    free(route);
    return rc;
}

json_t *upload_find_missing(struct client *client, json_t *files, struct error *err)
{
    if (json_object_size(files) == 0)
        return json_object();
    const char *path;
    json_t *hash, *hashes = json_array(), *paths = json_object();
    json_object_foreach(files, path, hash) {
        if (!json_object_get(paths, json_string_value(hash)))
            json_array_append(hashes, hash);
        json_put_text(paths, json_string_value(hash), path);
    }
    json_t *query = json_pack("{so}", "sha256", hashes);
    json_t *reply = client_request(client, "POST", "/missing-files", query, err);
    json_t *missing = reply ? json_object() : NULL;
    size_t i;
    json_array_foreach(json_object_get(reply, "missing"), i, hash) {
        const char *sha256 = json_string_value(hash);
        json_object_set(missing, sha256, json_object_get(paths, sha256));
    }
    json_decref(reply);
    json_decref(query);
    json_decref(paths);
    return missing;
}

int upload_missing(struct client *client, json_t *files, struct error *err)
{
    json_t *missing = upload_find_missing(client, files, err), *path;
    int rc = missing ? 0 : -1;
    size_t begun = 0;
    const char *sha256;
    json_object_foreach(missing, sha256, path) {
        progress_show("Uploading: %s of %s", count_text(++begun).text,
                      count_of(json_object_size(missing), "file").text);
        rc = upload(client, json_string_value(path), sha256, err);
        if (rc < 0)
            break;
    }
    progress_clear();
    json_decref(missing);
    return rc;
}
