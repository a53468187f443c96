// Small pieces of the document. Text enters it only as text nodes.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T}
 */
export function find(selector, type, within = document) {
	const found = within.querySelector(selector);

	if (!(found instanceof type))
		throw new Error(`the page has no ${selector}`);
	return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
	const made = document.createElement(tag);

	if (className)
		made.className = className;
	made.append(...children);
	return made;
}

/** @param {string} id */
export function revealPanel(id) {
	const panel = find(`#${id}`, HTMLElement);

	panel.hidden = false;
	return panel;
}

/**
 * @param {string} colour
 * @param {string} name
 * @param {string} value
 */
export function legendItem(colour, name, value = "") {
	const swatch = element("span", "swatch"), label = element("span", "name", name);

	swatch.style.background = colour;
	label.title = name;
	return element("li", "", swatch, label, element("span", "quiet", value));
}

/**
 * A row of buttons of which one is down: at first, the first.
 * @param {string} label
 * @param {string[]} names
 * @param {(index: number) => void} onChoose
 */
export function choice(label, names, onChoose) {
	const buttons = names.map(name => element("button", "", name));
	const group = element("div", "choice", ...buttons);
	const press = (/** @type {number} */ chosen) => buttons.forEach(
		(button, index) => button.setAttribute("aria-pressed", String(index === chosen)));

	group.setAttribute("role", "group");
	group.setAttribute("aria-label", label);
	group.hidden = names.length < 2;
	buttons.forEach((button, index) => button.addEventListener("click", () => {
		press(index);
		onChoose(index);
	}));
	press(0);
	return group;
}

/**
 * Shows lines beside a point of a canvas. Screen readers speak them.
 * @param {HTMLCanvasElement} canvas
 * @param {number} x
 * @param {number} y
 * @param {(Node | string)[]} lines
 */
export function showTip(canvas, x, y, lines) {
	const tip = find("#tip", HTMLElement), box = canvas.getBoundingClientRect(), margin = 14;
	const place = (/** @type {number} */ at, /** @type {number} */ size, /** @type {number} */ room) =>
		`${Math.max(0, at + size + 2 * margin > room ? at - size - margin : at + margin)}px`;

	tip.replaceChildren(...lines.map(line => element("div", "", line)));
	tip.hidden = false;
	tip.style.left = "0";
	tip.style.left = place(box.left + x, tip.offsetWidth, window.innerWidth);
	tip.style.top = place(box.top + y, tip.offsetHeight, window.innerHeight);
}

export function hideTip() {
	find("#tip", HTMLElement).hidden = true;
}
