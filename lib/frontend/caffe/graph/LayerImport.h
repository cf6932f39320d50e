// What a rule sees of the layer that it imports, and the rules themselves.
#pragma once

#include "frontend/caffe/graph/Weights.h"
#include "frontend/common/Emitter.h"

#include <climits>

namespace dlac::importer::caffe {

class LayerImport;

/// The values of a layer's tops. A rule may give more than the layer names.
struct Tops : SmallVector<Value *, 2> {
  Tops() = default;
  Tops(Value *only) : SmallVector{only} {}
  Tops(ArrayRef<Value *> all) : SmallVector(all.begin(), all.end()) {}
};

constexpr size_t kAnyCount = INT_MAX;

struct LayerRule {
  StringRef type;
  /// The field of the layer that holds its settings, or empty.
  StringRef settings;
  /// As in SourceOperator.
  StringRef coreOps;
  Tops (*import)(LayerImport &n);
  size_t leastBottoms = 1, mostBottoms = 1;
};

/// It reads the settings of the layer's type, such as its `pooling_param`.
class LayerImport : public Emitter, public Fields {
public:
  LayerImport(Graph &graph, const Layer &layer, const LayerRule &rule, ArrayRef<Value *> bottoms,
              const Weights &weights, size_t position);

  const Layer &layer() const { return layer_; }
  ArrayRef<Value *> bottoms() const { return bottoms_; }
  Value *bottom(size_t index = 0) const { return bottoms_[index]; }
  /// The bottom, which must be [N, C, H, W].
  Value *image(size_t index = 0) const;
  size_t topCount() const { return layer_.tops.size(); }
  /// Whether the layer itself asks for the TRAIN phase.
  bool trains() const;

  /// An axis of the first bottom, which the field may count from the end.
  int64_t axis(StringRef field = "axis") const;
  /// Refuses a field that is missing or below 1.
  int64_t positive(StringRef field) const;

  /// The next of its learned blobs. `filler` names the setting that fills it before training.
  Tensor takeBlob(ArrayRef<Dim> shape, StringRef filler = {});
  Value *learned(ArrayRef<Dim> shape, StringRef filler = {}) {
    return constant(takeBlob(shape, filler));
  }
  ArrayRef<StoredBlob> storedBlobs() const { return weights_.storedFor(layer_); }
  size_t takenBlobCount() const { return takenBlobCount_; }

  /// Caffe never broadcasts: this refuses a value of another shape, calling it `role`.
  Value *withShape(Value *x, ArrayRef<Dim> shape, StringRef role);
  /// A size that depends on data.
  Dim newSymbol(StringRef stem, Dim most) const;

private:
  const Layer &layer_;
  SmallVector<Value *> bottoms_;
  const Weights &weights_;
  size_t position_;
  size_t takenBlobCount_ = 0;
};

} // namespace dlac::importer::caffe
