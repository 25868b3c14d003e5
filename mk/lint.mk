# Formatting and static checks. Other versions of clang-format lay some lines out differently.

llvm_tool = $(if $(shell command -v $(1)-14),$(1)-14,$(1))
CLANG_FORMAT ?= $(call llvm_tool,clang-format)
CLANG_TIDY ?= $(call llvm_tool,clang-tidy)

C_FOLDERS := $(LIBRARY_FOLDERS) cli tests examples bench
C_FILES = $(call find,$(C_FOLDERS),*.[ch]) $(call find,$(C_FOLDERS),*.cu)
# Of the CUDA back end, only what this machine has the headers for.
TIDY_SOURCES = $(filter-out exec/cuda/%,$(filter %.c,$(C_FILES))) $(filter %.c,$(CUDA_SOURCES))
# The analyzer's default of 225000 states a function takes several times as long.
TIDY_FLAGS = $(PREPROCESS) -Iapi $(CUDA_INCLUDES) -fno-caret-diagnostics \
	-Xclang -analyzer-config -Xclang max-nodes=15000
TYPED_PYTHON = setup.py $(call find,bench examples mk python,*.py)

.PHONY: lint format lint-format lint-headers lint-includes lint-names lint-python lint-tidy
lint: ## clang-format, clang-tidy, ruff, mypy, and the project's rules for headers and names
	@mk/packages.sh $(BUILD_PACKAGES) $(TEST_PACKAGES) clang-format=clang-format \
		clang-tidy=clang-tidy
	@+$(REMAKE) -k lint-format lint-headers lint-includes lint-names lint-python lint-tidy

format: python-deps ## lay out all C and Python as `make lint` wants it
	@$(CLANG_FORMAT) -i $(C_FILES)
	@$(PYTHON) -m ruff format -q .

lint-format:
	@echo "  clang-format"
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)

# Any two headers can be included together: no name means two things.
lint-headers: | $(GENERATED)
	@echo "  all headers together"
	@$(CC) $(PREPROCESS) $(WARNINGS) -Werror -fsyntax-only -xc /dev/null \
		$(addprefix -include ,$(filter-out exec/cuda/%,$(call find,$(LIBRARY_FOLDERS) cli,*.h)))

lint-includes: python-deps
	$(PYTHON) mk/check_includes.py

lint-names: python-deps
	$(PYTHON) -B mk/check_operator_names.py

lint-python: python-deps
	$(PYTHON) -m ruff check -q .
	$(PYTHON) -m ruff format -q --check .
	@echo "  mypy"
	@$(PYTHON) -m mypy $(TYPED_PYTHON)

# A mark for each file that has passed, so that a second run looks only at what changed.
lint-tidy: $(TIDY_SOURCES:%.c=$(BUILD)/tidy/%.ok)

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES)) | $(GENERATED)
	@mkdir -p $(@D)
	@$(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS)
	@touch $@
