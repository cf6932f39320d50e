#include "ir/Op.h"

#include "ir/text/Scanner.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

class FieldPrinter final : public FieldVisitor {
public:
  std::vector<std::string> fields;

  void operator()(StringRef name, bool &value) override { add(name, value ? "true" : "false"); }
  void operator()(StringRef name, int64_t &value) override { add(name, text(value)); }
  void operator()(StringRef name, double &value) override { add(name, spellNumber(value)); }
  void operator()(StringRef name, std::string &value) override { add(name, spellString(value)); }
  void operator()(StringRef name, Dim &value) override { add(name, text(value)); }
  void operator()(StringRef name, Ints &values) override { addList(name, values); }
  void operator()(StringRef name, Shape &values) override { addList(name, values); }
  void operator()(StringRef name, Types &values) override { addList(name, values); }
  void operator()(StringRef name, std::vector<double> &values) override {
    addList(name, llvm::map_range(values, [](double value) { return spellNumber(value); }));
  }
  void choice(StringRef name, int &index, ArrayRef<StringRef> words) override {
    add(name, words[index]);
  }

private:
  void add(StringRef name, StringRef value) { fields.push_back(text(name, "=", value)); }
  template <class Range>
  void addList(StringRef name, const Range &values) {
    add(name, "[" + joined(values, ",") + "]");
  }
};

class DimReplacer final : public FieldVisitor {
public:
  explicit DimReplacer(llvm::function_ref<Dim(Dim)> replace) : replace_(replace) {}

  void operator()(StringRef, Dim &value) override { value = replace_(value); }
  void operator()(StringRef name, Shape &values) override {
    for (Dim &value : values)
      (*this)(name, value);
  }
  void operator()(StringRef name, Types &values) override {
    for (TensorType &value : values)
      (*this)(name, value.shape);
  }
  void operator()(StringRef, bool &) override {}
  void operator()(StringRef, int64_t &) override {}
  void operator()(StringRef, double &) override {}
  void operator()(StringRef, std::string &) override {}
  void operator()(StringRef, Ints &) override {}
  void operator()(StringRef, std::vector<double> &) override {}
  void choice(StringRef, int &, ArrayRef<StringRef>) override {}

private:
  llvm::function_ref<Dim(Dim)> replace_;
};

} // namespace

std::string Op::attributeText() const {
  FieldPrinter own, defaults;
  held_->fields(own);
  std::unique_ptr<Concept>(held_->makeDefault())->fields(defaults);
  // The function of a unary or binary node is shown even if it is the first of its kind.
  llvm::erase_if(own.fields, [&](const std::string &field) {
    return !field.starts_with("fn=") && llvm::is_contained(defaults.fields, field);
  });
  return joined(own.fields);
}

bool Op::isStatic() const {
  bool result = true;
  withDims([&](Dim dim) {
    result &= dim.isStatic();
    return dim;
  });
  return result;
}

Op Op::withDims(llvm::function_ref<Dim(Dim)> replace) const {
  Op copy = *this;
  DimReplacer replacer(replace);
  copy.fields(replacer);
  return copy;
}

} // namespace dlac
