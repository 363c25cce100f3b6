/* The kind `directory`, and the key `link` of `file`, from the written keys to the verdict. */
#include "checks/directory_tree.h"
#include "checks/kinds.h"
#include "json_literal.h"

#define A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define SOURCE(listing) \
    "'source':'s/','sources':{'s/a':'" A "','s/x':'" B "'},'tree':{'s':" listing "}"
#define ONE_FILE "'path':'/d'," SOURCE("{'a':'file'}")
#define PROGRAM "'path':'/d'," SOURCE("{'x':'executable'}")
#define PURGED ONE_FILE ",'purge':true"

#define OWNED(type, mode) "'type':'" type "','mode':'" mode "','uid':5,'gid':5"
#define SEEN(mode, sha256) "{" OWNED("file", mode) ",'sha256':'" sha256 "'}"
#define GOOD SEEN("0644", A)
#define FOLDER(more) "{" OWNED("directory", "0755") more "}"
#define HOLDING(entries) FOLDER(",'entries':{" entries "}")

static struct error err;

static json_t *bound(const struct check_kind *kind, const char *keys)
{
    char *text = xasprintf("{%s}", keys);
    json_t *written = json_literal(text), *spec = schema_read(written, kind->fields, NULL, &err);
    if (spec && (kind->validate(spec, &err) < 0 || kind->bind(spec, &err) < 0))
        json_set_ref(&spec, NULL);
    json_decref(written);
    free(text);
    return spec;
}

static void expect_verdict(const struct check_kind *kind, const char *keys, const char *found,
                           enum status status, const char *reason)
{
    json_t *spec = bound(kind, keys), *facts = json_literal(found);
    if (!spec)
        fail_msg("%s: %s", keys, err.text);
    struct verdict verdict = {0};
    kind->judge(spec, facts, 0, &verdict);
    assert_string_equal(verdict.reason, reason);
    assert_int_equal(verdict.status, status);
    json_decref(facts);
    json_decref(spec);
}

static void reasons_name_what_differs(NO_STATE)
{
    static const struct {
        const char *keys, *facts;
        enum status status;
        const char *reason;
    } examples[] = {
        {"'path':'/d'", HOLDING(""), STATUS_IN_SYNC, "/d is a directory"},
        {"'path':'/d'", GOOD, STATUS_OUT_OF_SYNC, "/d is a file, expected a directory"},
        {ONE_FILE ",'mode':'700'", HOLDING(""), STATUS_OUT_OF_SYNC,
         "/d has mode 0755, expected 0700; lacks a"},
        {ONE_FILE, HOLDING("'a':" SEEN("0600", A) ",'b':" GOOD), STATUS_IN_SYNC,
         "/d matches its source"},
        {PURGED,
         HOLDING("'a':" SEEN("0644", B) ",'e':" GOOD ",'c':" GOOD ",'d':" GOOD ",'b':" GOOD),
         STATUS_OUT_OF_SYNC, "/d differs from the source in a; should not have b, c, d and 1 more"},
        {PURGED, HOLDING("'a':" GOOD ",'m':" FOLDER(",'is_mount':true")), STATUS_IN_SYNC,
         "/d matches its source, with no strays"},
        {ONE_FILE, HOLDING("'a':" FOLDER("")), STATUS_OUT_OF_SYNC,
         "/d has the wrong type of file at a"},
        {ONE_FILE, HOLDING("'a':" SEEN("0755", A)), STATUS_OUT_OF_SYNC,
         "/d has the wrong mode on a"},
        {PROGRAM, HOLDING("'x':" SEEN("4755", B)), STATUS_OUT_OF_SYNC,
         "/d has the wrong mode on x"},
        {PROGRAM ",'file_mode':'640'", HOLDING("'x':" SEEN("0750", B)), STATUS_IN_SYNC,
         "/d matches its source"},
        {ONE_FILE ",'owner':'till'",
         FOLDER(",'user':'till','entries':{'a':" GOOD "},'owners':{'5:5':{'user':'till'}}"),
         STATUS_IN_SYNC, "/d matches its source, and has owner till"},
        {ONE_FILE ",'owner':'6'", HOLDING("'a':" GOOD), STATUS_OUT_OF_SYNC,
         "/d has owner 5, expected 6; has the wrong owner on a"},
        {ONE_FILE, HOLDING("'a':{" OWNED("file", "0644") "}"), STATUS_UNKNOWN,
         "/d has too much for the agent to hash in time, so it left out a"},
        {PURGED, FOLDER(",'more':true,'entries':{'b':" GOOD "}"), STATUS_OUT_OF_SYNC,
         "/d should not have b; holds more than the agent can list"},
        {PURGED, FOLDER(",'more':true,'entries':{'a':" GOOD "}"), STATUS_UNKNOWN,
         "/d holds more than the agent can list"},
        {PURGED, HOLDING("'a':7"), STATUS_UNKNOWN,
         "the agent's answer makes no sense for this check"},
    };
    for (size_t i = 0; i < ARRAY_LEN(examples); i++)
        expect_verdict(&directory_kind, examples[i].keys, examples[i].facts, examples[i].status,
                       examples[i].reason);
}

