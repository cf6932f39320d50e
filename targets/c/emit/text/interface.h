// What model_run returns. Larger numbers are faults that a layer found in its data.
enum { MODEL_OK, MODEL_BAD_WEIGHTS, MODEL_MISALIGNED, MODEL_BAD_SIZE };

// A sentence that explains a status.
const char *model_error(int status);

// Computes the outputs. `weights` holds the weight file and `arena` is working memory whose
// contents do not matter; both are 64-byte aligned. Tensors are dense and row-major, and do not
// overlap.
