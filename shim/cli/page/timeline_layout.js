// Where each row of a timeline is, and what part of it is in view.

const RULER_HEIGHT = 46;
const ROW_HEIGHT = 20;
const COUNTER_HEIGHT = 24;
const HEADING_HEIGHT = 24;
const LANE_GAP = 6;
const SHORTEST_VIEW_NS = 50;

/**
 * A strip across the canvas: a group's heading, a row of a lane, or a counter.
 * @typedef {{top: number, height: number, label: string, row?: Row, counter?: Counter}} Band
 */

/**
 * Streams come first, so that deep host stacks never push them out of sight. Counters come last.
 * @param {Timeline} timeline
 */
function bandsOf({lanes, counters}) {
    /** @type {Band[]} */
    const bands = [];
    let top = 0;
    const add = (/** @type {Omit<Band, 'top'>} */ band) => {
        bands.push({...band, top});
        top += band.height;
    };
    const tracks = [...lanes.filter(lane => lane.isGpu), ...lanes, ...counters];
    for (const group of new Set(tracks.map(track => track.group))) {
        add({height: HEADING_HEIGHT, label: group});
        for (const lane of lanes.filter(lane => lane.group === group)) {
            top += LANE_GAP;
            lane.rows.forEach(
                (row, i) => add({height: ROW_HEIGHT, label: i ? '' : lane.name, row}));
        }
        for (const counter of counters.filter(counter => counter.group === group)) {
            top += LANE_GAP;
            add({height: COUNTER_HEIGHT, label: counter.name, counter});
        }
        top += LANE_GAP;
    }
    return {bands, height: RULER_HEIGHT + top};
}

/** Maps between times and the canvas's CSS pixels. */
class Viewport {
    /** @param {number} end of the trace */
    constructor(end) {
        this.limit = Math.max(end, SHORTEST_VIEW_NS);
        this.start = 0;
        this.length = this.limit;
        this.width = 0;
        this.height = 0;
        this.scroll = 0;
    }

    /** The width of the labels on the left. */
    get gutter() {
        return this.width < 600 ? 84 : 168;
    }

    get nsPerPixel() {
        return this.length / Math.max(this.width - this.gutter, 1);
    }

    get isWhole() {
        return this.length >= this.limit;
    }

    /** @param {number} time */
    xOf(time) {
        return this.gutter + (time - this.start) / this.nsPerPixel;
    }

    /** @param {number} x */
    timeAt(x) {
        return this.start + (x - this.gutter) * this.nsPerPixel;
    }

    /** @param {Band} band */
    yOf(band) {
        return RULER_HEIGHT + band.top - this.scroll;
    }

    /**
     * @param {number} start
     * @param {number} length
     */
    show(start, length) {
        this.length = clamp(length, SHORTEST_VIEW_NS, this.limit);
        this.start = clamp(start, 0, this.limit - this.length);
    }

    /**
     * @param {number} factor above 1 to zoom in
     * @param {number} fixed the time that stays in its place
     */
    zoom(factor, fixed) {
        const length = clamp(this.length / factor, SHORTEST_VIEW_NS, this.limit);
        this.show(fixed - (fixed - this.start) * length / this.length, length);
    }

    /** @param {number} pixels */
    pan(pixels) {
        this.show(this.start + pixels * this.nsPerPixel, this.length);
    }
}
