/* Modes, held against the system's chmod. */
#include "checks/values/mode.h"

#include "scratch.h"

static void agrees_with_chmod(NO_STATE)
{
    static const char *const texts[] = {
        "00000", "000644", "=44",   "u+x", "go-w",     "u=rw,go=r",    "a=rX",    "+x",
        "+w",    "=rw",    "-w",    "o=",  "g=u",      "o+g",          "u+s,g-s", "+t",
        "o+s",   "u+t",    "g=rxs", "a=",  "u=rw-w+x", "ug+rwX,o-rwx", "u=g,g=o", "=",
    };
    static const mode_t starts[] = {0644, 0750, 07777, 0006};
    shell("touch file; mkdir folder");
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        for (size_t j = 0; j < 2 * ARRAY_LEN(starts); j++) {
            const char *name = j % 2 ? "folder" : "file";
            mode_t mode = starts[j / 2];
            /* chmod fails to say that the umask made a difference. */
            char *script = xasprintf("umask 022; chmod =%o %s; chmod -- %s %s 2>&- || :;"
                                     "echo $((0$(stat -c %%a %s)))",
                                     mode, name, texts[i], name, name);
            assert_true(mode_apply(texts[i], j % 2, &mode));
            if (mode != shell(script))
                fail_msg("%s: not %o", script, mode);
            free(script);
        }
    }
    shell("chmod 700 folder");
}

static void refuses_what_chmod_does(NO_STATE)
{
    static const char *const texts[] = {"", "u", "rw", "u+x,", ",u+x", "u+q", "g=uo", "8", "17777"};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_false(mode_apply(texts[i], false, &(mode_t){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(agrees_with_chmod),
        cmocka_unit_test(refuses_what_chmod_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
