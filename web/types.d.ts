// What the API sends, as far as the dashboard reads it. docs/openapi.yaml has the whole.
type Counts = Record<string, number>;
type Child = Node | string | number | null | undefined | false | Child[];
interface List<T> { items: T[]; total: number; next: string | null }

/** A page fetches what it needs and returns its content. It is called again to refresh. */
type Page = (query: URLSearchParams, name: string) => Promise<Child>;

interface Status {
  subclouds: Counts; sync: Counts; checks: Record<string, Counts>; hosts: Counts; alarms: Counts;
}
interface MapGroup { name: string; subclouds: string[]; states: string }
interface FleetMap { total: number; shown: number; legend: string[]; groups: MapGroup[] }
interface Cause { check: string; status: string; reason: string; subclouds: number }
interface Subcloud {
  name: string; group: string; state: string; management: string; access: string; hosts: number;
  description: string | null; address: string | null; timezone: string | null;
  labels: Record<string, string>; checks: Record<string, {status: string; reason: string}>;
}
interface Host {
  name: string; subcloud: string; admin: string; availability: string; reasons: string[];
  address: string | null; networks: {name: string; state: string; last_heard_at: string | null}[];
}
interface Audit {
  check: string; host: string | null; status: string; reason: string; sentences: string[];
  expected: string | null; seen: string | null; observed_at: string | null;
}
interface Why {
  summary: string[]; hosts: Host[]; hosts_total: number; audits: Audit[]; audits_total: number;
  alarms: Alarm[];
}
interface Alarm {
  id: string; name: string; entity: string; subcloud: string | null; severity: string;
  reason: string; repair: string; raised_at: string; suppressed: boolean;
}
interface Happening {
  seq: number; time: string; type: string; entity: string; message: string; user: string | null;
}
interface Rollout {
  id: string; state: string; waiting_for: string | null; total: number; counts: Counts;
  checks: string[]; gates: string[]; select: string | null; user: string | null; delay: string;
  created_at: string; ended_at: string | null; max_parallel: number; hosts_at_once: number;
  prestage: boolean; finalize: boolean; site_options: Record<string, string | number | boolean>;
  site_options_by_subcloud: Record<string, object>;
  policy: string | null; waves: (number | string)[]; wave: number; first: string | null;
  soak: string; undo: boolean; min_available: number; enforces: boolean; undoing: number;
  undoes: string | null; undone_by: string | null; failures: number; superseded: boolean;
}
interface Step {
  target: string; state: string; detail: string; output?: string | null;
  started_at?: string | null; finished_at?: string | null; wave?: number | null;
}
interface Plan {
  counts: Counts; total: number; subclouds: number; least_time: string; notes: string[];
  steps: Step[]; plan: string | null; policy: string | null; undo: boolean; soak: string;
  waves: {number: number; count: number; names: string[]}[];
  reboots: number; reboots_if_needed: number; download_bytes: number;
  cannot_undo: {name: string; why: string}[];
}
interface Patch {
  id: string; summary: string | null; repostate: string; patchstate: string; sw_version: string;
  reboot_required: boolean; requires: string[]; select: string | null;
}
interface Certificate {
  subcloud: string; host: string | null; check: string; certificate: string; expires_at: string;
  status: string; expiry: string;
}
