// What `report/src/page/` hands to the browser. Every figure arrives already computed and
// written out, so that a page can't disagree with the terminal. Every string is untrusted.

/** The JSON in `<script id="page">`. */
export type Page = ReportPage | ClusterPage | LeaderboardPage | DossierPage;

export interface Common {
  title: string;
  /** Short facts for under the title, such as the agent, the model and the number of trials. */
  facts: string[];
  /** What a reader must see before any figure. */
  notices: Notice[];
  /** The release of skilltrial that wrote the page. */
  version: string;
}

export interface Notice {
  kind: "scripted" | "notional" | "incomplete" | "provisional" | "sample";
  text: string;
}

/** A number to plot, its interval if it has one, and both in words. */
export interface Figure {
  value: number;
  lo: number | null;
  hi: number | null;
  text: string;
}

/** The first cell of each row names it. */
export interface Table {
  header: string[];
  rows: string[][];
}

export interface Fact {
  label: string;
  value: string;
}

export type Verdict = "helps" | "hurts" | "equivalent" | "inconclusive" | "invalid";

export type Decision = "adopt" | "drop" | "undecided";

export type CostVerdict = "cheaper" | "dearer" | "inconclusive";

export interface ReportPage extends Common {
  kind: "report";
  /** Whether a script played the model. A plot that is copied must say so too. */
  scripted: boolean;
  /** Within this fraction of zero, an arm is equivalent to the baseline. */
  margin: number;
  /** What to do, in the run's first sentences. */
  conclusion: string | null;
  /** The decision that the conclusion leads with. */
  decision: Decision | null;
  /** The name of the arm that the others are compared with. */
  baseline: string;
  gates: Gate[];
  /** A row for each arm, and a column for each key that differs. Null if only skills do. */
  setups: Table | null;
  crossing: Crossing | null;
  /** The baseline first, if the run has one. */
  arms: Arm[];
  notes: string[];
  /** A row for each skill of a repository, on its own evals. */
  bySkill: Section | null;
  whys: Why[];
  /** Tables with a column for each arm: cost, outcome beside process, conduct, faults and so on. */
  sections: Section[];
  pinned: Fact[];
  tasks: Task[];
  /** By task, then arm, then number. */
  trials: Trial[];
  /**
   * Where the parts of the evidence are, each an `Evidence[]`:
   * - `inline`: JSON in `<script id="evidence-PART">`
   * - `files`: `index.files/PART.js`, which calls `skilltrialEvidence("PART", [...])`
   * - `server`: JSON at `evidence/PART.json`
   */
  evidenceFrom: "inline" | "files" | "server";
  /** A link to the page that lists this one. */
  parent: { text: string; href: string } | null;
  /** Set where a coordinator serves the page. `data.json` is then this page as it stands. */
  live: Live | null;
}

/** How one arm's trials differ from the baseline's. */
export interface Why {
  title: string;
  /** Each `href` is a hash that opens two trials side by side. */
  findings: { text: string; href: string }[];
  remarks: string[];
}

export interface Gate {
  name: string;
  pass: boolean;
  message: string;
}

/** Arms that cross the values of one key with those of others. */
export interface Crossing {
  rowKeys: string[];
  columnKey: string;
  columns: string[];
  /** Each has a value for each row key, and for each column an index into `arms`. */
  rows: { values: string[]; arms: (number | null)[] }[];
}

export interface Arm {
  id: string;
  isBaseline: boolean;
  /** Null for the baseline, a trigger set, and a run that is still going on. */
  verdict: Verdict | null;
  /** Whether something in the run keeps the figures from giving a verdict. */
  withheld: boolean;
  /** Null for the baseline, a placebo and a trigger set. */
  decision: Decision | null;
  costVerdict: CostVerdict | null;
  /** The decision in one sentence. */
  advice: string | null;
  /** The finding in one sentence. Null for the baseline. */
  headline: string | null;
  /** Further sentences on it. */
  remarks: string[];
  /** Those of the remarks that the verdict must not be quoted without. */
  caveats: string[];
  /** The level of its Δ intervals, as in "95%". */
  level: string | null;
  /** A fraction, with its 95% interval. */
  passRate: Figure | null;
  /** Mean dollars a trial, with a 95% interval unless costs never vary. */
  cost: Figure | null;
  /** Dollars spent for each trial that passed. */
  costPerPass: Figure | null;
  /** Mean tokens a trial. */
  tokens: Figure | null;
  /** Fractions, from -1 to 1. Their text is in points. */
  delta: Figure | null;
  deltaLikeThese: Figure | null;
  outcomeDelta: Figure | null;
  processDelta: Figure | null;
  costRatio: Figure | null;
}

export interface Section {
  title: string;
  /** What its rows mean. */
  legend: string;
  table: Table;
}

