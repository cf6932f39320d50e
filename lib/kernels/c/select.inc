// Choosing elements by their values.

// Rows of `width` elements, `stride` apart, to be put in order.
typedef struct {
  const void *rows;
  ptrdiff_t stride, width;
  int descending;
} sort_keys;

// Negative if row a comes before row b, and 0 if they are equal. NaN is the largest value.
static int compare_rows_T(const sort_keys *keys, int64_t a, int64_t b) {
  const T *first = (const T *)keys->rows + a * keys->stride;
  const T *second = (const T *)keys->rows + b * keys->stride;
  for (ptrdiff_t i = 0; i < keys->width; ++i) {
    const T x = first[i], y = second[i];
    const int order = x < y ? -1 : x > y ? 1 : !equal_T(x, x) - !equal_T(y, y);
    if (order != 0)
      return keys->descending ? -order : order;
  }
  return 0;
}

// Equal rows keep the order of their indices.
static int row_precedes_T(const sort_keys *keys, int64_t a, int64_t b) {
  const int order = compare_rows_T(keys, a, b);
  return order < 0 || (order == 0 && a < b);
}

static void sift_down_T(int64_t *heap, ptrdiff_t count, ptrdiff_t at, const sort_keys *keys) {
  const int64_t row = heap[at];
  for (ptrdiff_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
    if (child + 1 < count && row_precedes_T(keys, heap[child + 1], heap[child]))
      ++child;
    if (!row_precedes_T(keys, heap[child], row))
      break;
    heap[at] = heap[child];
  }
  heap[at] = row;
}

// A heap of all the rows' indices, from which only as many are taken as are needed.
static void make_row_heap_T(int64_t *heap, ptrdiff_t count, const sort_keys *keys) {
  for (ptrdiff_t i = 0; i < count; ++i)
    heap[i] = i;
  for (ptrdiff_t i = count / 2 - 1; i >= 0; --i)
    sift_down_T(heap, count, i, keys);
}

// Takes the first row from a heap of `count`, and leaves it just past the smaller heap.
static int64_t pop_row_T(int64_t *heap, ptrdiff_t count, const sort_keys *keys) {
  const int64_t row = heap[0];
  heap[0] = heap[count - 1];
  sift_down_T(heap, count - 1, 0, keys);
  return heap[count - 1] = row;
}

static int top_k_T(T *values, int64_t *indices, const T *x, int64_t *heap, ptrdiff_t outer,
                   ptrdiff_t size, ptrdiff_t inner, ptrdiff_t k, int largest) {
  if (k > size)
    return 1;
  for (ptrdiff_t line = 0; line < outer * inner; ++line) {
    const T *from = x + line / inner * size * inner + line % inner;
    const ptrdiff_t to = line / inner * k * inner + line % inner;
    const sort_keys keys = {from, inner, 1, largest};
    make_row_heap_T(heap, size, &keys);
    for (ptrdiff_t i = 0; i < k; ++i) {
      const int64_t best = pop_row_T(heap, size - i, &keys);
      indices[to + i * inner] = best;
      values[to + i * inner] = from[best * inner];
    }
  }
  return 0;
}

static void non_zero(int64_t *indices, ptrdiff_t *count, const uint8_t *mask, ptrdiff_t size) {
  *count = 0;
  for (ptrdiff_t i = 0; i < size; ++i)
    if (mask[i])
      indices[(*count)++] = i;
}

static void unique_rows_T(int64_t *firsts, int64_t *groups, int64_t *sizes, ptrdiff_t *count,
                          const T *x, int64_t *heap, ptrdiff_t rows, ptrdiff_t width, int sorted) {
  const sort_keys keys = {x, width, width, 0};
  make_row_heap_T(heap, rows, &keys);
  // A group is known by its first row until it is given a number.
  for (int64_t left = rows, first = -1; left > 0; --left) {
    const int64_t row = pop_row_T(heap, (ptrdiff_t)left, &keys);
    if (first < 0 || compare_rows_T(&keys, first, row) != 0)
      first = row;
    groups[row] = first;
  }
  *count = 0;
  for (ptrdiff_t i = 0; i < rows; ++i) {
    const int64_t row = sorted ? heap[rows - 1 - i] : i;
    if (groups[row] == row) {
      firsts[*count] = row;
      sizes[*count] = 0;
      groups[row] = (*count)++;
    } else {
      groups[row] = groups[groups[row]];
    }
    ++sizes[groups[row]];
  }
}

// Intersection over union.
static T box_overlap_T(const T *a, const T *b, int center_point_box) {
  T common = 1, areas[2] = {1, 1};
  for (int axis = 0; axis < 2; ++axis) {
    T low[2], high[2];
    for (int i = 0; i < 2; ++i) {
      const T p = (i ? b : a)[axis], q = (i ? b : a)[axis + 2];
      low[i] = center_point_box ? p - q / 2 : min_T(p, q);
      high[i] = center_point_box ? p + q / 2 : max_T(p, q);
      areas[i] *= high[i] - low[i];
    }
    common *= max_T(min_T(high[0], high[1]) - max_T(low[0], low[1]), 0);
  }
  return common > 0 ? common / (areas[0] + areas[1] - common) : 0;
}

// Each row of `kept` is an image, a class and a box. It fails if they would exceed `room`.
static int non_max_suppression_T(int64_t *kept, ptrdiff_t *count, const T *boxes, const T *scores,
                                 const int64_t *limit, const T *overlap_threshold,
                                 const T *score_threshold, int64_t *heap, ptrdiff_t images,
                                 ptrdiff_t classes, ptrdiff_t size, ptrdiff_t room,
                                 int center_point_box) {
  *count = 0;
  for (ptrdiff_t line = 0; line < images * classes; ++line, scores += size) {
    const T *image_boxes = boxes + line / classes * size * 4;
    const sort_keys keys = {scores, 1, 1, 1};
    const ptrdiff_t first = *count;
    make_row_heap_T(heap, size, &keys);
    for (ptrdiff_t left = size; left > 0 && *count - first < *limit; --left) {
      const int64_t box = pop_row_T(heap, left, &keys);
      ptrdiff_t rival = first;
      if (scores[box] <= *score_threshold)
        break;
      while (rival < *count &&
             !(box_overlap_T(image_boxes + 4 * box, image_boxes + 4 * kept[3 * rival + 2],
                             center_point_box) > *overlap_threshold))
        ++rival;
      if (rival < *count || !equal_T(scores[box], scores[box]))
        continue;
      if (*count == room)
        return 1;
      kept[3 * *count] = line / classes;
      kept[3 * *count + 1] = line % classes;
      kept[3 * (*count)++ + 2] = box;
    }
  }
  return 0;
}

static void search_sorted_T(int64_t *y, const T *sorted, const T *x, ptrdiff_t rows, ptrdiff_t size,
                            ptrdiff_t count) {
  for (ptrdiff_t row = 0; row < rows; ++row, sorted += size) {
    for (ptrdiff_t i = 0; i < count; ++i, ++x) {
      ptrdiff_t low = 0;
      for (ptrdiff_t high = size; low < high;) {
        const ptrdiff_t middle = low + (high - low) / 2;
        if (sorted[middle] <= *x)
          low = middle + 1;
        else
          high = middle;
      }
      *y++ = low;
    }
  }
}
