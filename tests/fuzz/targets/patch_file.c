/* A .patch file. Mutated bytes would not get past gzip, tar's checksums and the signature, so the
 * input is a recipe from which one is packed and signed. A line is "WHERE TYPE PATH TEXT":
 *
 *   WHERE  m for metadata.tar, s for software.tar, o for the outer archive
 *   TYPE   f for a file that holds TEXT, l or h for a link to TEXT, d for a folder, else a FIFO
 *
 * or "reverse" (the members' order), "trail TEXT" or "cut BYTES" (at the end of software.tar), or
 * "flip OFFSET" (a byte of the finished file). */
#include <archive.h>
#include <archive_entry.h>
#include <openssl/rsa.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "patchfile/members.h"
#include "patchfile/patch_file.h"
#include "patchfile/signature.h"

#define KEY_BITS 1024 /* Quick to sign with. */

struct packer {
    struct archive *archive;
    struct buf bytes;
};

struct recipe {
    struct packer metadata, software, outer;
    bool reverse;
    const char *trail;
    size_t cut_bytes, flip_at;
};

static la_ssize_t collect(struct archive *archive, void *bytes, const void *data, size_t length)
{
    (void)archive;
    buf_add(bytes, data, length);
    return (la_ssize_t)length;
}

static void packer_init(struct packer *packer, bool gzip)
{
    packer->archive = archive_write_new();
    archive_write_set_format_gnutar(packer->archive);
    if (gzip) { /* Only stored, so that the key and the time move no byte. */
        archive_write_add_filter_gzip(packer->archive);
        archive_write_set_options(packer->archive, "gzip:compression-level=0,gzip:!timestamp");
    }
    archive_write_set_bytes_per_block(packer->archive, 0);
    archive_write_open(packer->archive, &packer->bytes, NULL, collect, NULL);
}

static void pack(struct packer *packer, char type, const char *path, const char *text,
                 size_t length)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, 0755 | (type == 'f' || type == 'h' ? AE_IFREG
                                          : type == 'l'              ? AE_IFLNK
                                          : type == 'd'              ? AE_IFDIR
                                                                     : AE_IFIFO));
    archive_entry_set_size(entry, type == 'f' ? (int64_t)length : 0);
    if (type == 'l')
        archive_entry_set_symlink(entry, text);
    if (type == 'h')
        archive_entry_set_hardlink(entry, text);
    if (archive_write_header(packer->archive, entry) >= ARCHIVE_WARN && type == 'f')
        archive_write_data(packer->archive, text, length);
    archive_entry_free(entry);
}

static const char *next_word(char **rest)
{
    return *rest ? strsep(rest, " ") : "";
}

static void follow(struct recipe *recipe, char *line)
{
    const char *where = next_word(&line), *argument = next_word(&line), *path = next_word(&line);
    struct packer *packer = text_equal(where, "m")   ? &recipe->metadata
                            : text_equal(where, "s") ? &recipe->software
                            : text_equal(where, "o") ? &recipe->outer
                                                     : NULL;
    if (packer && *path)
        pack(packer, argument[0], path, line ? line : "", line ? strlen(line) : 0);
    else if (text_equal(where, "reverse"))
        recipe->reverse = true;
    else if (text_equal(where, "trail"))
        recipe->trail = argument;
    else if (text_equal(where, "cut"))
        recipe->cut_bytes = strtoul(argument, NULL, 10);
    else if (text_equal(where, "flip"))
        recipe->flip_at = strtoul(argument, NULL, 10);
}

/* Finish the outer archive, and return the hash that was signed. */
static struct digest seal(struct recipe *recipe, EVP_PKEY *key)
{
    archive_write_free(recipe->metadata.archive);
    archive_write_free(recipe->software.archive);
    struct buf *members[] = {&recipe->metadata.bytes, &recipe->software.bytes}, signature = {0};
    if (recipe->cut_bytes < members[1]->length)
        buf_truncate(members[1], members[1]->length - recipe->cut_bytes);
    buf_add_text(members[1], recipe->trail);

