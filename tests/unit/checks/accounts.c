/* The kinds `user` and `sysctl`, from the written keys to the verdict. */
#include "checks/kinds.h"
#include "checks/values/user_keys.h"
#include "json_literal.h"

#define KEY_A "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMu8q7yxkBMTGIoIVGLLcdMWzhv0QBH4IYEOdvxMbLs2"
#define KEY_B "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIN86JelA84bcnLckblVwB4TLUdwI5VLE+TrnCYUsw3r+"
#define KEY_ECDSA                                                                                \
    "ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBOo8uLpP7YJL1RvecP" \
    "mPfoqRQl1T1VZbwZoXmWk+8N+kLZf2p4oQZX4RY0uozeIoti6eeIgN26n7ptLh/ytTpmw="

#define OPS "'exists':true,'uid':7,'home':'/home/ops','shell':'/bin/sh','groups':['ops','adm']"
#define IN STATUS_IN_SYNC
#define OUT STATUS_OUT_OF_SYNC

static struct error err;

/* `expanded` holds the keys that variables would have changed. */
static json_t *bound_as(const struct check_kind *kind, const char *keys, const char *expanded)
{
    json_t *written = json_literal(keys), *changes = json_literal(expanded);
    json_t *spec = schema_read(written, kind->fields, NULL, &err);
    if (spec && ((kind->validate && kind->validate(spec, &err) < 0) ||
                 json_object_update(spec, changes) < 0 || kind->bind(spec, &err) < 0))
        json_set_ref(&spec, NULL);
    json_decref(changes);
    json_decref(written);
    return spec;
}

static json_t *bound(const struct check_kind *kind, const char *keys)
{
    json_t *spec = bound_as(kind, keys, "{}");
    if (!spec)
        fail_msg("%s: %s", keys, err.text);
    return spec;
}

/* Takes over `facts`. */
static void assert_verdict(const struct check_kind *kind, const char *keys, json_t *facts,
                           enum status status, const char *reason)
{
    struct verdict verdict = {0};
    json_t *spec = bound(kind, keys);
    kind->judge(spec, facts, 0, &verdict);
    assert_contains(verdict.reason, reason);
    assert_int_equal(verdict.status, status);
    json_decref(spec);
    json_decref(facts);
}

struct example {
    const char *keys, *facts;
    enum status status;
    const char *reason;
};

static void try_examples(const struct check_kind *kind, const struct example *examples,
                         size_t count)
{
    for (const struct example *it = examples; it < examples + count; it++) {
        assert_verdict(kind, it->keys, json_literal(it->facts), it->status, it->reason);
        assert_verdict(kind, it->keys, json_object(), STATUS_UNKNOWN, "makes no sense");
    }
}

static void judges_users(NO_STATE)
{
    static const struct example examples[] = {
        {"{'name':'ops'}", "{'exists':false}", OUT, "the user ops is absent, expected present"},
        {"{'name':'ops','absent':true}", "{'exists':false}", IN, "the user ops is absent"},
        {"{'name':'ops','absent':true}", "{" OPS ",'ssh':{'keys':[]}}", OUT, "expected absent"},
        {"{'name':'ops','groups':'adm','home':'/home/ops/','uid':7,'system':true}",
         "{" OPS ",'ssh':{'trouble':'no matter'}}", IN, "exists as declared"},
        {"{'name':'ops','groups':['a','adm','b'],'shell':'/bin/bash','uid':8}",
         "{" OPS ",'ssh':{'keys':[]}}", OUT,
         "has uid 7, expected 8; has shell /bin/sh, expected /bin/bash; is not in the groups a, b"},
        {"{'name':'ops','ssh_keys':[]}", "{" OPS ",'ssh':{'keys':[]}}", IN, "with 0 SSH keys"},
        {"{'name':'ops','ssh_keys':[]}", "{" OPS ",'ssh':{'keys':[{'line':3},{'line':4}]}}", OUT,
         "an unlisted key in line 3 of ~/.ssh/authorized_keys (and 1 more)"},
        {"{'name':'ops','ssh_keys':[]}", "{" OPS ",'ssh':{'trouble':'a link'}}", OUT, "a link"},
        {"{'name':'ops','ssh_keys':[]}",
         "{" OPS ",'ssh':{'keys':[],'folder':{'uid':0,'mode':448},'file':{'uid':7,'mode':420}}}",
         OUT, "does not own ~/.ssh; has mode 0644 on ~/.ssh/authorized_keys, expected 0600"},
        {"{'name':'ops'}", "{" OPS ",'ssh':7}", STATUS_UNKNOWN, "makes no sense"},
    };
    try_examples(&user_kind, examples, ARRAY_LEN(examples));
}

static json_t *facts_with_keys(const char *first, const char *second)
{
    struct digest digests[2];
    assert_true(ssh_key_digest(first, &digests[0]) && ssh_key_digest(second, &digests[1]));
    json_t *facts = json_literal("{" OPS "}");
    json_put(facts, "ssh",
             json_pack("{s[{siss}{siss}]}", "keys", "line", 1, "sha256", digests[0].hex, "line", 2,
                       "sha256", digests[1].hex));
    return facts;
}

