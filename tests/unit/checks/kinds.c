/* Each kind from the written keys to the verdict. JSON is written here with ' for ". */
#include "checks/kinds.h"

#include <stdlib.h>

#include "base/rng.h"
#include "unit.h"

#define HELLO "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824"
#define ATTRIBUTES "'mode':'0644','uid':0,'gid':4,'user':'root','group':'adm'"
#define HELLO_FILE "{'type':'file'," ATTRIBUTES ",'sha256':'" HELLO "'}"
#define DPKG(version) "{'manager':'dpkg','installed':[{'arch':'all','version':'" version "'}]}"
#define TWO_RPMS(arch)                                                   \
    "{'manager':'rpm','installed':[{'arch':'x86_64','version':'5.9-1'}," \
    "{'arch':'" arch "','version':'5.10-1'}]}"
#define LONG "0123456789012345678901234567890123456789"

#define IN STATUS_IN_SYNC
#define OUT STATUS_OUT_OF_SYNC

struct example {
    const char *keys, *facts;
    enum status status;
    const char *reason;
};

static json_t *parse(const char *quoted)
{
    char *text = xstrdup(quoted);
    for (char *c = text; (c = strchr(c, '\''));)
        *c = '"';
    struct error err;
    json_t *value = json_parse(text, strlen(text), &err);
    free(text);
    assert_non_null(value);
    return value;
}

static json_t *bound_spec(const struct check_kind *kind, const char *keys, struct error *err)
{
    json_t *written = parse(keys);
    json_t *spec = schema_read(written, kind->fields, NULL, err);
    json_decref(written);
    if (spec && ((kind->validate && kind->validate(spec, err) < 0) || kind->bind(spec, err) < 0))
        json_set_ref(&spec, NULL);
    return spec;
}

/* Takes over `facts`. */
static struct verdict judged(const struct check_kind *kind, const char *keys, json_t *facts)
{
    struct error err;
    json_t *spec = bound_spec(kind, keys, &err);
    if (!spec)
        fail_msg("%s: %s", keys, err.text);
    struct verdict verdict = {0};
    kind->judge(spec, facts, 0, &verdict);
    json_decref(facts);
    json_decref(spec);
    return verdict;
}

/* Replace one value, at any depth, with something of another shape. */
static void garble(struct rng *rng, json_t *facts)
{
    json_t *junk = parse("[null,true,-1,1e300,'','-',':','\\u001b[2J',[],[null],{},[{}],'" LONG LONG
                             LONG LONG LONG LONG LONG LONG LONG LONG LONG LONG LONG LONG "']");
    json_t *copy = json_array_get(json_object_get(facts, "installed"), 0);
    json_t *object = copy && rng_between(rng, 0, 1) ? copy : facts;
    void *member = json_object_iter(object);
    for (int64_t n = rng_between(rng, 1, (int64_t)json_object_size(object)); n > 1; n--)
        member = json_object_iter_next(object, member);
    json_object_iter_set(object, member,
                         json_array_get(junk, rng_next(rng) % json_array_size(junk)));
    json_decref(junk);
}

static void try_examples(const struct check_kind *kind, const struct example *examples,
                         size_t count)
{
    struct rng rng = {1};
    for (const struct example *example = examples; example < examples + count; example++) {
        struct verdict verdict = judged(kind, example->keys, parse(example->facts));
        assert_contains(verdict.reason, example->reason);
        assert_int_equal(verdict.status, example->status);
        assert_true(verdict.status == STATUS_UNKNOWN || (verdict.expected[0] && verdict.seen[0]));

        assert_int_equal(judged(kind, example->keys, json_object()).status, STATUS_UNKNOWN);
        for (int round = 0; round < 50; round++) {
            json_t *facts = parse(example->facts);
            garble(&rng, facts);
            assert_true(judged(kind, example->keys, facts).reason[0]);
        }
    }
}

