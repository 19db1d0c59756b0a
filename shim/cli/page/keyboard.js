// Many items share one stop of the Tab key, and the arrow keys move among them.

/** @type {Record<string, [number, number]>} */
const ARROWS = {
    ArrowLeft: [-1, 0],
    ArrowRight: [1, 0],
    ArrowUp: [0, -1],
    ArrowDown: [0, 1],
};

/**
 * The closest item in a direction on the screen. Left and right stay in their row.
 * @param {HTMLElement[]} items
 * @param {Element} from
 * @param {[number, number]} direction
 */
function neighbourOf(items, from, [dx, dy]) {
    const here = from.getBoundingClientRect();
    let best = null, least = Infinity;
    for (const item of items) {
        const there = item.getBoundingClientRect();
        const across = there.left - here.left, down = there.top - here.top;
        const overlaps = there.right > here.left + 0.5 && there.left < here.right - 0.5;
        const isAhead = dx ? across * dx > 0 && Math.abs(down) < 1 : down * dy > 1 && overlaps;
        const distance = Math.abs(across) + 1000 * Math.abs(down);
        if (isAhead && distance < least) [best, least] = [item, distance];
    }
    return best;
}

/**
 * @template {HTMLElement} Group
 * @param {Group} group
 * @param {HTMLElement[]} items inside it
 */
function withArrowKeys(group, items) {
    let current = items[0];
    for (const item of items) item.tabIndex = item === current ? 0 : -1;
    group.addEventListener('focusin', event => {
        current.tabIndex = -1;
        current = items.find(item => item === event.target) ?? current;
        current.tabIndex = 0;
    });
    group.addEventListener('keydown', event => {
        const direction = ARROWS[event.key];
        if (!direction || event.altKey || event.metaKey) return;
        event.preventDefault();
        neighbourOf(items, current, direction)?.focus();
    });
    return group;
}
