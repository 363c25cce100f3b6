#include "controller/setup/data_folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"
#include "sys/clock.h"
#include "sys/file.h"

#define SOCKET_NAME "api.sock"

static bool has_content(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size > 0 : errno != ENOENT;
}

static bool is_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    struct dirent *entry = readdir(folder);
    while (entry && (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")))
        entry = readdir(folder);
    closedir(folder);
    return entry == NULL;
}

/* A folder that is not empty keeps its mode, since it may be somebody's home or /tmp. */
static int make_private(const struct data_folder *folder, struct error *err)
{
    struct stat status;
    if (is_empty_folder(folder->path) && fchmod(folder->fd, 0700) == 0)
        return 0;
    if (fstat(folder->fd, &status) == 0 && (status.st_mode & S_IWOTH))
        return error_set(err, "anyone can write to %s; use a folder with mode 0700", folder->path);
    return 0;
}

/* The first start makes the database before it publishes a CA. */
int data_folder_check_unused(const struct data_folder *folder, struct error *err)
{
    if (!has_content(folder->ca))
        return 0;
    return error_set(err,
                     "the database is empty, but %s shows that this folder has served a fleet; "
                     "name its database, move the fleet here with --restore, or use a new folder "
                     "for a new fleet",
                     folder->ca);
}

int data_folder_check_database(const struct data_folder *folder, bool may_create, struct error *err)
{
    if (has_content(folder->database))
        return 0;
    if (has_content(folder->ca))
        return error_set(err,
                         "the database %s is missing or empty; give --database if it is in "
                         "PostgreSQL, restore a backup, or use a new folder for a new fleet",
                         folder->database);
    if (!may_create)
        return error_set(err, "%s is not a controller's data folder", folder->path);
    return 0;
}

/* The name depends on nothing that a copy of the folder would share. With no boot id, it is
 * random. */
static struct digest name_of(const struct data_folder *folder)
{
    struct buf facts = {0};
    struct stat status;
    struct error unknown;
    if (file_read(BOOT_ID_PATH, BOOT_ID_BYTES_MAX, &facts, &unknown) == 0 &&
        fstat(folder->fd, &status) == 0)
        buf_printf(&facts, "%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    else
        buf_printf(&facts, "%ju", (uintmax_t)random_seed());
    struct digest name = digest_of(facts.data, facts.length);
    buf_fini(&facts);
    return name;
}

struct data_folder *data_folder_open(const char *path, bool may_create, struct error *err)
{
    if (may_create && folder_make(path, 0700, err) < 0)
        return NULL;
    char *absolute = realpath(path, NULL);
    if (!absolute) {
        error_from_errno(err, errno, "cannot open the folder %s", path);
        return NULL;
    }
    struct data_folder *folder = NEW(struct data_folder);
    *folder = (struct data_folder){
        .path = absolute,
        .database = xasprintf("%s/muster.db", absolute),
        .key_file = xasprintf("%s/muster.key", absolute),
        .ca = xasprintf("%s/ca.pem", absolute),
        .admin_token = xasprintf("%s/admin.token", absolute),
        .client_config = xasprintf("%s/client.yaml", absolute),
        .socket = xasprintf("%s/" SOCKET_NAME, absolute),
        .files = xasprintf("%s/files", absolute),
        .fd = folder_lock(absolute, "musterd", err),
    };
    snprintf(folder->name, sizeof(folder->name), "%.*s", LEASE_NAME_LENGTH, name_of(folder).hex);
    if (folder->fd >= 0 && make_private(folder, err) == 0)
        return folder;
    data_folder_close(folder);
    return NULL;
}

void data_folder_close(struct data_folder *folder)
{
    if (!folder)
        return;
    if (folder->fd >= 0) {
        unlink(folder->socket);
        close(folder->fd);
    }
    free(folder->path);
    free(folder->database);
    free(folder->key_file);
    free(folder->ca);
    free(folder->admin_token);
    free(folder->client_config);
    free(folder->socket);
    free(folder->files);
    free(folder);
}

int data_folder_listen(const struct data_folder *folder, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof(address.sun_path);
    if (strlen(folder->socket) < room)
        snprintf(address.sun_path, room, "%s", folder->socket);
    else /* A short name for the same place. */
        snprintf(address.sun_path, room, "/proc/self/fd/%d/" SOCKET_NAME, folder->fd);

    unlink(folder->socket); /* We have the lock, so any socket there is a dead controller's. */
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    error_from_errno(err, errno, "cannot listen on %s", folder->socket);
    if (fd >= 0)
        close(fd);
    return -1;
}
