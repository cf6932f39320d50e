/* Shares jobs among OpenMP threads. No sum is split between jobs, so results do not depend on the
   number of threads. */
#pragma once

#include "vector.h"

#ifdef _OPENMP
#include <omp.h>
#endif

/* Does the jobs from `first` up to `end`. `worker` picks the caller's share of scratch memory. */
typedef void job_range(const void *layer, ptrdiff_t worker, ptrdiff_t first, ptrdiff_t end);

/* The number of threads at hand, or `limit` if that is less. */
VEC_INLINE ptrdiff_t workers_up_to(ptrdiff_t limit) {
#ifdef _OPENMP
  return lesser(limit, omp_get_max_threads());
#else
  return lesser(limit, 1);
#endif
}

/* Each worker takes one run of jobs, so the rows that it wrote are in its cache for the next layer.
   The team keeps its full size, because libgomp ends the threads that a smaller team leaves out. */
VEC_SHARED void share_jobs(job_range *run, const void *layer, ptrdiff_t jobs,
                           ptrdiff_t most_workers) {
  const ptrdiff_t workers = workers_up_to(lesser(jobs, most_workers));
  if (workers == 1) {
    run(layer, 0, 0, jobs);
    return;
  }
#ifdef _OPENMP
#pragma omp parallel for schedule(static)
#endif
  for (ptrdiff_t worker = 0; worker < workers; ++worker)
    run(layer, worker, (ptrdiff_t)((int64_t)jobs * worker / workers),
        (ptrdiff_t)((int64_t)jobs * (worker + 1) / workers));
}

/* For light work on `floats` values in all: a thread must have enough of them to repay waking it.
 */
VEC_INLINE void share_light_jobs(job_range *run, const void *layer, ptrdiff_t jobs,
                                 ptrdiff_t floats) {
  share_jobs(run, layer, jobs, 1 + floats / 8192);
}
