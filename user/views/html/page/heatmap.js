// A panel of heatmaps: time by address, by process or by latency.
import { choice, element, find, hideTip, revealPanel, showTip } from "./dom.js";
import { freshPen, themed, writeText } from "./paint.js";
import { AXIS_HEIGHT, AXIS_LEFT, TimeAxis } from "./time_axis.js";
import { formatBytes, formatMoment, formatValue } from "./units.js";

/** @typedef {import("./clock.js").Clock} Clock */
/** @typedef {import("./data.js").Heat} Heat */

const HEAT_TITLES = { address: "Time by address", process: "Time by process", latency: "Time by latency" };
const LINE_HEIGHT = 15;
const GAP_HEIGHT = 4;

/**
 * Adds up the columns that begin in the chosen time.
 * @param {number[]} cells
 * @param {number} columnNs
 * @param {Clock} clock
 */
export function sumColumns(cells, columnNs, { first, end, sliceNs }) {
	return cells.slice(Math.ceil(first * sliceNs / columnNs), Math.ceil(end * sliceNs / columnNs))
		.reduce((sum, value) => sum + value, 0);
}

/**
 * Rows that share a caption: those of one mapping, or else each by itself.
 * @param {Heat} heat
 */
function findBands({ rows, view }) {
	const firsts = rows.map((_, index) => index)
		.filter(index => !index || view !== "address" || rows[index].note || rows[index].rest);

	return firsts.map((first, index) => ({ first, end: firsts[index + 1] || rows.length }));
}

/**
 * Where each row lies. A band is high enough for its caption.
 * @param {Heat} heat
 */
function placeRows(heat) {
	const usual = Math.max(3, Math.min(LINE_HEIGHT, Math.floor(140 / heat.rows.length)));
	const places = [];
	let y = 0;

	for (const { first, end } of findBands(heat)) {
		const height = Math.max(usual, Math.ceil(LINE_HEIGHT / (end - first)));

		for (let index = first; index < end; index++) {
			y += heat.rows[index].gap ? GAP_HEIGHT : index && index === first ? 1 : 0;
			places.push({ top: y, height, band: heat.rows[first] });
			y += height;
		}
	}
	return { places, bottom: Math.max(y, 2 * LINE_HEIGHT) };
}

export class Heatmap {
	/**
	 * @param {string} id
	 * @param {Heat[]} heats  of one view: every figure for each subject
	 * @param {string[]} colours
	 * @param {Clock} clock
	 */
	constructor(id, heats, colours, clock) {
		this.panel = revealPanel(id);
		this.panel.append(find("#heat-template", HTMLTemplateElement).content.cloneNode(true));
		this.canvas = find("canvas", HTMLCanvasElement, this.panel);
		this.heat = heats[0];
		this.colours = colours;
		this.clock = clock;
		this.row = 0;
		this.axis = new TimeAxis(this.canvas, clock, parseInt(themed("gutter-right"), 10),
			(x, y) => this.describe(x, y));
		find("h2", HTMLElement, this.panel).textContent = HEAT_TITLES[this.heat.view];
		this.canvas.setAttribute("aria-label", `${HEAT_TITLES[this.heat.view]}. Arrow keys move.`);
		this.canvas.addEventListener("keydown", event => this.press(event));
		this.offer(heats, "subject");
		this.offer(heats, "figure");
	}

	/**
	 * @param {Heat[]} heats
	 * @param {"subject" | "figure"} trait
	 */
	offer(heats, trait) {
		const names = [...new Set(heats.map(heat => heat[trait]))];

		find(".controls", HTMLElement, this.panel).append(choice(trait, names, index => {
			const wanted = { ...this.heat, [trait]: names[index] };

			this.heat = heats.find(
				heat => heat.subject === wanted.subject && heat.figure === wanted.figure) || this.heat;
			this.row = 0;
			this.draw();
		}));
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		if (event.key !== "ArrowUp" && event.key !== "ArrowDown")
			return;
		event.preventDefault();
		this.row = Math.max(0, Math.min(this.row + (event.key === "ArrowUp" ? -1 : 1), this.heat.rows.length - 1));
		this.axis.pointAtCursor();
	}

