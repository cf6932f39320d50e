// Operators that compute each element from the elements at the same place.
#pragma once

#include "ir/Op.h"
#include "ir/Quantization.h"

namespace dlac {

/// Each is the ONNX operator of that name, with its attributes in alpha and beta as noted.
enum class UnaryFn {
  // Floats and integers.
  Abs,
  Neg,
  Sign,
  Relu,
  // Logical on bool, bitwise on integers.
  Not,
  // Floats, giving bool. IsInf detects -inf if alpha is not 0, and +inf if beta is not 0.
  IsNaN,
  IsInf,
  // Floats.
  Floor,
  Ceil,
  Round,
  Reciprocal,
  Sqrt,
  Exp,
  Log,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Clip,        // min(max(x, alpha), beta)
  LeakyRelu,   // alpha
  Sigmoid,     //
  HardSigmoid, // alpha, beta
  HardSwish,   //
  Silu,        // x * sigmoid(x)
  Gelu,        //
  GeluTanh,    // Gelu's tanh approximation
  Elu,         // alpha
  Selu,        // alpha, beta = gamma
  Celu,        // alpha
  Softplus,
  Softsign,
  Mish,
  ThresholdedRelu, // alpha
};
ArrayRef<StringRef> spellings(UnaryFn);

struct UnaryOp {
  static constexpr char kName[] = "unary";
  UnaryFn fn = UnaryFn::Abs;
  double alpha = 0;
  double beta = 0;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

enum class BinaryFn {
  Add,
  Sub,
  Mul,
  Div,  // Integers round towards zero.
  Mod,  // Takes the sign of the divisor.
  FMod, // Takes the sign of the dividend.
  Pow,
  Max,
  Min,
  PRelu,
  // Logical on bool, bitwise on integers.
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  // These give bool.
  Equal,
  Less,
  LessOrEqual,
};
ArrayRef<StringRef> spellings(BinaryFn);
bool isComparison(BinaryFn fn);
bool isCommutative(BinaryFn fn);

/// Two operands of one element type and one rank. An axis of static size 1 is broadcast.
struct BinaryOp {
  static constexpr char kName[] = "binary";
  BinaryFn fn = BinaryFn::Add;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (condition, ifTrue, ifFalse), of one rank, broadcast as in BinaryOp.
struct SelectOp {
  static constexpr char kName[] = "select";

  void fields(FieldVisitor &) {}
  Types infer(const Operands &in) const;
};

/// How a cast to f8e8m0 rounds.
enum class PowerRounding { Up, Down, Nearest };
ArrayRef<StringRef> spellings(PowerRounding);

/// ONNX's Cast. `saturate` concerns the 8-bit floats.
struct CastOp {
  static constexpr char kName[] = "cast";
  ElementType to = ElementType::F32;
  bool saturate = true;
  PowerRounding rounding = PowerRounding::Up;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// The same bits as elements of another type, which has the same number of whole bytes.
struct BitCastOp {
  static constexpr char kName[] = "bit_cast";
  ElementType to = ElementType::F32;

  void fields(FieldVisitor &visit) { visit("to", to); }
  Types infer(const Operands &in) const;
};

/// With a size above 0, so many neighbours along the axis share each scale and zero point. The last
/// block may be shorter.
struct Blocks {
  int64_t axis = 0;
  int64_t size = 0;

  explicit operator bool() const { return size != 0; }
};

/// (x: f32, scale: f32, zeroPoint) gives saturate(round(x / scale) + zeroPoint), in the zero
/// point's type. Scale and zero point have one shape and x's rank, and are broadcast: they
/// hold for the tensor, for each index of an axis, or for each block.
struct QuantizeOp {
  static constexpr char kName[] = "quantize";
  bool saturate = true;
  Blocks blocks;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (x, scale: f32, zeroPoint) gives (x - zeroPoint) * scale in f32. Shapes are as in QuantizeOp.
struct DequantizeOp {
  static constexpr char kName[] = "dequantize";
  Blocks blocks;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// None for any other operator than those two.
Blocks blocksOf(const Op &op);

/// Rounding: QuantizeOp and then DequantizeOp, from f32 to f32. The graph makes the parameters the
/// result's Value::quantization.
struct FakeQuantizeOp {
  static constexpr char kName[] = "fake_quantize";
  Quantization params;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// The shape to which two of one rank broadcast. Refuses if there is none.
Shape broadcastShapes(ArrayRef<Dim> a, ArrayRef<Dim> b);

} // namespace dlac