static void compares_keys_and_options_alone(NO_STATE)
{
    const char *keys = "{'name':'ops','ssh_keys':['" KEY_A " a','command=\\'a b\\' " KEY_B "']}";
    assert_verdict(&user_kind, keys, facts_with_keys(" command=\"a b\"\t " KEY_B " x y\r", KEY_A),
                   IN, "with 2 SSH keys");
    assert_verdict(&user_kind, keys, facts_with_keys(KEY_A, "command=\"a  b\" " KEY_B), OUT,
                   "lacks key 2 of ssh_keys; has an unlisted key in line 2");
    assert_verdict(&user_kind, keys, facts_with_keys(KEY_B, KEY_A), OUT, "lacks key 2");
}

static void cleans_pasted_keys(NO_STATE)
{
    static const char *const pasted[] = {KEY_ECDSA " me\r\n", "\n " KEY_ECDSA "\t me\n\n",
                                         BYTE_ORDER_MARK KEY_ECDSA " me"};
    for (size_t i = 0; i < ARRAY_LEN(pasted); i++)
        assert_json(ssh_key_read(pasted[i], &err), "'" KEY_ECDSA " me'");
    assert_json(ssh_key_read("No-Pty,from=\"a,b\",command=\"\\\" x\" " KEY_A, &err),
                "'No-Pty,from=\\'a,b\\',command=\\'\\\\\\' x\\' " KEY_A "'");
}

static void refuses_options_that_sshd_cannot_read(NO_STATE)
{
    static const char *const lines[] = {
        "no-restrict " KEY_A,     "no-from=\"a\" " KEY_A,         "from " KEY_A,
        "pty=\"a\" " KEY_A,       "principals=\"a\" " KEY_A,      "from=\"a\"b " KEY_A,
        "from=\"a\"\"b\" " KEY_A, "from=\"a\",FROM=\"b\" " KEY_A,
    };
    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        assert_null(ssh_key_read(lines[i], &err));
        assert_contains(err.text, "option");
    }
    json_t *line = ssh_key_read("permitopen=\"a:1\",permitopen=\"b:2\",command=\"\" " KEY_A, &err);
    assert_non_null(line);
    json_decref(line);
}

