# Static, so that a thousand of its children take seconds under emulation and not minutes.
PROGRAM_FLAGS_brief := -static
