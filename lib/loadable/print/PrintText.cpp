#include "loadable/Annotations.h"
#include "loadable/Codec.h"
#include "loadable/print/FieldTree.h"
#include "loadable/print/Printer.h"
#include "support/Affixes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla {
namespace {

using Kind = FieldTree::Kind;
using Words = std::vector<std::string>;

constexpr size_t lineWidth = 100;
constexpr StringRef detailIndent = "      ";

/// Precisions show even when they are the default, since no precision is neutral.
bool isWorthShowing(const FieldTree &field, const FieldTree *neutral) {
  return !neutral || field != *neutral || endsWith(field.name, "_precision");
}

const FieldTree *childOrNull(const FieldTree *tree, size_t index) {
  return tree ? &tree->children[index] : nullptr;
}

std::string oneLine(const FieldTree &tree, const FieldTree *neutral) {
  if (tree.kind == Kind::Number || tree.kind == Kind::Word)
    return tree.value;
  Words parts;
  for (size_t i = 0; i < tree.children.size(); ++i) {
    const FieldTree &child = tree.children[i];
    if (tree.kind == Kind::List)
      parts.push_back(oneLine(child, nullptr));
    else if (isWorthShowing(child, childOrNull(neutral, i)))
      parts.push_back(text(child.name, "=", oneLine(child, childOrNull(neutral, i))));
  }
  return tree.kind == Kind::List ? text("[", joined(parts, " "), "]")
                                 : text("{", joined(parts, " "), "}");
}

std::string shapeOf(const auto &cube) {
  return text(cube.channel, "x", cube.height, "x", cube.width);
}

std::string headline(const Operation &operation) {
  return std::visit(
      [](const auto &op) {
        if constexpr (requires { op.src; })
          return text(shapeOf(op.src), " -> ", shapeOf(op.dst));
        else
          return text(op.numTransfers, " transfers");
      },
      operation.op);
}

class TextPrinter {
public:
  TextPrinter(const Loadable &loadable, DescriptorLayout layout, llvm::raw_ostream &out)
      : loadable_(loadable), annotations_(readAnnotations(loadable)), layout_(layout), out_(out) {}

  void print() {
    out_ << "NVDLA loadable " << joined(loadable_.version, ".") << ", " << int(layout_)
         << " descriptors";
    if (!annotations_.config.empty())
      out_ << ", built for " << quoted(annotations_.config);
    out_ << "\n\n";
    for (uint16_t memory : loadable_.inputs())
      printBinding("input", memory);
    for (uint16_t memory : loadable_.outputs())
      printBinding("output", memory);
    out_ << '\n';
    for (size_t id = 0; id < loadable_.memories.size(); ++id)
      printMemory(id);
    for (size_t id = 0; id < loadable_.tasks.size(); ++id)
      printTask(id);
    out_ << "\nsubmitted:";
    for (const std::vector<uint16_t> &tasks : loadable_.submits)
      out_ << " [" << joined(tasks, " ") << "]";
    out_ << '\n';
  }

private:
  void printWrapped(const Words &words) {
    size_t column = 0;
    for (const std::string &word : words) {
      if (column != 0 && column + 1 + word.size() > lineWidth) {
        out_ << '\n';
        column = 0;
      }
      const StringRef gap = column == 0 ? detailIndent : " ";
      out_ << gap << word;
      column += gap.size() + word.size();
    }
    if (column != 0)
      out_ << '\n';
  }

  /// Plain fields flow as a paragraph, and each record follows on a line of its own.
  void printFields(const FieldTree &tree, const FieldTree *neutral) {
    Words plain, records;
    for (size_t i = 0; i < tree.children.size(); ++i) {
      const FieldTree &field = tree.children[i], *usual = childOrNull(neutral, i);
      if (isWorthShowing(field, usual))
        (field.kind == Kind::Record ? records : plain)
            .push_back(text(field.name, "=", oneLine(field, usual)));
    }
    printWrapped(plain);
    for (const std::string &record : records)
      printWrapped({record});
  }

