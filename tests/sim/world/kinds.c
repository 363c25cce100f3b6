/* Linked in place of checks/kinds.c, so that a world has no built-in checks. */
#include "checks/kinds.h"

static void judge_release(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    load_kind.judge(spec, facts, wall_ms, verdict);
}

static const struct field release_fields[] = {{.name = "version", .flags = FIELD_REQUIRED}, {0}};

/* As `load`, but a polled subcloud can fix it. The real kinds that it can fix need patch files. */
static const struct check_kind release_kind = {
    .name = "release",
    .fields = release_fields,
    .places = CHECK_THROUGH_API | CHECK_FIXED_THROUGH_API,
    .judge = judge_release,
    .starlingx = &(const struct starlingx_traits){.updates_hosts = true},
};

/* dc-cert itself, but for polled subclouds alone, and only where a story declares it. */
static struct check_kind intermediate_kind;

__attribute__((constructor)) static void copy_dc_cert(void)
{
    intermediate_kind = dc_cert_kind;
    intermediate_kind.built_in = NULL;
    intermediate_kind.places &= ~(unsigned)CHECK_ON_AGENT;
}

const struct check_kind *const check_kinds[] = {
    &intermediate_kind, &certificate_kind, &command_kind, &file_kind,
    &package_kind,      &release_kind,     NULL};
