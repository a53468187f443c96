#include "jit_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_jit_parser(jitdump_parse, data, size);
	return 0;
}
