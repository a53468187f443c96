/* Shows the kernel side a few pages of our own, from which it learns to read page tables. */
#pragma once

#include "capture/probes.h"

/* Also starts the trace's clock. Returns -errno, quietly. */
int calibrate(struct probes *probes);
