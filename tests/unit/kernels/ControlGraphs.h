// Graphs with control flow and symbolic sizes, which the reference and the C target must both run.
#pragma once

namespace dlac::testing {

/// Fibonacci numbers below a limit. The body swaps its state, and stacks a view of it.
constexpr char kFibonacci[] = R"(symbol count 0..8 graph {
  %limit = input i64[]
  %most = constant i64[] [100]
  %go = constant bool[] [1]
  %one = constant i64[] [1]
  %b1, %a1, %all = loop(%most, %go, %one, %one, %limit) {carried_count=2, trips=count} region {
    %trip = input i64[]  %going = input bool[]  %b = input i64[]  %a = input i64[]  %end = input i64[]
    %sum = binary(%a, %b) {fn=add}
    %more = binary(%b, %end) {fn=less}
    output more %more  output b %sum  output a %b  output row %a
  }
  output all %all  output next %a1
})";

/// The first two elements, or all of them negated.
constexpr char kUnevenBranches[] = R"(symbol N 2..6 symbol kept 0..6 graph {
  %cut = input bool[]
  %x = input f32[N]
  %some = if(%cut, %x) {results=[f32[kept]]}
    region { %x = input f32[N]  %y = slice(%x) {starts=[0], sizes=[2], steps=[1]}  output y %y }
    region { %x = input f32[N]  %y = unary(%x) {fn=neg}  output y %y }
  %y = concat(%some, %x)
  output y %y
})";

/// The reshape holds only for even sizes.
constexpr char kPairs[] = R"(symbol N 1..9 graph {
  %x = input f32[N]
  %pairs = reshape(%x) {shape=[floordiv(N,2), 2]}
  %y = reduce(%pairs) {axes=[1]}
  output y %y
})";

} // namespace dlac::testing
