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

static int upload_each(struct client *client, json_t *missing, json_t *paths, struct error *err)
{
    size_t i;
    json_t *hash;
    json_array_foreach(missing, i, hash) {
        const char *sha256 = json_string_value(hash);
        const char *path = sha256 ? json_get_text(paths, sha256) : NULL;
        progress_show("Uploading: %s of %s", count_text(i + 1).text,
                      count_of(json_array_size(missing), "file").text);
        if (path && upload(client, path, sha256, err) < 0)
            return -1;
    }
    return 0;
}

int upload_missing(struct client *client, json_t *files, struct error *err)
{
    if (json_object_size(files) == 0)
        return 0;
    const char *path;
    json_t *hash, *hashes = json_array(), *paths = json_object();
    json_object_foreach(files, path, hash) {
        if (!json_object_get(paths, json_string_value(hash)))
            json_array_append(hashes, hash);
        json_put_text(paths, json_string_value(hash), path);
    }
    json_t *query = json_pack("{so}", "sha256", hashes);
    json_t *reply = client_request(client, "POST", "/missing-files", query, err);
    int rc = reply ? upload_each(client, json_object_get(reply, "missing"), paths, err) : -1;
    progress_clear();
    json_decref(reply);
    json_decref(query);
    json_decref(paths);
    return rc;
}
