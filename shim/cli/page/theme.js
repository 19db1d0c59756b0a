// Light or dark: the system's choice, until the reader makes another.

/** @param {string} look names a colour in theme.css */
function colourOf(look) {
    return `var(--${look})`;
}

/** For a canvas, which knows no CSS variables. It holds until the theme changes. */
function currentPalette() {
    const style = getComputedStyle(document.documentElement);
    /** @type {Map<string, string>} */
    const known = new Map();
    return (/** @type {string} */ look) => {
        const colour = known.get(look) ?? style.getPropertyValue(`--${look}`).trim();
        known.set(look, colour);
        return colour;
    };
}

function prefersDark() {
    return matchMedia('(prefers-color-scheme: dark)');
}

/** @param {boolean} isDark */
function setTheme(isDark) {
    document.documentElement.classList.toggle('dark', isDark);
}

/** @param {() => void} redraw */
function offerThemes(redraw) {
    const toggle = find('#theme');
    const isDark = () => document.documentElement.classList.contains('dark');
    const change = (/** @type {boolean} */ dark) => {
        setTheme(dark);
        toggle.textContent = dark ? 'Light' : 'Dark';
        redraw();
    };
    toggle.addEventListener('click', () => change(!isDark()));
    prefersDark().addEventListener('change', event => change(event.matches));
    change(isDark());
}
