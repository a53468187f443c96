/* The layout of each event in a recording. docs/recording.md describes it. */
#pragma once

#include "model/event.h"
#include "recording/coder.h"

/* Writes the event, or reads into it. Returns false, with `problem` set, on failure. */
bool codec_event(struct coder *coder, struct event *event);
