// What the API answers. Only the type checker reads this file.

/** A run or a server. All runs of one project have the same `group`. */
interface Instance {
  id: string;
  group: string;
  place: string;
  server: boolean;
  running: boolean;
}

interface Listed {
  id: string;
  key: string;
  state_dir: string;
  workload: string;
  project?: string;
  binary: string;
  method: string;
  host: string;
  port: number;
  path: string;
  operation?: string;
  summary: string;
  opens: string[];
}

interface Question extends Listed {
  ancestors: string[];
  query?: string;
  protocol?: string;
  arguments?: string;
  credentials: string[];
  reason?: string;
  message?: string;
  proposal?: string;
  count: number;
  first: string;
  last: string;
  held_until?: string;
  answers: string[];
  usual_answer: string;
  rule?: string;
  why_no_rule?: string;
}

interface Grant extends Listed {
  once: boolean;
  expires: string;
  user: string;
}

interface Approvals {
  version: string;
  questions: Question[];
  grants: Grant[];
  grant_count: number;
  problems: string[];
}

interface Preview {
  opens: string[];
  ways?: Way[];
  rule?: string;
  why_no_rule?: string;
}

/** docs/reference/monitoring.md has the fields. A damaged log may have anything in them. */
type AuditRecord = Record<string, unknown>;

interface Row {
  instance: string;
  group: string;
  outcome: string;
  record: AuditRecord;
}

interface Chart {
  start: number;
  step: number;
  counted_since: number;
  allowed: number[];
  refused: number[];
}

interface Traffic {
  rows: Row[];
  has_all: boolean;
  chart: Chart;
  groups: Instance[];
  damaged: { log: string; lines: number }[];
}

interface Explanation {
  is_reproduced: boolean;
  is_allowed_now: boolean;
  has_policy_changed: boolean;
  entry?: { what: string; source: string };
  rule?: { what: string; source: string };
  nearest?: string;
}

interface Run {
  id: number;
  command: string;
  folder: string;
  state: string;
  started: string;
  ended: string | null;
  exit_status: number | null;
  undoes: number | null;
  beside: number[];
  checkpoint: boolean;
  not_kept: string[];
  files_changed: number | null;
  refs_changed: string[];
  warnings: string[];
  pushes: { repository: string; ref: string; deletes: boolean }[];
  hosts: Record<string, number>;
  tokens: Record<
    string,
    { calls: number; input: number; cached: number; output: number; estimated: boolean }
  >;
  refused: number;
  refusals: { count: number; request: string; reason: string }[];
}

interface Budget {
  per_ms: number;
  tokens?: number;
  calls?: number;
  spent_tokens?: number;
  spent_calls?: number;
  renews_ms?: number;
}

interface Project {
  id: string;
  folder: string;
  group?: string;
  budget?: Budget | null;
  why_no_budget?: string;
  runs: Run[];
}

interface ChangedFile {
  path: string;
  change: string;
  remark: string;
  runs_on_host: boolean;
  hunks: string;
  is_cut: boolean;
}

interface Diff {
  files: ChangedFile[];
  file_count: number;
  refs: { name: string; before: string; after: string }[];
}

interface Undone {
  run?: number;
  files?: number;
  later_edits: number;
  notes: string[];
  failures: string[];
}

interface Way {
  kind: "anyone" | "write" | "read";
  cause: string;
  why: string;
  host: string;
  ports: number[];
  entry: string;
  source?: string;
  rules: string[];
  credentials: string[];
  taints: string[];
  binaries: string[];
  interpreters: string[];
  fix: string;
  decided: boolean;
  witness: { method: string; url: string; body?: string } | null;
}

interface Readable {
  type: string;
  name: string;
  credentials: string[];
  taints: string[];
}

interface AuthorityReport {
  starts_with: string[];
  taints: string[];
  readable: Readable[];
  readable_count: number;
  ways: Way[];
  way_count: number;
  notes: string[];
}

interface Taint {
  taint: string;
  time: string;
  cause: string;
  request?: string;
  entry?: string;
  binary?: string;
  open_ports?: number[];
}

interface Authority {
  subjects: Instance[];
  subject?: Instance;
  workload?: string;
  workloads?: string[];
  version?: string;
  report?: AuthorityReport;
  taints?: Taint[];
  problems?: string[];
}

/** What `h` takes as children. A text is never read as markup. */
type Child = Node | string | number | false | null | undefined | Child[];

/** Each screen's module has this. It works until the signal aborts. */
type ShowScreen = (root: HTMLElement, signal: AbortSignal) => void;