static void expect_refusal(const struct check_kind *kind, const char *keys, const char *words)
{
    if (bound(kind, keys) || !strstr(err.text, words) || !err.pointer[0])
        fail_msg("%s: %s", keys, err.text);
}

static void system_folders_are_not_purged_in_any_spelling(NO_STATE)
{
    static const char *const paths[] = {"/",          "//",
                                        "/./",        "/etc",
                                        "/etc/",      "//etc/.",
                                        "/usr//bin",  "/var/./lib",
                                        "/home/ann",  "/proc/sys",
                                        "/boot/grub", "/run",
                                        "/root/",     "/var/lib/muster-agent/saved"};
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        char *keys = xasprintf("'path':'%s','purge':true," SOURCE("{'a':'file'}"), paths[i]);
        expect_refusal(&directory_kind, keys, "is a system folder");
        free(keys);
    }
}

static void bad_keys_are_refused(NO_STATE)
{
    static const char *const examples[][2] = {
        {"'path':'/d','purge':true", "needs a \"source\""},
        {"'path':'/d','source':'s'", "go together"},
        {"'path':'/d','purge':true," SOURCE("{}"), "s is empty"},
        {"'path':'/d'," SOURCE("{'../a':'file'}"), "not a plain path"},
        {"'path':'/d'," SOURCE("{'/a':'file'}"), "not a plain path"},
        {"'path':'/d'," SOURCE("{'l':'link a','l/b':'folder'}"), "folder of l/b is not listed"},
        {"'path':'/d'," SOURCE("{'b':'file'}"), "no digest for b"},
        {"'path':'/d'," SOURCE("{'a':7}"), "a must be file"},
        {"'path':'/d'," SOURCE("{'l':'link /etc'}"), "outside the source folder"},
    };
    for (size_t i = 0; i < ARRAY_LEN(examples); i++)
        expect_refusal(&directory_kind, examples[i][0], examples[i][1]);
    expect_refusal(&file_kind, "'path':'/l','link':'a','content':''", "cannot go together");
    expect_refusal(&file_kind, "'path':'/l','link':'a','owner':'root'", "cannot go together");
}

static void a_link_climbs_only_as_far_as_the_top(NO_STATE)
{
    assert_int_equal(tree_check_link("a/b/l", "./../../c/..d", &err), 0);
    assert_int_equal(tree_check_link("a/l", "../..", &err), -1);
    assert_int_equal(tree_check_link("a/l", "link-to-top/..", &err), -1);
}

static void only_content_that_the_host_lacks_is_fetched(NO_STATE)
{
    json_t *spec = bound(&directory_kind, "'path':'/d'," SOURCE("{'a':'file','x':'file'}"));
    json_t *facts = json_literal(HOLDING("'a':" SEEN("0755", A)));
    json_t *input = directory_kind.fix_input(spec, facts);
    assert_json(json_incref(json_object_get(input, "files")), "['" B "']");
    json_decref(input);
    json_decref(facts);
    json_decref(spec);
}

static void purge_leaves_no_room_for_other_checks(NO_STATE)
{
    json_t *purged = bound(&directory_kind, PURGED), *one = bound(&directory_kind, ONE_FILE),
           *program = bound(&directory_kind, PROGRAM);
    assert_true(directory_kind.dictates_within(purged, "/d/b"));
    assert_false(directory_kind.dictates_within(purged, "/dd/b"));
    assert_true(directory_kind.dictates_within(one, "/d/a"));
    assert_true(directory_kind.dictates_within(one, "/d/a/b"));
    assert_false(directory_kind.dictates_within(one, "/d/b"));
    assert_true(directory_kind.contradicts(program, purged));
    assert_false(directory_kind.contradicts(program, one));
    assert_false(directory_kind.contradicts(purged, one));
    json_decref(purged);
    json_decref(one);
    json_decref(program);
}

static void a_link_is_judged_by_its_target_alone(NO_STATE)
{
    const char *keys = "'path':'/l/','link':'a'";
    expect_verdict(&file_kind, keys, "{'type':'broken-link','link':'a'}", STATUS_IN_SYNC,
                   "/l is a link to a, which does not exist");
    expect_verdict(&file_kind, keys, FOLDER(",'link':'./a'"), STATUS_OUT_OF_SYNC,
                   "/l is a link to ./a, expected a");
    expect_verdict(&file_kind, keys, GOOD, STATUS_OUT_OF_SYNC,
                   "/l is a file, expected a link to a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reasons_name_what_differs),
        cmocka_unit_test(system_folders_are_not_purged_in_any_spelling),
        cmocka_unit_test(bad_keys_are_refused),
        cmocka_unit_test(a_link_climbs_only_as_far_as_the_top),
        cmocka_unit_test(only_content_that_the_host_lacks_is_fetched),
        cmocka_unit_test(purge_leaves_no_room_for_other_checks),
        cmocka_unit_test(a_link_is_judged_by_its_target_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
