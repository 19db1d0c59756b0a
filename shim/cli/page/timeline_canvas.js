// A timeline on the screen: what is in view, and what is picked out.

const POINTER_REACH = 3;

class TimelineCanvas {
    /**
     * @param {Timeline} timeline
     * @param {() => void} onChange of the view or the selection
     */
    constructor(timeline, onChange) {
        const {bands, height} = bandsOf(timeline);
        this.timeline = timeline;
        this.onChange = onChange;
        this.bands = bands;
        this.bandOfRow = new Map(bands.map(band => [band.row, band]));
        this.view = new Viewport(timeline.end);
        /** @type {Marks} */
        this.marks = {links: [], matches: null, range: null};
        this.isDrawDue = false;

        // The canvas is only as tall as its frame, and sticks to it while a spacer scrolls.
        this.canvas = element('canvas', {
            tabindex: '0',
            role: 'application',
            'aria-label': 'Timeline. Plus and minus zoom, A and D pan, and the arrow keys select.',
        });
        const spacer = element('div', '', this.canvas);
        spacer.style.height = `${height}px`;
        this.frame = element('div', 'timeline-frame', spacer);
        this.frame.addEventListener('scroll', () => this.redraw());
        new ResizeObserver(() => this.draw()).observe(this.frame);
    }

    /** @param {Span} span */
    bandOf(span) {
        return /** @type {Band} */ (this.bandOfRow.get(span.lane.rows[span.depth]));
    }

    redraw() {
        if (!this.isDrawDue) requestAnimationFrame(() => this.draw());
        this.isDrawDue = true;
    }

    draw() {
        const {canvas, frame, view} = this;
        const context = canvas.getContext('2d');
        this.isDrawDue = false;
        if (!context || !frame.isConnected) return;
        view.width = frame.clientWidth;
        view.height = frame.clientHeight;
        view.scroll = frame.scrollTop;
        canvas.style.height = `${view.height}px`;
        canvas.width = view.width * devicePixelRatio;
        canvas.height = view.height * devicePixelRatio;
        context.scale(devicePixelRatio, devicePixelRatio);
        new Painter(context, view, span => this.bandOf(span))
            .paint(this.timeline, this.bands, this.marks);
    }

    /** @param {(view: Viewport) => void} change */
    move(change) {
        change(this.view);
        this.redraw();
        this.onChange();
    }

    /** @param {number} factor */
    zoom(factor) {
        const {start, length} = this.view, {selected} = this.marks;
        const focus = selected ? (selected.start + selected.end) / 2 : -1;
        const isInView = focus >= start && focus <= start + length;
        this.move(view => view.zoom(factor, isInView ? focus : start + length / 2));
    }

    /**
     * @param {{start: number, end: number}} span
     * @param {number} share of the view that it is to fill
     */
    fit({start, end}, share = 0.94) {
        const length = Math.max((end - start) / share, SHORTEST_VIEW_NS);
        this.move(view => view.show((start + end - length) / 2, length));
    }

    showAll() {
        this.move(view => view.show(0, Infinity));
    }

    /**
     * @param {number} x
     * @param {number} y
     * @returns {{span?: Span, counter?: Counter, step?: Timeline['steps'][0]}}
     */
    thingAt(x, y) {
        const {view} = this, time = view.timeAt(x);
        if (x < view.gutter) return {};
        if (y < RULER_HEIGHT)
            return {step: this.timeline.steps.find(step => step.start <= time && time < step.end)};
        const band =
            this.bands.find(band => y >= view.yOf(band) && y < view.yOf(band) + band.height);
        return {
            span: band?.row?.nearest(time, POINTER_REACH * view.nsPerPixel),
            counter: band?.counter,
        };
    }

    /** @param {Span|undefined} span */
    hover(span) {
        if (span !== this.marks.hovered) this.redraw();
        this.marks.hovered = span;
    }

    /** @param {Span|undefined} span */
    select(span) {
        const launch = span && this.timeline.launchOf(span);
        this.marks.selected = span;
        if (span && launch)
            this.marks.links = [[launch, span]];
        else
            this.marks.links = span ? this.timeline.workOf(span).map(work => [span, work]) : [];
        this.redraw();
        this.onChange();
    }

    /**
     * Selects it, and moves the view no more than it must.
     * @param {Span} span
     */
    reveal(span) {
        const {view, frame} = this, {top} = this.bandOf(span);
        const lowest = top + RULER_HEIGHT + 2 * ROW_HEIGHT - frame.clientHeight;
        frame.scrollTop = clamp(frame.scrollTop, lowest, top - ROW_HEIGHT);
        if (span.end < view.start || span.start > view.start + view.length)
            view.show((span.start + span.end - view.length) / 2, view.length);
        this.select(span);
    }

    /** @param {Span[]|null} spans in order; the others are dimmed */
    highlight(spans) {
        /** @type {Map<Row, Span[]>} */
        const byRow = new Map();
        for (const span of spans ?? []) {
            const row = span.lane.rows[span.depth];
            byRow.get(row)?.push(span) ?? byRow.set(row, [span]);
        }
        this.marks.matches =
            spans && new Map([...byRow].map(([row, found]) => [row, new Row(found)]));
        this.redraw();
    }
}
