/* C++ and Rust symbols as their programmers wrote them, without parameter lists or hashes. */
#pragma once

#define DEMANGLED_MAX 1024

/* Any other symbol is copied, without its "@version". A name that does not fit ends in "...". */
void demangle(const char *symbol, char name[DEMANGLED_MAX]);
