# `make` builds build/foldplan and installs nothing. `make help` lists the rest.

BUILD ?= build
CFLAGS ?= -O2 -g

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include $(sort $(wildcard mk/*.mk))
