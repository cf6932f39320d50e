# Builds a program around the model in this folder, for one device or the other:
#
#   make -f dlac.mk model_simulator
#   make -f dlac.mk model_nvidia NVDLA_UMD=path/to/nvdla/sw/umd
#
# MAIN is the source of the program; `dlac compile --main` writes an example. For a model compiled
# with --name, give that NAME.
NAME = model
MAIN ?= $(NAME)_main.c
CFLAGS ?= -O3
CXXFLAGS ?= -O2
NVDLA_LIBS ?= -L$(NVDLA_UMD)/out/core/src/runtime/libnvdla_runtime -lnvdla_runtime

OBJECTS = $(basename $(MAIN)).o $(NAME).o
CPPFLAGS += -I.

$(NAME)_simulator: $(OBJECTS) dlac_device_simulator.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -lm -o $@

$(NAME)_nvidia: $(OBJECTS) dlac_device_nvidia.o
	$(CXX) $(CFLAGS) $(LDFLAGS) $^ $(NVDLA_LIBS) $(LDLIBS) -pthread -o $@

dlac_device_nvidia.o: CPPFLAGS += -isystem $(or $(NVDLA_UMD),$(error set NVDLA_UMD))/core/include

$(OBJECTS): $(NAME).h
dlac_device_simulator.o dlac_device_nvidia.o: dlac_device.h
