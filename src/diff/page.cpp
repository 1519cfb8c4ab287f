#include "diff/page.h"

#include "support/error.h"
#include "support/output_file.h"
#include "support/text.h"

namespace regraft::diff {

void check_page_destination(const std::string& path) {
  if (page_template().empty()) {
    fail("this build has no --html, since it found no dagre.js\nhelp: install python3-xstatic-dagre, and build again");
  }
  // A slip such as `diff a.onnx b.onnx --html b.onnx` must not cost a model.
  if (!path.ends_with(".html") && !path.ends_with(".htm")) fail("{}: a page's name ends in .html", printable(path));
  const OutputFile trial(path);
}

void write_page(const std::string& path, std::string_view json) {
  constexpr std::string_view kMark = "@DATA@";
  check_page_destination(path);
  const std::string_view page = page_template();
  const size_t mark = page.find(kMark);
  OutputFile file(path);
  file.write(page.substr(0, mark));
  // JSON has '<' in strings alone, and without it nothing can end the element that holds the data.
  for (size_t at = 0; (at = json.find('<')) != std::string_view::npos; json.remove_prefix(at + 1)) {
    file.write(json.substr(0, at));
    file.write("\\u003c");
  }
  file.write(json);
  file.write(page.substr(mark + kMark.size()));
  file.commit();
}

}  // namespace regraft::diff
