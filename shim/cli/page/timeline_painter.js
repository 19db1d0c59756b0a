// Draws one frame of a timeline. The work is bounded by the pixels, not by the number of spans.

const LABEL_PADDING = 4;
/** A box that is wider than this gives up a pixel, to stand apart from the next. */
const NARROWEST_PARTED = 8;
const DIMMED = 0.3;
const MOST_LINKS = 200;

/**
 * @typedef {object} Marks what the reader has picked out
 * @property {Span} [hovered]
 * @property {Span} [selected]
 * @property {[Span, Span][]} links from a launch to its work
 * @property {Map<Row, Row>|null} matches of a search
 * @property {[number, number]|null} range that is being dragged out
 */

class Painter {
    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Viewport} view
     * @param {(span: Span) => Band} bandOf
     */
    constructor(context, view, bandOf) {
        this.context = context;
        this.view = view;
        this.bandOf = bandOf;
        this.colour = currentPalette();
        context.font = `11px ${this.colour('mono')}`;
        context.textBaseline = 'middle';
        this.letterWidth = context.measureText('0').width;
    }

    /**
     * @param {Timeline} timeline
     * @param {Band[]} bands
     * @param {Marks} marks
     */
    paint(timeline, bands, marks) {
        const {view} = this;
        const inView = bands.filter(
            band => view.yOf(band) + band.height > RULER_HEIGHT && view.yOf(band) < view.height);
        const steps = timeline.steps.filter(
            step => step.end >= view.start && step.start <= view.start + view.length);
        this.box('surface', 0, 0, view.width, view.height);
        for (const step of steps.filter(step => step.end - step.start > 4 * view.nsPerPixel))
            this.box('line', Math.round(view.xOf(step.start)), RULER_HEIGHT, 1, view.height);
        for (const band of inView) this.band(band, marks.matches);
        this.marks(marks);
        this.box('surface', 0, 0, view.width, RULER_HEIGHT);
        this.ruler();
        this.steps(steps);
        this.gutter(inView);
    }

    /** @type {(look: string, x: number, y: number, width: number, height: number) => void} */
    box(look, x, y, width, height) {
        this.context.fillStyle = this.colour(look);
        this.context.fillRect(x, y, width, height);
    }

    /** @type {(look: string, text: string, x: number, y: number, room: number) => void} */
    text(look, text, x, y, room) {
        const letters = Math.floor(room / this.letterWidth);
        if (letters < Math.min(4, text.length)) return;
        this.context.fillStyle = this.colour(look);
        const shown = text.length > letters ? `${text.slice(0, letters - 1)}…` : text;
        this.context.fillText(shown, x, y, room);
    }

    /**
     * The part that is in view, and at least a pixel. Whole pixels, or neighbours would seem apart.
     * @param {{start: number, end: number}} span
     */
    placeOf({start, end}) {
        const {view} = this;
        const x = Math.max(Math.round(view.xOf(start)), view.gutter - 2);
        return {x, width: clamp(Math.round(view.xOf(end)) - x, 1, view.width + 2 - x)};
    }

    /**
     * @param {Band} band
     * @param {Marks['matches']} matches
     */
    band(band, matches) {
        const y = this.view.yOf(band);
        if (band.counter) {
            this.counter(band.counter, y);
        } else if (!band.row) {
            this.box('sunken', 0, y, this.view.width, band.height);
        } else {
            this.row(band.row, y, matches ? DIMMED : 1);
            const found = matches?.get(band.row);
            if (found) this.row(found, y, 1, true);
        }
    }

    /**
     * Spans that share a pixel are drawn as one, paler the less of it they fill.
     * @param {Row} row
     * @param {number} y
     * @param {number} opacity
     * @param {boolean} isFound by a search, so never pale
     */
    row(row, y, opacity, isFound = false) {
        const {view, context} = this;
        const {nsPerPixel} = view, end = view.start + view.length;
        for (let i = row.firstEndingFrom(view.start); row.spans[i]?.start <= end;) {
            const span = row.spans[i];
            if (span.end - span.start >= nsPerPixel) {
                context.globalAlpha = opacity;
                this.span(span, y);
                i++;
                continue;
            }
            const x = Math.floor(view.xOf(span.start));
            const next = Math.max(row.firstEndingFrom(view.timeAt(x + 1)), i + 1);
            const filled = Math.min((row.busyBefore[next] - row.busyBefore[i]) / nsPerPixel, 1);
            context.globalAlpha = isFound ? 1 : opacity * (0.45 + 0.55 * filled);
            this.box(span.look, x, y, 1, ROW_HEIGHT - 2);
            i = next;
        }
        context.globalAlpha = 1;
    }

    /**
     * @param {Span} span
     * @param {number} y
     */
    span(span, y) {
        const {x, width} = this.placeOf(span);
        this.box(span.look, x, y, width > NARROWEST_PARTED ? width - 1 : width, ROW_HEIGHT - 2);
        if (width > 4 * this.letterWidth) {
            this.text(
                `on-${span.look}`, kernelLabel(span.name), x + LABEL_PADDING,
                y + ROW_HEIGHT / 2 - 0.5, width - 2 * LABEL_PADDING);
        }
    }

    /**
     * Each column of pixels shows the highest value that falls in it.
     * @param {Counter} counter
     * @param {number} y
     */
    counter({times, values, least, most, isThrottle}, y) {
        const {view} = this;
        const bottom = y + COUNTER_HEIGHT;
        this.box('line', view.gutter, bottom - 1, view.width, 1);
        let next = firstIndex(times.length, i => times[i] > view.start);
        for (let x = view.gutter; x < view.width; x++) {
            let peak = next > 0 ? values[next - 1] : -Infinity;
            for (const end = view.timeAt(x + 1); times[next] <= end; next++)
                peak = Math.max(peak, values[next]);
            if (isThrottle && peak > 0) {
                this.box('sync', x, y + COUNTER_HEIGHT / 3, 1, 2 * COUNTER_HEIGHT / 3);
            } else if (!isThrottle && peak > -Infinity) {
                const height = (COUNTER_HEIGHT - 2) * (peak - least) / (most - least || 1) + 1;
                this.box('counter', x, bottom - height, 1, height);
                this.box('accent', x, bottom - height, 1, 1);
            }
        }
        const note = isThrottle ? (most ? '' : 'none') : `peak ${grouped(most)}`;
        this.text('muted', note, view.gutter + LABEL_PADDING, y + COUNTER_HEIGHT / 2, view.width);
    }

    /** @param {Marks} marks */
    marks({hovered, selected, links, range}) {
        const {context, view} = this;
        context.strokeStyle = this.colour('text');
        const middleOf = (/** @type {Span} */ span) => view.yOf(this.bandOf(span)) + ROW_HEIGHT / 2;
        /** @type {(span: Span|undefined, thickness: number) => void} */
        const outline = (span, thickness) => {
            if (!span || span.end < view.start || span.start > view.start + view.length) return;
            const {x, width} = this.placeOf(span);
            context.lineWidth = thickness;
            context.strokeRect(x - 0.5, view.yOf(this.bandOf(span)) - 0.5, width, ROW_HEIGHT - 1);
        };
        for (const [call, work] of links.slice(0, MOST_LINKS)) {
            outline(call, 1);
            outline(work, 1);
            const [from, to] = [call, work].map(span => clamp(view.xOf(span.start), -1e4, 1e4));
            const halfway = (middleOf(call) + middleOf(work)) / 2;
            context.lineWidth = 1;
            context.beginPath();
            context.moveTo(from, middleOf(call));
            context.bezierCurveTo(from, halfway, to, halfway, to, middleOf(work));
            context.stroke();
        }
        outline(hovered, 1);
        outline(selected, 2);
        if (range) {
            const [from, to] = range.map(time => view.xOf(time));
            context.globalAlpha = DIMMED;
            this.box('accent', from, RULER_HEIGHT, to - from, view.height);
            context.globalAlpha = 1;
        }
    }

    ruler() {
        const {view} = this;
        const interval = roundInterval(110 * view.nsPerPixel), end = view.start + view.length;
        const first = Math.ceil(view.start / interval);
        for (let tick = 0; tick <= view.length / interval; tick++) {
            const time = (first + tick) * interval, x = Math.round(view.xOf(time));
            const label = moment(time, interval, end);
            this.box('line', x, 4, 1, 16);
            if (x + LABEL_PADDING + label.length * this.letterWidth < view.width)
                this.text('muted', label, x + LABEL_PADDING, 12, view.width);
        }
    }

    /** @param {Timeline['steps']} steps */
    steps(steps) {
        const y = RULER_HEIGHT - ROW_HEIGHT - 2;
        for (const step of steps) {
            const {x, width} = this.placeOf(step);
            const room = width - 2 * LABEL_PADDING;
            const full = `Step ${step.number}  ${duration(step.end - step.start)}`;
            const label = full.length * this.letterWidth < room ? full : `${step.number}`;
            this.box('counter', x, y, width > NARROWEST_PARTED ? width - 1 : width, ROW_HEIGHT - 1);
            this.text('text', label, x + LABEL_PADDING, y + ROW_HEIGHT / 2, room);
        }
    }

    /** @param {Band[]} bands */
    gutter(bands) {
        const {view} = this;
        const room = view.gutter - 12;
        this.box('surface', 0, 0, view.gutter, view.height);
        this.box('line', view.gutter - 1, 0, 1, view.height);
        for (const band of bands) {
            const isHeading = !band.row && !band.counter, y = view.yOf(band);
            if (isHeading) this.box('sunken', 0, y, view.gutter, band.height);
            this.text(isHeading ? 'text' : 'muted', band.label, 8, y + band.height / 2, room);
        }
        this.box('surface', 0, 0, view.gutter - 1, RULER_HEIGHT);
        this.box('line', 0, RULER_HEIGHT - 1, view.width, 1);
    }
}
