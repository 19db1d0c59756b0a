// The timeline, with its toolbar, legend and search.

const TIMELINE_HELP = 'Wheel to zoom, drag to pan, Shift-drag to zoom to a range, click for ' +
    'details. Keys: W S zoom, A D pan, arrows select, F fits, 0 shows all.';

class TimelineSection {
    /**
     * @param {TimelineData} data
     * @param {Contents} contents
     */
    constructor(data, {looks, throttles}) {
        this.timeline = new Timeline(data, looks);
        this.chart = new TimelineCanvas(this.timeline, () => this.update());
        followWheel(this.chart);
        followKeys(this.chart);
        followPointer(this.chart, pointDescriber(this.chart, throttles));

        /** @type {Span[]} */
        this.matches = [];
        this.matchIndex = -1;
        /** @type {Span|undefined} */
        this.described = undefined;
        this.query = element('input', {
            type: 'search',
            placeholder: 'Name or file:line',
            'aria-label': 'Search the timeline',
        });
        this.query.addEventListener('input', () => this.search());
        this.query.addEventListener('keydown', event => {
            if (event.key === 'Enter') this.nextMatch(event.shiftKey ? -1 : 1);
        });
        this.tally = element('output', 'tally');
        this.extent = element('output', {class: 'extent', 'aria-live': 'off'});
        this.details = element('div', {class: 'details', 'aria-live': 'polite'});
        this.content = [
            this.warnings(data),
            element(
                'div', 'card timeline', this.toolbar(), this.chart.frame, this.legend(),
                this.details),
            element('p', 'hint', TIMELINE_HELP),
        ].flat();
        this.update();
    }

    /** @param {TimelineData} data */
    warnings(data) {
        const {hidden} = this.timeline;
        const texts = [
            data.cut,
            data.gaps && `Records may be missing, so a gap need not be idle time: ${data.gaps}`,
            data.host_only && 'This trace has host calls only: no GPU record was collected',
            hidden > 0 &&
                `Not drawn: ${counted(hidden, 'span')} nested over ${MOST_ROWS_PER_LANE} deep`,
        ];
        return texts.map(text => text && element('p', 'callout', sentence(text)));
    }

    toolbar() {
        const {chart} = this, {steps} = this.timeline;
        this.stepMenu = menu(
            'Step', ['All', ...steps.map(step => `${step.number}`)], 0,
            index => index ? chart.fit(steps[index - 1]) : chart.showAll());
        return element(
            'div', 'toolbar',
            element(
                'span', 'joined',
                button('−', () => chart.zoom(1 / ZOOM_STEP), {'aria-label': 'Zoom out'}),
                button('+', () => chart.zoom(ZOOM_STEP), {'aria-label': 'Zoom in'}),
                button('Show all', () => chart.showAll())),
            steps.length > 1 && this.stepMenu, this.extent, this.tally,
            element(
                'span', 'joined', this.query,
                button('‹', () => this.nextMatch(-1), {'aria-label': 'Previous match'}),
                button('›', () => this.nextMatch(1), {'aria-label': 'Next match'})));
    }

    legend() {
        const used = new Set(this.timeline.spans.map(span => span.look));
        const looks = this.timeline.looks.filter(look => used.has(look.colour));
        return element(
            'div', 'legend',
            looks.map(look => element('span', '', swatch(look.colour), look.label)));
    }

    update() {
        const {view, marks} = this.chart;
        this.extent.textContent = `${duration(view.length)} from ${
            moment(view.start, view.length / 100, view.start + view.length)}`;
        const middle = view.start + view.length / 2;
        const step =
            this.timeline.steps.findIndex(step => step.start <= middle && middle < step.end);
        const select = this.stepMenu?.querySelector('select');
        if (select) select.selectedIndex = view.isWhole ? 0 : step + 1;
        if (marks.selected !== this.described) fill(this.details, describeSelection(this.chart));
        this.described = marks.selected;
    }

    search() {
        const query = this.query.value.trim();
        this.matches = query ? this.timeline.search(query) : [];
        this.matchIndex = -1;
        this.chart.highlight(query ? this.matches : null);
        this.tally.textContent = query && `${grouped(this.matches.length)} found`;
    }

    /** @param {number} direction */
    nextMatch(direction) {
        const {length} = this.matches;
        const from = this.matchIndex < 0 && direction < 0 ? 0 : this.matchIndex;
        if (length > 0) this.showMatch((from + direction + length) % length);
    }

    /**
     * Wide enough to see, and with its surroundings.
     * @param {number} index
     */
    showMatch(index) {
        const span = this.matches[index];
        this.matchIndex = index;
        this.tally.textContent = `${grouped(index + 1)} of ${grouped(this.matches.length)}`;
        this.chart.fit(span, clamp((span.end - span.start) / this.chart.view.length, 0.02, 0.6));
        this.chart.reveal(span);
    }

    /**
     * Goes to the longest match, on the host if any is there.
     * @param {string} query
     */
    find(query) {
        this.query.value = query;
        this.search();
        const calls = this.matches.filter(span => !span.lane.isGpu);
        const spans = calls.length ? calls : this.matches;
        if (spans.length === 0) return;
        const longest = spans.reduce((a, b) => b.end - b.start > a.end - a.start ? b : a);
        this.chart.fit(this.timeline.stepOf(longest) ?? {start: 0, end: this.timeline.end});
        this.showMatch(this.matches.indexOf(longest));
    }

    /** @param {number} number */
    showStep(number) {
        const step = this.timeline.steps.find(step => step.number === number);
        if (step) this.chart.fit(step);
    }
}
