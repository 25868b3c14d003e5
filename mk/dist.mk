# Builds that run wherever they are put, on Linux with a C library no older than this one.

VERSION := $(shell sed -n 's/.*define FOLDPLAN_VERSION "\(.*\)"/\1/p' api/foldplan.h)
DIST := $(BUILD)/dist/foldplan
TARBALL := $(BUILD)/dist/foldplan-$(VERSION)-linux-$(shell uname -m).tar.gz
NATIVE ?= $(BUILD)/native

# An RPATH, unlike a RUNPATH, also serves the libraries that the libraries need.
LINK_RELOCATABLE = $(CC) $(CFLAGS) $(LDFLAGS) -s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib'

# Fills folder $(1) with the command, the CUDA back end if there is one, and what the command needs.
define relocatable
	@$(RM) -r $(1)
	@mkdir -p $(1)/bin $(1)/lib
	@$(LINK_RELOCATABLE) -o $(1)/bin/foldplan $(COMMAND_OBJECTS) $(BUILD)/libfoldplan.a $(LIBS)
	@mk/bundle.sh $(1)/bin/foldplan $(1)/lib $(1)/licenses
	@[ ! -f $(BUILD)/libfoldplan-cuda.so ] || \
		strip -o $(1)/lib/libfoldplan-cuda.so $(BUILD)/libfoldplan-cuda.so
endef

.PHONY: dist native wheel
dist: all ## a relocatable folder and tarball in build/dist/, with the non-CUDA libraries
	$(call relocatable,$(DIST))
	@cp -r LICENSE $(wildcard README.md docs) $(DIST)
	@tar -C $(dir $(DIST)) -czf $(TARBALL) --owner=0 --group=0 foldplan
	@echo "Made $(DIST) and $(TARBALL)"

# What the Python package carries.
native: all
	$(call relocatable,$(NATIVE))
	@$(LINK_RELOCATABLE) -shared -o $(NATIVE)/lib/libfoldplan.so $(LIBRARY_OBJECTS) $(LIBS)

wheel: python-deps ## the Python wheel, in build/dist/
	$(PYTHON) -m pip wheel -q --disable-pip-version-check --no-deps -w $(BUILD)/dist .
