#include "kernels/Sources.h"
#include "report/Report.h"

#include <llvm/Support/Format.h>

namespace dlac {

ArrayRef<EmbeddedFile> reportPageFiles();

/// JSON has these characters only in strings. Without them, no name can end the script element.
static std::string withoutMarkup(StringRef json) {
  std::string result;
  for (const char c : json)
    result +=
        c == '<' || c == '>' || c == '&' ? text(llvm::format("\\u%04x", c)) : std::string(1, c);
  return result;
}

/// In report.html, {{data}} stands for the JSON and {{NAME}} for the file of that name.
std::string reportHtml(const Report &report) {
  std::string page;
  for (StringRef rest = embeddedText(reportPageFiles(), "report.html"); !rest.empty();) {
    const auto [before, fromName] = rest.split("{{");
    const auto [name, after] = fromName.split("}}");
    page += before;
    if (name == "data")
      page += withoutMarkup(reportJson(report));
    else if (!name.empty())
      page += embeddedText(reportPageFiles(), name);
    rest = after;
  }
  return page;
}

} // namespace dlac