static void judges_files(NO_STATE)
{
    static const struct example examples[] = {
        {"{'path':'/f'}", HELLO_FILE, IN, "/f exists"},
        {"{'path':'/f'}", "{'type':'missing'}", OUT, "/f is missing, expected present"},
        {"{'path':'/f','content':'hello'}", HELLO_FILE, IN, "content sha256 2cf24dba5fb0"},
        {"{'path':'/f','content':''}", HELLO_FILE, OUT, "2cf24dba5fb0, expected e3b0c44298fc"},
        {"{'path':'/f','source':'a','sources':{'a':'" HELLO "'}}", HELLO_FILE, IN, "content"},
        {"{'path':'/f','content':''}", "{'type':'fifo'," ATTRIBUTES "}", OUT, "/f is a FIFO"},
        {"{'path':'/f','content':''}", "{'type':'file'," ATTRIBUTES "}", STATUS_UNKNOWN, "large"},
        {"{'path':'/f','mode':'0o644'}", "{'type':'directory'," ATTRIBUTES "}", IN, "mode 0644"},
        {"{'path':'/f','mode':644,'owner':'0:adm'}", HELLO_FILE, IN, "mode 0644; owner 0:adm"},
        {"{'path':'/f','mode':'4755','owner':'root:0'}", HELLO_FILE, OUT,
         "/f has mode 0644, expected 4755; owner root:4, expected root:0"},
        {"{'path':'/f','owner':'root:'}", HELLO_FILE, STATUS_UNKNOWN, "needs a newer agent"},
        {"{'path':'/f','owner':':ADM'}", HELLO_FILE, OUT, "owner :adm, expected :ADM"},
        {"{'path':'/f','owner':':ADM'}", "{'type':'file','any_case':['group']," ATTRIBUTES "}", IN,
         "owner :adm"},
        {"{'path':'/f','owner':'www'}", HELLO_FILE, OUT, "owner root, expected www"},
        {"{'path':'/f','absent':true}", "{'type':'missing'}", IN, "/f is absent"},
        {"{'path':'/f','absent':true}", "{'type':'broken-link'}", OUT, "link, expected absent"},
        {"{'path':'/f','absent':false}", HELLO_FILE, IN, "exists"},
        {"{'path':'/f'}", "{'type':'file','mode':644}", STATUS_UNKNOWN, "no sense"},
    };
    try_examples(&file_kind, examples, ARRAY_LEN(examples));
}

static void judges_packages(NO_STATE)
{
    static const char unpacked[] = "{'manager':'dpkg','installed':[],'state':'unpacked'}";
    static const struct example examples[] = {
        {"{'name':'p'}", DPKG("1.0"), IN, "p is 1.0"},
        {"{'name':'p'}", unpacked, OUT, "p is only partly installed (unpacked), expected any"},
        {"{'name':'p','absent':true}", unpacked, OUT,
         "partly installed (unpacked), expected absent"},
        {"{'name':'p','absent':true}", DPKG("1.0"), OUT, "p is 1.0, expected absent"},
        {"{'name':'p','version':'3.0.15'}", DPKG("1:3.0.15-1~deb12u1"), IN, "p is 1:3.0.15"},
        {"{'name':'p','version':'3.0'}", DPKG("3.0.15-1"), OUT, "expected 3.0"},
        {"{'name':'p','version':'= 1.0-2'}", DPKG("1.0-1"), OUT, "expected = 1.0-2"},
        {"{'name':'p','version':'2:1.0'}", DPKG("1:1.0"), OUT, "expected 2:1.0"},
        {"{'name':'p','version':'!= 1.1'}", DPKG("1.1-4"), OUT, "expected != 1.1"},
        {"{'name':'p','version':'>= 1.0'}", DPKG("1.0~rc1-1"), OUT, "expected >= 1.0"},
        {"{'name':'p','version':'<=1.0'}", DPKG("1.0-1"), IN, "p is 1.0-1"},
        {"{'name':'p','version':'>> 1.0'}", DPKG("1.0-1"), OUT, "expected >> 1.0"},
        {"{'name':'p','version':'ge 1.9, lt 1.10'}", DPKG("1.10"), OUT, "p is 1.10"},
        {"{'name':'p','version':'gt 1.9, le 1.10'}", DPKG("1.10"), IN, "p is 1.10"},
        {"{'name':'p','version':'>= 1.9, < 2'}", DPKG("1.10"), IN, "p is 1.10"},
        {"{'name':'p','version':'>= 1.9, << 2'}", DPKG("2"), OUT, "p is 2"},
        {"{'name':'p','version':'>= 9.8'}", DPKG("1:9.2"), IN, "only through its epoch"},
        {"{'name':'p','version':'>= 1:9.8'}", DPKG("1:9.2"), OUT, "expected >= 1:9.8"},
        {"{'name':'p','version':'>= 5.10'}", TWO_RPMS("x86_64"), IN, "p is 5.10-1"},
        {"{'name':'p','version':'>= 5.10'}", TWO_RPMS("i686"), OUT, "p is 5.9-1 (x86_64)"},
        {"{'name':'p'}", DPKG(""), STATUS_UNKNOWN, "no sense"},
    };
    try_examples(&package_kind, examples, ARRAY_LEN(examples));
}

