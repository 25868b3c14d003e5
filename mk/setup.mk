# What the other targets need, and how they get it. Plain `make` only says what is missing.

JOBS ?= $(shell nproc)
# A second make, which sees what has been installed since the first began.
REMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

BUILD_PACKAGES := cc=gcc libc6-dev pkg-config=pkg-config protoc-c=protobuf-c-compiler \
	libprotobuf-c-dev uthash-dev zlib1g-dev libblis-serial-dev
DRAWING_PACKAGES := dot=graphviz fonts-liberation
TEST_PACKAGES := libcmocka-dev time strace=strace locales c++=g++ zsh=zsh

.PHONY: deps check-deps python-deps
deps: ## install what building and drawing need, with apt
	@mk/packages.sh $(BUILD_PACKAGES) $(DRAWING_PACKAGES)

$(GENERATED): | check-deps
check-deps:
	@missing=; \
	for tool in $(firstword $(CC)) pkg-config protoc-c; do \
		command -v $$tool >/dev/null || missing="$$missing $$tool"; done; \
	for library in $(PACKAGES); do \
		pkg-config --exists $$library 2>/dev/null || missing="$$missing $$library"; done; \
	for header in cblas.h utlist.h; do \
		$(CC) $(PREPROCESS) -M -include $$header -xc /dev/null >/dev/null 2>&1 || \
			missing="$$missing $$header"; done; \
	[ -z "$$missing" ] || { \
		echo "foldplan cannot be built without:$$missing"; \
		echo "On Debian or Ubuntu, run 'make deps', or: apt-get install" \
			$(foreach package,$(BUILD_PACKAGES),$(lastword $(subst =, ,$(package)))); exit 1; } >&2

# Tests and linters run from .venv, unless PYTHON names an interpreter that has them.
PYTHON ?= .venv/bin/python
python-deps: $(if $(filter .venv/bin/python,$(PYTHON)),.venv/installed)

# Makes the folder of $@ an environment with the packages in $<.
define python_environment
	@python3 -c 'import ensurepip' 2>/dev/null || mk/packages.sh python3 python3-venv
	@python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "This needs python3 to be 3.11 or later." >&2; exit 1; }
	@echo "Installing the Python packages in $< into $(@D)"
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install -q --disable-pip-version-check -r $<
	@touch $@
endef

.venv/installed: tests/requirements.txt
	$(python_environment)

.PHONY: help
help: ## list these targets
	@printf '  %-16s %s\n' make 'build $(BUILD)/foldplan; installs nothing' \
		'make clean' 'remove $(BUILD)/'
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-11s %s\n", $$1, $$2 }' mk/*.mk | sort
