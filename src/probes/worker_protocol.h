/* How the agent talks to muster-worker, which does one task and ends.
 *
 * With --probe:
 * 1. Standard input is a file with the request: {"kind", "input", "root", "state", "subcloud",
 *    "host", "read_only", "deadline_ms"}. The deadline is on the monotonic clock, which both share.
 * 2. The worker adds its watches to the agent's inotify instance, since looking up a path can
 *    block. It reports them as one line on the channel: {"marks"}, as in probes/fs/watch_list.h,
 *    with "gap" (text) if some are missing.
 * 3. The agent answers with one byte once it reads those watches. Only then does the worker look,
 *    so that each change is either seen or reported.
 * 4. The second line is the answer: {"facts"} or {"error_class", "error"}, with "moved": true if
 *    the paths no longer lead where the marks are, and "watched": true if any change of the facts
 *    will show at a mark.
 * SIGTERM to its group ends a probe early. Either way the worker outlasts every process of the
 * probe that has been killed, so that the agent knows when one is stuck.
 *
 * A batch is a request with "more": a list, perhaps empty, of {"input", "deadline_ms"} for further
 * probes of that kind. Step 2 then begins with {"common": {"marks", "gap"}, "each"}, whose marks
 * hold for all. If `each` is true, a line of marks follows for each probe. After the one byte, so
 * does an answer for each. So the agent always knows which probe is in hand. If it shuts its side
 * of the channel, the worker begins no other.
 * A probe's own marks come with a "stamp", which is their hash. The agent adds that to the check's
 * next request, and if the marks are then the same, they are reported as null.
 * The two programs may be of different releases during an upgrade. A worker whose first line is not
 * "common" has taken only the first probe.
 *
 * With --fix, the request is {"id", "kind", "input", "root", "state", "subcloud", "host", "files",
 * "reboot_command" (or null), "deadline_ms", "check", "step" (the controller's, if any),
 * "saved_bytes_max", "worker" (the installed one's path)}, and the worker is given the fix lock,
 * already taken. The guard adds "for_guard": true to its own. For the kind `undo`, the worker or
 * the guard adds "on_trial": true if the host holds that step's lease.
 * Its last line is {"error" (null on success), "output"}, with "untouched": true and "unsaved"
 * (text) where they apply. "may_pass": true says that a failed undo is worth another try.
 * It outlives the agent. The fix is over when the worker has ended.
 * Before that line it may say {"csr"} and wait for a line with "certificate" or "error".
 *
 * With --settle, the request is {"id", "root", "state", "subcloud", "host", "reboot_command"}. The
 * worker waits for the fix lock, kills what is left of that fix if its worker was killed, and
 * repairs what it left half done. It then finishes the fix if that was an undo, or waits for the
 * reboot that it asked for. Its one line is {"done" (a flag: the fix has succeeded)} or {"error"}.
 */
#ifndef PROBES_WORKER_PROTOCOL_H
#define PROBES_WORKER_PROTOCOL_H

#define WORKER_PROGRAM "muster-worker"
#define FULL_WORKER_SUFFIX "-full"
#define FIX_LOCK_NAME "fix.lock" /* In the state folder. */

/* This bounds the memory that one worker can cost the agent, which stops a worker that sends
 * more. It leaves room for all the facts that the link can carry. */
#define WORKER_LINE_BYTES_MAX ((2 << 20) + 4096)

enum worker_task { WORKER_PROBE, WORKER_FIX, WORKER_SETTLE };
#define WORKER_TASK_OPTIONS ((const char *const[]){"--probe", "--fix", "--settle", NULL})

enum {
    WORKER_CHANNEL_FD = 3,
    WORKER_INOTIFY_FD,
    WORKER_LOCK_FD = WORKER_INOTIFY_FD,
    WORKER_FD_COUNT
};
#endif
