# The benchmarks in docs/benchmarks.md. Models and Python packages go outside the checkout.

BENCH_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/foldplan-bench
CORPUS ?= $(BENCH_DIR)/corpus
BENCH_PYTHON ?= $(BENCH_DIR)/rivals/bin/python
# One that has torch with CUDA, onnx and onnxruntime.
GPU_PYTHON ?= python3

$(BENCH_DIR)/rivals/installed: bench/requirements.txt
	$(python_environment)

$(BENCH_DIR)/exporters/installed: bench/corpus/requirements.txt
	$(python_environment)

.PHONY: corpus bench bench-gpu bench-package
corpus: ## export the model corpus (13 GB) into CORPUS, unless it is there
	@[ -e $(CORPUS)/complete ] || { \
		$(MAKE) --no-print-directory $(BENCH_DIR)/exporters/installed && \
		$(BENCH_DIR)/exporters/bin/python -m bench.corpus $(CORPUS) && touch $(CORPUS)/complete; }

bench bench-gpu: export FOLDPLAN ?= $(abspath $(BUILD))/foldplan
bench bench-gpu: export PYTHONPATH := $(abspath python)

# The scripts judge their results with foldplan.verify.
bench-package:
	@$(MAKE) --no-print-directory native NATIVE=python/foldplan/native

bench: bench-package corpus $(if $(filter $(BENCH_DIR)/%,$(BENCH_PYTHON)),$(BENCH_DIR)/rivals/installed) ## beside cp and the other folders; an hour
	@mk/packages.sh time=time
	$(BENCH_PYTHON) -m bench.others $(CORPUS) --chart $(BUILD)/benchmarks.svg
	$(BENCH_PYTHON) -m bench.floors $(CORPUS)
	$(BENCH_PYTHON) -m bench.graph_scale $(CORPUS)
	$(BENCH_PYTHON) -m bench.growth

bench-gpu: bench-package ## the CUDA back end beside its floors, the CPU, PyTorch and Inductor
	@mk/packages.sh time=time
	@mkdir -p $(CORPUS)
	$(GPU_PYTHON) -m bench.gpu $(CORPUS)
	$(GPU_PYTHON) -m bench.gpu_lora_pt2 --folder $(CORPUS)
