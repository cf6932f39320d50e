#ifdef __cplusplus
extern "C" {
#endif

// The weight file, which the assembly file beside this one links in. A copy anywhere else will do.
extern const unsigned char model_weights[];

// Converts the dense, row-major inputs, runs the model, and converts its outputs. The weights and
// the arena are aligned to DLAC_ALIGNMENT, in memory that the device can reach. The arena's
// contents never matter. It returns DLAC_OK, or another status of dlac_nvdla.h.
int model_run(const void *weights, void *arena, const void *const inputs[], void *const outputs[]);

// The same without converting: the buffers are in the arena, at their _RAW_OFFSET, in the device's
// own layout.
int model_run_raw(const void *weights, void *arena);

#ifdef __cplusplus
}
#endif
