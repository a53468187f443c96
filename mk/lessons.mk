# A lesson's code must run as it is shown: no malloc and memset joined into a calloc, say.
$(BUILD)/user/lessons/%.o: OUR_CFLAGS += -fno-builtin
