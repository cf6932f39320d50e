/* Batched MatMul of two run-time operands, which may be strided: attention reads its heads where
   they lie, and writes them where they are wanted. */
#include "gemm.h"
#include "parallel.h"

enum { MATMUL_BLOCK_ROWS = 48, MATMUL_BLOCK_COLUMNS = 64 };

struct matmul_form {
  /* `outer` and `inner` are the two batch axes. */
  ptrdiff_t outer, inner, rows, depth, columns, most_workers;
};

/* Floats between neighbours along each axis. Only the right operand's `column` may be other than 1.
 */
struct matrix_steps {
  ptrdiff_t outer, inner, row, column;
};

struct matmul_layer {
  const float *left, *right;
  float *out, *scratch;
  struct matmul_form form;
  struct matrix_steps left_steps, right_steps, out_steps;
};

static ptrdiff_t matrix_start(const struct matmul_layer *layer, struct matrix_steps steps,
                              ptrdiff_t batch) {
  return batch / layer->form.inner * steps.outer + batch % layer->form.inner * steps.inner;
}

static void pack_panel(float *panel, const float *from, struct matrix_steps steps, ptrdiff_t depth,
                       ptrdiff_t columns) {
  if (columns < PANEL_COLUMNS)
    memset(panel, 0, (size_t)depth * PANEL_COLUMNS * sizeof(float));
  if (steps.column == 1 && columns >= PANEL_COLUMNS) {
    for (ptrdiff_t k = 0; k < depth; ++k)
      memcpy(panel + k * PANEL_COLUMNS, from + k * steps.row, PANEL_COLUMNS * sizeof(float));
    return;
  }
  for (ptrdiff_t column = 0; column < lesser(columns, PANEL_COLUMNS); ++column)
    for (ptrdiff_t k = 0; k < depth; ++k)
      panel[k * PANEL_COLUMNS + column] = from[k * steps.row + column * steps.column];
}

/* Jobs are [batch][block of columns][block of rows], so that each packing serves many of them. */
static void matmul_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first, ptrdiff_t end) {
  const struct matmul_layer *const layer = context;
  const struct matmul_form f = layer->form;
  const ptrdiff_t row_blocks = blocks_of(f.rows, MATMUL_BLOCK_ROWS);
  const ptrdiff_t blocks_across = blocks_of(f.columns, MATMUL_BLOCK_COLUMNS);
  float *const panels = layer->scratch + worker * f.depth * MATMUL_BLOCK_COLUMNS;
  for (ptrdiff_t job = first; job < end; ++job) {
    const ptrdiff_t row = job % row_blocks * MATMUL_BLOCK_ROWS;
    const ptrdiff_t column = job / row_blocks % blocks_across * MATMUL_BLOCK_COLUMNS;
    const ptrdiff_t batch = job / row_blocks / blocks_across;
    const ptrdiff_t rows = lesser(MATMUL_BLOCK_ROWS, f.rows - row);
    const ptrdiff_t columns = lesser(MATMUL_BLOCK_COLUMNS, f.columns - column);
    const float *const right = layer->right + matrix_start(layer, layer->right_steps, batch);
    if (job == first || row == 0)
      for (ptrdiff_t c = 0; c < columns; c += PANEL_COLUMNS)
        pack_panel(panels + c * f.depth, right + (column + c) * layer->right_steps.column,
                   layer->right_steps, f.depth, columns - c);

    const float *table[MATMUL_BLOCK_ROWS];
    const float *const left = layer->left + matrix_start(layer, layer->left_steps, batch);
    point_at_rows(table, left + row * layer->left_steps.row, layer->left_steps.row, rows);
    float *const out = layer->out + matrix_start(layer, layer->out_steps, batch);
    const struct gemm gemm = {table, rows, 1, f.depth, 0, panels, USUAL_PART_TERMS};
    const struct epilogue plain = {.out = out + row * layer->out_steps.row + column,
                                   .form = {.pitch = layer->out_steps.row}};
    multiply_columns(&gemm, &plain, 0, columns);
  }
}

/* `steps` are those of the left operand, the right one and the output. */
VEC_SHARED void tuned_matmul(const float *left, const float *right, float *out,
                             const struct matmul_form *form, const struct matrix_steps *steps,
                             float *scratch) {
  const struct matmul_layer layer = {left,  right,    out,      scratch,
                                     *form, steps[0], steps[1], steps[2]};
  const ptrdiff_t blocks =
      blocks_of(form->rows, MATMUL_BLOCK_ROWS) * blocks_of(form->columns, MATMUL_BLOCK_COLUMNS);
  share_jobs(matmul_jobs, &layer, form->outer * form->inner * blocks, form->most_workers);
}
