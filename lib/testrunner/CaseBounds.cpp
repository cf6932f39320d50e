#include "testrunner/CaseBounds.h"

#include "compile/OptionValues.h"
#include "support/Json.h"
#include "support/system/Files.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

/// A deep network in int8 that needs more says so in its case.json.
constexpr double kMostInt8Tolerance = 0.1;

/// The entries of a JSON file. A file that is not there has none.
class CaseFile {
public:
  explicit CaseFile(std::string path) : path_(std::move(path)) {
    if (!fileExists(path_))
      return;
    const std::string contents = readTextFile(path_);
    llvm::json::Value value = withContext(path_, [&] { return parseJson(contents); });
    if (!value.getAsObject())
      refuse(path_, ": it must hold a JSON object");
    object_ = std::move(*value.getAsObject());
  }

  std::optional<double> number(StringRef key) const {
    if (!object_.get(key))
      return std::nullopt;
    const auto number = object_.getNumber(key);
    if (!number || *number < 0)
      refuse(path_, ": ", quoted(key), " must be a number that is not negative, without quotes");
    return *number;
  }

  void readParts(int64_t &axis, std::vector<int64_t> &splits) const {
    if (!object_.get("parts"))
      return;
    const llvm::json::Array *pair = object_.getArray("parts");
    llvm::json::Path::Root root;
    if (!pair || pair->size() != 2 || !fromJSON((*pair)[0], axis, root) ||
        !fromJSON((*pair)[1], splits, root))
      refuse(path_, ": 'parts' must be an axis and the places to cut it, as in [1, [4]]");
  }

  /// The value of a flag in the list "options", which has the words of a command line.
  std::optional<int64_t> sizeOption(StringRef flag) const {
    const llvm::json::Array *words = object_.getArray("options");
    const auto wordAt = [&](size_t index) {
      const auto word = (*words)[index].getAsString();
      return word ? *word : StringRef();
    };
    for (size_t i = 0; words && i < words->size(); ++i) {
      auto [name, value] = wordAt(i).split('=');
      if (name != flag)
        continue;
      if (value.empty() && i + 1 < words->size())
        value = wordAt(i + 1);
      const StringRef digits = value;
      return withContext(text(path_, ": ", flag), [&] { return parseSize(digits); });
    }
    return std::nullopt;
  }

private:
  std::string path_;
  llvm::json::Object object_;
};

} // namespace

CaseBounds::CaseBounds(StringRef folder, bool isNamedAsInOnnx)
    : casePath_(joinPath(folder, "case.json")) {
  const CaseFile own(casePath_);
  tolerance_ = own.number("tolerance");
  fp16Tolerance_ = own.number("fp16_tolerance");
  quantStep_ = own.number("quant_step");
  maxDataDim_ = own.sizeOption("--max-data-dim").value_or(0);
  own.readParts(splitAxis_, splits_);
  if (!fileExists(casePath_) && isNamedAsInOnnx) {
    const CaseFile suite(joinPath(folder, "data.json"));
    const ElementBound usual;
    elementwise_ = {suite.number("rtol").value_or(usual.relative),
                    suite.number("atol").value_or(usual.absolute)};
  }
}

OutputBounds CaseBounds::forOutput(const CompiledModel &model, const Tensor &expected,
                                   NetworkBound network, std::optional<double> given) const {
  const auto forAll = [](double most) {
    return OutputBounds{RelativeBound{most}, RelativeBound{most}};
  };
  const double own = model.program->tolerance();
  if (given)
    return forAll(*given);
  if (quantStep_)
    return {StepBound{*quantStep_}};
  if (tolerance_)
    return forAll(*tolerance_);
  if (elementwise_ && own <= kFloatTolerance)
    return {*elementwise_};
  // Rounding ties flip whole steps in a quantised model, on any target. The figure was measured on
  // the whole output, so a part gets no less than a run would allow it.
  if (fp16Tolerance_ && (own == kHalfTolerance || model.isQuantized))
    return {RelativeBound{*fp16Tolerance_},
            RelativeBound{std::max(*fp16Tolerance_, network.always)}};
  if (own > kHalfTolerance)
    return forAll(std::max(own, std::min(network.gathered, kMostInt8Tolerance)));
  const bool isTypedFp16 =
      isNarrowFloat(expected.type()) || llvm::any_of(model.inputTypes, isNarrowFloat);
  return forAll(std::max(own, isTypedFp16 ? kHalfTolerance : 0));
}

std::vector<OutputPart> CaseBounds::partsOf(const Value &output, const Tensor &expected) const {
  std::vector<OutputPart> parts = joinedParts(output, expected);
  if (!splits_.empty())
    llvm::append_range(parts, withContext(casePath_ + ": 'parts'", [&] {
                         return splitParts(expected.sizes(), splitAxis_, splits_);
                       }));
  return parts;
}

} // namespace dlac
