# libiberty has no pkg-config file, and comes only as a static library.
LIBS += -liberty -pthread

# One small library, with its names kept in each of the ways that distributions keep them.
SAMPLES := $(BUILD)/tests/samples
SAMPLE_FILES := $(patsubst %,$(SAMPLES)/%.so,whole stripped linked checksummed mini shared)
OBJCOPY ?= objcopy

$(SAMPLES)/whole.so: tests/fixtures/sample.c
	$(call step,CC) $(CC) -O1 -g -shared -fPIC -Wl,--build-id -o $@ $<

$(SAMPLES)/stripped.so: $(SAMPLES)/whole.so
	$(call step,STRIP) $(OBJCOPY) --strip-all $< $@

$(SAMPLES)/%.debug: $(SAMPLES)/whole.so
	$(call step,STRIP) $(OBJCOPY) --only-keep-debug --compress-debug-sections $< $@

$(SAMPLES)/shared.debug: $(SAMPLES)/whole.so
	$(call step,DWZ) $(OBJCOPY) --only-keep-debug $< $@ && cp $@ $@.twin && \
		dwz -m $(SAMPLES)/common.debug -M $(abspath $(SAMPLES))/common.debug $@ $@.twin

$(SAMPLES)/linked.so $(SAMPLES)/shared.so: $(SAMPLES)/%.so: $(SAMPLES)/stripped.so $(SAMPLES)/%.debug
	$(call step,STRIP) $(OBJCOPY) --add-gnu-debuglink=$(SAMPLES)/$*.debug $< $@

$(SAMPLES)/checksummed.so: $(SAMPLES)/linked.so
	$(call step,STRIP) $(OBJCOPY) --remove-section=.note.gnu.build-id $< $@

$(SAMPLES)/mini.so: $(SAMPLES)/stripped.so $(SAMPLES)/mini.debug
	$(call step,XZ) xz -kf $(SAMPLES)/mini.debug && \
		$(OBJCOPY) --add-section .gnu_debugdata=$(SAMPLES)/mini.debug.xz $< $@

$(BUILD)/sanitized/tests/unit/binary_test: | $(SAMPLE_FILES)
test-programs: $(SAMPLE_FILES)
