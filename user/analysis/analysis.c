#include "analysis/analysis.h"

#include "analysis/charges.h"
#include "base/pool.h"
#include "model/annotations.h"

#define RECENT_CELLS 256
#define TELLING_FLAGS (AREA_ANONYMOUS | AREA_SHMEM | AREA_HEAP | AREA_STACK)

_Static_assert(sizeof(struct cell_key) == 48, "a cell's key must have no padding");

struct analysis {
	struct analysis_options options;
	struct analysis_result result;
	unsigned int page_shift;
	bool open; /* the window has begun */
	cell_watcher *watcher;
	void *watcher_context;

	struct pool keys;	       /* a key's number is its cell's index + 1 */
	uint32_t recent[RECENT_CELLS]; /* such numbers, by a cheap hash: they spare a storm the pool
					*/

	struct table charges; /* by process id */
	const struct process
		*current; /* the included process of the latest change, and its charges */
	struct charges *current_charges;
	uint64_t peak, peaks;
	struct extent relabelled; /* by the latest event; it has no process if there is none */
};

static bool is_cell_of(const struct cell *cell, const struct process *process,
		       const struct area *area, uint64_t part, const char *label,
		       const struct origin *origin, enum role role)
{
	const struct cell_key *key = &cell->key;

	return key->part == part && key->label == label && cell->process == process &&
	       key->origin.tid == origin->tid && key->origin.stack == origin->stack &&
	       key->origin.cause == origin->cause && key->origin.call == origin->call &&
	       key->origin.advice == origin->advice && key->name == area->name &&
	       key->mapper == area->mapping->mapped_by.stack &&
	       key->committer == area->committed_by.stack &&
	       key->flags == (area->flags & TELLING_FLAGS) && key->role == role;
}

static uint32_t look_up_cell(struct analysis *analysis, const struct process *process,
			     const struct area *area, uint64_t part, const char *label,
			     const struct origin *origin, enum role role)
{
	struct cell_key key = {
		.part = part,
		.label = label,
		.process = process->id,
		.origin = *origin,
		.name = area->name,
		.mapper = area->mapping->mapped_by.stack,
		.committer = area->committed_by.stack,
		.flags = area->flags & TELLING_FLAGS,
		.role = role,
	};
	uint32_t number = pool_add(&analysis->keys, &key, sizeof(key));

	if (number > analysis->result.cells.count)
		*array_push(&analysis->result.cells) =
			(struct cell){ .key = key, .process = process };
	return number;
}

static inline struct cell *cell_to_change(struct analysis *analysis, uint32_t index)
{
	if (analysis->watcher)
		analysis->watcher(analysis->watcher_context, index);
	return &analysis->result.cells.items[index];
}

static inline struct cell *find_cell(struct analysis *analysis, const struct extent *extent,
				     uint64_t part, const struct origin *origin, enum role role)
{
	static const struct mapping unknown;
	static const struct area nowhere = { .mapping = (struct mapping *)&unknown };
	const struct area *area = extent->area ? extent->area : &nowhere;
	const struct mapping *mapping = area->mapping;
	const char *label =
		annotations_refine(extent->model, extent->process, &extent->label, origin->stack)
			->name;
	uint32_t *recent =
		&analysis->recent[(origin->stack * 10 + origin->tid * 38 + role) % RECENT_CELLS];

	if (!*recent || !is_cell_of(&analysis->result.cells.items[*recent - 1], extent->process,
				    area, part, label, origin, role))
		*recent = look_up_cell(analysis, extent->process, area, part, label, origin, role);

	struct cell *cell = cell_to_change(analysis, *recent - 1);

	cell->place.id = mapping->id;
	cell->place.start = area->base - (area->flags & AREA_GROWS_DOWN ? mapping->size : 0);
	cell->place.size = mapping->size;
	return cell;
}

/* Narrows the extent to its first part. */
static uint64_t first_part(const struct analysis *analysis, struct extent *extent, uint64_t end)
{
	extent->end = end;
	extent->label = annotations_label(extent->model, extent->process, extent->area,
					  extent->address, &extent->end);
	return analysis->options.split ? analysis->options.split(extent) : 0;
}

/* Rather than visit every cell at each new peak, a cell catches up just before it changes. */
static void catch_up(const struct analysis *analysis, struct cell *cell)
{
	if (cell->peaks_seen != analysis->peaks)
		cell->measures.of[MEASURE_PEAK] = cell->live;
	cell->peaks_seen = analysis->peaks;
}

