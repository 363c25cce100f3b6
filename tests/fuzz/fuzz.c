#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDERS_OPEN_MAX 8

/* libFuzzer's entry points. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    json_object_seed(1);
    json_setup();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, strnlen((const char *)data, size));
    fuzz((struct input){(const char *)data, size, text});
    free(text);
    return 0;
}

bool succeeded(bool ok, struct error *err)
{
    assert(ok == (err->text[0] == '\0'));
    assert(text_is_utf8(err->text, strlen(err->text)));
    assert(!strpbrk(err->text, "\n\r\x1b"));
    assert(err->pointer[0] == '\0' || err->pointer[0] == '/');
    *err = (struct error){0};
    return ok;
}

const char *next_line(char **rest)
{
    return *rest ? strsep(rest, "\n") : "";
}

struct rng rng_of(struct input input)
{
    struct rng rng = {0};
    for (size_t i = 0; i < input.length; i++)
        rng.state = rng.state * 31 + (unsigned char)input.bytes[i];
    return rng;
}

size_t next_piece(struct rng *rng, size_t left)
{
    size_t length = (size_t)rng_between(rng, 1, INT64_C(1) << rng_between(rng, 0, 8));
    return length < left ? length : left;
}

static char folder[] = "/tmp/muster-fuzz-XXXXXX";

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_one, FOLDERS_OPEN_MAX, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    static bool made;
    if (!made) {
        made = mkdtemp(folder) && atexit(remove_folder) == 0;
        assert(made);
    }
    return folder;
}

void scratch_write(const char *path, const char *bytes, size_t length)
{
    char *whole = xasprintf("%s%s", scratch_folder(), path);
    for (char *slash = whole + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(whole, S_IRWXU);
        *slash = '/';
    }
    /* Not O_TRUNC: ext4 answers that by writing the file out when it is closed. */
    int fd = open(whole, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool written =
        fd >= 0 && write(fd, bytes, length) == (ssize_t)length && ftruncate(fd, (off_t)length) == 0;
    assert(written);
    close(fd);
    free(whole);
}