    struct sums sums;
    sums_init(&sums);
    for (size_t i = 0; i < ARRAY_LEN(members); i++) {
        sums_add(&sums, members[i]->data, members[i]->length);
        sums_end_member(&sums);
        size_t next = recipe->reverse ? 1 - i : i;
        pack(&recipe->outer, 'f', next ? SOFTWARE_MEMBER : METADATA_MEMBER, members[next]->data,
             members[next]->length);
    }
    sums_finish(&sums);
    int rc = signature_make(key, &sums, &signature, &(struct error){0});
    assert(rc == 0);
    struct phrase checksum = sums_checksum_text(&sums);
    pack(&recipe->outer, 'f', CHECKSUM_MEMBER, checksum.text, strlen(checksum.text));
    pack(&recipe->outer, 'f', SIGNATURE_MEMBER, signature.data, signature.length);
    archive_write_free(recipe->outer.archive);
    buf_fini(&signature);

    struct digest content;
    hex_encode(content.hex, sums.sha256, SHA256_BYTES);
    return content;
}

/* How deep `path` ends, starting at `depth`; or -1 if it is ever above `floor`. */
static int descend(int depth, const char *path, int floor)
{
    for (size_t length; *path && depth >= floor; path += length + strspn(path + length, "/")) {
        length = strcspn(path, "/");
        bool is_dots = length <= 2 && strspn(path, ".") == length;
        depth += is_dots ? 1 - (int)length : 1;
    }
    return depth >= floor ? depth : -1;
}

static int expect_inside(void *context, const struct patch_entry *entry, struct error *err)
{
    (void)context;
    int depth = descend(0, entry->path, 0);
    assert(entry->path[0] != '/' && depth > 0 && !strstr(entry->path, "/../"));
    if (entry->type == PATCH_LINK) {
        assert(text_starts_with(entry->path, "files/") && entry->target[0] != '/');
        assert(descend(depth - 1, entry->target, 1) > 0);
    }
    char content[256];
    int64_t total = 0;
    for (ssize_t got; (got = patch_entry_read(entry, content, sizeof(content), err)) > 0;)
        total += got;
    assert(total == entry->size);
    return 0;
}

static void try_file(const struct buf *bytes, EVP_PKEY *key, struct digest content)
{
    struct error err = {0};
    int fd = memfd_create("patch", MFD_CLOEXEC);
    ssize_t written = write(fd, bytes->data, bytes->length);
    assert(written == (ssize_t)bytes->length);
    json_t *item = patch_file_check(fd, &(struct patch_keys){&key, 1}, &err);
    if (succeeded(item, &err)) {
        assert(text_equal(json_get_text(item, "content"), content.hex));
        int rc = patch_file_walk(fd, expect_inside, NULL, &err);
        /* Only agents walk a payload, and they never get a USM patch that has just scripts. */
        bool is_usm = text_equal(json_get_text(item, "payload"), "usm");
        assert(rc == 0 || (is_usm && strstr(err.text, " is empty")));
    }
    json_decref(item);
    close(fd);
}

void fuzz(struct input input)
{
    static EVP_PKEY *key;
    key = key ? key : EVP_RSA_gen(KEY_BITS);
    struct recipe recipe = {.trail = "", .flip_at = SIZE_MAX};
    packer_init(&recipe.metadata, false);
    packer_init(&recipe.software, false);
    packer_init(&recipe.outer, true);
    while (input.text)
        follow(&recipe, strsep(&input.text, "\n"));

    struct digest content = seal(&recipe, key);
    if (recipe.flip_at < recipe.outer.bytes.length)
        recipe.outer.bytes.data[recipe.flip_at] ^= 1;
    try_file(&recipe.outer.bytes, key, content);
    buf_fini(&recipe.metadata.bytes);
    buf_fini(&recipe.software.bytes);
    buf_fini(&recipe.outer.bytes);
}
