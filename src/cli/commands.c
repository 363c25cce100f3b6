#include "cli/commands.h"

#include "cli/commands/alarm.h"
#include "cli/commands/apply.h"
#include "cli/commands/audit.h"
#include "cli/commands/backup.h"
#include "cli/commands/ca.h"
#include "cli/commands/cert.h"
#include "cli/commands/check.h"
#include "cli/commands/dashboard.h"
#include "cli/commands/diff.h"
#include "cli/commands/event.h"
#include "cli/commands/export.h"
#include "cli/commands/history.h"
#include "cli/commands/host.h"
#include "cli/commands/join_token.h"
#include "cli/commands/patch.h"
#include "cli/commands/policy.h"
#include "cli/commands/rollout.h"
#include "cli/commands/secret.h"
#include "cli/commands/status.h"
#include "cli/commands/subcloud.h"
#include "cli/commands/user.h"
#include "cli/commands/wait.h"
#include "cli/commands/why.h"

static const struct command *const groups[] = {
    status_commands,   why_commands,     diff_commands,    dashboard_commands, apply_commands,
    export_commands,   history_commands, check_commands,   audit_commands,     wait_commands,
    subcloud_commands, host_commands,    cert_commands,    ca_commands,        alarm_commands,
    event_commands,    patch_commands,   rollout_commands, policy_commands,    join_token_commands,
    user_commands,     secret_commands,  backup_commands,
};

const struct command_table muster_commands = {groups, ARRAY_LEN(groups)};
