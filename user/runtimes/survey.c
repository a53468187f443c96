#include "runtimes/survey.h"

#include "runtimes/runtime.h"

static void add_areas(struct target *target, const struct model *model,
		      const struct process *process)
{
	uint64_t end = 0;

	for (const struct area *area; (area = layout_from(process->layout, end));) {
		const struct name_event *name = model_name(model, area->name);

		end = layout_run_end(process->layout, area);
		*array_push(&target->areas) = (struct target_area){
			.start = area->start,
			.end = end,
			.file_offset = area->file_offset,
			.inode = name ? name->inode : 0,
			.device = name ? name->device : 0,
			.flags = area->flags,
			.name = model_area_name(model, area),
		};
	}
}

static void add_threads(struct target *target, const struct survey *survey,
			const struct process *process)
{
	if (survey->threads) {
		array_for_each(thread, survey->threads)
			*array_push(&target->threads) = *thread;
		return;
	}
	table_for_each(entry, &process->threads) {
		const struct thread *thread = entry->pointer;
		struct task *task = array_push(&target->threads);

		*task = (struct task){ thread->tid, thread->stack_pointer };
		memcpy(task->comm, thread->comm, COMM_SIZE);
	}
}

/* A survey that could not read all it should have only fills gaps and replaces guesses. */
static bool supersedes(const struct target *target, const struct label *new,
		       const struct label *old)
{
	if (label_equal(new, old))
		return false;
	return !target->unsure || !old || (new && old->estimate && !new->estimate);
}

static void send_labels(const struct target *target, struct model *model,
			const struct process *process, struct event *event)
{
	/* Past the end of any address space, and a multiple of any page size. */
	const uint64_t limit = 1ULL << 57;

	for (uint64_t at = 0, end; at < limit; at = end) {
		end = limit;

		const struct label *found = label_map_at(target->labels, at, &end);
		const struct label *old = label_map_at(process->labels, at, &end);

		event->label = (struct label_event){ at, end };
		if (found)
			event->label.label = *found;
		if (supersedes(target, found, old))
			model_apply(model, event);
	}
	for (size_t i = process->claims.count; i < target->claims.count; i++) {
		event->label = (struct label_event){ .module = target->claims.items[i].module,
						     .label = target->claims.items[i].label };
		model_apply(model, event);
	}
}

void survey_run(struct survey *survey, struct model *model, const struct process *process)
{
	struct table own_notes = { 0 };
	struct target target = {
		.pid = survey->live ? process->pid : 0,
		.page_size = model_page_size(model),
		.tracing = survey->tracing,
		.notes = survey->notes ? survey->notes : &own_notes,
		.labels = label_map_new(),
	};

	add_areas(&target, model, process);
	add_threads(&target, survey, process);
	runtimes_survey(&target);
	send_labels(&target, model, process,
		    &(struct event){ EVENT_LABEL, process->id, survey->time_ns });
	survey->denied = target.denied;
	survey->moving = target.moving;
	survey->unsure = target.unsure;
	target_free(&target);
	table_free(&own_notes);
}