static void mark_peak(struct analysis *analysis, uint64_t time_ns)
{
	analysis->peak = analysis->result.running_bytes;
	analysis->peaks++;
	analysis->result.peak_ns = time_ns;
}

static void open_window(struct analysis *analysis)
{
	if (!analysis->open)
		mark_peak(analysis, analysis->result.from_ns);
	analysis->open = true;
}

static void charge(struct analysis *analysis, const struct extent *extent, struct cell *cell)
{
	charges_add(analysis->current_charges, extent->address >> analysis->page_shift,
		    extent->end >> analysis->page_shift,
		    (uint32_t)(cell - analysis->result.cells.items));
	catch_up(analysis, cell);
	cell->live += extent->end - extent->address;
	analysis->result.running_bytes += extent->end - extent->address;
}

static void discharge(void *context, uint32_t index, uint64_t pages)
{
	struct analysis *analysis = context;
	struct cell *cell = cell_to_change(analysis, index);

	catch_up(analysis, cell);
	cell->live -= pages << analysis->page_shift;
	analysis->result.running_bytes -= pages << analysis->page_shift;
}

/* Whether the page came within the window. What we found at attach came at some unknown time. */
static bool is_new(const struct analysis *analysis, const struct process *process, struct page page,
		   const struct origin *owner)
{
	return (uint64_t)page.born_ms * NS_PER_MS >= analysis->result.from_ns &&
	       (process->parent || owner->cause != CAUSE_BASELINE);
}

static void count_departure(struct analysis *analysis, const struct change *change,
			    const struct extent *extent, uint64_t part)
{
	struct page page = change->pages.before;
	const struct origin *actors[] = {
		[ROLE_OWNER] = model_owner(extent->model, page.owner),
		[ROLE_RELEASER] = &change->origin,
	};
	bool came = is_new(analysis, change->process, page, actors[ROLE_OWNER]);

	for (enum role role = 0; role < ARRAY_SIZE(actors); role++) {
		uint64_t *of = find_cell(analysis, extent, part, actors[role], role)->measures.of;

		of[came ? MEASURE_TRANSIENT : MEASURE_RELEASED] += extent->end - extent->address;
		of[MEASURE_FREED] += extent->end - extent->address;
	}
}

/* Returns how many of the change's faults, which are on consecutive pages, lie in the extent. */
static uint64_t count_faults(struct analysis *analysis, const struct change *change,
			     const struct extent *extent, uint64_t part)
{
	const struct pages_change *what = &change->pages;
	unsigned int shift = analysis->page_shift;
	uint64_t first = what->address >> shift << shift, start = MAX(first, extent->address);
	uint64_t end = MIN(first + ((uint64_t)what->faults << shift), extent->end);

	if (start >= end)
		return 0;

	uint64_t faults = (end - start) >> shift;
	const struct area *area = extent->area;
	struct measures *measures =
		&find_cell(analysis, extent, part, &change->origin, ROLE_OWNER)->measures;

	measures->of[MEASURE_FAULTS] += faults;
	measures->of[MEASURE_WAIT] += start == first ? what->wait_ns : 0;
	measures->of[MEASURE_HUGE_FAULTS] += what->resident > 0 && what->after.huge ? faults : 0;
	if (!(what->fault_flags & FAULT_MAJOR))
		return faults;
	measures->of[MEASURE_MAJOR_FAULTS] += faults;
	if (area && !(area->flags & AREA_ANONYMOUS))
		measures_add_major_range(measures, area->file_offset + (start - area->start),
					 area->file_offset + (end - area->start));
	return faults;
}

static void follow_part(struct analysis *analysis, const struct change *change,
			const struct extent *extent, uint64_t part)
{
	struct page before = change->pages.before, after = change->pages.after;
	enum cause cause = change->origin.cause;
	bool was = page_is_resident(before), is = page_is_resident(after);
	bool replaced =
		was && is && (before.owner != after.owner || before.born_ms != after.born_ms);
	bool counts = analysis->open && cause != CAUSE_MOVE;
	uint64_t faults =
		counts && change->pages.faults ? count_faults(analysis, change, extent, part) : 0;
	uint64_t bytes = extent->end - extent->address;

	if (was && (!is || replaced)) {
		charges_remove(analysis->current_charges, extent->address >> analysis->page_shift,
			       extent->end >> analysis->page_shift, discharge, analysis);
		if (counts)
			count_departure(analysis, change, extent, part);
	}
	if (!is || (was && !replaced))
		return;

	struct cell *cell = find_cell(analysis, extent, part,
				      model_owner(extent->model, after.owner), ROLE_OWNER);

	charge(analysis, extent, cell);
	if (!counts || cause == CAUSE_BASELINE || cause == CAUSE_INHERIT)
		return;
	cell->measures.of[MEASURE_TOUCHED] += bytes;
	cell->measures.of[MEASURE_CHURN] += after.again ? bytes : 0;
	if (after.kind == PAGE_COW)
		cell->measures.of[MEASURE_COPIED] += faults << analysis->page_shift;
}

