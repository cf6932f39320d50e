#pragma once

#include "dlac/ModelOptions.h"
#include "dlac/WrongResult.h"

#include <optional>

namespace dlac {

/// An input or an output, as the model declares it and as far as the options fix its sizes.
struct DLAC_API Port {
  struct Axis {
    /// -1 if it is open.
    int64_t size = -1;
    /// Of an open size: the model's name for it, or else "PORT:AXIS".
    std::string name;
  };

  std::string name;
  /// A model may leave the element type, or even the rank, open.
  std::optional<ElementType> element;
  std::optional<std::vector<Axis>> shape;
  bool isSequence = false;
  bool isOptional = false;
  /// Of a classifier's output: the strings that its elements index, or the keys of its columns.
  std::vector<std::string> labels = {};

  /// A zeroed tensor for this port. `sizes` gives each open size, by name.
  HostTensor makeTensor(const std::map<std::string, int64_t> &sizes = {}) const;
};

/// Runs one model on any inputs that it allows. It compiles for each new set of input shapes, and
/// keeps the eight programs used last. Threads may share a session; their runs take turns.
/// A run in fp16 or int8 throws WrongResult if its outputs are too far from the float model's.
class DLAC_API Session {
public:
  /// Compiles at once if the program does not depend on the inputs. The model's file must stay as
  /// it is while the session lives.
  explicit Session(const std::string &modelPath, const ModelOptions &options = {});
  ~Session();
  Session(Session &&) noexcept;
  Session &operator=(Session &&) noexcept;

  const std::vector<Port> &inputs() const;
  const std::vector<Port> &outputs() const;

  /// One tensor for each input, in order. Gives one for each output.
  std::vector<HostTensor> run(const std::vector<HostTensor> &inputs);
  /// Fills `outputs`, reusing the buffer of each tensor that has the right type and shape already.
  void run(const std::vector<HostTensor> &inputs, std::vector<HostTensor> &outputs);
  /// For a model with sequences or optionals: the tensors that each port holds.
  std::vector<std::vector<HostTensor>> runLists(const std::vector<std::vector<HostTensor>> &inputs);

  /// Starts the model's random numbers anew, as ModelOptions::seed does.
  void setSeed(uint64_t seed);

  /// How many times it has compiled the model.
  int64_t compilationCount() const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace dlac