  void printBinding(StringRef direction, uint16_t memoryId) {
    const Memory &memory = loadable_.memories[memoryId];
    const TensorDescriptor &t = loadable_.tensors[memory.tensor];
    out_ << text(direction, " ", memory.bindId, " ", quoted(t.name), ": ", name(t.type), " ", t.n,
                 "x", t.c, "x", t.h, "x", t.w, " ", name(t.pixelFormat), ", ", t.size,
                 " bytes in memory ", memoryId, ", line stride ", t.lineStride, ", surface stride ",
                 t.surfaceStride);
    if (const auto *quantization = annotations_.quantizationOf(loadable_.tensors, memory.tensor))
      out_ << text(", scale ", quantization->scale, ", zero point ", quantization->zeroPoint);
    if (const PortScale scale = annotations_.scaleOf(memory.tensor))
      out_ << text("\n  real = stored * scale + offset, with scale stride ", scale.stride,
                   "\n  scales ", joined(scale.scales), "\n  offsets ", joined(scale.offsets));
    out_ << '\n';
  }

  void printMemory(size_t id) {
    const Memory &memory = loadable_.memories[id];
    out_ << "memory " << id << ": " << memory.size << " bytes of " << name(memory.domain);
    if (memory.contents.size() == 1)
      out_ << ", holds " << quoted(loadable_.blobs[memory.contents[0].blob].name);
    else if (!memory.contents.empty())
      out_ << ", holds " << memory.contents.size() << " blobs";
    out_ << '\n';
  }

  void printHeading(size_t task, size_t index, StringRef kind, StringRef summary) {
    out_ << "  " << index << ": " << kind << " " << summary
         << annotations_.operationSuffix(task, index) << '\n';
  }

  void printDependencies(const Operation &operation) {
    Words words{text("dependency_count=", operation.dependencyCount)};
    for (int engine = 0; engine < engineCount; ++engine)
      if (const Link &link = operation.consumers[engine]; link.index != none)
        words.push_back(text(name(link.event), "->", name(Engine(engine)), ":", link.index));
    if (const Link &link = operation.fusedParent; link.index != none)
      words.push_back(text(name(link.event), "->fused_parent:", link.index));
    printWrapped(words);
  }

  void printDlaTask(size_t id) {
    const DlaProgram program = decodeDlaTask(loadable_, id, layout_);
    for (size_t index = 0; index < program.operations.size(); ++index) {
      const Operation &operation = program.operations[index];
      printHeading(id, index, name(operation.engine()), headline(operation));
      printDependencies(operation);
      if (const auto *bdma = std::get_if<BdmaOp>(&operation.op)) {
        printTransfers(*bdma);
        continue;
      }
      Operation neutral = operation;
      std::visit([](auto &op) { op = {}; }, neutral.op);
      const FieldTree neutralTree = fieldTree(neutral, layout_);
      printFields(fieldTree(operation, layout_), &neutralTree);
    }
    for (size_t index = 0; index < program.luts.size(); ++index) {
      out_ << "  lut " << index << '\n';
      FieldTree tree = fieldTree(program.luts[index]);
      llvm::erase_if(tree.children, [](const FieldTree &f) { return f.kind == Kind::List; });
      printFields(tree, nullptr);
    }
  }

  void printTransfers(const BdmaOp &op) {
    const FieldTree tree = fieldTree(Operation{op}, layout_);
    const ArrayRef<FieldTree> transfers = tree.children.back().children;
    for (const FieldTree &transfer : transfers.take_front(op.numTransfers))
      printFields(transfer, nullptr);
  }

  void printTask(size_t id) {
    const Task &task = loadable_.tasks[id];
    out_ << "\ntask " << id << ": " << name(task.processor) << "\n  addresses (memory+offset)\n";
    Words addresses;
    for (uint16_t address : task.addresses)
      addresses.push_back(text(addresses.size(), ":m", loadable_.addresses[address].memory, "+",
                               loadable_.addresses[address].offset));
    printWrapped(addresses);
    if (task.processor == Processor::Dla)
      return printDlaTask(id);
    size_t index = 0;
    for (const EmuOp &op : decodeEmuTask(loadable_, id, layout_)) {
      printHeading(id, index++, name(op.kind), shapeOf(op.src));
      printFields(fieldTree(op, layout_), nullptr);
    }
  }

  const Loadable &loadable_;
  const Annotations annotations_;
  const DescriptorLayout layout_;
  llvm::raw_ostream &out_;
};

} // namespace

void printLoadable(const Loadable &loadable, llvm::raw_ostream &out,
                   std::optional<DescriptorLayout> layout) {
  TextPrinter(loadable, decodableLayout(loadable, layout), out).print();
}

} // namespace dlac::nvdla
