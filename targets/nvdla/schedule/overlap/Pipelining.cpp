#include "targets/nvdla/schedule/overlap/Pipelining.h"

#include "targets/nvdla/schedule/ConvPlanner.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace dlac::nvdla::backend {
namespace {

/// Those that the layers chose alone, and each eighth of the banks as a compromise.
std::vector<BankSplit> splitsFor(ArrayRef<Layer *> run, const Hardware &hardware) {
  const int64_t banks = hardware.config.bankCount;
  std::set<BankSplit> splits;
  for (const Layer *layer : run) {
    const ConvPlan &plan = layer->as<Convolution>()->plan;
    const int64_t usable = banks - plan.compressed;
    splits.insert({plan.dataBanks, plan.weightBanks});
    splits.insert({plan.dataBanks, usable - plan.dataBanks});
    for (int64_t eighths = 1; eighths < 7; ++eighths)
      if (const int64_t weights = ceilDiv(banks * eighths, 8); weights < usable)
        splits.insert({usable - weights, weights});
  }
  return {splits.begin(), splits.end()};
}

/// The cheapest way through a run that ends with one variant of a layer.
struct Path {
  ConvPlan plan;
  int64_t price = 0;
  size_t previous = 0;
};

size_t cheapest(ArrayRef<Path> paths) {
  return std::ranges::min_element(paths, {}, &Path::price) - paths.begin();
}

/// A shortest path, by dynamic programming. Ties go to the layers' own plans.
void planRun(ArrayRef<Layer *> run, const Settings &settings) {
  const std::vector<BankSplit> splits = splitsFor(run, settings.hardware);
  std::vector<std::vector<Path>> paths{{Path()}};
  std::vector<ConvVariant> earlier;
  for (const Layer *layer : run) {
    std::vector<ConvVariant> variants = variantsOf(*layer, settings, splits);
    const ArrayRef<Path> before = paths.back();
    const size_t best = cheapest(before);
    std::vector<Path> next;
    for (const ConvVariant &variant : variants) {
      Path path{variant.plan, before[best].price, best};
      for (size_t i = 0; i < earlier.size(); ++i) {
        const int64_t price =
            before[i].price - handOver(earlier[i].last, variant.first, settings).savedCycles;
        if (price < path.price)
          path = {variant.plan, price, i};
      }
      path.price += variant.price;
      next.push_back(path);
    }
    paths.push_back(std::move(next));
    earlier = std::move(variants);
  }
  for (size_t i = run.size(), choice = cheapest(paths.back()); i > 0; --i) {
    run[i - 1]->as<Convolution>()->plan = paths[i][choice].plan;
    choice = paths[i][choice].previous;
  }
}

} // namespace

void planTogether(Network &network, const Settings &settings) {
  // Only unrolled loops and gathers make so many, and theirs are too small to be worth the search.
  constexpr size_t kMostLayers = 8192;
  if (network.layers.size() > kMostLayers)
    return;
  std::vector<std::vector<Layer *>> runs(1);
  for (size_t i = 0; i < network.layers.size(); i += network.layers[i].cascade.layers) {
    // The stripes of a cascade meet at other tiles than whole layers do.
    Layer &layer = network.layers[i];
    if (layer.as<Convolution>() && layer.cascade.layers == 1)
      runs.back().push_back(&layer);
    else if ((!layer.as<InPlace>() || layer.cascade.layers > 1) && !runs.back().empty())
      runs.emplace_back();
  }
  for (const std::vector<Layer *> &run : runs)
    if (run.size() > 1)
      planRun(run, settings);
}

} // namespace dlac::nvdla::backend