	/**
	 * @param {number} x
	 * @param {number | null} y
	 */
	describe(x, y) {
		const { heat, clock } = this, { places } = placeRows(heat);
		const index = y === null ? this.row : places.findIndex(({ top, height }) => y < top + height);
		const column = Math.floor((this.axis.timeAt(x) - clock.fromNs) / heat.columnNs);
		const row = heat.rows[index];

		if (!row) {
			hideTip();
			return;
		}
		showTip(this.canvas, x, places[index].top, [
			`${heat.figure}: ${formatValue(row.cells[column] || 0, heat.bytes)}`,
			`${row.label} at ${formatMoment(clock.fromNs + column * heat.columnNs, clock.sliceNs)}`,
			places[index].band.note || "",
			row.gap ? `${formatBytes(row.gap)} left out above` : "",
		]);
	}

	/** More is further from the background, in either theme. */
	get ramp() {
		return document.documentElement.dataset.theme === "dark"
			? this.colours : [...this.colours].reverse().slice(2);
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {{top: number, height: number}[]} places
	 */
	drawCells(pen, places) {
		const { rows, least, most, columnNs } = this.heat, { ramp } = this, plot = themed("plot");
		const edges = Array.from({ length: rows[0].cells.length + 1 },
			(_, column) => Math.round(this.axis.xOf(this.clock.fromNs + column * columnNs)));

		places.forEach(({ top, height }, index) => {
			pen.fillStyle = plot;
			pen.fillRect(AXIS_LEFT, top, this.axis.width, height);
			rows[index].cells.forEach((value, column) => {
				if (!value)
					return;

				const position = most > least ? Math.log(value / least) / Math.log(most / least) : 1;

				pen.fillStyle = ramp[Math.round(position * (ramp.length - 1))];
				pen.fillRect(edges[column], top, Math.max(edges[column + 1] - edges[column], 1), height);
			});
		});
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {{top: number}[]} places
	 */
	drawCaptions(pen, places) {
		const { heat, clock, axis } = this, right = AXIS_LEFT + axis.width;

		for (const { first, end } of findBands(heat)) {
			const { label, note } = heat.rows[first], y = places[first].top + LINE_HEIGHT / 2 + 1;
			const total = heat.rows.slice(first, end)
				.reduce((sum, row) => sum + sumColumns(row.cells, heat.columnNs, clock), 0);
			const figure = total ? formatValue(total, heat.bytes) : "–";

			pen.fillStyle = themed(heat.view === "address" ? "quiet" : "ink");
			writeText(pen, label, AXIS_LEFT - 8, y, AXIS_LEFT - 8, "right");
			pen.fillStyle = themed(heat.view === "address" ? "ink" : "quiet");
			writeText(pen, (note || "").trim(), right + 12, y, axis.right - 20 - pen.measureText(figure).width);
			pen.fillStyle = themed("quiet");
			writeText(pen, figure, right + axis.right, y, Infinity, "right");
		}
	}

	drawLegend() {
		const { least, most, bytes, legend, subject, rows } = this.heat;
		const scale = find(".scale", HTMLElement, this.panel), ramp = element("span", "ramp");

		ramp.style.background = `linear-gradient(to right, ${this.ramp.join()})`;
		scale.style.marginLeft = `${AXIS_LEFT}px`;
		scale.hidden = !rows.length;
		scale.replaceChildren(formatValue(least, bytes), ramp, formatValue(most, bytes),
			element("span", "", `· ${legend}${subject && ` in ${subject}`}, on a logarithmic scale`));
	}

	draw() {
		const { places, bottom } = placeRows(this.heat), pen = freshPen(this.canvas, bottom + AXIS_HEIGHT);

		if (places.length) {
			this.drawCells(pen, places);
			this.drawCaptions(pen, places);
		} else {
			pen.fillStyle = themed("quiet");
			writeText(pen, `No ${this.heat.figure}.`, AXIS_LEFT, bottom / 2);
		}
		this.axis.draw(pen, 0, bottom);
		this.drawLegend();
	}
}
