# Each bpf/NAME.bpf.c becomes NAME.skel.h, which embeds the object in the binary.

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/%.o)
GENERATED += $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/generated/%.skel.h)

BPF_ARCH := $(if $(filter aarch64,$(ARCH)),arm64,x86)
# Debian keeps <asm/types.h> in a folder that clang does not search for the BPF target.
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -Ivmlinux \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch) \
	-Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror)

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking drops the DWARF, which would otherwise be most of what is embedded.
$(BUILD)/bpf/%.linked.o: $(BUILD)/bpf/%.bpf.o
	$(call step,STRIP) $(BPFTOOL) gen object $@ $<

# clang-tidy cannot see libbpf free a skeleton, and would report a leak in the generated code.
$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.linked.o
	$(call step,SKEL) { echo '/* NOLINTBEGIN */' && \
		$(BPFTOOL) gen skeleton $< name $*_bpf && echo '/* NOLINTEND */'; } >$@

-include $(BPF_OBJECTS:.o=.d)
