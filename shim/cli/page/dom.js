// Builds elements. Text only ever becomes a text node, so no name from a trace can be markup.

/** @typedef {Node|string|null|undefined|false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string|Record<string, string>} attributes a string is the class
 * @param {...(Child|Child[])} children
 */
function element(tag, attributes = '', ...children) {
    const made = document.createElement(tag);
    const named = typeof attributes === 'string' ? {class: attributes} : attributes;
    for (const [name, value] of Object.entries(named)) {
        if (value) made.setAttribute(name, value);
    }
    fill(made, ...children);
    return made;
}

/**
 * @param {Element} parent
 * @param {...(Child|Child[])} children
 */
function fill(parent, ...children) {
    parent.replaceChildren();
    for (const child of children.flat()) {
        if (child) parent.append(child);
    }
}

/** @param {string} selector of something that page.html has */
function find(selector) {
    return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {Child} label
 * @param {() => void} action
 * @param {Record<string, string>} attributes
 */
function button(label, action, attributes = {}) {
    const made = element('button', {type: 'button', ...attributes}, label);
    made.addEventListener('click', action);
    return made;
}

/**
 * @param {string} label
 * @param {string[]} options
 * @param {number} chosen
 * @param {(index: number) => void} choose
 */
function menu(label, options, chosen, choose) {
    const select =
        element('select', {'aria-label': label}, options.map(text => element('option', '', text)));
    select.selectedIndex = chosen;
    select.addEventListener('change', () => choose(select.selectedIndex));
    return element('label', 'menu', element('span', '', label), select);
}

/** @param {...(Child|Child[])} why a section has nothing to show */
function emptyNote(...why) {
    return element('p', 'empty', ...why);
}

/** @param {string} look names a colour in theme.css */
function swatch(look) {
    const made = element('i', 'swatch');
    made.style.background = colourOf(look);
    return made;
}

/**
 * A term and its value on each line. Lines with no value are left out.
 * @param {[string, Child][]} pairs
 */
function facts(pairs) {
    const given = pairs.filter(([, value]) => value);
    return element('dl', 'facts', given.flatMap(([term, value]) => {
        return [element('dt', '', term), element('dd', '', value)];
    }));
}

/**
 * The first `few` items, and a button for the rest.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {number} few
 * @param {(item: Item) => Node} draw
 */
function fillWithFirst(parent, items, few, draw) {
    fill(parent, items.slice(0, few).map(draw));
    const more = button(`Show all ${grouped(items.length)}`, () => {
        fill(parent, items.map(draw));
        more.remove();
    }, {class: 'link more'});
    return items.length > few && more;
}
