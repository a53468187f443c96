/* Turns a model back into events. */
#pragma once

#include "model/model.h"

/*
 * Sends the events that bring a new model to this one's present, as if it had attached just now,
 * except that pages keep their owners and mappings their ids. Ended processes are left out.
 */
void snapshot_send(const struct model *model, event_listener *listener, void *context);
