/* Has .NET write the names of its methods to the files in /tmp that user/symbols/ reads. */
#pragma once

#include <stdint.h>

#include "base/array.h"

/* The processes that we have asked, and should ask to stop. */
typedef ARRAY(uint32_t) dotnet_names;

/* For the commands that we launch from now on, unless the user has set it otherwise. */
void dotnet_names_by_environment(void);

/* Asks a running process through its diagnostics socket. Says why it fails, and returns -errno. */
int dotnet_names_start(dotnet_names *asked, uint32_t pid);
/* Also frees the list. */
void dotnet_names_stop(dotnet_names *asked);
