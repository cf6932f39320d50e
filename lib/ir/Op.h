// What a node computes. An operator is a plain struct of attributes, which any folder can define:
//
//   struct TransposeOp {
//     static constexpr char kName[] = "transpose";
//     Ints permutation;
//     void fields(FieldVisitor &visit) { visit("permutation", permutation); }
//     Types infer(const Operands &in) const;
//   };
//
// `infer` gives the result types and refuses operands or attributes that do not fit. It is the
// verifier's rule as well, so kernels may rely on all that it checks.
#pragma once

#include "ir/Type.h"

#include <memory>
#include <vector>

namespace dlac {

class Graph;
class Value;

/// Sees each attribute of an operator, to print, parse, compare or specialise it.
class FieldVisitor {
public:
  virtual ~FieldVisitor() = default;

  virtual void operator()(StringRef name, bool &value) = 0;
  virtual void operator()(StringRef name, int64_t &value) = 0;
  virtual void operator()(StringRef name, double &value) = 0;
  virtual void operator()(StringRef name, std::string &value) = 0;
  virtual void operator()(StringRef name, Dim &value) = 0;
  virtual void operator()(StringRef name, Ints &values) = 0;
  virtual void operator()(StringRef name, Shape &values) = 0;
  virtual void operator()(StringRef name, std::vector<double> &values) = 0;
  virtual void operator()(StringRef name, Types &values) = 0;
  virtual void choice(StringRef name, int &index, ArrayRef<StringRef> words) = 0;

  /// For an enum that has a function `ArrayRef<StringRef> spellings(Enum)`.
  template <class Enum>
  requires std::is_enum_v<Enum>
  void operator()(StringRef name, Enum &value) {
    int index = int(value);
    choice(name, index, spellings(value));
    value = Enum(index);
  }
};

template <class Enum>
StringRef spelling(Enum value) {
  return spellings(value)[size_t(value)];
}

/// What `infer` sees. The `expect` functions refuse with the value found and the one wanted.
struct Operands {
  /// An absent optional operand is null, or missing from the end.
  ArrayRef<Value *> values;
  ArrayRef<std::unique_ptr<Graph>> regions;

  size_t size() const { return values.size(); }
  bool has(size_t index) const { return index < size() && values[index] != nullptr; }
  /// Refuses if the operand is absent.
  const TensorType &operator[](size_t index) const;

  void expectCount(size_t least, size_t most) const;
  void expectCount(size_t count) const { expectCount(count, count); }
  void expectRank(size_t index, int64_t rank) const;
  void expectAxis(size_t index, int64_t axis) const;
  /// Distinct axes in rising order.
  void expectAxes(size_t index, ArrayRef<int64_t> axes) const;
  void expectType(size_t index, const TensorType &type) const;
  void expectElement(size_t index, ElementType element) const;
  /// f32 or f64.
  void expectFloat(size_t index) const;
  /// Any type that is not storage only.
  void expectArithmetic(size_t index) const;
  /// i32 or i64.
  void expectIndices(size_t index) const;
};

/// Holds any operator struct by value.
class Op {
public:
  template <class T>
  requires(sizeof(T::kName) > 0) Op(T attributes)
      : name_(T::kName), held_(new Model<T>(std::move(attributes))) {}
  Op(const Op &other) : name_(other.name_), held_(other.held_->copy()) {}
  Op(Op &&) = default;
  Op &operator=(Op &&) = default;

  StringRef name() const { return name_; }
  template <class T>
  const T *as() const {
    return name_ == &T::kName[0] ? static_cast<const T *>(held_->attributes()) : nullptr;
  }

  Types infer(const Operands &in) const { return held_->infer(in); }
  void fields(FieldVisitor &visit) { held_->fields(visit); }
  /// The attributes that differ from their defaults, as the text form has them.
  std::string attributeText() const;
  /// Whether no Dim attribute has a symbol.
  bool isStatic() const;
  /// The operator with every Dim attribute passed through `replace`.
  Op withDims(llvm::function_ref<Dim(Dim)> replace) const;

private:
  struct Concept {
    virtual ~Concept() = default;
    virtual Concept *copy() const = 0;
    virtual Concept *makeDefault() const = 0;
    virtual const void *attributes() const = 0;
    virtual void fields(FieldVisitor &visit) = 0;
    virtual Types infer(const Operands &in) const = 0;
  };

  template <class T>
  struct Model final : Concept {
    explicit Model(T held) : op(std::move(held)) {}
    Concept *copy() const override { return new Model(op); }
    Concept *makeDefault() const override { return new Model(T{}); }
    const void *attributes() const override { return &op; }
    void fields(FieldVisitor &visit) override { op.fields(visit); }
    Types infer(const Operands &in) const override { return op.infer(in); }
    T op;
  };

  const char *name_;
  std::unique_ptr<Concept> held_;
};

/// Every target-independent operator, with default attributes.
ArrayRef<Op> coreOps();

} // namespace dlac
