// The traces of one window that the page holds. The timeline and the flame graph show one of them.

/**
 * How other sections lead to the timeline.
 * @typedef {Pick<Traces, 'find'|'showStep'|'showRank'|'hasRank'>} Links
 */

/** @param {string} id of an element that holds JSON */
function embedded(id) {
    return JSON.parse(find(`#${id}`).textContent ?? '');
}

class Traces {
    /**
     * @param {ReportWindow} window
     * @param {TraceEntry[]} entries its own
     * @param {Contents} contents
     */
    constructor(window, entries, contents) {
        this.window = window;
        this.contents = contents;
        this.errors = entries.flatMap(entry => entry.error ?? []);
        this.entries = entries.filter(entry => !entry.error);
        /** @type {TraceEntry|undefined} */
        this.current = undefined;
        /** @type {TimelineSection|undefined} */
        this.timeline = undefined;
        if (this.entries.length)
            this.open(this.entries[0]);
        else
            this.explainAbsence();
    }

    explainAbsence() {
        const {window} = this;
        const why = window.ranks.some(rank => rank.trace) ?
            `Left out, to keep the page small. Ask for it with --window ${window.name}` :
            'There is no trace of this window';
        for (const id of ['timeline', 'flame'])
            fillSection(id, emptyNote(sentence(this.errors[0] ?? why)));
    }

    /** @param {TraceEntry} entry */
    labelOf({member}) {
        const rank = this.window.ranks[member];
        return rankName(rank) +
            (this.window.straggler.ranks.includes(rank.rank ?? -1) ? ' (straggler)' : '');
    }

    /** @param {string} section that it is in */
    chooser(section) {
        const {entries} = this, {length} = this.window.ranks;
        const labels = entries.map(entry => this.labelOf(entry));
        const chosen = entries.findIndex(entry => entry === this.current);
        const some = `This page holds ${entries.length} of the ${
            grouped(length)} ranks’ traces. Ask for others with --ranks.`;
        const choose = (/** @type {number} */ index) => {
            this.open(entries[index]);
            find(`#${section} .chooser select`).focus();
        };
        return length > 1 &&
            element(
                   'div', 'chooser', menu('Trace', labels, chosen, choose),
                   entries.length < length && element('span', 'muted', some));
    }

    /** @param {TraceEntry|undefined} entry */
    open(entry) {
        if (!entry || entry === this.current) return;
        this.current = entry;
        /** @type {TraceData} */
        const {timeline, flame} = embedded(entry.id);
        this.timeline =
            timeline.lanes.length ? new TimelineSection(timeline, this.contents) : undefined;
        fillSection(
            'timeline', this.chooser('timeline'),
            this.errors.map(error => element('p', 'callout warning', error)),
            this.timeline?.content ?? emptyNote('This trace has no calls, ranges or GPU work.'));
        const hasWork = flame.nodes.length > 1;
        fillSection(
            'flame', this.chooser('flame'),
            hasWork ? new FlameSection(flame).content : emptyNote('This trace has no GPU work.'));
    }

    /** @param {Rank|undefined} rank */
    entryOf(rank) {
        return this.entries.find(entry => this.window.ranks[entry.member] === rank);
    }

    /**
     * @param {Rank|undefined} rank by default, the one that the breakdown is of
     * @param {(timeline: TimelineSection) => void} action
     */
    goTo(rank, action) {
        this.open(this.entryOf(rank) ?? this.entries[0]);
        hideTooltip();
        if (!this.timeline) return;
        action(this.timeline);
        find('#timeline').scrollIntoView();
        this.timeline.chart.canvas.focus({preventScroll: true});
    }

    /** @param {Rank} rank */
    hasRank(rank) {
        return !!this.entryOf(rank);
    }

    /**
     * @param {string} query
     * @param {number|null} number of a rank
     */
    find(query, number) {
        const rank = this.window.ranks.find(rank => number !== null && rank.rank === number);
        this.goTo(rank, timeline => timeline.find(query));
    }

    /** @param {number} step */
    showStep(step) {
        this.goTo(undefined, timeline => timeline.showStep(step));
    }

    /**
     * @param {Rank} rank
     * @param {number|null} step
     */
    showRank(rank, step) {
        if (this.hasRank(rank))
            this.goTo(rank, timeline => step !== null && timeline.showStep(step));
    }
}
