#include "target/Profile.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Format.h>

namespace dlac {
namespace {

/// Programs that share a processor run one after another, but each keeps its working memory.
size_t addProcessor(std::vector<ProcessorProfile> &processors, const ProcessorProfile &added) {
  for (size_t index = 0; index < processors.size(); ++index)
    if (processors[index].name == added.name) {
      processors[index].workingBytes += added.workingBytes;
      return index;
    }
  processors.push_back(added);
  return processors.size() - 1;
}

} // namespace

StringRef spelling(Limit limit) {
  static const StringRef words[] = {"none", "compute", "memory", "start-up"};
  return words[size_t(limit)];
}

double Profile::seconds() const {
  double total = 0;
  for (const LayerProfile &layer : layers)
    total += layer.seconds;
  return total;
}

void Profile::expand(size_t position, const Profile &inner) {
  std::vector<size_t> innerProcessors;
  for (const ProcessorProfile &processor : inner.processors)
    innerProcessors.push_back(addProcessor(processors, processor));

  std::vector<LayerProfile> added = inner.layers;
  std::vector<std::vector<size_t>> writersByPort(layers.size());
  for (size_t index = 0; index < added.size(); ++index) {
    LayerProfile &layer = added[index];
    layer.processor = innerProcessors[layer.processor];
    for (size_t &source : layer.sources)
      source += position;
    for (size_t port : std::exchange(layer.inputPorts, {}))
      layer.sources.push_back(layers[position].sources.at(port));
    for (size_t port : std::exchange(layer.outputPorts, {}))
      writersByPort.at(port).push_back(position + index);
  }

  size_t nextPort = 0;
  for (LayerProfile &layer : llvm::drop_begin(layers, position + 1))
    for (size_t source : std::exchange(layer.sources, {})) {
      if (source == position)
        llvm::append_range(layer.sources, writersByPort[nextPort++]);
      else
        layer.sources.push_back(source < position ? source : source + added.size() - 1);
    }
  layers.insert(layers.erase(layers.begin() + int64_t(position)), added.begin(), added.end());
}

void printProfile(const Profile &profile, llvm::raw_ostream &os) {
  const double total = profile.seconds();
  std::vector<double> secondsByProcessor(profile.processors.size());
  const auto printTime = [&](double seconds) {
    os << llvm::format("%9.3f %6.1f%%  ", seconds * 1e3, total > 0 ? 100 * seconds / total : 0);
  };
  os << "       ms   share  engine    bound by  layer\n";
  for (const LayerProfile &layer : profile.layers) {
    secondsByProcessor[layer.processor] += layer.seconds;
    if (layer.limit == Limit::None)
      continue;
    printTime(layer.seconds);
    os << llvm::left_justify(layer.engine, 9) << " "
       << llvm::left_justify(spelling(layer.limit), 10) << layer.name << ": " << layer.detail
       << "\n";
  }
  for (auto [processor, seconds] : llvm::zip(profile.processors, secondsByProcessor)) {
    printTime(seconds);
    os << "on " << processor.name << (processor.isEstimated ? ", estimated\n" : ", measured\n");
  }
  printTime(total);
  os << "total\n";
}

} // namespace dlac