static void follow_pages(struct analysis *analysis, const struct change *change)
{
	struct extent extent = { analysis->result.model, change->process, change->area };

	for (extent.address = change->start; extent.address < change->end;
	     extent.address = extent.end)
		follow_part(analysis, change, &extent, first_part(analysis, &extent, change->end));
	if (analysis->open && analysis->result.running_bytes > analysis->peak)
		mark_peak(analysis, change->time_ns);
}

static void count_run(struct analysis *analysis, const struct extent *extent, uint64_t part,
		      struct page page, enum role role)
{
	const struct origin *origin = model_owner(extent->model, page.owner);
	uint64_t *of = find_cell(analysis, extent, part, origin, role)->measures.of;
	uint64_t bytes = extent->end - extent->address;

	of[MEASURE_LAZY] += page.lazy || role == ROLE_RELEASER ? bytes : 0;
	if (role == ROLE_RELEASER)
		return;
	of[MEASURE_RESIDENT] += bytes;
	of[MEASURE_HUGE] += page.huge ? bytes : 0;
	of[is_new(analysis, extent->process, page, origin) ? MEASURE_NEW : MEASURE_SURVIVED] +=
		bytes;
}

static void recharge_run(struct analysis *analysis, const struct extent *extent, uint64_t part,
			 struct page page, enum role role)
{
	charges_remove(analysis->current_charges, extent->address >> analysis->page_shift,
		       extent->end >> analysis->page_shift, discharge, analysis);
	charge(analysis, extent,
	       find_cell(analysis, extent, part, model_owner(extent->model, page.owner), role));
}

typedef void run_visitor(struct analysis *analysis, const struct extent *extent, uint64_t part,
			 struct page page, enum role role);

/* Visits the resident pages in the range that the role's ledger has. */
static void visit_ledger(struct analysis *analysis, struct extent range, enum role role,
			 run_visitor *visit)
{
	const struct process *process = range.process;
	const struct ledger *ledger = role == ROLE_OWNER ? process->ledger : process->advisers;
	unsigned int shift = analysis->page_shift;

	ledger_for_each(run, ledger, range.address >> shift, range.end >> shift) {
		struct extent extent = { analysis->result.model, process };
		uint64_t end = (run.first + run.count) << shift;

		for (extent.address = run.first << shift;
		     extent.address < end && page_is_resident(run.page);
		     extent.address = extent.end) {
			const struct area *next = layout_from(process->layout, extent.address);
			bool inside = next && next->start <= extent.address;
			uint64_t edge = next ? (inside ? next->end : next->start) : end;

			extent.area = inside ? next : NULL;
			visit(analysis, &extent, first_part(analysis, &extent, MIN(edge, end)),
			      run.page, role);
		}
	}
}

static void find_sparsest(struct analysis *analysis, const struct process *process)
{
	const uint32_t wanted = AREA_ANONYMOUS | AREA_WRITE;
	struct sparse_area *sparsest = &analysis->result.sparsest;
	unsigned int shift = analysis->page_shift;

	layout_for_each(area, process->layout) {
		uint64_t size = area->end - area->start, most = sparsest->size - sparsest->resident;

		if ((area->flags & wanted) != wanted || size <= most ||
		    area->mapping->tally.peak << shift > size / 2)
			continue;

		uint64_t pages = ledger_count_resident(process->ledger, area->start >> shift,
						       area->end >> shift);

		if (size - (pages << shift) > most)
			*sparsest = (struct sparse_area){ size, pages << shift,
							  area->mapping->mapped_by.stack };
	}
}

/* What a process holds at the window's end, or at its own if that comes first. */
static void take_stock(struct analysis *analysis, const struct process *process)
{
	struct extent all = { .process = process, .end = UINT64_MAX };

	visit_ledger(analysis, all, ROLE_OWNER, count_run);
	visit_ledger(analysis, all, ROLE_RELEASER, count_run);
	find_sparsest(analysis, process);
	*array_push(&analysis->result.processes) = process;
}