static void judges_commands(NO_STATE)
{
    static const struct example examples[] = {
        {"{'run':['c']}", "{'exit':0,'output':'any'}", IN, "exited with 0"},
        {"{'run':['c']}", "{'exit':1,'output':'','stderr':'no'}", OUT, "it printed \"no\""},
        {"{'run':['c'],'expect':'a'}", "{'exit':1,'output':'a'}", OUT, "exited with 1"},
        {"{'run':['c'],'expect':'a\\nb\\n'}", "{'exit':0,'output':'a\\nb'}", IN, "\"a\\nb\""},
        {"{'run':['c'],'expect':''}", "{'exit':0,'output':''}", IN, "printed nothing"},
        {"{'run':['c'],'expect':''}", "{'exit':0,'output':'x'}", OUT, "\"x\", expected nothing"},
        {"{'run':['c'],'expect':'?'}", "{'exit':0,'output':'?','binary':true}", OUT, "not UTF-8"},
        {"{'run':['c'],'expect':'" LONG LONG LONG LONG "a'}",
         "{'exit':0,'output':'" LONG LONG LONG LONG "b'}", OUT,
         "\"..." LONG "b\", expected \"..." LONG "a\""},
        {"{'run':['c']}", "{'exit':2,'output':''}", STATUS_UNKNOWN, "no sense"},
    };
    try_examples(&command_kind, examples, ARRAY_LEN(examples));
}

static void judges_services(NO_STATE)
{
    static const char unit[] = "{'unit':'web','watch':'/a'}", stopped[] = "{'running':false}";
    static const char stale[] = "{'running':true,'ready':true,'changed':['/a','/b']}";
    static const struct example examples[] = {
        {unit, "{'running':true,'ready':true,'changed':[]}", IN, "web is running"},
        {unit, stale, OUT, "web needs a restart: /a and 1 other file changed since it started"},
        {unit, "{'running':true,'ready':false,'changed':[],'detail':'x'}", OUT, "not ready: x"},
        {unit, "{'running':true,'ready':true,'changed':[1]}", STATUS_UNKNOWN, "no sense"},
        {"{'pid':['a'],'restart':['b']}", stopped, OUT, "the service is stopped"},
    };
    try_examples(&service_kind, examples, ARRAY_LEN(examples));
    assert_true(judged(&service_kind, unit, parse(stopped)).urgent);
    assert_false(judged(&service_kind, unit, parse(stale)).urgent);
}

static void refuses_bad_keys(NO_STATE)
{
    static const struct {
        const struct check_kind *kind;
        const char *keys, *error;
    } examples[] = {
        {&file_kind, "{'path':'etc/motd'}", "not an absolute path"},
        {&file_kind, "{'path':'/etc/../x'}", "holds \"..\""},
        {&file_kind, "{'path':'${left-unexpanded}'}", "not an absolute path"},
        {&file_kind, "{'path':'/f','mode':'0689'}", "not a mode"},
        {&file_kind, "{'path':'/f','mode':'17777'}", "not a mode"},
        {&file_kind, "{'path':'/f','owner':'a:b:c'}", "not an owner"},
        {&file_kind, "{'path':'/f','owner':':'}", "not an owner"},
        {&file_kind, "{'path':'/f','sha256':'" HELLO "0'}", "64 hex digits"},
        {&file_kind, "{'path':'/f','content':'','sha256':'" HELLO "'}", "cannot go together"},
        {&file_kind, "{'path':'/f','absent':true,'mode':'644'}", "cannot go together"},
        {&file_kind, "{'path':'/f','source':'a'}", "muster apply"},
        {&file_kind, "{'path':'/f','source':'a','sources':{'a':1}}", "hex digits"},
        {&file_kind, "{'path':'/f','source':'b','sources':{}}", "source file b was not there"},
        {&package_kind, "{'name':'--eval'}", "not the name of one package"},
        {&package_kind, "{'name':'p','version':'=> 1'}", "cannot read"},
        {&package_kind, "{'name':'p','version':'>= 1,'}", "cannot read"},
        {&package_kind, "{'name':'p','version':'>= 1 < 2'}", "cannot read"},
        {&package_kind, "{'name':'p','version':'1.*'}", "cannot read"},
        {&package_kind, "{'name':'p','version':'1','absent':true}", "cannot go together"},
        {&command_kind, "{'run':'ls -l'}", "a command is a list"},
        {&service_kind, "{}", "needs \"unit\""},
        {&service_kind, "{'pid':['a']}", "needs \"restart\""},
        {&service_kind, "{'unit':'a','restart':['b']}", "cannot go together"},
        {&service_kind, "{'unit':'--all'}", "not the name of a systemd unit"},
        {&service_kind, "{'unit':'${left-unexpanded}'}", "not the name of a systemd unit"},
        {&service_kind, "{'unit':'a','watch':['/a','b']}", "not an absolute path"},
    };
    for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
        struct error err;
        assert_null(bound_spec(examples[i].kind, examples[i].keys, &err));
        assert_contains(err.text, examples[i].error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(judges_files),     cmocka_unit_test(judges_packages),
        cmocka_unit_test(judges_commands),  cmocka_unit_test(judges_services),
        cmocka_unit_test(refuses_bad_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
