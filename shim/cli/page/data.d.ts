// The data that the command puts in the page. Times are nanoseconds.

// What `stepprof report --json` prints, as far as the page reads it.

interface RunReport {
    version: string;
    source: string;
    command: string|null;
    notes: string[];
    problems: string[];
    hangs: Hang[];
    slow_steps: Stall[];
    step_times: StepSeries[];
    windows: ReportWindow[];
}

interface Hang {
    state: string;
    waited_ns: number;
    headline: string;
    evidence: string[];
    trace: string|null;
}

interface Stall {
    lost_ns: number;
    headline: string;
    text: string|null;
    repeats: string|null;
    trace: string|null;
    window: string|null;
}

interface StepSeries {
    role: string|null;
    phase: string|null;
    steps: number;
    median_ns: number|null;
    max_ns: number;
    slowest_step: number|null;
    points: StepPoint[];
    changes: PaceChange[];
}

interface PaceChange {
    step: number;
    text: string;
}

interface StepPoint {
    start_ns: number|null;
    first_step: number;
    last_step: number;
    mean_ns: number;
    min_ns: number;
    max_ns: number;
}

interface ReportWindow {
    name: string;
    title: string;
    role: string|null;
    phase: string|null;
    first_step: number|null;
    last_step: number|null;
    complete: boolean|null;
    step_ns: number|null;
    detailed: boolean;
    // The rest only if it is detailed.
    notes: string[];
    typical: string|null;
    cost: string|null;
    findings: Finding[];
    shown: number|null;
    analysis: Analysis|null;
    missing_ranks: number[];
    straggler: {verdict: string, ranks: number[], headline: string, evidence: string};
    ranks: Rank[];
}

interface Finding {
    kind: string;
    saving_ns: number;
    line: string|null;
    headline: string;
    evidence: string;
    remedy: string;
    rank: number|null;
    rank_count: number;
}

type Parts = Record<string, number>;

interface Breakdown {
    wall_ns: number;
    parts_ns: Parts;
}

interface Total {
    name: string;
    count: number;
    dur_ns: number;
    bytes?: number;
    gpu_ns?: number;
    where?: string|null;
}

interface Analysis {
    withheld: string|null;
    step_count: number;
    total: Breakdown;
    steps: (Breakdown&{step: number})[];
    // A ledger has none of these.
    kernels?: Total[];
    copies?: Total[];
    syncs?: Total[];
    ranges?: Total[];
}

interface RankStep {
    step: number;
    wall_ns: number;
    collective_ns: number;
    compute_ns: number;
    idle_ns: number;
}

interface Rank {
    rank: number|null;
    host: string|null;
    pid: number|null;
    trace: string|null;
    complete: boolean;
    why: string|null;
    step_ns: number|null;
    wall_ns: number|null;
    collective_ns: number|null;
    parts: Parts|null;
    steps: RankStep[];
}

// What page.c adds.

interface Contents {
    parts: {key: string, label: string}[];
    looks: {colour: string, label: string}[];
    throttles: {bit: number, name: string}[];
    traces: TraceEntry[];
}

interface TraceEntry {
    id: string;  // of the element that holds its TraceData
    window: number;
    member: number;  // in the window's ranks
    error: string|null;
}

// What timeline_json.c and flame_json.c write. A name is an index into `names`.

interface TraceData {
    timeline: TimelineData;
    flame: FlameData;
}

interface TimelineData {
    gaps: string|null;
    cut: string|null;
    host_only: boolean;
    names: string[];
    frames: [caller: number, name: number, file: number, line: number, isOwn: number][];
    steps: [number: number, start: number, end: number][];
    lanes: {device: number|null, id: number, spans: number[]}[];
    counters: {device: number, name: string, is_throttle: boolean, samples: number[]}[];
}

interface FlameData {
    has_python: boolean;
    nodes: [parent: number, label: string, look: string, count: number, ns: number][];
}
