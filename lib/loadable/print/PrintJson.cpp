#include "loadable/Annotations.h"
#include "loadable/Codec.h"
#include "loadable/print/FieldTree.h"
#include "loadable/print/Printer.h"
#include "support/Json.h"

namespace dlac::nvdla {
namespace {

constexpr int formatVersion = 1;

class JsonPrinter {
public:
  JsonPrinter(const Loadable &loadable, DescriptorLayout layout, llvm::raw_ostream &out)
      : loadable_(loadable), annotations_(readAnnotations(loadable)), layout_(layout),
        json_(out, 1) {}

  void print() {
    json_.object([&] {
      json_.attribute("version", formatVersion);
      json_.attribute("loadable_version", joined(loadable_.version, "."));
      json_.attribute("descriptors", int(layout_));
      if (!annotations_.config.empty())
        json_.attribute("config", annotations_.config);
      json_.attribute("inputs", loadable_.inputs());
      json_.attribute("outputs", loadable_.outputs());
      list("tensors", loadable_.tensors, [&](auto &tensor, size_t) { printTensor(tensor); });
      list("memories", loadable_.memories, [&](auto &memory, size_t) { printMemory(memory); });
      list("addresses", loadable_.addresses, [&](const Address &address, size_t) {
        json_.attribute("memory", address.memory);
        json_.attribute("offset", address.offset);
        json_.attribute("size", address.size);
      });
      json_.attribute("submits", loadable_.submits);
      list("tasks", loadable_.tasks, [&](auto &, size_t id) { printTask(id); });
    });
  }

private:
  template <class Entry, class Body>
  void list(StringRef key, const std::vector<Entry> &entries, Body body) {
    json_.attributeArray(key, [&] {
      for (size_t id = 0; id < entries.size(); ++id)
        json_.object([&] { body(entries[id], id); });
    });
  }

  void printValue(const FieldTree &tree) {
    switch (tree.kind) {
    case FieldTree::Kind::Number:
      return json_.rawValue(tree.value);
    case FieldTree::Kind::Word:
      return json_.value(tree.value);
    case FieldTree::Kind::Record:
      return json_.object([&] { printFields(tree); });
    case FieldTree::Kind::List:
      return json_.array([&] {
        for (const FieldTree &element : tree.children)
          printValue(element);
      });
    }
  }

  void printFields(const FieldTree &record) {
    for (const FieldTree &field : record.children) {
      json_.attributeBegin(field.name);
      printValue(field);
      json_.attributeEnd();
    }
  }

  void printTensor(const TensorDescriptor &tensor) {
    json_.attribute("name", jsonString(tensor.name));
    json_.attribute("memory", tensor.memory);
    json_.attribute("size", tensor.size);
    json_.attribute("offset", tensor.offset);
    json_.attribute("order", name(tensor.order));
    json_.attribute("type", name(tensor.type));
    json_.attribute("category", name(tensor.category));
    json_.attribute("pixel_format", name(tensor.pixelFormat));
    json_.attribute("shape", {tensor.n, tensor.c, tensor.h, tensor.w});
    json_.attribute("element_stride", tensor.elementStride);
    json_.attribute("line_stride", tensor.lineStride);
    json_.attribute("surface_stride", tensor.surfaceStride);
    json_.attribute("plane_stride", tensor.planeStride);
    const int64_t position = &tensor - loadable_.tensors.data();
    if (const auto *quantization = annotations_.quantizationOf(loadable_.tensors, position)) {
      json_.attribute("scale", quantization->scale);
      json_.attribute("zero_point", quantization->zeroPoint);
    }
    if (const PortScale scale = annotations_.scaleOf(position)) {
      json_.attribute("scale_stride", scale.stride);
      json_.attribute("scales", scale.scales);
      json_.attribute("offsets", scale.offsets);
    }
  }

  void printMemory(const Memory &memory) {
    json_.attribute("size", memory.size);
    json_.attribute("alignment", memory.alignment);
    json_.attribute("domain", name(memory.domain));
    json_.attribute("flags", memory.flags);
    if (memory.flags & (Memory::Input | Memory::Output))
      json_.attribute("tensor", memory.tensor);
    list("contents", memory.contents, [&](const Memory::Content &content, size_t) {
      const Blob &blob = loadable_.blobs[content.blob];
      json_.attribute("blob", jsonString(blob.name));
      json_.attribute("role", name(blob.role));
      json_.attribute("offset", content.offset);
      json_.attribute("size", uint64_t(blob.data.size()));
    });
  }

  void printName(size_t task, size_t index) {
    if (const StringRef label = annotations_.operationName(task, index); !label.empty())
      json_.attribute("name", label);
  }

  void printTask(size_t id) {
    const Task &task = loadable_.tasks[id];
    json_.attribute("processor", name(task.processor));
    json_.attribute("addresses", task.addresses);
    if (task.processor == Processor::Emu)
      return list("operations", decodeEmuTask(loadable_, id, layout_), [&](auto &op, size_t index) {
        printName(id, index);
        printFields(fieldTree(op, layout_));
      });
    const DlaProgram program = decodeDlaTask(loadable_, id, layout_);
    json_.attributeObject("network", [&] { printFields(fieldTree(program.network)); });
    list("operations", program.operations, [&](const Operation &operation, size_t index) {
      printName(id, index);
      printFields(dependencyTree(operation));
      printFields(fieldTree(operation, layout_));
    });
    list("luts", program.luts, [&](const Lut &lut, size_t) { printFields(fieldTree(lut)); });
  }

  const Loadable &loadable_;
  const Annotations annotations_;
  const DescriptorLayout layout_;
  llvm::json::OStream json_;
};

} // namespace

void printLoadableJson(const Loadable &loadable, llvm::raw_ostream &out,
                       std::optional<DescriptorLayout> layout) {
  JsonPrinter(loadable, decodableLayout(loadable, layout), out).print();
  out << '\n';
}

} // namespace dlac::nvdla
