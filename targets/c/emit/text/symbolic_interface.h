//
// `sizes` holds the MODEL_SIZE_COUNT sizes of this call. The byte counts above are upper bounds; an
// output whose shape depends on the data needs all of them. `shapes[i]` receives the shape of
// output i, unless it or `shapes` is NULL.
