# A folder that runs wherever it is put, on Linux with a C library no older than this one.

VERSION := $(shell sed -n 's/.*define FOLDPLAN_VERSION "\(.*\)"/\1/p' api/foldplan.h)
DIST := $(BUILD)/dist/foldplan
TARBALL := $(BUILD)/dist/foldplan-$(VERSION)-linux-$(shell uname -m).tar.gz
# An RPATH, unlike a RUNPATH, also serves the libraries that the libraries need.
relative_rpath = -Wl,--disable-new-dtags,-rpath,'$$ORIGIN$(1)'

.PHONY: dist
dist: all ## a relocatable folder and tarball in build/dist/, with the non-CUDA libraries
	@$(RM) -r $(DIST)
	@mkdir -p $(DIST)/bin $(DIST)/lib
	@$(CC) $(CFLAGS) $(LDFLAGS) -s $(call relative_rpath,/../lib) -o $(DIST)/bin/foldplan \
		$(COMMAND_OBJECTS) $(BUILD)/libfoldplan.a $(LIBS)
	@mk/bundle.sh $(DIST)/bin/foldplan $(DIST)/lib $(DIST)/licenses
	@for cuda in $$(ls $(BUILD)/libfoldplan-cuda.so 2>/dev/null); do \
		strip -o $(DIST)/lib/libfoldplan-cuda.so $$cuda; done
	@cp -r LICENSE $(wildcard README.md docs) $(DIST)
	@tar -C $(dir $(DIST)) -czf $(TARBALL) --owner=0 --group=0 foldplan
	@echo "Made $(DIST) and $(TARBALL)"
