// What the wheel, the pointer and the keys do on a timeline.

const ZOOM_STEP = 1.6;
const PAN_PIXELS = 120;
const DRAG_THRESHOLD = 4;
/** A wheel that was scrolling the page this recently goes on scrolling it. */
const SCROLL_MEMORY_MS = 250;

let pageScrolledAt = -Infinity;
addEventListener('wheel', event => {
    if (!event.defaultPrevented) pageScrolledAt = event.timeStamp;
}, {passive: true});

/** @param {TimelineCanvas} chart */
function followWheel(chart) {
    chart.canvas.addEventListener('wheel', event => {
        const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 2 * ROW_HEIGHT;
        const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
        const isScrolling = event.timeStamp - pageScrolledAt < SCROLL_MEMORY_MS ||
            event.offsetX < chart.view.gutter || (event.deltaY > 0 && chart.view.isWhole);
        // A pinch on a touchpad comes as a wheel with Ctrl, in small steps.
        const factor =
            Math.exp(-clamp(event.deltaY * unit * (event.ctrlKey ? 3 : 1), -200, 200) / 250);
        if (isSideways)
            chart.move(view => view.pan((event.deltaX || event.deltaY) * unit));
        else if (event.ctrlKey || !isScrolling)
            chart.move(view => view.zoom(factor, view.timeAt(event.offsetX)));
        else
            return;
        event.preventDefault();
        hideTooltip();
    }, {passive: false});
}

/**
 * @param {TimelineCanvas} chart
 * @param {(x: number, y: number) => Child[]|undefined} describe what is at a point
 */
function followPointer(chart, describe) {
    const {canvas, marks, view} = chart;
    /** @type {{x: number, y: number, isRange: boolean, hasMoved: boolean}|null} */
    let drag = null;

    canvas.addEventListener('pointerdown', event => {
        if (event.button !== 0) return;
        drag = {x: event.offsetX, y: event.offsetY, isRange: event.shiftKey, hasMoved: false};
        canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener('pointermove', ({offsetX: x, offsetY: y, clientX, clientY}) => {
        const content = !drag && describe(x, y);
        chart.hover(drag ? undefined : chart.thingAt(x, y).span);
        if (content)
            showTooltip(clientX, clientY, content);
        else
            hideTooltip();
        if (!drag || !(drag.hasMoved ||= Math.hypot(x - drag.x, y - drag.y) > DRAG_THRESHOLD))
            return;
        if (drag.isRange) {
            marks.range = [view.timeAt(Math.min(x, drag.x)), view.timeAt(Math.max(x, drag.x))];
            chart.redraw();
        } else {
            const pixels = drag.x - x;
            chart.frame.scrollTop += drag.y - y;
            chart.move(() => view.pan(pixels));
            [drag.x, drag.y] = [x, y];
        }
    });
    canvas.addEventListener('pointerup', event => {
        const {span, step} = chart.thingAt(event.offsetX, event.offsetY);
        if (marks.range)
            chart.fit({start: marks.range[0], end: marks.range[1]}, 1);
        else if (drag && !drag.hasMoved)
            step ? chart.fit(step) : chart.select(span);
    });
    canvas.addEventListener('lostpointercapture', () => {
        drag = marks.range = null;
        chart.redraw();
    });
    canvas.addEventListener('pointerleave', () => {
        chart.hover(undefined);
        hideTooltip();
    });
    canvas.addEventListener('dblclick', () => marks.selected && chart.fit(marks.selected, 0.6));
}

/**
 * The span that an arrow key leads to. With none selected, it is one in the middle of the view.
 * @param {TimelineCanvas} chart
 * @param {[number, number]} direction
 */
function spanBeside(chart, [dx, dy]) {
    const {selected} = chart.marks, rows = chart.bands.flatMap(band => band.row ?? []);
    if (!selected) return rows[0]?.nearest(chart.view.start + chart.view.length / 2, Infinity);
    const row = selected.lane.rows[selected.depth];
    if (dx) return row.spans[row.spans.indexOf(selected) + dx];
    return rows[rows.indexOf(row) + dy]?.nearest((selected.start + selected.end) / 2, Infinity);
}

/** @param {TimelineCanvas} chart */
function followKeys(chart) {
    /** @type {[string[], () => void][]} */
    const actions = [
        [['+', '=', 'w'], () => chart.zoom(ZOOM_STEP)],
        [['-', 's'], () => chart.zoom(1 / ZOOM_STEP)],
        [['a'], () => chart.move(view => view.pan(-PAN_PIXELS))],
        [['d'], () => chart.move(view => view.pan(PAN_PIXELS))],
        [['0', 'home'], () => chart.showAll()],
        [['f', 'enter'], () => chart.marks.selected && chart.fit(chart.marks.selected, 0.6)],
        [['escape'], () => chart.select(undefined)],
    ];
    chart.canvas.addEventListener('keydown', event => {
        const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()))?.[1];
        const direction = ARROWS[event.key];
        if (event.ctrlKey || event.metaKey || event.altKey || !(action || direction)) return;
        event.preventDefault();
        hideTooltip();
        const span = direction && spanBeside(chart, direction);
        if (span) chart.reveal(span);
        action?.();
    });
}
