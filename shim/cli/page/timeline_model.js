// One trace's spans, laid out in rows. Times count from its first event.

/** Since the last span's start; length; name; look; correlation; stack; bytes. */
const SPAN_FIELDS = 7;
const MOST_ROWS_PER_LANE = 48;

/**
 * @typedef {object} Span
 * @property {number} start
 * @property {number} end
 * @property {string} name
 * @property {string} look
 * @property {number} correlation
 * @property {number} stack its innermost frame, or 0; GPU work has its launch's
 * @property {number} bytes
 * @property {Lane} lane
 * @property {number} depth its row in the lane
 */

/** @typedef {{name: string, group: string, isGpu: boolean, rows: Row[]}} Lane */
/** @typedef {{caller: number, name: string, file: string, line: number, isOwn: boolean}} Frame */

/**
 * @typedef {object} Counter
 * @property {string} name
 * @property {string} group
 * @property {boolean} isThrottle
 * @property {number[]} times
 * @property {number[]} values
 * @property {number} least
 * @property {number} most
 */

/**
 * The first index for which `isReached` holds, as it does for all later ones; else `count`.
 * @param {number} count
 * @param {(index: number) => boolean} isReached
 */
function firstIndex(count, isReached) {
    let low = 0, high = count;
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (isReached(middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/** Spans in order, none of which overlap. */
class Row {
    /** @param {Span[]} spans */
    constructor(spans) {
        this.spans = spans;
        /** The total length of the spans before each. */
        this.busyBefore = new Float64Array(spans.length + 1);
        spans.forEach(
            (span, i) => this.busyBefore[i + 1] = this.busyBefore[i] + span.end - span.start);
    }

    /** @param {number} time */
    firstEndingFrom(time) {
        return firstIndex(this.spans.length, i => this.spans[i].end >= time);
    }

    /**
     * @param {number} time
     * @param {number} reach how far from `time` the span may be
     */
    nearest(time, reach) {
        const next = this.firstEndingFrom(time);
        const gap = (/** @type {Span} */ span) => Math.max(span.start - time, time - span.end, 0);
        const near = this.spans.slice(Math.max(next - 1, 0), next + 1);
        return near.filter(span => gap(span) <= reach).sort((a, b) => gap(a) - gap(b)).shift();
    }
}

class Timeline {
    /**
     * @param {TimelineData} data
     * @param {Contents['looks']} looks
     */
    constructor(data, looks) {
        this.looks = looks;
        /** @type {Span[]} */
        this.spans = [];
        /** Those that are nested too deeply to draw. */
        this.hidden = 0;
        this.end = 1;
        /** @type {Frame[]} frame N is at N - 1 */
        this.frames = data.frames.map(([caller, name, file, line, isOwn]) => {
            return {caller, name: data.names[name], file: data.names[file], line, isOwn: !!isOwn};
        });
        this.steps = data.steps.map(([number, start, end]) => ({number, start, end}));
        this.lanes = data.lanes.map(lane => this.readLane(lane, data.names));
        this.counters = data.counters.map(counter => this.readCounter(counter));
        for (const step of this.steps) this.end = Math.max(this.end, step.end);

        /** @type {Map<number, Span>} by correlation */
        this.calls = new Map();
        for (const span of this.spans) {
            if (span.correlation && !span.lane.isGpu && !this.calls.get(span.correlation)?.stack)
                this.calls.set(span.correlation, span);
        }
        for (const span of this.spans) span.stack ||= this.launchOf(span)?.stack ?? 0;
    }

    /**
     * @param {TimelineData['lanes'][0]} data
     * @param {string[]} names
     */
    readLane({device, id, spans: fields}, names) {
        const isGpu = device !== null;
        /** @type {Lane} */
        const lane = {
            name: `${isGpu ? 'Stream' : 'Thread'} ${id}`,
            group: isGpu ? `GPU ${device}` : 'Host',
            isGpu,
            rows: [],
        };
        /** @type {Span[][]} */
        const rows = [];
        for (let at = 0, start = 0; at < fields.length; at += SPAN_FIELDS) {
            start += fields[at];
            let depth = 0;
            while (depth < rows.length && rows[depth][rows[depth].length - 1].end > start) depth++;
            if (depth === MOST_ROWS_PER_LANE) {
                this.hidden++;
                continue;
            }
            const span = {
                start,
                end: start + fields[at + 1],
                name: names[fields[at + 2]],
                look: this.looks[fields[at + 3]].colour,
                correlation: fields[at + 4],
                stack: fields[at + 5],
                bytes: fields[at + 6],
                lane,
                depth,
            };
            (rows[depth] ??= []).push(span);
            this.spans.push(span);
            this.end = Math.max(this.end, span.end);
        }
        lane.rows = rows.map(spans => new Row(spans));
        return lane;
    }

    /**
     * @param {TimelineData['counters'][0]} data
     * @returns {Counter}
     */
    readCounter({device, name, is_throttle: isThrottle, samples}) {
        const times = samples.filter((_, i) => i % 2 === 0);
        const values = samples.filter((_, i) => i % 2 === 1);
        const least = values.reduce((a, b) => Math.min(a, b), 0);
        const most = values.reduce((a, b) => Math.max(a, b), 0);
        return {name, group: `GPU ${device} counters`, isThrottle, times, values, least, most};
    }

    /** @param {Span} span */
    launchOf(span) {
        return span.lane.isGpu ? this.calls.get(span.correlation) : undefined;
    }

    /** @param {Span} span a call; a graph's launch has much work */
    workOf(span) {
        if (span.lane.isGpu || !span.correlation) return [];
        return this.spans.filter(work => work.correlation === span.correlation && work.lane.isGpu);
    }

    /** @param {Span} span */
    stepOf(span) {
        const time = (this.launchOf(span) ?? span).start;
        const step = this.steps[firstIndex(this.steps.length, i => this.steps[i].start > time) - 1];
        return step && time <= step.end ? step : undefined;
    }

    /** @param {Span} span */
    stackOf(span) {
        const stack = [];
        for (let id = span.stack; id; id = this.frames[id - 1].caller)
            stack.push(this.frames[id - 1]);
        return stack;
    }

    /**
     * Spans, in order, whose name or Python stack holds the query. FILE:LINE must match exactly.
     * @param {string} query
     */
    search(query) {
        // The command ends a name that it has cut with three dots.
        const wanted = query.toLowerCase().replace(/(?<=.)\.\.\.$/, '');
        const isLine = /.:\d+$/.test(wanted);
        const frameMatches = [false];
        for (const {caller, name, file, line} of this.frames) {
            const text = `${name} /${file}:${line}`.toLowerCase();
            const matches = isLine ? text.endsWith(`/${wanted}`) : text.includes(wanted);
            frameMatches.push(matches || frameMatches[caller]);
        }
        const names = [...new Set(this.spans.map(span => span.name))];
        const matching = new Set(names.filter(name => name.toLowerCase().includes(wanted)));
        return this.spans.filter(span => frameMatches[span.stack] || matching.has(span.name))
            .sort((a, b) => a.start - b.start);
    }
}
