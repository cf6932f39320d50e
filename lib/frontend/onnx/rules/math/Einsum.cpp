// Einsum, as matrix products of its operands from left to right.
#include "frontend/onnx/rules/Rules.h"

#include <llvm/ADT/StringExtras.h>

namespace dlac::importer {
namespace {

/// One character for each axis: a letter, or for the axes of an ellipsis a count up to kMaxRank.
using Labels = std::string;

struct Factor {
  Value *value;
  Labels labels;

  bool has(char label) const { return labels.find(label) != Labels::npos; }
  int64_t axis(char label) const { return int64_t(labels.find(label)); }
  Dim size(char label) const { return value->dim(axis(label)); }
};

/// The labels of the last `count` axes that an ellipsis can stand for, which so line up.
Labels ellipsisLabels(int64_t count) {
  Labels labels;
  for (int64_t label = kMaxRank - count + 1; label <= kMaxRank; ++label)
    labels += char(label);
  return labels;
}

Labels parseTerm(StringRef term, int64_t ellipsisRank) {
  const auto [before, after] = term.split("...");
  if (!llvm::all_of(before, llvm::isAlpha) || !llvm::all_of(after, llvm::isAlpha))
    refuse("the term ", quoted(term), " of its equation is malformed");
  return text(before, term.contains("...") ? ellipsisLabels(ellipsisRank) : "", after);
}

Labels filtered(const Labels &labels, llvm::function_ref<bool(char)> keep) {
  Labels kept;
  llvm::copy_if(labels, std::back_inserter(kept), keep);
  return kept;
}

Value *arrange(Emitter &e, const Factor &factor, const Labels &order) {
  Ints permutation;
  for (const char label : order)
    permutation.push_back(factor.axis(label));
  return e.transpose(factor.value, permutation);
}

/// Takes the diagonal wherever a label is repeated.
Factor takeDiagonals(Emitter &e, Factor factor) {
  for (int64_t second = int64_t(factor.labels.size()) - 1; second > 0; --second) {
    const int64_t first = factor.axis(factor.labels[second]);
    if (first == second)
      continue;
    const Dim size = factor.value->dim(first);
    Value *square =
        e.splitAxis(e.mergeAxes(e.moveAxis(factor.value, second, first + 1), first, first + 2),
                    first, size * size);
    factor.value = e.gather(square, e.times(e.iota(size), size + 1), first);
    factor.labels.erase(second, 1);
  }
  return factor;
}

Factor sumOutAllBut(Emitter &e, Factor factor, StringRef needed) {
  for (int64_t axis = int64_t(factor.labels.size()) - 1; axis >= 0; --axis) {
    if (needed.contains(factor.labels[axis]))
      continue;
    factor.value = e.squeeze(e.reduce(ReduceKind::Sum, factor.value, {axis}), axis);
    factor.labels.erase(axis, 1);
  }
  return factor;
}

/// The factor as [batch..., rows, columns].
Value *asMatrices(Emitter &e, const Factor &factor, const Labels &batch, const Labels &rows,
                  const Labels &columns) {
  const auto first = int64_t(batch.size()), second = first + int64_t(rows.size());
  Value *x = arrange(e, factor, batch + rows + columns);
  return e.mergeAxes(e.mergeAxes(x, second, x->rank()), first, second);
}

Factor contract(Emitter &e, Factor a, Factor b, StringRef needed) {
  // A sum along an axis that one side broadcasts can be taken before the product.
  const Labels summed = filtered(a.labels, [&](char label) {
    return b.has(label) && !needed.contains(label) && a.size(label) != 1 && b.size(label) != 1;
  });
  a = sumOutAllBut(e, a, needed.str() + summed);
  b = sumOutAllBut(e, b, needed.str() + summed);
  const Labels batch =
      filtered(a.labels, [&](char label) { return b.has(label) && needed.contains(label); });
  const Labels rows = filtered(a.labels, [&](char label) { return !b.has(label); });
  const Labels columns = filtered(b.labels, [&](char label) { return !a.has(label); });
  Value *product =
      e.matmul(asMatrices(e, a, batch, rows, summed), asMatrices(e, b, batch, summed, columns));
  Shape shape(product->shape().begin(), product->shape().end() - 2);
  for (const char label : rows + columns)
    shape.push_back((a.has(label) ? a : b).size(label));
  return {e.reshape(product, shape), batch + rows + columns};
}

/// Without "->" the result has the ellipsis, then the letters that appear once, in their order.
Labels resultLabels(StringRef equation, const Labels &all) {
  const Labels ellipsis =
      filtered(ellipsisLabels(kMaxRank), [&](char label) { return llvm::count(all, label); });
  if (!equation.contains("->")) {
    Labels once = filtered(
        all, [&](char label) { return llvm::isAlpha(label) && llvm::count(all, label) == 1; });
    llvm::sort(once);
    return ellipsis + once;
  }
  const Labels labels = parseTerm(equation.split("->").second, int64_t(ellipsis.size()));
  for (const char label : labels)
    if (llvm::count(labels, label) > 1 || llvm::count(all, label) == 0)
      refuse("the result of its equation repeats '", label, "', or no operand has it");
  return labels;
}

Results einsum(NodeImport &n) {
  const std::string equation =
      filtered(n.stringAttr("equation").str(), [](char c) { return c != ' '; });
  SmallVector<StringRef> terms;
  StringRef(equation).split("->").first.split(terms, ',');
  expectLength("its equation", terms.size(), int64_t(n.items().size()));
  SmallVector<Factor> factors;
  Labels all;
  for (const auto &[term, x] : llvm::zip(terms, n.inputs())) {
    const Labels labels =
        parseTerm(term, std::max<int64_t>(x->rank() - llvm::count_if(term, llvm::isAlpha), 0));
    expectRank(x, "an operand", int64_t(labels.size()));
    factors.push_back(takeDiagonals(n, {x, labels}));
    all += labels;
  }
  const Labels wanted = resultLabels(equation, all);
  Factor result = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) {
    Labels needed = wanted;
    for (const Factor &later : llvm::drop_begin(factors, i + 1))
      needed += later.labels;
    result = contract(n, result, factors[i], needed);
  }
  return arrange(n, sumOutAllBut(n, result, wanted), wanted);
}

constexpr Rule kEinsumRules[] = {{"Einsum", 12, "matmul transpose reduce gather", einsum}};

} // namespace

ArrayRef<Rule> einsumRules() {
  return kEinsumRules;
}

} // namespace dlac::importer
