#include <fcntl.h>
#include <ftw.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "patchfile/metadata.h"
#include "patchfile/patch_file.h"
#include "patchfile/payload.h"
#include "patchfile/signature.h"
#include "unit.h"

static char folder[] = "/tmp/muster-patch-XXXXXX";
static EVP_PKEY *key;
static struct error err;

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int set_up(NO_STATE)
{
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder) | mkdir("files", 0755) | mkdir("files/etc", 0755), 0);
    put("patch.yaml", "{id: a, summary: '<&> too', sw_version: 22.10, requires: [b]}");
    put("files/etc/motd", "hello");
    assert_int_equal(symlink("../etc/motd", "files/etc/issue"), 0);
    key = EVP_RSA_gen(2048);
    FILE *file = fopen("key.pem", "we");
    assert_true(PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    return fclose(file);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(NO_STATE)
{
    EVP_PKEY_free(key);
    return nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static json_t *build(void)
{
    json_t *item = patch_file_build(".", "key.pem", "a.patch", &err);
    assert_non_null(item);
    return item;
}

static int list_entry(void *listing, const struct patch_entry *entry, struct error *problem)
{
    char content[16] = "";
    if (entry->type == PATCH_FILE)
        assert_int_equal(patch_entry_read(entry, content, sizeof(content) - 1, problem),
                         entry->size);
    buf_printf(listing, "%s=%s ", entry->path, entry->type == PATCH_LINK ? entry->target : content);
    return 0;
}

static void what_is_built_is_read_back_and_repeatable(NO_STATE)
{
    json_t *item = build(), *again = build();
    assert_string_equal(json_get_text(item, "summary"), "<&> too");
    assert_string_equal(json_get_text(item, "sw_version"), "22.10");
    assert_true(json_equal(item, again));

    struct buf listing = {0};
    int fd = open("a.patch", O_RDONLY | O_CLOEXEC);
    assert_int_equal(patch_file_walk(fd, list_entry, &listing, &err), 0);
    assert_string_equal(buf_text(&listing),
                        "files= files/etc= files/etc/issue=../etc/motd files/etc/motd=hello ");
    close(fd);
    buf_fini(&listing);
    json_decref(item);
    json_decref(again);
}

static void every_truncation_is_refused(NO_STATE)
{
    json_decref(build());
    int fd = open("a.patch", O_RDWR | O_CLOEXEC);
    for (off_t size = lseek(fd, 0, SEEK_END); size-- > 0;) {
        assert_int_equal(ftruncate(fd, size), 0);
        assert_null(patch_file_check(fd, &(struct patch_keys){&key, 1}, &err));
        assert_int_equal(err.kind, ERROR_INVALID);
    }
    close(fd);
}

static void a_failed_build_writes_nothing(NO_STATE)
{
    put("post-install", "#!/bin/sh\n");
    assert_null(patch_file_build(".", "key.pem", "b.patch", &err));
    assert_contains(err.text, "not executable");
    assert_int_equal(access("b.patch", F_OK), -1);
    assert_int_equal(rename("post-install", "post-install.sh"), 0);
    assert_null(patch_file_build(".", "key.pem", "b.patch", &err));
    assert_contains(err.text, "rename it to post-install");
    unlink("post-install.sh");
}

static void links_stay_inside(NO_STATE)
{
    static const char *const good[] = {"b", "./b", "../b", "..", "../b/c"};
    static const char *const bad[] = {"", "/b", "../..", "../../b", "b/..", "./../../b"};
    for (size_t i = 0; i < ARRAY_LEN(good); i++)
        assert_int_equal(payload_check_link("files/etc/a", good[i], &err), 0);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(payload_check_link("files/etc/a", bad[i], &err), -1);
}

static void metadata_has_the_defaults_of_starlingx(NO_STATE)
{
    const char *xml = "<x><id>\n a </id><reboot_required>no</reboot_required>"
                      "<contents><ostree><id>b</id></ostree></contents></x>";
    json_t *item = metadata_parse(xml, strlen(xml), &err);
    assert_string_equal(json_get_text(item, "id"), "a");
    assert_string_equal(json_get_text(item, "sw_version"), "unknown");
    assert_string_equal(json_get_text(item, "payload"), "ostree");
    assert_true(json_get_flag(item, "reboot_required"));
    assert_false(json_get_flag(item, "unremovable"));
    json_decref(item);
}

static void bad_metadata_is_refused(NO_STATE)
{
    static const char *const rows[][2] = {
        {"<p/>", "no <id>"},
        {"<p><id>a</id>", "metadata.xml"},
        {"<!DOCTYPE p><p><id>a</id></p>", "DOCTYPE"},
        {"<p><id>a</id><requires><req_patch_id>b c</req_patch_id></requires></p>", "b c"},
        {"<a><a><a><a><a><a><a><a><a><a><a><a><a><a><a><a><a/>", "16 levels"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_null(metadata_parse(rows[i][0], strlen(rows[i][0]), &err));
        assert_contains(err.text, rows[i][1]);
    }
}

static void a_checksum_has_no_leading_zeros(NO_STATE)
{
    assert_string_equal(sums_checksum_text(&(struct sums){0}).text, "0");
    assert_string_equal(sums_checksum_text(&(struct sums){.checksum[14] = 0x0a}).text, "a00");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_built_is_read_back_and_repeatable),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(a_failed_build_writes_nothing),
        cmocka_unit_test(links_stay_inside),
        cmocka_unit_test(metadata_has_the_defaults_of_starlingx),
        cmocka_unit_test(bad_metadata_is_refused),
        cmocka_unit_test(a_checksum_has_no_leading_zeros),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