static void refuses_bad_input(NO_STATE)
{
    static const struct {
        const struct check_kind *kind;
        const char *keys, *pointer, *words;
    } cases[] = {
        {&user_kind, "{'name':'-r'}", "/name", "not the name of a user"},
        {&user_kind, "{'name':'a:b'}", "/name", "not the name of a user"},
        {&user_kind, "{'name':'1000'}", "/name", "not the name of a user"},
        {&user_kind, "{'name':'..'}", "/name", "not the name of a user"},
        {&user_kind, "{'name':'a','groups':['b','c,root']}", "/groups/1", "user or group"},
        {&user_kind, "{'name':'a','shell':'/bin/sh\\nx'}", "/shell", "newline"},
        {&user_kind, "{'name':'a','home':'home'}", "/home", "absolute"},
        {&user_kind, "{'name':'root','absent':true}", "/absent", "root cannot be absent"},
        {&user_kind, "{'name':'a','absent':true,'ssh_keys':[]}", "/ssh_keys", "cannot go together"},
        {&user_kind, "{'name':'a','ssh_keys':'-----BEGIN RSA PRIVATE KEY-----\\nabc'}",
         "/ssh_keys/0", "a private key"},
        {&user_kind, "{'name':'a','ssh_keys':'" KEY_A "\\n" KEY_B "'}", "/ssh_keys/0", "one line"},
        {&user_kind, "{'name':'a','ssh_keys':'" KEY_A " a " KEY_B "'}", "/ssh_keys/0", "two keys"},
        {&user_kind, "{'name':'a','ssh_keys':'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAA'}",
         "/ssh_keys/0", "not a whole public key"},
        {&user_kind, "{'name':'a','ssh_keys':'example.org " KEY_A "'}", "/ssh_keys/0", "options"},
        {&user_kind, "{'name':'a','ssh_keys':'from=a " KEY_A "'}", "/ssh_keys/0", "options"},
        {&sysctl_kind, "{'name':'net/../x','value':1}", "/name", "not a kernel setting"},
        {&sysctl_kind, "{'name':'net.//.x','value':1}", "/name", "not a kernel setting"},
        {&sysctl_kind, "{'name':'net.*.x','value':1}", "/name", "not a kernel setting"},
        {&sysctl_kind, "{'name':'-net.x','value':1}", "/name", "not a kernel setting"},
        {&sysctl_kind, "{'name':'net','value':1}", "/name", "not a kernel setting"},
        {&sysctl_kind, "{'name':'net.x','value':'1\\nvm.y = 2'}", "/value", "one line"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_null(bound_as(cases[i].kind, cases[i].keys, "{}"));
        assert_contains(err.text, cases[i].words);
        assert_string_equal(err.pointer, cases[i].pointer);
    }
}

static void refuses_what_variables_bring(NO_STATE)
{
    const char *user = "{'name':'${host}','groups':'${host}','ssh_keys':'${host}'}";
    json_t *spec = bound_as(&user_kind, user, "{'name':'a','groups':[],'ssh_keys':[]}");
    assert_non_null(spec);
    json_decref(spec);
    assert_null(bound_as(&user_kind, user, "{'name':'a b','groups':[],'ssh_keys':[]}"));
    assert_null(bound_as(&user_kind, user, "{'name':'a','groups':['${x}'],'ssh_keys':[]}"));
    assert_null(bound_as(&user_kind, user, "{'name':'a','groups':[],'ssh_keys':['x']}"));
    assert_null(bound_as(&user_kind, "{'name':'${host}','absent':true}", "{'name':'root'}"));

    const char *setting = "{'name':'net.${host}','value':'${host}'}";
    assert_null(bound_as(&sysctl_kind, setting, "{'name':'net.a=b','value':'1'}"));
    assert_null(bound_as(&sysctl_kind, setting, "{'name':'net.a','value':'1\\r2'}"));
}

#define ONE "{'name':'a.b','value':1}"
#define LINE(value, more) "{'file':'/f" #value "','value':'" #value "'" more "}"

static void judges_settings(NO_STATE)
{
    static const struct example examples[] = {
        {"{'name':'a/b','value':' 1  2'}",
         "{'running':'1\\t2','stored':[{'file':'/f','value':'1 2'}]}", IN, "now and at boot"},
        {"{'name':'a.b','value':'1 2'}", "{'running':'12','stored':[]}", OUT,
         "a.b is 12, expected 1 2; no file sets it at boot"},
        {"{'name':'a.b','value':''}", "{'running':'8','stored':[]}", OUT, "is 8, expected empty"},
        {ONE, "{'running':'1','stored':[" LINE(1, "") "," LINE(0, ",'overrides':true") "]}", OUT,
         "a.b is 1 for now, but /f0 sets it to 0, and overrides Muster's file"},
        {ONE, "{'running':'1','stored':[" LINE(0, "") "," LINE(1, ",'not_at_boot':true") "]}", OUT,
         "/f0 sets it to 0"},
        {ONE, "{'running':'1','stored':[" LINE(1, ",'not_at_boot':true") "]}", OUT, "only /f1"},
        {ONE, "{'running':null,'stored':[]}", OUT, "the kernel has no setting a.b"},
        {ONE, "{'running':'1','stored':[{}]}", STATUS_UNKNOWN, "makes no sense"},
    };
    try_examples(&sysctl_kind, examples, ARRAY_LEN(examples));

    json_t *missing = json_literal("{'running':null,'stored':[]}");
    assert_null(sysctl_kind.restorable_facts(NULL, missing));
    json_decref(missing);
}

static bool clash(const struct check_kind *kind, const char *keys, const char *other_keys)
{
    json_t *spec = bound(kind, keys), *other = bound(kind, other_keys);
    bool clashes = kind->contradicts(spec, other);
    assert_int_equal(clashes, kind->contradicts(other, spec));
    json_decref(spec);
    json_decref(other);
    return clashes;
}

static void tells_which_checks_clash(NO_STATE)
{
    assert_true(
        clash(&sysctl_kind, "{'name':'a.b/1.c','value':1}", "{'name':'a/b.1/c','value':2}"));
    assert_false(clash(&sysctl_kind, ONE, "{'name':'a/b','value':'1 '}"));
    assert_true(clash(&user_kind, "{'name':'a'}", "{'name':'a','absent':true}"));
    assert_true(
        clash(&user_kind, "{'name':'a','ssh_keys':[]}", "{'name':'a','ssh_keys':'" KEY_A "'}"));
    assert_false(
        clash(&user_kind, "{'name':'a','groups':'b','uid':1}", "{'name':'a','groups':'c'}"));

    assert_true(clash(&user_kind, "{'name':'a','ssh_keys':[]}",
                      "{'name':'b','home':'/home/a/','ssh_keys':[]}"));
    assert_false(clash(&user_kind, "{'name':'a','ssh_keys':[]}", "{'name':'b','home':'/home/a'}"));

    json_t *unbound = json_literal("{'name':'net/${labels.link}.5/x'}");
    char *file = sysctl_kind.implied_file(unbound);
    assert_string_equal(file, "/etc/sysctl.d/zz-muster-net.${labels.link}+5.x.conf");
    free(file);
    json_decref(unbound);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(judges_users),
        cmocka_unit_test(compares_keys_and_options_alone),
        cmocka_unit_test(cleans_pasted_keys),
        cmocka_unit_test(refuses_options_that_sshd_cannot_read),
        cmocka_unit_test(refuses_bad_input),
        cmocka_unit_test(refuses_what_variables_bring),
        cmocka_unit_test(judges_settings),
        cmocka_unit_test(tells_which_checks_clash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
