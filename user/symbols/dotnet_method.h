/* Shortens the names that .NET gives its methods in a perf map or a jitdump. */
#pragma once

#include "symbols/jit_names.h"

/*
 * "instance void [App] My.Cache::Add(string)[Optimized]" becomes "My.Cache::Add", in `buffer`, so
 * that a method is one function at every tier. Any other name, or NULL, is returned as it is.
 */
const char *dotnet_method_shorten(const char *name, char buffer[JIT_NAME_MAX]);