static void follow_exit(struct analysis *analysis, const struct process *process)
{
	if (analysis->open)
		take_stock(analysis, process);
	charges_free(analysis->current_charges, discharge, analysis);
	free(analysis->current_charges);
	table_remove(&analysis->charges, process->id);
	analysis->current = NULL;
}

/* Returns whether the process is included. */
static bool turn_to(struct analysis *analysis, const struct process *process)
{
	if (process == analysis->current)
		return true;
	if (!analysis_includes(analysis, process))
		return false;

	struct table_entry *entry = table_insert(&analysis->charges, process->id);

	if (!entry->pointer)
		entry->pointer = must_alloc(1, sizeof(struct charges));
	analysis->current = process;
	analysis->current_charges = entry->pointer;
	analysis->page_shift = __builtin_ctzll(model_page_size(analysis->result.model));
	return true;
}

static void on_change(void *context, const struct change *change)
{
	struct analysis *analysis = context;

	if (!change->process || !turn_to(analysis, change->process))
		return;
	if (change->time_ns >= analysis->result.from_ns)
		open_window(analysis);
	if (change->type == CHANGE_PAGES)
		follow_pages(analysis, change);
	else if (change->type == CHANGE_PROCESS && change->step == PROCESS_EXIT)
		follow_exit(analysis, change->process);
}

/* A label may come after its pages, as it does at attach. Their part in the peak goes with it. */
static void follow_label(struct analysis *analysis)
{
	struct extent range = analysis->relabelled;

	analysis->relabelled.process = NULL;
	if (!range.process || range.process->ended || !turn_to(analysis, range.process))
		return;
	visit_ledger(analysis, range, ROLE_OWNER, recharge_run);
	if (analysis->open && analysis->result.running_bytes == analysis->peak)
		mark_peak(analysis, analysis->result.peak_ns);
}

static void on_event(void *context, const struct event *event)
{
	struct analysis *analysis = context;

	/* A tap comes before the model, so an event has had its effect only at the next one. */
	follow_label(analysis);
	if (event->type == EVENT_LABEL && event->label.label.name)
		analysis->relabelled =
			(struct extent){ .process = model_process(analysis->result.model,
								  event->process),
					 .address = event->label.start,
					 event->label.end };
	/* A page's birth is known to the millisecond. A flight recording starts after time 0. */
	if (event->type == EVENT_START)
		analysis->result.from_ns =
			roundup(MAX(analysis->options.from_ns, event->time_ns), NS_PER_MS);
	analysis->result.has_stacks |= event->type == EVENT_STACK;
}

struct analysis *analysis_new(struct model *model, const struct analysis_options *options)
{
	struct analysis *analysis = must_alloc(1, sizeof(*analysis));

	analysis->options = *options;
	analysis->result.model = model;
	analysis->result.label = options->label;
	model_tap(model, on_event, analysis);
	model_listen(model, on_change, analysis);
	return analysis;
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	table_for_each(entry, &analysis->charges) {
		charges_free(entry->pointer, NULL, NULL);
		free(entry->pointer);
	}
	table_free(&analysis->charges);
	pool_free(&analysis->keys);
	array_free(&analysis->result.cells);
	array_free(&analysis->result.processes);
	free(analysis);
}

void analysis_set_splitter(struct analysis *analysis, splitter *split)
{
	analysis->options.split = split;
}

void analysis_watch(struct analysis *analysis, cell_watcher *watcher, void *context)
{
	analysis->watcher = watcher;
	analysis->watcher_context = context;
}

const struct analysis_result *analysis_so_far(const struct analysis *analysis)
{
	return &analysis->result;
}

bool analysis_includes(const struct analysis *analysis, const struct process *process)
{
	for (size_t i = 0; i < analysis->options.pid_count; i++)
		if (analysis->options.pids[i] == process->pid)
			return true;
	return !analysis->options.pid_count;
}

const struct analysis_result *analysis_finish(struct analysis *analysis)
{
	struct analysis_result *result = &analysis->result;

	follow_label(analysis);
	open_window(analysis);
	model_for_each_process(process, result->model)
		if (!process->ended && analysis_includes(analysis, process))
			take_stock(analysis, process);
	array_for_each(cell, &result->cells) {
		catch_up(analysis, cell);
		if (!label_matches(cell->key.label, analysis->options.label)) {
			analysis->result.running_bytes -= cell->live;
			cell->measures = (struct measures){ 0 };
		}
		if (cell->key.role == ROLE_OWNER)
			measures_add(&result->totals, &cell->measures);
	}
	result->to_ns = MAX(model_now(result->model), result->from_ns);
	return result;
}
