# Builds the model in this folder, for the simulator or for a board:
#
#   make -f dlac.mk model_simulator
#   make -f dlac.mk libmodel.a CC=arm-none-eabi-gcc AR=arm-none-eabi-ar CFLAGS='-Os -mcpu=cortex-a9'
#
# A board's program links the library, and implements dlac_board.h. The simulator's program is MAIN,
# of which --main writes an example. For another model in this folder, give its NAME.
NAME = @NAME@
MAIN ?= $(NAME)_main.c
CFLAGS ?= -O2

SOURCES = @SOURCES@ dlac_nvdla.c dlac_cpu_tasks.c
INCLUDED = $(wildcard dlac_*.h $(NAME)*.h $(NAME)*.weights)

$(NAME)_simulator: $(MAIN) $(NAME)_simulator.c $(SOURCES) $(INCLUDED)
	$(CC) -I. $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(filter-out $(INCLUDED),$^) $(LDLIBS) -lm -o $@

# Always made anew, since the compiler may be another than last time.
.PHONY: lib$(NAME).a
lib$(NAME).a:
	$(CC) $(CPPFLAGS) -ffreestanding -ffunction-sections -fdata-sections $(CFLAGS) -c $(SOURCES)
	$(RM) $@
	$(AR) rcs $@ $(addsuffix .o,$(basename $(SOURCES)))
