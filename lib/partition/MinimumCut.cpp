// Dinic's algorithm: once the flow is at its maximum, the source reaches exactly its own side.
#include "partition/MinimumCut.h"

#include <algorithm>

namespace dlac {

constexpr size_t kUnreached = SIZE_MAX;

size_t MinimumCut::addVertex() {
  edgesFrom_.emplace_back();
  return edgesFrom_.size() - 1;
}

void MinimumCut::addEdge(size_t from, size_t to, int64_t weight) {
  edgesFrom_[from].push_back(edges_.size());
  edges_.push_back({to, weight});
  edgesFrom_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

bool MinimumCut::measureDistances() {
  distances_.assign(edgesFrom_.size(), kUnreached);
  distances_[kSource] = 0;
  std::vector<size_t> queue = {kSource};
  for (size_t head = 0; head < queue.size(); ++head)
    for (size_t index : edgesFrom_[queue[head]])
      if (const Edge &edge = edges_[index]; edge.room > 0 && distances_[edge.to] == kUnreached) {
        distances_[edge.to] = distances_[queue[head]] + 1;
        queue.push_back(edge.to);
      }
  return distances_[kSink] != kUnreached;
}

int64_t MinimumCut::push(size_t vertex, int64_t flow) {
  if (vertex == kSink)
    return flow;
  for (size_t &next = nextEdges_[vertex]; next < edgesFrom_[vertex].size(); ++next) {
    const size_t index = edgesFrom_[vertex][next];
    Edge &edge = edges_[index];
    if (edge.room == 0 || distances_[edge.to] != distances_[vertex] + 1)
      continue;
    if (const int64_t pushed = push(edge.to, std::min(flow, edge.room))) {
      edge.room -= pushed;
      edges_[index ^ 1].room += pushed;
      return pushed;
    }
  }
  return 0;
}

std::vector<bool> MinimumCut::solve() {
  while (measureDistances()) {
    nextEdges_.assign(edgesFrom_.size(), 0);
    while (push(kSource, kUncut) > 0) {
    }
  }
  std::vector<bool> isOnSinkSide;
  for (size_t distance : distances_)
    isOnSinkSide.push_back(distance == kUnreached);
  return isOnSinkSide;
}

} // namespace dlac
