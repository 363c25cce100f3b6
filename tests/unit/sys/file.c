#include "unit.h"

#include "sys/file.h"

static void backups_are_told_by_name(NO_STATE)
{
    static const char *const backups[] = {"a.conf~",  "a.~1~",       "#a.conf#",
                                          ".#a.conf", ".a.swp",      ".a.conf.swo",
                                          "a.BAK",    "a.conf.orig", "a.conf.rej"};
    static const char *const others[] = {"",         "~",     "#",       "#a",        "a~b",
                                         "original", "a.swf", "a.bak.d", ".htaccess", "bak"};
    for (size_t i = 0; i < ARRAY_LEN(backups); i++) {
        if (!file_name_is_backup(backups[i]))
            fail_msg("%s is a backup", backups[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(others); i++) {
        if (file_name_is_backup(others[i]))
            fail_msg("%s is no backup", others[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backups_are_told_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
