// The page's one tooltip.

const TOOLTIP_OFFSET = 14;

/**
 * @param {number} x in the viewport
 * @param {number} y
 * @param {Child[]} content
 */
function showTooltip(x, y, content) {
    const tooltip = find('#tooltip');
    fill(tooltip, content);
    tooltip.hidden = false;
    const {clientWidth, clientHeight} = document.documentElement;
    /** @type {(at: number, size: number, room: number) => string} */
    const place = (at, size, room) => {
        const fits = at + TOOLTIP_OFFSET + size <= room;
        return `${Math.max(0, fits ? at + TOOLTIP_OFFSET : at - TOOLTIP_OFFSET - size)}px`;
    };
    const left = place(x, tooltip.offsetWidth, clientWidth);
    const top = place(y, tooltip.offsetHeight, clientHeight);
    tooltip.style.transform = `translate(${left}, ${top})`;
}

function hideTooltip() {
    find('#tooltip').hidden = true;
}

/**
 * Under the pointer, and on keyboard focus.
 * @template {HTMLElement} Target
 * @param {Target} target
 * @param {() => Child[]} content
 */
function withTooltip(target, content) {
    target.addEventListener(
        'pointermove', event => showTooltip(event.clientX, event.clientY, content()));
    target.addEventListener('focus', () => {
        const {left, bottom} = target.getBoundingClientRect();
        if (target.matches(':focus-visible'))
            showTooltip(left, bottom - TOOLTIP_OFFSET / 2, content());
    });
    target.addEventListener('pointerleave', hideTooltip);
    target.addEventListener('blur', hideTooltip);
    return target;
}

/** @param {...Child} text */
function tooltipTitle(...text) {
    return element('strong', 'title', text);
}
