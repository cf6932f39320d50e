// The rules of the machine IR, on which every step may rely.
#pragma once

#include "targets/nvdla/ir/Network.h"

#include <map>

namespace dlac::nvdla::backend {

/// How far a network has come. Each form keeps the rules of those before it.
enum class Form {
  Lowered,
  /// Each int8 feature that a layer touches has a scale and a zero point, which a copy keeps.
  Quantized,
  /// Each layer's steps fit one pass of the SDP, and its kernel the registers.
  Legal,
  /// The LUTs of int8 layers hold integers.
  Tabulated,
  /// Each convolution has a plan.
  Planned,
  /// Scratch features lie in the pool, apart from all that are live at the same time.
  Allocated,
};

/// Refuses a network that breaks a rule, and names the feature, layer or port.
void verifyNetwork(const Network &network, Form form);

/// The same a piece at a time, in this order, so that the parser can name the line.
class NetworkVerifier {
public:
  NetworkVerifier(const Network &network, Form form) : network_(network), form_(form) {}

  void checkFeature(const Feature &feature) const;
  void checkAlias(const Feature &feature) const;
  void checkLayer(const Layer &layer);
  void checkPort(const NamedView &port, Role role);
  void checkResult(const NamedView &result) const;
  void finish();

private:
  struct History {
    std::vector<Box> written;
    int64_t ports = 0;
    bool wasRead = false;
  };

  void noteRead(const Box &box);
  void noteWrite(const Box &box);
  void checkConversions() const;
  void checkSramPlan() const;
  void checkPool() const;

  const Network &network_;
  Form form_;
  /// By the feature's id.
  std::map<int, History> histories_;
};

} // namespace dlac::nvdla::backend