export interface Task {
  id: string;
  /** Set when it can't tell the arms apart. */
  flag: "saturated" | "never-solved" | null;
  tags: string[];
}

export interface Trial {
  /** Indices into `arms` and `tasks`. */
  arm: number;
  task: number;
  /** From 1. */
  number: number;
  /** A fault counts in no rate. */
  status: "passed" | "failed" | "fault";
  /** What is worth a look, such as "false done", "tampered", "hit a limit" or "skill not used". */
  flags: string[];
  /** Its part of the evidence, and its place in that part. */
  evidence: [string, number];
}

export interface Evidence {
  /** Cost, tokens, time, turns and the like. */
  facts: Fact[];
  error: string | null;
  graders: Grade[];
  failedTests: string[];
  tamperedFiles: string[];
  /** Empty where the run kept no agent-neutral transcript. */
  steps: Step[];
  /** The agent's own output, where there are no steps. */
  rawTranscript: string | null;
  finalMessage: string;
  /** A unified diff. */
  diff: string | null;
  testOutput: string | null;
  judge: Question[];
}

export interface Grade {
  name: string;
  pass: boolean;
  scored: boolean;
  group: "outcome" | "process";
  evidence: string;
}

export type Step =
  | { kind: "user" | "agent"; text: string }
  /** Stands for steps that were left out for their size. */
  | { kind: "gap"; text: string }
  | {
      kind: "tool";
      name: string;
      /** One line, such as the command or the file's path. */
      summary: string;
      input: string;
      output: string;
      /** Null if it never returned. */
      succeeded: boolean | null;
    };

export interface Question {
  grader: string;
  /** What the judge was asked, without the material. */
  instructions: string;
  votes: string[];
  decision: string;
}

/** How a run stands. It is also `progress.json`, which is cheap to ask for. */
export interface Live {
  /** Changes whenever `data.json` does. */
  version: string;
  hasEnded: boolean;
  /** "running", "waiting", "paused", "complete", "cancelled", "budget spent" or "stopped". */
  state: string;
  finished: number;
  total: number;
  running: number;
  spend: string;
  /** The most that it may spend. */
  cap: string | null;
  /** Why it waits, or why it was stopped. */
  remark: string | null;
  workers: Table;
}

/** A coordinator's front page. `data.json` is this page as it stands. */
export interface ClusterPage extends Common {
  kind: "cluster";
  runs: ListedRun[];
  workers: Table;
}

export interface ListedRun extends Omit<Live, "version" | "workers"> {
  id: string;
  href: string;
}

export interface LeaderboardPage extends Common {
  kind: "leaderboard";
  boards: Board[];
  /** Results that can't be ranked. */
  unranked: Unranked[];
}

/** Skills that were measured under the same conditions. */
export interface Board {
  agent: string;
  model: string;
  suite: string;
  /** What sets it apart from another board of the same agent, model and suite. */
  conditions: Fact[];
  scripted: boolean;
  /** By falling Δ. */
  entries: Entry[];
}

/** One skill in one run. */
export interface Measurement {
  date: string;
  /** The skill's commit or hash. */
  version: string;
  verdict: Verdict;
  /** The level of Δ's interval. */
  level: string;
  /** Against the baseline of its own run. */
  delta: Figure;
  passRate: string;
  baselinePassRate: string;
  /** Mean dollars a trial. */
  cost: string;
  costRatio: Figure | null;
  trials: number;
  /** The run's report. */
  href: string;
}

/** A skill's latest measurement. */
export interface Entry extends Measurement {
  skill: string;
  /** The places that it could hold, as in "1" or "1–3". */
  rank: string;
  /** The skills that it can't be told from. */
  tiedWith: string[];
  /** Its earlier measurements, the newest first. */
  history: Measurement[];
}

export interface Unranked {
  run: string;
  skill: string | null;
  reason: string;
  href: string;
}

/** The findings of a study, such as an audit. */
export interface DossierPage extends Common {
  kind: "dossier";
  scripted: boolean;
  headline: { tone: Verdict; badge: string; text: string; remarks: string[] };
  blocks: Block[];
}

export type Block = { title: string; legend: string } & (
  | { kind: "table"; table: Table }
  | { kind: "effects"; margin: number; effects: Effect[] }
  | { kind: "matrix"; matrix: Matrix }
  | { kind: "list"; items: string[] }
  | { kind: "diff"; text: string }
  | { kind: "links"; links: { text: string; href: string }[] }
);

/** What was expected against what happened. A row and a column of one index agree. */
export interface Matrix {
  rows: string[];
  columns: string[];
  /** The row, the column and the count of each cell that is not zero. */
  cells: [number, number, number][];
}

export interface Effect {
  label: string;
  badge: string;
  tone: Verdict;
  figure: Figure;
}
