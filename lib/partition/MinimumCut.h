// Divides the vertices of a weighted graph in two so that the edges between them weigh least.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace dlac {

class MinimumCut {
public:
  static constexpr size_t kSource = 0, kSink = 1;
  /// The weight of an edge that is never cut. No path from source to sink may have only these.
  static constexpr int64_t kUncut = INT64_MAX / 2;

  size_t addVertex();
  /// The weight is paid if `from` ends on the source's side and `to` on the sink's.
  void addEdge(size_t from, size_t to, int64_t weight);

  /// For each vertex, whether it is on the sink's side, where it goes if either would do.
  std::vector<bool> solve();

private:
  struct Edge {
    size_t to;
    int64_t room;
  };

  bool measureDistances();
  int64_t push(size_t vertex, int64_t flow);

  /// Edge i ^ 1 is the reverse of edge i.
  std::vector<Edge> edges_;
  std::vector<std::vector<size_t>> edgesFrom_{2};
  std::vector<size_t> distances_, nextEdges_;
};

} // namespace dlac
